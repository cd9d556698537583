"""`nicely blame`."""

from pathlib import Path
from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import emit, say

app = typer.Typer()


@app.command(
    "blame", epilog=example("nicely blame src/parser.py", "nicely blame -L 40,60 src/parser.py")
)
def blame(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    ranges: Annotated[
        list[str] | None, typer.Option("-L", metavar="START,END", help="Only these lines.")
    ] = None,
    json: Json = False,
) -> None:
    """Show which session wrote each line, and which reviewed it."""
    from nicely.check.blame import blame
    from nicely.ui import rows

    lines = blame(opened(), file, ranges or ())
    if json:
        commits = {line.row.commit: line.row.as_json() for line in lines}
        listed = [
            {"line": line.number, "text": line.text, **commits[line.row.commit]}
            | {"authors": line.authors, "writer_known": line.known}
            for line in lines
        ]
        emit({"lines": listed})
        return
    width = len(str(lines[-1].number)) if lines else 0
    named = [(line.row, rows.writers(line.authors, known=line.known)) for line in lines]
    for line, columns in zip(lines, rows.columns(named), strict=True):
        say(*columns, (f"{line.number:>{width}} ", "dim"), line.text)
