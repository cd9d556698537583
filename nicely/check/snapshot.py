"""Fetch, freeze, decide: how every command comes by the gate's verdict."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from nicely.flows import fixes
from nicely.git.evidence import Evidence, Source
from nicely.git.remote import Remote, local_trunk, trunk_names
from nicely.git.repo import Repo
from nicely.git.rounds import Judged, Rounds
from nicely.store import exchange, local, removals
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system import limits
from nicely.system.errors import Unavailable, UsageError

if TYPE_CHECKING:
    from nicely.forges import Forge, Location
    from nicely.forges.base import Pull
    from nicely.receipts.bundle import Bundle
    from nicely.review.thread import Thread

CONTEXT = "nicely/signoff"
T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    revision: str | None = None
    """By default the pull request's head, or else HEAD."""
    base: str | None = None
    pull: int | None = None
    target: str | None = None
    queue: bool = False
    bundle: Path | None = None
    offline: bool = False
    published_only: bool = False
    """Leave local receipts and the checkpoint out, as a signoff must."""
    worktree: bool = False


@dataclass(frozen=True)
class Reading:
    judged: Judged
    rounds: Rounds
    receipt_set: str | None
    context: str = CONTEXT
    pull: "Pull | None" = None
    thread: "Thread | None" = None
    target_tip: str | None = None
    advisory: bool = False


class Host:
    """The remote, and the forge behind it if there is one."""

    def __init__(self, repo: Repo, remote: Remote | None = None) -> None:
        self.repo = repo
        self.remote = remote or Remote.of(repo)

    def require_remote(self) -> Remote:
        if self.remote is None:
            message = "This repository has no remote, so nothing is published."
            raise Unavailable("no-remote", message, "git remote add origin URL")
        return self.remote

    @cached_property
    def location(self) -> "Location | None":
        from nicely import forges

        if self.remote is None:
            return None
        found = forges.locate(self.remote.url)
        return found or forges.locate(
            self.repo.run("ls-remote", "--get-url", "--", self.remote.name)
        )

    @cached_property
    def forge(self) -> "Forge":
        from nicely import forges

        remote = self.require_remote()
        if self.location is None:
            message = f"`{remote.name}` is a plain Git remote. If it is a forge, say which."
            raise Unavailable("no-forge", message, "nicely auth login")
        forge = forges.connect(self.location)
        if os.environ.get("CI"):
            # Its checkouts often keep no credentials, and in a partial clone any git may fetch.
            os.environ.update(forges.git_environment(self.location))
        return forge

    def fork(self, pull: "Pull") -> Remote | None:
        from nicely import forges

        if not (pull.fork_url and self.location):
            return None
        return Remote(self.repo, pull.fork_url, forges.git_environment(self.location))


@dataclass
class _Fetched:
    snapshot: Published | None
    pull: "Pull | None" = None
    fork: Notes | None = None
    thread: "Thread | None" = None
    release: str | None = None
    tips: dict[str, str] = field(default_factory=dict)


