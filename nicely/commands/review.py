"""`nicely review`."""

import json as jsonlib
import sys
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
    example,
    opened,
)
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
    again: Annotated[bool, typer.Option("--again", help="Review even an approved head.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the request; run nothing.")
    ] = False,
    take: Take = False,
    base: Base = None,
    pull: PullNumber = None,
    post: Annotated[bool, typer.Option("--post", help="Publish to the pull request.")] = False,
    json: Json = False,
) -> int:
    """Have a fresh, read-only session review this round.

    `shell` gives COMMAND the request on stdin; with no COMMAND it asks you.
    """
    if post and (dry_run or base or pull is None):
        raise UsageError("usage", "--post needs --pr, and refuses --dry-run and --base.")
    from nicely.check.host import Host
    from nicely.check.report import check
    from nicely.check.snapshot import Question
    from nicely.commands import interactive_review
    from nicely.review import pipeline, report
    from nicely.review.reviewer import ReviewOptions

    harness, command = common.reviewer_and_command(harness, command)
    person = interactive_review.ask if harness == "shell" or sys.stdin.isatty() else None
    options = ReviewOptions(
        harness, command, person, model, budget_usd, timeout, again, dry_run, base, take=take
    )
    host = Host(opened())
    if post and pull:
        from nicely.pulls.post import review_and_post

        result = review_and_post(host, pull, options, output.progress)
    else:
        result = pipeline.review(check(host, Question(pull=pull)), options, output.progress)
    if json:
        kept = {"report": result.folder and str(result.folder), "posted": result.posted}
        ended = {"ok": not result.exit_code, "error": result.error and result.error.as_json()}
        emit(report.as_json(result) | kept | ended)
    elif dry_run:
        say(jsonlib.dumps(result.request, indent=2))
    else:
        _tell(result)
    return result.exit_code


def _tell(result: "Result") -> None:
    from nicely.ui import remedies, reports, verdicts

    assert result.signed
    review, verdict, state, flaws = (
        result.signed.receipt,
        result.verdict,
        result.state,
        result.flaws,
    )
    titles = {"approved": "Approved", "blocked": "Blocked", "advisory": "Does not count"}
    span = f"{short(review.base)}..{short(review.commit)} ({count(len(review.commits), 'commit')})"
    say(GOOD if state == "approved" else BAD, (titles.get(state, "No review"), "bold"), f": {span}")
    for flaw in flaws:
        say("  ", (flaw.rule, "red"), f"  {flaw.message}")
    verdicts.paragraph(review.answer.summary, 2)
    still_open = {t.id: t.finding for t in verdict.open_findings if t.finding}
    for id, found in (still_open | {found.id: found for found in review.answer.findings}).items():
        say()
        verdicts.finding(id, found, "required" if id in still_open else "optional")
    say()
    for ruling in review.answer.rulings:
        verdicts.table([(ruling.kind, f"{ruling.id} {ruling.ruling}: {one_line(ruling.reason)}")])
        if ruling.ruling == "resolved" and ruling.id in still_open and not flaws:
            why = "Still open: until the code changes, only the key that raised it can resolve it."
            say(" " * 14, why)
    reused = "nothing: this head was reviewed already (--again repeats it)"
    verdicts.table(
        [
            ("reviewer", verdicts.session(review.harness, review.session)),
            *reports.unread(review),
            ("dropped", review.dropped and count(review.dropped, "invalid item")),
            ("cost", reused if result.reused else reports.spent(review.cost)),
            ("report", result.folder and result.folder / "review.md"),
            ("posted", result.posted),
        ]
    )
    notes([*verdict.notices, *result.notices])
    frozen = result.report.snapshot
    if result.error:
        complain(result.error)
    elif frozen.pull and state in ("approved", "blocked"):
        steps([] if result.posted else ["nicely sync"])
    elif still_open and not flaws:
        contest = f'nicely contest {next(iter(still_open))} -m "why"'
        say("Commit a fix and review again, or: ", (contest, "cyan"))
    else:
        fixes = (remedies.command(problem.remedy, frozen) for problem in verdict.problems)
        steps([result.fix or next(fixes, "nicely finish")])
