"""`nicely take`: sign a receipt for each unrecorded commit where it stands. No ID changes."""

import shlex
from dataclasses import dataclass, field

from nicely.capture import identity, launcher, recorder
from nicely.check import fork_receipts, log
from nicely.check.host import Host
from nicely.check.report import Report, check, check_again, check_even_offline
from nicely.check.snapshot import Question
from nicely.gate.verdict import Action
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.system.errors import Denied, UsageError
from nicely.system.text import short
from nicely.ui import remedies

_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD")


@dataclass
class Taken:
    taken: list[str] = field(default_factory=list)
    rebased_onto: str | None = None
    next: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def take(repo: Repo, question: Question) -> Taken:
    """Take the unrecorded commits of a round."""
    if not question.pull and any((repo.git_dir / name).exists() for name in _UNDER_WAY):
        raise UsageError("under-way", "Finish or abort the rebase or merge first.", "git status")
    report = check_even_offline(Host(repo), question)
    done = Taken(notices=[*report.notices])
    obstacle = report.verdict.problem("boundary")
    if obstacle and obstacle.remedy.action is Action.REBASE:
        if pull := question.pull:
            message = (
                f"{obstacle.message} Ask its author to rebase, or rebase it on a branch of yours."
            )
            fix = f"git switch -c pr-{pull} {report.verdict.head} && nicely take"
            raise Denied("boundary", message, fix)
        done.rebased_onto = report.snapshot.target.trunk
        _rebase(repo, done.rebased_onto)
        report = check(report.snapshot.host, report.snapshot.question, report.snapshot.fetched)
    if obstacle := report.verdict.problem("boundary"):
        raise remedies.denial(obstacle, report.snapshot)
    done.taken = take_unrecorded(report)
    if done.taken or done.rebased_onto:
        done.next = _next_steps(check_again(report.snapshot))
    return done


def take_unrecorded(report: Report) -> list[str]:
    """Take the commits that a report finds without a receipt, and return them."""
    fork_receipts.keep(report)
    missing = [p.commit for p in report.verdict.problems if p.rule == "author-missing"]
    if missing:
        recorder.record(report.snapshot.repo, missing, identity.of_shell(report.snapshot.repo))
    return missing


def take_one(repo: Repo, revision: str, offline: bool) -> Taken:
    """Take one commit, which may be on trunk already."""
    report = check_even_offline(Host(repo), Question(revision, offline=offline))
    done, frozen = Taken(notices=[*report.notices]), report.snapshot
    commit = frozen.head
    row = log.rows(frozen, [commit], commit)[commit]
    if row.state == "legacy":
        message = f"{short(commit)} is not after the boundary, and a legacy commit is never taken."
        raise Denied("boundary", message, "nicely log")
    if row.state in ("gap", "unreviewed", "blocked") and not row.recorded:
        recorder.record(repo, [commit], identity.of_shell(repo))
        done.taken, done.next = [commit], _next_steps(check_again(frozen))
    return done


def git_identity(repo: Repo) -> None:
    """Refuse to go on if git could not make a commit for want of a name."""
    try:
        repo.run("var", "GIT_COMMITTER_IDENT")
    except GitFailed:
        fix = "git config --global user.name NAME && git config --global user.email ADDRESS"
        raise UsageError("no-identity", "Git does not know who you are.", fix) from None


def _rebase(repo: Repo, onto: str) -> None:
    git_identity(repo)
    if repo.dirty():
        raise Denied("worktree", "The rebase onto trunk needs a clean work tree.", "git stash")
    done = launcher.own_git(repo, "rebase", "--no-autosquash", "--no-update-refs", onto)
    if done.returncode:
        if not any((repo.git_dir / name).exists() for name in _UNDER_WAY):
            raise GitFailed("rebase", done.stderr)
        repo.run("rebase", "--abort")
        message = (
            "Rebasing onto trunk conflicts, so nothing was changed. Rebase it yourself, settle the "
            "conflicts, and run `nicely take` again."
        )
        raise Denied("conflict", message, f"git rebase {onto}")


def _next_steps(report: Report) -> list[str]:
    frozen = report.snapshot
    steps = [remedies.command(p.remedy, frozen) for p in report.verdict.problems[:1]]
    if frozen.pull or (frozen.host.remote and report.verdict.round.landed_as):
        return [*steps, "nicely sync"]  # the commits are published, so their receipts are awaited
    base = frozen.question.base
    return steps or [f"nicely finish --base {shlex.quote(base)}" if base else "nicely finish"]
