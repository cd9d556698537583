"""`nicely watch`."""

import time
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import (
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
from nicely.system.errors import UsageError
from nicely.system.text import one_line
from nicely.ui import output
from nicely.ui.output import emit, say

app = typer.Typer()


@app.command("watch", epilog=example("nicely watch claude --post --daily-budget-usd 20"))
def watch(
    harness: Reviewer = None,
    command: TrailingCommand = None,
    post: Annotated[bool, typer.Option("--post", help="Publish each review.")] = False,
    take: Take = False,
    forks: Annotated[
        bool, typer.Option("--forks", help="Review forks' pull requests too.")
    ] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", min=1, help="Between polls.")] = 60,
    daily_reviews: Annotated[
        int, typer.Option(metavar="N", min=0, help="The most reviews in a UTC day.")
    ] = 50,
    daily_budget_usd: Annotated[
        float | None, typer.Option(metavar="N", min=0, help="The most dollars in a UTC day.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Poll once, and exit.")] = False,
    pull: PullNumber = None,
    model: Model = None,
    budget_usd: Budget = None,
    timeout: Timeout = 1800,
    yes: Yes = False,
    json: Json = False,
) -> int:
    """Review each new pull request, and each new head."""
    from nicely.check.host import Host
    from nicely.pulls.watch import Plan, Watcher
    from nicely.review.reviewer import ReviewOptions

    if json and not once:
        raise UsageError("usage", "--json prints one object, so it needs --once.")
    harness, command = common.reviewer_and_command(harness, command)
    host = Host(opened())
    options = ReviewOptions(
        harness,
        command,
        None,
        model,
        budget_usd,
        timeout,
        take=take,
        agree=common.agreement(yes, may_ask=False),
    )
    watcher = Watcher(
        host, Plan(options, post, forks, daily_reviews, daily_budget_usd, pull), output.progress
    )
    output.progress(f"Watching {host.forge.repository}")
    while True:
        events = []
        for event in watcher.cycle():
            events.append(event)
            subject = f"pull request {event.pull}" if event.pull else "listing"
            say(
                f"{time.strftime('%H:%M:%S')} {subject}: {event.state}  {one_line(event.detail)}",
                err=json,
            )
        failed = any(event.state == "failed" for event in events)
        if json:
            emit({"ok": not failed, "events": [vars(event) for event in events]})
        if once:
            return 3 if failed else 0
        time.sleep(interval)
