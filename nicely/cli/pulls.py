"""Pull requests."""

import time
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Budget, Command, Model, Reviewer, Timeout, example, opened
from nicely.system.errors import UsageError
from nicely.system.text import one_line, short
from nicely.ui import output
from nicely.ui.output import BAD, GOOD, Json, emit, say

app = typer.Typer()


@app.command("records", epilog=example("nicely records 12 --json"))
def records(number: Annotated[int, typer.Argument(metavar="PR", min=1)], json: Json = False) -> int:
    """Verify the reviews that are posted on a pull request."""
    from nicely.check.snapshot import Host
    from nicely.pulls.records import records

    report = records(Host(opened()), number).as_json()
    if json:
        emit(report)
        return int(not report["review_safe"])
    verdict = "Review-safe" if report["review_safe"] else "Not review-safe"
    say(
        GOOD if report["review_safe"] else BAD,
        (verdict, "bold"),
        f": pull request {number} at {short(report['head'])}",
    )
    for reason in report["reasons"]:
        say(f"  - {one_line(reason)}")
    for record in report["records"]:
        say(
            ("  record   ", "dim"),
            f"{short(record['head'])} {record['state']}, by {record['publisher']}  {record['url']}",
        )
    for contest in report["contests"]:
        say(
            ("  contest  ", "dim"),
            f"{contest['id']} of {contest['finding']}, {'open' if contest['open'] else 'ruled on'}",
        )
    output.notes(["A review is only one input to a merge."])
    return int(not report["review_safe"])


@app.command("watch", epilog=example("nicely watch claude --post --daily-budget-usd 20"))
def watch(
    harness: Reviewer = None,
    command: Command = None,
    post: Annotated[bool, typer.Option("--post", help="Publish each review.")] = False,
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
    model: Model = None,
    budget_usd: Budget = None,
    timeout: Timeout = 1800,
    json: Json = False,
) -> int:
    """Review each new pull request, and each new head."""
    from nicely.check.snapshot import Host
    from nicely.pulls.watch import Plan, Watcher
    from nicely.review.reviewer import Order

    if json and not once:
        raise UsageError("usage", "--json prints one object, so it needs --once.")
    harness, command = common.reviewer_and_command(harness, command)
    host = Host(opened())
    order = Order(harness, command, None, model, budget_usd, timeout)
    watcher = Watcher(
        host, Plan(order, post, forks, daily_reviews, daily_budget_usd), output.progress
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
