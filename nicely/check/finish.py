"""`nicely finish`: the gate for a developer, on published and local receipts together."""

from dataclasses import replace

from nicely.check import advice
from nicely.check.host import Host
from nicely.check.report import Report, check, check_again
from nicely.check.snapshot import Question
from nicely.gate import rules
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
    report = advice.with_working_remedies(report)
    frozen, problems = report.snapshot, report.verdict.problems
    now = replace(report.verdict, head=repo.resolve("HEAD"))
    if now.head == frozen.head and local.current(repo).tip != frozen.history.notes.tip:
        now = check_again(frozen).verdict
    report = report.with_problems([*problems, *filter(None, [rules.changed(report.verdict, now)])])
    if question.offline:
        return report.noting(
            "Advisory: nothing was fetched, so a published blocker may be missing."
        )
    return report
