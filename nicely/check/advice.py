"""Fitting a denial's words and remedies to what this clone knows. No verdict changes here."""

from collections.abc import Sequence
from dataclasses import replace

from nicely.check.history import GitHistory
from nicely.check.report import Report
from nicely.gate.judge import judge
from nicely.gate.verdict import Action, Problem, Remedy
from nicely.git.repo import Repo
from nicely.store import local
from nicely.store.notes import Notes

_MAYBE_UNPUBLISHED = (
    "No receipt is published for it. If a recorded session made it, its author needs to run "
    "`nicely sync`. If it was made outside a recorded session, take it."
)


def with_working_remedies(report: Report) -> Report:
    if report.ok:
        return report
    frozen = report.snapshot
    if frozen.question.published_only and (waiting := _only_needs_publishing(report)):
        return waiting
    remote, problems = frozen.host.remote, report.verdict.problems
    unpushed = set(report.verdict.commits)
    if remote and report.verdict.problem("author-missing"):
        unpushed &= set(frozen.history.range([frozen.head], remote.tips(ask=False)))

    def fitted(problem: Problem) -> Problem:
        if problem.rule == "worktree":
            return replace(problem, remedy=Remedy(_way_to_clean(frozen.repo, frozen.target.dirty)))
        if problem.rule == "author-missing" and problem.commit not in unpushed:
            return replace(problem, message=_MAYBE_UNPUBLISHED)
        return problem

    return report.with_problems([*map(fitted, problems)])


def _only_needs_publishing(report: Report) -> Report | None:
    """Where this clone holds the receipts that a signoff lacks, make publishing them the remedy."""
    repo, history, head = report.snapshot.repo, report.snapshot.history, report.snapshot.head
    own = Notes(repo.objects, repo.refs(local.HELD).get(local.HELD))
    if own.tip in (None, history.notes.tip):
        return None
    waiting = any(own.lines(commit) - history.note(commit) for commit in report.verdict.commits)
    if not (waiting or judge(GitHistory(repo, own), head, report.snapshot.target).ok):
        return None
    hint = " This clone has receipts that are not published."
    pushed = not history.range([head], report.snapshot.host.require_remote().tips(ask=False))
    remedy = Remedy(Action.SYNC, None if pushed else head)
    problems = report.verdict.problems
    return report.with_problems(
        [replace(p, message=p.message + hint, remedy=remedy) for p in problems]
    )


def _way_to_clean(repo: Repo, dirty: Sequence[str]) -> Action:
    if repo.run("diff-files", "--name-only", "--diff-filter=A"):
        return Action.STAGE_AND_STASH  # a stash fails while a file is only marked with `git add -N`
    # A stash leaves a submodule at whichever commit it is.
    is_submodule = any((repo.work_tree() / path / ".git").exists() for path in dirty)
    return Action.UPDATE_SUBMODULES if is_submodule else Action.STASH
