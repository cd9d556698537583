"""`nicely records`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.text import one_line, short
from nicely.ui import output
from nicely.ui.output import BAD, GOOD, emit, say

app = typer.Typer()


@app.command("records", epilog=example("nicely records 12 --json"))
def records(number: Annotated[int, typer.Argument(metavar="PR", min=1)], json: Json = False) -> int:
    """Verify the reviews that are posted on a pull request."""
    from nicely.check.grounds import Waived
    from nicely.check.host import Host
    from nicely.pulls.records import records

    report = records(Host(opened()), number)
    if json:
        emit(report)
        return int(not report["review_safe"])
    passed = {"waived": "Passes on a waiver", "exempt": "Exempt from review"}
    verdict = passed.get(report["claim"], "Review-safe") if report["ok"] else "Not review-safe"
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
    if report["carried_from"]:
        say(("  carried  ", "dim"), f"from {short(report['carried_from'])}")
    for waiver in report["waivers"]:
        say(("  waived   ", "dim"), str(Waived(**waiver)))
    for contest in report["contests"]:
        say(
            ("  contest  ", "dim"),
            f"{contest['id']} of {contest['finding']}, {'open' if contest['open'] else 'ruled on'}",
        )
    output.notes(["A review is only one input to a merge."])
    return int(not report["review_safe"])
