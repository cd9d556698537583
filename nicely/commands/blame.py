"""`nicely blame`."""

from pathlib import Path
from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import emit, say

app = typer.Typer()


@app.command("blame", epilog=example("nicely blame src/parser.py"))
def blame(file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False) -> None:
    """Show which session wrote each line's commit, and which reviewed it."""
    from nicely.check.log import blame
    from nicely.ui.rows import columns

    lines, rows = blame(opened(), file)
    if json:
        shown = {commit: vars(row) for commit, row in rows.items()}
        emit({"lines": [{"line": n, "text": text, **shown[commit]} for n, commit, text in lines]})
        return
    aligned = columns(rows.values())
    for number, commit, text in lines:
        say(*aligned[commit], (f"{number:>{len(str(len(lines)))}} ", "dim"), text)
