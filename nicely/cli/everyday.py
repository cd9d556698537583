"""Writing and reviewing."""

import json as jsonlib
import sys
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import (
    Base,
    Budget,
    Command,
    Model,
    Pull,
    Reviewer,
    Timeout,
    example,
    opened,
)
from nicely.system.errors import UsageError
from nicely.system.text import count, short
from nicely.ui import output, verdicts
from nicely.ui.output import GOOD, Json, complain, emit, say, steps

app = typer.Typer()


@app.command(
    "author",
    epilog=example(
        "nicely author claude",
        'nicely author codex -- exec "Fix the parser"',
        "nicely author shell -- git commit",
    ),
    context_settings={"allow_interspersed_args": False},
)
def author(
    harness: Annotated[
        str, typer.Argument(metavar="HARNESS", help="claude, codex, gemini, copilot or shell.")
    ],
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]")] = None,
) -> int:
    """Run a session, and record every commit that it makes."""
    from nicely.capture.session import author
    from nicely.git.repo import Repo

    args, repo = args or [], Repo.open()
    done = author(repo, harness, args[1:] if args[:1] == ["--"] else args)
    if done.recorded:
        who = ", ".join(verdicts.session(session.harness, session.id) for session in done.sessions)
        say(GOOD, f"Recorded {count(len(done.recorded), 'commit')} by {who}", err=True)
    if done.trouble:
        for line in verdicts.capped(
            [verdicts.commit(repo.objects, sha) for sha in done.unrecorded]
        ):
            say(("unrecorded ", "red"), line, err=True)
        complain(done.trouble)
    return done.exit_code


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
    command: Command = None,
    model: Model = None,
    budget_usd: Budget = None,
    timeout: Timeout = 1800,
    again: Annotated[bool, typer.Option("--again", help="Review even an approved head.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the request; run nothing.")
    ] = False,
    base: Base = None,
    pull: Pull = None,
    post: Annotated[bool, typer.Option("--post", help="Publish to the pull request.")] = False,
    json: Json = False,
) -> int:
    """Have a fresh, read-only session review this round.

    `shell` gives COMMAND the request on stdin; with no COMMAND it asks you.
    """
    if post and (dry_run or base or pull is None):
        raise UsageError("usage", "--post needs --pr, and refuses --dry-run and --base.")
    from nicely.check.snapshot import Host, Question, Survey
    from nicely.commands import interactive_review
    from nicely.flows.review import review
    from nicely.review import report
    from nicely.review.reviewer import Order

    harness, command = common.reviewer_and_command(harness, command)
    person = interactive_review.ask if harness == "shell" or sys.stdin.isatty() else None
    order = Order(harness, command, person, model, budget_usd, timeout, again, dry_run)
    host = Host(opened())
    if post and pull:
        from nicely.pulls.post import review_and_post

        done = review_and_post(host, pull, order, output.progress)
    else:
        survey = Survey(host, Question(pull=pull))
        done = review(survey, survey.read(), order, base, output.progress)
    if json:
        fields = report.as_json(done.result)
        fields["notices"] += done.notices
        extra = {"report": done.folder and str(done.folder), "posted": done.posted}
        emit(
            fields
            | extra
            | {"ok": not done.exit_code, "error": done.error and done.error.as_json()}
        )
    elif dry_run:
        say(jsonlib.dumps(done.result.request.fields, indent=2))
    else:
        verdicts.reviewed(done)
    return done.exit_code


@app.command("contest", epilog=example('nicely contest 3fa9c1d2e0 -m "The caller checks this."'))
def contest(
    finding: Annotated[str, typer.Argument(metavar="ID")],
    message: Annotated[
        str, typer.Option("--message", "-m", metavar="TEXT", help="Why it is wrong.")
    ],
    json: Json = False,
) -> None:
    """Dispute a finding. The gate holds until a review rules on it."""
    from nicely.review.contest import contest

    signed, step = contest(opened(), finding, message)
    if json:
        emit({"id": signed.id[:10], "finding": signed.receipt.finding})
    else:
        say(GOOD, f"Contested {signed.receipt.finding}, as {signed.id[:10]}")
        steps([step])


@app.command("take", epilog=example("nicely take", "nicely take --pr 12"))
def take(pull: Pull = None, base: Base = None, json: Json = False) -> None:
    """Recreate unrecorded commits in a recorded session. Reports show them as taken."""
    from nicely.capture.take import take

    taken = take(opened(), pull, base)
    if json:
        emit(vars(taken))
        return
    if taken.rebased_onto:
        say(GOOD, f"Rebased onto trunk, {short(taken.rebased_onto)}, as a new captured round")
    if taken.recreated:
        say(GOOD, f"Recreated {count(len(taken.recreated), 'commit')} on {taken.branch or 'HEAD'}")
    for line in verdicts.capped(
        [f"{short(old)} -> {short(new)}" for old, new in taken.recreated.items()]
    ):
        say(f"  {line}")
    if not taken.next:
        say(GOOD, "Every commit of the round is recorded already")
    steps(taken.next)
    output.notes(taken.notices)
