"""`nicely push`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui import output

app = typer.Typer()


@app.command(
    "push",
    epilog=example("nicely push", "nicely push -- --force-with-lease"),
    context_settings={"ignore_unknown_options": True},
)
def push(
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- GIT PUSH ARGS]")] = None,
    json: Json = False,
) -> int:
    """Publish the receipts, then the branch, and confirm both.

    A push to trunk or a release branch is refused unless its head passes.
    """
    from nicely.check.push import Refused, push
    from nicely.ui import reports, synced, verdicts

    try:
        return synced.tell(*push(opened(), args or (), output.progress), json)
    except Refused as refused:
        report = refused.report
        output.emit(reports.as_json(report)) if json else verdicts.report(report, "", "Not pushed")
        return 1
