"""Showing a verdict or a review to a person: the verdict first, like problems under one fix."""

import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from nicely.system.text import count, one_line, short
from nicely.ui.output import BAD, GOOD, complain, notes, say, steps

if TYPE_CHECKING:
    from nicely.check.report import Outcome
    from nicely.flows.review import Reviewed
    from nicely.gate.verdict import Problem
    from nicely.git.objects import Objects
    from nicely.receipts.types import Finding

_MOST_LISTED = 10


def session(harness: str, id: str) -> str:
    return f"{harness} {id}"


def commit(objects: "Objects", sha: str) -> str:
    return f"{short(sha)} {one_line(objects.subject(sha))[:72]}".rstrip()


def outcome(result: "Outcome", passed: str, denied: str) -> None:
    reading, judged = result.reading, result.reading.judged
    case, round, objects = judged.case, judged.round, reading.rounds.repo.objects
    span = short(judged.head)
    if round.base:
        span = f"{short(round.base)}..{short(round.head)} ({count(len(round.commits), 'commit')})"
    if result.problems:
        say(BAD, (denied, "bold"), f": {count(len(result.problems), 'problem')} in {span}")
        problems(objects, result.problems)
    elif result.error:
        say(BAD, (denied, "bold"), f": {span} passes, but that is not published")
    else:
        say(GOOD, (passed, "bold"), f": {span}, reviewed by a different recorded session")
    rows = []
    if not result.problems and (review := judged.verdict.review):
        authors = dict.fromkeys(session(writer.harness, writer.session) for writer in case.writers)
        rows += [("author", author) for author in authors]
        rows.append(("reviewer", session(review.receipt.harness, review.receipt.session)))
        if case.policy.distinct_keys:
            rows.append(("review key", f"{case.policy.keys[review.receipt.key]}, review-only"))
    rows += [
        ("landed from", f"{short(sha)}, as {short(judged.head)}") for sha in judged.landed_from
    ]
    rows += [("taken", text) for text in capped([commit(objects, sha) for sha in case.taken])]
    rows.append(("receipt set", (reading.receipt_set or "none")[:12]))
    if status := result.status:
        how = "published to" if status["posted"] else "unchanged on"
        rows.append(("status", f"{status['context']}: {status['state']}, {how} {status['where']}"))
    for label, value in rows:
        say((f"  {label:<12}", "dim"), value)
    notes([*judged.notices, *result.notices])
    if result.error:
        complain(result.error)


def problems(objects: "Objects", found: Sequence["Problem"]) -> None:
    width = max(len(problem.rule) for problem in found) + 2
    for (rule, fix), group in groupby(found, lambda problem: (problem.rule, problem.fix)):
        alike, lines = list(group), []
        if len({problem.message for problem in alike}) == 1 and not alike[0].id:
            lines = capped([commit(objects, problem.commit) for problem in alike])
            lines.append(f"{alike[0].field}: {alike[0].message}")
        for problem in () if lines else alike:
            label = f"{problem.id} on {short(problem.commit)}" if problem.id else problem.field
            lines.append(f"{label}: {one_line(problem.message)}")
        say()
        for index, line in enumerate(lines):
            say((f"  {rule if index == 0 else '':<{width}}", "red"), line)
        say(" " * (width + 2), "fix: ", (fix, "cyan"))
    say()


def capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"... and {more:,} more"] if more > 1 else lines


def paragraph(text: str, indent: int) -> None:
    for line in text.strip().split("\n") if text.strip() else ():
        say(textwrap.fill(line, 100, initial_indent=" " * indent, subsequent_indent=" " * indent))


def finding(id: str, found: "Finding", state: str) -> None:
    colour = "red" if state in ("required", "open") else "yellow"
    say("  ", (f"{state} {id}", colour), f" [{found.rubric}] {found.place}")
    say("    ", (found.title, "bold"))
    paragraph(found.detail, 4)


def reviewed(done: "Reviewed") -> None:
    from nicely.review.report import spent

    result, signed = done.result, done.result.signed
    assert signed
    review, verdict = signed.receipt, result.judged.verdict
    titles = {"approved": "Approved", "blocked": "Blocked", "advisory": "Does not count"}
    span = f"{short(review.base)}..{short(review.commit)} ({count(len(review.commits), 'commit')})"
    title = titles.get(result.state, "No review")
    say(GOOD if result.state == "approved" else BAD, (title, "bold"), f": {span}")
    for flaw in result.flaws:
        say("  ", (flaw.rule, "red"), f"  {flaw.message}")
    paragraph(review.answer.summary, 2)
    still_open = {story.id: story.finding for story in verdict.open_findings}
    for id, found in (still_open | {found.id: found for found in review.answer.findings}).items():
        say()
        finding(id, found, "required" if id in still_open else "optional")
    say()
    for ruling in review.answer.rulings:
        say(
            (f"  {ruling.kind:<12}", "dim"),
            f"{ruling.id} {ruling.ruling}: {one_line(ruling.reason)}",
        )
        if ruling.ruling == "resolved" and ruling.id in still_open and not result.flaws:
            say(
                " " * 14,
                "Still open: until the code changes, only the key that raised it can resolve it.",
            )
    rows = {
        "reviewer": session(review.harness, review.session),
        "dropped": review.dropped and count(review.dropped, "invalid item"),
        "cost": "nothing: this head was reviewed already (--again repeats it)"
        if result.reused
        else spent(review.cost),
        "report": done.folder and done.folder / "review.md",
        "posted": done.posted,
    }
    for label, value in rows.items():
        if value:
            say((f"  {label:<12}", "dim"), str(value))
    notes([*result.judged.notices, *done.notices])
    if done.error:
        complain(done.error)
    elif done.pull and result.state in ("approved", "blocked"):
        steps([] if done.posted else ["nicely sync"])
    elif still_open and not result.flaws:
        say(
            "Commit a fix and review again, or: ",
            (f'nicely contest {next(iter(still_open))} -m "why"', "cyan"),
        )
    else:
        steps([result.fix or next((problem.fix for problem in verdict.problems), "nicely finish")])
