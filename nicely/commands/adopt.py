"""`nicely adopt`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.errors import UsageError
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
        str | None, typer.Option(metavar="REQUIREMENT", help="What CI installs, not this build.")
    ] = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="Have CI run this build again.")] = False,
    ci_reviewer: Annotated[
        str | None, typer.Option(metavar="HARNESS", help="Have CI review each pull request.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Renew the workflow and skill even if edited.")
    ] = False,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="The commit's message.")
    ] = None,
    json: Json = False,
) -> None:
    """Start using nicely in this repository."""
    from nicely.install.adopt import Options, adopt

    names = reviewers.lower().replace(",", " ").split() if reviewers else None
    if pin and unpin:
        raise UsageError("usage", "Give --pin or --unpin, not both.")
    harness = ci_reviewer and ci_reviewer.lower()
    options = Options(names, boundary, "" if unpin else pin, harness, overwrite, message)
    adopted = adopt(opened(), options)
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
