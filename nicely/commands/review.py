"""`nicely review`."""

import json as jsonlib
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands import common
from nicely.commands.common import (
    Base,
    Budget,
    Json,
    Model,
    PullNumber,
    Reviewer,
    Take,
    Timeout,
    TrailingCommand,
    Yes,
    example,
    opened,
)
from nicely.system import limits
from nicely.system.errors import UsageError
from nicely.system.text import count, one_line, short
from nicely.ui import output
from nicely.ui.output import BAD, GOOD, complain, emit, notes, say, steps

if TYPE_CHECKING:
    from nicely.review.result import Result

app = typer.Typer()


@app.command(
    "review",
    epilog=example(
        "nicely review codex",
        "nicely review claude --pr 12 --post",
        "nicely review shell -- ./reviewer",
    ),
)
def review(
    harness: Reviewer = None,
    command: TrailingCommand = None,
    model: Model = None,
    budget_usd: Budget = None,
    timeout: Timeout = 1800,
    again: Annotated[
        bool, typer.Option("--again", help="Review the whole branch afresh, even if it passes.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the request; run nothing.")
    ] = False,
    take: Take = False,
    base: Base = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="Review up to this commit, even on trunk.")
    ] = None,
    pull: PullNumber = None,
    post: Annotated[bool, typer.Option("--post", help="Publish to the pull request.")] = False,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Tell the reviewer what the change is for.")
    ] = None,
    yes: Yes = False,
    json: Json = False,
) -> int:
    """Have a fresh, read-only session review this round.

    `shell` gives COMMAND the request on stdin; with no COMMAND it asks you.
    """
    if post and (dry_run or base or pull is None):
        raise UsageError("usage", "--post needs --pr, and refuses --dry-run and --base.")
    if commit and pull:
        raise UsageError("usage", "Give --commit or --pr, not both.")
    if len(note or "") > limits.NOTE_TO_A_REVIEWER:
        raise UsageError("usage", f"--note takes at most {limits.show(limits.NOTE_TO_A_REVIEWER)}.")
    from nicely.check.host import Host
    from nicely.check.report import check_even_offline
    from nicely.check.snapshot import Question
    from nicely.commands import interactive_review
    from nicely.review import pipeline, report
    from nicely.review.reviewer import ReviewOptions

    harness, command = common.reviewer_and_command(harness, command)
    person = interactive_review.ask if harness == "shell" or sys.stdin.isatty() else None
    options = ReviewOptions(
        harness, command, person, model, budget_usd, timeout, again, dry_run, base, take=take
    )
    options = replace(options, note=note, agree=common.agreement(yes, may_ask=True))
    host = Host(opened())
    first = check_even_offline(host, Question(commit, pull=pull))
    if post:
        from nicely.pulls.post import review_and_post

        result = review_and_post(first, options, output.progress)
    else:
        if pull is None and host.repo.dirty():
            first = first.noting("Uncommitted changes are not part of this review.")
        result = pipeline.review(first, options, output.progress)
    if json:
        kept = {"report": result.folder and str(result.folder), "posted": result.posted}
        ended = {"ok": not result.exit_code, "error": result.error and result.error.as_json()}
        emit(report.as_json(result) | kept | ended)
    elif dry_run:
        say(jsonlib.dumps(result.request, indent=2))
    elif result.signed is None or result.verdict.carried_onto:
        _tell_needless(result)
    else:
        _tell(result)
    return result.exit_code


def _tell_needless(result: "Result") -> None:
    from nicely.check.grounds import grounds
    from nicely.ui import remedies

    verdict, frozen = result.verdict, result.report.snapshot
    say(GOOD, ("Nothing to review", "bold"), f": {short(verdict.head)} is {grounds(verdict)}")
    notes([*verdict.notices, *result.notices])
    if result.error:
        complain(result.error)
    steps([remedies.command(problem.remedy, frozen) for problem in verdict.problems[:1]])


def _tell(result: "Result") -> None:
    from nicely.review.report import REJECTED
    from nicely.ui import remedies, reports, verdicts

    assert result.signed
    review, verdict, state, flaws = (
        result.signed.receipt,
        result.verdict,
        result.state,
        result.flaws,
    )
    titles = {"approved": "Approved", "blocked": "Blocked", "advisory": "Does not count"}
    span = reports.span(review)
    say(GOOD if state == "approved" else BAD, (titles.get(state, "No review"), "bold"), f": {span}")
    for flaw in flaws:
        say("  ", (flaw.rule, "red"), f"  {flaw.message}")
    answer = result.answer
    verdicts.paragraph(answer.summary, 2)
    still_open = {t.id: t.finding for t in verdict.open_findings if t.finding}
    for id, found in (still_open | {found.id: found for found in answer.findings}).items():
        say()
        tracked = verdict.findings.get(id)
        settled = tracked and (
            "waived" if tracked.waived_by else tracked.resolved_by and "resolved"
        )
        verdicts.finding(id, found, "required" if id in still_open else settled or "optional")
    say()
    for ruling in answer.rulings:
        verdicts.table([(ruling.kind, f"{ruling.id} {ruling.ruling}: {one_line(ruling.reason)}")])
        if ruling.ruling == "resolved" and ruling.id in still_open and not flaws:
            why = "Still open: until the code changes, only the key that raised it can resolve it."
            say(" " * 14, why)
    rejected = result.folder and result.folder / REJECTED
    reused = "nothing: this head was reviewed already (--again repeats it)"
    verdicts.table(
        [
            ("reviewer", verdicts.session(review.harness, review.session)),
            (
                "parts",
                review.part_of
                and f"{sum(part.completed for part in result.parts)} of {review.part_of.of} read",
            ),
            ("rests on", len(review.chain) and f"{count(len(review.chain), 'round')} that passed"),
            *reports.unread([review]),
            ("dropped", review.dropped and count(review.dropped, "invalid item")),
            ("cost", reused if result.reused else reports.spent(result.spend)),
            ("report", result.folder and result.folder / "review.md"),
            ("its answer", rejected and rejected.exists() and rejected),
            ("posted", result.posted),
        ]
    )
    notes([*verdict.notices, *result.notices])
    frozen = result.report.snapshot
    if state == "approved":
        notes(p.message for p in verdict.problems if p.rule in ("reviews-too-few", "owner-missing"))
    if result.error:
        complain(result.error)
    elif (frozen.pull or frozen.question.revision) and state in ("approved", "blocked"):
        steps([] if result.posted else ["nicely sync"])
    elif still_open and not flaws:
        contest = f'nicely contest {next(iter(still_open))} -m "why"'
        say("Commit a fix and review again, or: ", (contest, "cyan"))
    else:
        fixes = (remedies.command(problem.remedy, frozen) for problem in verdict.problems)
        steps([result.fix or next(fixes, "nicely finish")])
