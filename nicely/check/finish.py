"""`nicely finish`: the gate for a developer, on published and local receipts together."""

from dataclasses import replace

from nicely.check.host import Host
from nicely.check.report import Report, check, check_again
from nicely.check.snapshot import Question
from nicely.gate import rules
from nicely.gate.verdict import Action, Remedy
from nicely.git.repo import Repo
from nicely.store import local
from nicely.system.errors import Unavailable


def finish(repo: Repo, question: Question) -> Report:
    try:
        report = check(Host(repo), replace(question, worktree=True))
    except Unavailable as error:
        if error.code == "fetch":
            error.fix = "nicely finish --offline"
        raise
    frozen, problems = report.snapshot, list(report.verdict.problems)
    if frozen.target.dirty and repo.run("diff", "--name-only", "--diff-filter=A"):
        # A stash fails while any file is only marked with `git add -N`.
        problems[0] = replace(problems[0], remedy=Remedy(Action.STAGE_AND_STASH))
    now = replace(report.verdict, head=repo.resolve("HEAD"))
    if now.head == frozen.head and local.current(repo).tip != frozen.history.notes.tip:
        now = check_again(frozen).verdict
    report = report.with_problems([*problems, *filter(None, [rules.changed(report.verdict, now)])])
    if question.offline:
        return report.noting(
            "Advisory: nothing was fetched, so a published blocker may be missing."
        )
    return report
