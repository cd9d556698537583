"""`nicely finish`: the gate, for a developer, on published and local receipts together."""

from dataclasses import replace

from nicely.check.report import Outcome
from nicely.check.snapshot import Host, Question, Survey
from nicely.gate import rules
from nicely.git.repo import Repo
from nicely.store import local
from nicely.system.errors import Unavailable


def finish(repo: Repo, question: Question) -> Outcome:
    survey = Survey(Host(repo), replace(question, worktree=True))
    try:
        first = survey.read()
    except Unavailable as error:
        if error.code == "fetch":
            error.fix = "nicely finish --offline"
        raise
    judged = first.judged
    outcome = Outcome(first, list(judged.verdict.problems))
    if judged.case.dirty and repo.run("diff", "--name-only", "--diff-filter=A"):
        # A stash fails while any file is only marked with `git add -N`.
        outcome.problems = [
            replace(p, fix=f"git add -u && {p.fix}") if p.rule == "worktree" else p
            for p in outcome.problems
        ]
    head, verdict = repo.resolve("HEAD"), judged.verdict
    if head == judged.head and local.current(repo).tip != first.rounds.evidence.notes.tip:
        verdict = survey.read(fetch=False, head=head).judged.verdict
    if change := rules.changed((judged.head, head), judged.verdict, verdict, "nicely finish"):
        outcome.problems.append(change)
    if question.offline:
        outcome.notices.append(
            "Advisory: nothing was fetched, so a published blocker may be missing."
        )
    return outcome
