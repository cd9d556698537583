"""`nicely adopt`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.text import short
from nicely.ui.output import GOOD, emit, notes, say, steps

app = typer.Typer()


@app.command("adopt", epilog=example("nicely adopt", "nicely adopt --reviewers claude,codex,shell"))
def adopt(
    reviewers: Annotated[
        str | None, typer.Option(metavar="LIST", help="What may review. [default: claude,codex]")
    ] = None,
    boundary: Annotated[
        str | None, typer.Option(metavar="REV", help="The last legacy commit.")
    ] = None,
    pin: Annotated[
        str | None, typer.Option(metavar="REQUIREMENT", help="What the CI workflow gives to pip.")
    ] = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="The commit's message.")
    ] = None,
    json: Json = False,
) -> None:
    """Start using nicely in this repository."""
    from nicely.install.adopt import adopt

    names = reviewers.lower().replace(",", " ").split() if reviewers else None
    adopted = adopt(opened(), names, boundary, pin, message)
    if json:
        emit(vars(adopted))
        return
    if adopted.commit:
        say(
            GOOD,
            ("Adopted", "bold"),
            f" in {short(adopted.commit)}, with the boundary at {short(adopted.boundary)}",
        )
    else:
        say(GOOD, f"Already adopted, at boundary {short(adopted.boundary)}; nothing changed")
    for name in adopted.files:
        say(f"  {name}")
    notes(adopted.notices)
    steps(adopted.next)
