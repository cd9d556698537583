"""Showing a verdict or a review to a person: the verdict first, like problems under one fix."""

import textwrap
from collections.abc import Sequence
from itertools import groupby

from nicely.check.grounds import grounds, waivers
from nicely.check.report import Report
from nicely.check.snapshot import Snapshot
from nicely.gate.verdict import Action, Problem, Verdict
from nicely.git.objects import Objects
from nicely.receipts.types import Finding
from nicely.system.text import count, one_line, short
from nicely.ui import remedies, reports
from nicely.ui.output import BAD, GOOD, complain, notes, say

_MOST_LISTED = 10
_ADVICE = {
    Action.CONTEST: "Commit a fix, and then review. If the finding is wrong, contest it.",
    Action.REVIEW: "It stays open until a review rules on it, so commit any fix first.",
}


def session(harness: str, id: str) -> str:
    return f"{harness} {id}"


def commit(objects: Objects, sha: str) -> str:
    return f"{short(sha)} {one_line(objects.subject(sha))[:72]}".rstrip()


def report(result: Report, passed: str, denied: str) -> None:
    frozen, verdict = result.snapshot, result.verdict
    case, round, objects = verdict.case, verdict.round, frozen.repo.objects
    span = short(verdict.head)
    if verdict.base:
        head = verdict.head if verdict.carried_onto else round.head
        span = f"{short(verdict.base)}..{short(head)} ({count(len(verdict.commits), 'commit')})"
    if verdict.problems:
        say(BAD, (denied, "bold"), f": {count(len(verdict.problems), 'problem')} in {span}")
        problems(frozen, verdict.problems)
    elif result.error:
        say(BAD, (denied, "bold"), f": {span} passes, but that is not published")
    else:
        say(GOOD, (passed, "bold"), f": {span}, {grounds(verdict)}")
    rows = []
    if verdict.ok:
        authors = dict.fromkeys(session(author.harness, author.session) for author in case.authors)
        rows += [("author", author) for author in authors]
        rows += [("reviewer", text) for text in capped(_reviewers(verdict))]
        if case.policy.distinct_keys and verdict.counts and (review := verdict.review):
            rows.append(("review key", f"{case.policy.keys[review.receipt.key]}, review-only"))
        rows += reports.unread(reports.reviews(verdict))
    rows += [("waived", str(waived)) for waived in waivers(verdict)]
    rows += [
        ("resolved", f"{tracked.id} with no change of code: {one_line(tracked.title)}")
        for tracked in verdict.resolved_unchanged
    ]
    rows += [("landed from", f"{short(c)}, as {short(verdict.head)}") for c in verdict.landed_from]
    rows += [("taken", text) for text in capped([commit(objects, sha) for sha in case.taken])]
    rows.append(("receipt set", (frozen.receipt_set or "none")[:12]))
    if status := result.status:
        how = "published to" if status.posted else "unchanged on"
        rows.append(("status", f"{status.context}: {status.state}, {how} {status.where}"))
    table(rows)
    notes([*verdict.notices, *result.notices])
    if result.error:
        complain(result.error)


def _reviewers(verdict: Verdict) -> list[str]:
    """Return who reviewed each round, head's first. In a chain, each comes with its commits."""
    return [
        session(signed.receipt.harness, signed.receipt.session)
        + f", {short(round.base)}..{short(round.head)}" * (len(verdict.rounds) > 1)
        for round in reversed(verdict.rounds)
        for signed in round.reviews
    ]


def table(rows: Sequence[tuple[str, object]]) -> None:
    """Print each value that there is beside its label."""
    for label, value in rows:
        if value:
            say((f"  {label:<12}", "dim"), str(value))


def problems(frozen: Snapshot, found: Sequence[Problem]) -> None:
    objects, width = frozen.repo.objects, max(len(problem.rule) for problem in found) + 2
    for (rule, remedy), group in groupby(found, lambda problem: (problem.rule, problem.remedy)):
        alike, lines = list(group), []
        if len({problem.message for problem in alike}) == 1 and not alike[0].id:
            lines = capped([commit(objects, problem.commit) for problem in alike])
            lines.append(f"{alike[0].field}: {alike[0].message}")
        for problem in () if lines else alike:
            label = f"{problem.id} on {short(problem.commit)}" if problem.id else problem.field
            lines.append(f"{label}: {one_line(problem.message)}")
        lines += filter(None, [_ADVICE.get(remedy.action) if rule == "finding-open" else None])
        say()
        for index, line in enumerate(lines):
            say((f"  {rule if index == 0 else '':<{width}}", "red"), line)
        say(" " * (width + 2), "fix: ", (remedies.command(remedy, frozen), "cyan"))
    say()


def capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"... and {more:,} more"] if more > 1 else lines


def paragraph(text: str, indent: int) -> None:
    for line in text.strip().split("\n") if text.strip() else ():
        say(textwrap.fill(line, 100, initial_indent=" " * indent, subsequent_indent=" " * indent))


def finding(id: str, found: Finding, state: str) -> None:
    colour = "red" if state in ("required", "open") else "yellow"
    say("  ", (f"{state} {id}", colour), f" [{found.rubric}] {found.place}")
    say("    ", (found.title, "bold"))
    paragraph(found.detail, 4)
