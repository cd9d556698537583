"""Fetching once, and freezing everything that a verdict depends on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from nicely.check.history import GitHistory, Source
from nicely.check.host import Host
from nicely.gate.judge import Target
from nicely.gate.policy import Policy
from nicely.gate.standards import Policies
from nicely.git.objects import Unreadable
from nicely.git.remote import local_trunk, trunk_names
from nicely.git.repo import Repo
from nicely.store import exchange, local
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system import limits
from nicely.system.errors import Unavailable, UsageError

if TYPE_CHECKING:
    from nicely.forges.base import Pull
    from nicely.gate.records import Thread
    from nicely.receipts.bundle import Bundle

CONTEXT = "nicely/signoff"
T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    """What the user or the CI job wants checked."""

    revision: str | None = None
    """By default the pull request's head, or else HEAD."""
    base: str | None = None
    lower: str | None = None
    """The only commit on which a new review may rest. If that is head, it rests on none."""
    pull: int | None = None
    pushing: bool = False
    """Whether `revision` is about to be pushed to the target."""
    target: str | None = None
    queue: bool = False
    bundle: Path | None = None
    offline: bool = False
    published_only: bool = False
    """Whether to leave this clone's own receipts out, as a signoff must."""
    worktree: bool = False
    """Whether uncommitted changes are a problem."""


@dataclass(frozen=True)
class Fetched:
    """All that came over the network, or was remembered from the last time."""

    published: Published | None
    trunk: str
    pull: "Pull | None" = None
    fork: Notes | None = None
    thread: "Thread | None" = None
    release: str | None = None
    """The name of the release branch that the round is for, if the policy lists it."""
    target_tip: str | None = None
    """The tip of that branch, or else of the pull request's target."""


@dataclass(frozen=True)
class Snapshot:
    host: Host
    question: Question
    fetched: Fetched
    head: str
    target: Target
    history: GitHistory
    receipt_set: str | None

    @property
    def repo(self) -> Repo:
        return self.host.repo

    @property
    def pull(self) -> "Pull | None":
        return self.fetched.pull

    @property
    def inputs(self) -> object:
        """All that a verdict depends on. Two snapshots with equal inputs get the same one."""
        fetched, history = self.fetched, self.history
        notes = (fetched.published.held if fetched.published else None, fetched.fork, history.notes)
        tips = [each.tip if each else None for each in notes]
        return self.head, self.target, tips, [*history.sources], fetched.pull, fetched.thread

    @property
    def context(self) -> str:
        """The name of the status that a signoff publishes."""
        return f"{CONTEXT}/{self.fetched.release}" if self.fetched.release else CONTEXT


def fetch(host: Host, question: Question) -> Fetched:
    repo, remote = host.repo, host.remote
    repo.objects.lazy_fetch = not question.offline
    if question.published_only or question.pull:
        remote = host.require_remote()
    if remote is None or question.offline:
        pull, published = None, exchange.remembered(remote) if remote else None
    else:
        pull = host.pull(question.pull) if question.pull else None
        published = (exchange.fetch_for_signoff if question.published_only else exchange.fetch)(
            remote, [pull.head_ref, f"refs/heads/{pull.target}"] if pull else []
        )
        wanted = question.revision or (pull.head if pull else "")
        if re.fullmatch("[0-9a-f]{40}", wanted) and not repo.objects.has(wanted):
            remote.fetch(commits=[wanted])
    trunk = (published and published.trunk) or _unpublished_trunk(host, question)
    fetched = Fetched(published, trunk, pull)
    if pull and published:
        fork = host.fork(pull)
        tip = published.refs.get(f"refs/heads/{pull.target}")
        fetched = replace(fetched, fork=exchange.fetch_fork(fork) if fork else None, target_tip=tip)
    if policy := _policy(repo, trunk):
        fetched = replace(fetched, thread=_thread(host, question, pull, policy))
        if release := _release(host, question, fetched, policy):
            fetched = replace(fetched, release=release[0], target_tip=release[1])
    return fetched


def freeze(host: Host, question: Question, fetched: Fetched, head: str | None = None) -> Snapshot:
    """Read this clone as it is now, beside what was fetched."""
    repo, published, pull, branch = host.repo, fetched.published, fetched.pull, None
    if revision := question.revision or (pull and pull.head):
        head = head or repo.resolve(revision)
    else:
        at_head, branch = repo.head()
        head = head or at_head
        branch = None if question.published_only else branch  # every clone must sign off alike
    sources: dict[str, Source] = {}
    if fetched.fork:
        sources[f"fork {(fetched.fork.tip or '')[:12]}"] = fetched.fork.lines
    if bundle := _bundle(question.bundle, head):
        sources[f"bundle {bundle.id[:12]}"] = lambda key: bundle.notes.get(key, set())
    if fetched.thread:
        sources["records"] = fetched.thread.note
    history = history_of(host, question, fetched, sources)
    is_published = bool(published and published.trunk)
    named = question.base and _branch_name(host, question.base)
    base = None
    if question.base and named != fetched.release:
        # The local copy of trunk may be behind, and the remote's is what the user means.
        base = (
            fetched.trunk
            if is_published and named == host.trunk_branch
            else repo.resolve(question.base)
        )
    target = Target(
        fetched.trunk,
        release=fetched.target_tip if fetched.release else None,
        base=base,
        lower=question.lower,
        queue=question.queue,
        checked_out=question.pushing
        or bool(is_published and branch and branch == (fetched.release or host.trunk_branch)),
        contests=fetched.thread.contests if fetched.thread else (),
        dirty=repo.dirty() if question.worktree else (),
        can_review=_can_review,
    )
    from_bundle = bundle.receipt_set if bundle and not question.published_only else None
    return Snapshot(
        host, question, fetched, head, target, history, history.notes.tip or from_bundle
    )


