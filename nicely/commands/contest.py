"""`nicely contest`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import GOOD, emit, say, steps

app = typer.Typer()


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
