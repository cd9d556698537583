"""`nicely push`: the receipts first, so that CI finds them; then the branch; then confirm both."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from nicely.check import advice, sync
from nicely.check.history import GitHistory
from nicely.check.host import Host
from nicely.check.report import Report, check
from nicely.check.snapshot import Question, with_whole_clone
from nicely.check.sync import Refreshed, Synced
from nicely.gate.standards import Policies
from nicely.gate.trunk import Trunk
from nicely.git import push as git_push
from nicely.git.remote import Remote
from nicely.git.repo import Repo
from nicely.store.notes import Notes
from nicely.system import Progress, secrets
from nicely.system.errors import Unavailable, UsageError

IN_PROGRESS = "NICELY_PUSHING"
"""Tells the pre-push hook that the receipts have gone already."""
_NAME_THE_REFS = {"--all", "--branches", "--tags", "--mirror", "--delete", "-d"}


class Refused(Exception):
    """A head that does not pass would have been pushed to the branch that it is judged against."""

    def __init__(self, report: Report) -> None:
        self.report = report


def push(
    repo: Repo, args: Sequence[str], progress: Progress
) -> tuple[Synced, dict[str, str], Refreshed]:
    """Return what became of the receipts, where each branch now stands, and what to tell."""
    asked, branch = git_push.parse(args), repo.branch()
    if asked.dry_run:
        raise UsageError("usage", "`nicely push` has no dry run.", "git push --dry-run")
    name = asked.remote or _usual_remote(repo, branch)
    own = Host(repo, Remote(repo, name) if name else None)
    asked = asked._replace(remote=own.require_remote().name)
    host = Host(repo, Remote.for_receipts(repo, asked.remote))
    remote = host.require_remote()
    is_bare = not asked.refspecs and _NAME_THE_REFS.isdisjoint(asked.options)
    if is_bare and _is_new_branch(own, branch):
        asked = asked._replace(options=["--set-upstream", *asked.options], refspecs=["HEAD"])
    sending = cache(lambda: git_push.would_send(repo, asked))
    same_name = asked.refspecs == ["HEAD"] or (is_bare and _goes_to_its_own_name(own))
    if not same_name or _is_guarded(own, branch):
        _refuse_what_does_not_pass(host, sending())
    try:
        synced = sync.sync(host, sending)
    except Unavailable as error:
        if error.code == "push":  # a sync would leave out the branch that is still to be pushed
            error.fix = secrets.redact(
                shlex.join(["nicely", "push", *(["--", *args] if args else [])])
            )
        raise
    code, refs = git_push.run(asked, {IN_PROGRESS: "1"})
    refreshed = sync.refresh(host, synced, progress)
    if code:
        refused = [ref for ref in refs if ref.flag == "!"]
        reasons = " ".join(ref.summary for ref in refused)
        told = "The receipts are published, but git" if synced.published else "git"
        behind = len(refused) == 1 and reasons.startswith("[rejected]")
        fix = _after_refusal(remote, args, *refused[0][1:3]) if behind else None
        if refreshed.error:
            progress(sync.as_notice(refreshed.error))
        raise Unavailable(
            "push", f"{told} push failed. {reasons}".strip(), fix and secrets.redact(fix)
        )
    pushed = {
        ref.destination: repo.resolve(ref.source)
        for ref in refs
        if ref.flag != "-" and ref.destination.startswith("refs/heads/")
    }
    shown = remote.fetch(list(pushed)).refs if pushed else {}
    for ref, sha in pushed.items():
        if ref not in shown or not repo.objects.reaches(shown[ref], sha):
            raise Unavailable("push", f"{remote.name} does not show {ref} at {sha}.", "nicely push")
    return synced, pushed, refreshed


def _is_guarded(host: Host, branch: str | None) -> bool:
    """Return whether the branch is trunk or a release branch, as far as this clone knows."""
    if branch == host.trunk_branch:
        return True
    trunk = host.require_remote().remembered().trunk
    policies = Policies(GitHistory(host.repo, Notes(host.repo.objects, None)))
    standards = with_whole_clone(
        host, Question(), lambda: policies.valid_at(trunk) if trunk else None
    )
    return bool(branch and standards and standards.policy.lists_branch(branch))


def _refuse_what_does_not_pass(host: Host, sending: Mapping[str, str]) -> None:
    own = Host(host.repo)
    if not (own.remote and host.remote and own.remote.is_the_same(host.remote)):
        return  # a fork's branches land nothing
    for ref, commit in sending.items():
        name = ref.removeprefix("refs/heads/")
        if name == ref or not _is_guarded(own, name):
            continue
        report = check(own, Question(commit, target=name, pushing=True))
        frozen, verdict = report.snapshot, report.verdict
        trunk, published = (
            Trunk(frozen.history, frozen.target.trunk, commit),
            frozen.fetched.published,
        )
        is_there = (
            published and published.trunk and host.repo.objects.reaches(frozen.target.tip, commit)
        )
        # Before the adoption has landed, there is nothing to hold a push to.
        is_adopting = trunk.today is None or verdict.legacy or trunk.is_adoption(commit)
        if not (verdict.ok or is_there or is_adopting):
            raise Refused(advice.with_working_remedies(report))


def _usual_remote(repo: Repo, branch: str | None) -> str | None:
    settings = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    return next((name for name in map(repo.config.get, settings) if name and name != "."), None)


def _is_new_branch(host: Host, branch: str | None) -> bool:
    """Return whether git has not been told where this branch goes, so that it goes to its own name.

    A branch that was started from trunk tracks trunk, to which git would refuse to push it.
    """
    config, remote = host.repo.config, host.require_remote().name
    if branch is None:
        raise UsageError("detached", "HEAD is detached: name what to push.", "git switch -c BRANCH")
    mode, upstream = config.get("push.default", "simple"), config.get(f"branch.{branch}.merge", "")
    if f"remote.{remote}.push" in config or mode in ("nothing", "matching"):
        return False
    if not upstream or config.get(f"branch.{branch}.remote") == ".":
        return True
    name, is_there = (
        upstream.removeprefix("refs/heads/"),
        config.get(f"branch.{branch}.remote") == remote,
    )
    return mode == "simple" and is_there and name != branch and _is_guarded(host, name)


def _goes_to_its_own_name(host: Host) -> bool:
    config = host.repo.config
    usual = config.get("push.default", "simple") in ("simple", "current")
    return usual and f"remote.{host.require_remote().name}.push" not in config


def _after_refusal(remote: Remote, args: Sequence[str], source: str, ref: str) -> str | None:
    """Return the fix for a rejected push. It is force only if we once held all that they do."""
    repo = remote.repo
    theirs = remote.fetch([ref]).refs.get(ref) if ref.startswith("refs/heads/") else None
    if theirs is None:
        return None
    here = f"refs/heads/{repo.branch()}"
    source = here if source == "HEAD" else source
    earlier = repo.run("rev-list", "--walk-reflogs", source, "--") if repo.refs(source) else ""
    name = ref.removeprefix("refs/heads/")
    if earlier and not repo.objects.range([theirs], earlier.split()):
        kept = [arg for arg in args if not arg.startswith("--force-with-lease")]
        return shlex.join(["nicely", "push", "--", f"--force-with-lease={name}:{theirs}", *kept])
    pull = ["nicely", "author", "shell", "--", "git", "pull", "--rebase", remote.name, name]
    return shlex.join(pull) if source == here else None