def history_of(
    host: Host, question: Question, fetched: Fetched, sources: dict[str, Source] | None = None
) -> GitHistory:
    repo, published = host.repo, fetched.published
    promisor = host.remote if repo.partial and not question.offline else None
    if question.published_only and published:
        notes = published.notes
    else:
        notes = local.current(repo, published.held if published else None)
    return GitHistory(repo, notes, published, None, sources or {}, promisor)


def with_whole_clone(host: Host, question: Question, work: Callable[[], T]) -> T:
    """Do the work. If a partial clone lacks what it needs, fetch all of that and do it again."""
    repo, remote = host.repo, host.remote
    try:
        return work()
    except Unavailable as error:
        lacking = error.code in ("unreadable", "git")  # libgit2 has no one error for a tree
        if lacking and question.offline and (repo.partial or repo.shallow):
            error.fix = "nicely finish"  # which fetches what is lacking
        if question.offline or not (lacking and remote and repo.partial):
            raise
        if not remote.fetch_missing("--all"):  # an old branch may want what the remote has lost
            remote.fetch_missing("HEAD", f"--glob={remote.tracking('')}")
        return work()


def _unpublished_trunk(host: Host, question: Question) -> str:
    """Return the local default branch's tip, which is trunk where no remote has one."""
    repo, remote = host.repo, host.remote
    if question.published_only:
        raise Unavailable("no-trunk", "The remote has no default branch yet.", "nicely push")
    own = local_trunk(repo)
    unusual = not own or own[0] not in trunk_names(repo)
    cloned = unusual and remote and repo.refs(f"refs/remotes/{remote.name}")
    if question.offline and cloned:  # a clone of one branch, which must not judge itself
        raise Unavailable("no-trunk", "This clone has never fetched trunk.", "nicely finish")
    if own is None or cloned:
        repo.resolve("HEAD")
        fix = f"git config nicely.trunk {repo.branch() or 'main'}"
        raise UsageError("which-trunk", "No remote says which branch is trunk.", fix)
    return own[1]


def _policy(repo: Repo, trunk: str) -> Policy | None:
    """Return trunk's policy, to learn what else to fetch. The gate explains one that is broken."""
    policies = Policies(GitHistory(repo, Notes(repo.objects, None)))
    standards = policies.in_force(trunk) if policies.file(trunk) else None
    boundary = standards and standards.policy.boundary
    if boundary and repo.shallow and not repo.objects.has(boundary):
        raise Unreadable("its history ends before the boundary")
    return standards.policy if standards else None


def _thread(host: Host, question: Question, pull: "Pull | None", policy: Policy) -> "Thread | None":
    if not (pull and policy.publishers and host.has_api):
        return None
    from nicely.gate import records

    head = host.repo.resolve(question.revision) if question.revision else pull.head
    comments = [
        records.Posted(c.id, c.body, c.author.identity, c.edited, c.url)
        for c in host.forge.comments(pull.number)
    ]
    about = records.PullRequest(host.forge.repository, pull.number, head, pull.author.identity)
    return records.read_thread(comments, about, policy)


def _release(
    host: Host, question: Question, fetched: Fetched, policy: Policy
) -> tuple[str, str] | None:
    """Return the name and tip of the release branch that the round is for, if it is listed."""
    repo, remote = host.repo, host.remote
    if not policy.release_branches:
        return None
    name = (fetched.pull.target if fetched.pull else None) or question.target
    name = name or (_branch_name(host, question.base) if question.base else None)
    name = name or (None if question.revision else repo.branch())
    if not name or not policy.lists_branch(name) or re.search(r"[\s~^:?*\[\\]|\.\.|@\{", name):
        return None
    ref = f"refs/heads/{name}"
    if remote is None:
        tip = repo.refs(ref).get(ref)
    else:
        look = remote.remembered if question.offline else remote.fetch
        tip = fetched.target_tip or look([ref]).refs.get(ref)
    if tip == fetched.trunk:
        online = remote and not question.offline
        if name == (remote.trunk_name() if remote and online else (local_trunk(repo) or [None])[0]):
            return None
    return (name, tip) if tip else None


def _can_review(name: str) -> bool:
    from nicely import harnesses

    return name == "shell" or (name in harnesses.NAMES and harnesses.reviewer(name) is not None)


def _branch_name(host: Host, revision: str) -> str:
    return revision.removeprefix(f"{host.remote.name}/") if host.remote else revision


def _bundle(path: Path | None, head: str) -> "Bundle | None":
    if path is None:
        return None
    from nicely.receipts import bundle

    try:
        with open(path, "rb") as file:
            return bundle.read(file.read(limits.BUNDLE + 1), head, str(path))
    except OSError as error:
        raise UsageError("no-bundle", f"Cannot read the bundle {path}: {error.strerror}.") from None