class Survey:
    def __init__(self, host: Host, question: Question) -> None:
        self.host = host
        self.repo = host.repo
        self.question = question
        self._fetched: _Fetched | None = None
        self._first: str | None = None

    def read(self, *, fetch: bool = True, head: str | None = None, landed: bool = True) -> Reading:
        """Without `fetch`, only what is local is read again."""
        if fetch:
            self._fetched = None
        return self.completing(lambda: self._read(head, landed))

    def completing(self, work: Callable[[], T]) -> T:
        """Do it; if a partial clone lacks what it needs, fetch all of that and do it again."""
        try:
            return work()
        except Unavailable as error:
            lacking = error.code in ("unreadable", "git")  # libgit2 has no one error for a tree
            if lacking and self.question.offline and (self.repo.partial or self.repo.shallow):
                error.fix = "nicely finish"  # which fetches what is lacking
            if self.question.offline or not (lacking and self.host.remote and self.repo.partial):
                raise
            if not self.host.remote.fetch_missing("--all"):
                self.host.remote.fetch_missing("HEAD", f"--glob={self.host.remote.tracking('')}")
            return work()

    def rounds(self, extra: Sequence[Source] = ()) -> Rounds:
        """The gate, ready for any head."""
        self._fetched = fetched = self._fetched or self._fetch()
        snapshot = fetched.snapshot
        if self.question.published_only:
            assert snapshot
            evidence = Evidence(
                snapshot.notes, self._scan(snapshot.notes), extra, snapshot.held, snapshot.notes
            )
        else:
            notes = local.current(self.repo, snapshot.held if snapshot else None)
            evidence = Evidence(
                notes, {}, extra, *([snapshot.held, snapshot.notes] if snapshot else [])
            )
        if snapshot and snapshot.trunk:
            return Rounds(self.repo, evidence, snapshot.trunk, published=True)
        if self.question.published_only:
            raise Unavailable("no-trunk", "The remote has no default branch yet.", "nicely push")
        own, remote = local_trunk(self.repo), self.host.remote
        unusual = not own or own[0] not in trunk_names(self.repo)
        cloned = unusual and remote and self.repo.refs(f"refs/remotes/{remote.name}")
        if self.question.offline and cloned:  # a clone of one branch, which must not judge itself
            raise Unavailable("no-trunk", "This clone has never fetched trunk.", "nicely finish")
        if own is None or cloned:
            self.repo.resolve("HEAD")
            fix = f"git config nicely.trunk {self.repo.branch() or 'main'}"
            raise UsageError("which-trunk", "No remote says which branch is trunk.", fix)
        return Rounds(self.repo, evidence, own[1], published=False)

    def _read(self, head: str | None, landed: bool) -> Reading:
        question, repo = self.question, self.repo
        self._fetched = fetched = self._fetched or self._fetch()
        pull = fetched.pull
        head = head or repo.resolve(question.revision or (pull.head if pull else "HEAD"))
        extra: list[Source] = [fetched.fork.lines] if fetched.fork else []
        if bundle := self._bundle(head):
            extra.append(lambda key: bundle.notes.get(key, set()))
        rounds = self.rounds(extra)
        rounds.dirty = repo.dirty() if question.worktree else ()
        if pull and (thread := self._thread(fetched, replace(pull, head=head), rounds)):
            extra.append(thread.lines)
            rounds.comments = thread.contests
        release = self._release(fetched, rounds, head)
        rounds.release = fetched.tips.get(release or "")
        if question.queue:
            judged = rounds.queue(head)
        else:
            named = question.base and release != self._branch_name(question.base)
            base = repo.resolve(question.base) if question.base and named else None
            judged = rounds.judge(head, base, landed=landed)
        if not judged.verdict.ok:
            start = release or question.base
            options = [
                *(["--pr", str(pull.number)] if pull else []),
                *(["--base", start] if start and not (pull and release) else []),
            ]
            elsewhere = bool(question.revision and not pull) and head != repo.find("HEAD")
            judged = fixes.aimed(judged, options, elsewhere=elsewhere)
        return Reading(
            judged,
            rounds,
            rounds.evidence.notes.tip or (bundle.receipt_set if bundle else None),
            f"{CONTEXT}/{release}" if release else CONTEXT,
            pull,
            fetched.thread,
            fetched.tips.get(pull.target) if pull else None,
            advisory=question.offline,
        )

    def _fetch(self) -> _Fetched:
        question, remote, objects = self.question, self.host.remote, self.repo.objects
        objects.lazy_fetch = not question.offline
        if question.published_only or question.pull:
            remote = self.host.require_remote()
        if remote is None or question.offline:
            return _Fetched(exchange.remembered(remote) if remote else None)
        pull = self.host.forge.pull(question.pull) if question.pull else None
        snapshot = exchange.fetch(
            remote, [pull.head_ref, f"refs/heads/{pull.target}"] if pull else []
        )
        wanted = question.revision or (pull.head if pull else "")
        if re.fullmatch("[0-9a-f]{40}", wanted) and not objects.has(wanted):
            remote.fetch(commits=[wanted])
        fetched = _Fetched(snapshot, pull)
        if pull:
            if tip := snapshot.refs.get(f"refs/heads/{pull.target}"):
                fetched.tips[pull.target] = tip
            if fork := self.host.fork(pull):
                fetched.fork = exchange.fetch_fork(fork)
        return fetched

    def _thread(self, fetched: _Fetched, pull: "Pull", rounds: Rounds) -> "Thread | None":
        from nicely.review import thread

        terms = rounds.terms.at(rounds.trunk)
        if fetched.thread is None and terms and terms.policy.publishers:
            forge = self.host.forge
            fetched.thread = thread.read(
                forge.comments(pull.number), pull, forge.repository, terms.policy
            )
        return fetched.thread

    def _release(self, fetched: _Fetched, rounds: Rounds, head: str) -> str | None:
        """The release branch that the round is for, if the policy lists it."""
        question, remote = self.question, self.host.remote
        terms = rounds.terms.at(rounds.trunk)
        if fetched.release or not (terms and terms.policy.release_branches):
            return fetched.release
        name = (fetched.pull.target if fetched.pull else None) or question.target
        name = name or (self._branch_name(question.base) if question.base else None)
        name = name or (None if question.revision else self.repo.branch())
        if (
            not name
            or not terms.policy.lists_branch(name)
            or re.search(r"[\s~^:?*\[\\]|\.\.|@\{", name)
        ):
            return None
        ref = f"refs/heads/{name}"
        if remote is None:
            tip = self.repo.refs(ref).get(ref)
        else:
            look = remote.remembered if question.offline else remote.fetch
            tip = fetched.tips.get(name) or look([ref]).refs.get(ref)
        if tip == rounds.trunk and name == self._trunk_name():
            return None
        if tip:
            fetched.tips[name], fetched.release = tip, name
        return fetched.release

    def _trunk_name(self) -> str | None:
        if self.host.remote and not self.question.offline:
            return self.host.remote.trunk_name()
        return (local_trunk(self.repo) or (None,))[0]

    def _branch_name(self, revision: str) -> str:
        return revision.removeprefix(f"{self.host.remote.name}/") if self.host.remote else revision

    def _scan(self, seen: Notes) -> removals.Former:
        """The whole history on the first reading, and only what is new on later ones."""
        self._first = self._first or seen.tip
        return removals.scan(self.repo, self._first, None)

    def _bundle(self, head: str) -> "Bundle | None":
        if (path := self.question.bundle) is None:
            return None
        from nicely.receipts import bundle

        try:
            with open(path, "rb") as file:
                return bundle.read(file.read(limits.BUNDLE + 1), head, str(path))
        except OSError as error:
            raise UsageError(
                "no-bundle", f"Cannot read the bundle {path}: {error.strerror}."
            ) from None
