"""`nicely log`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.text import one_line, short
from nicely.ui.output import emit, say

app = typer.Typer()


@app.command("log", epilog=example("nicely log", "nicely log -n 50 main"))
def log(
    revisions: Annotated[list[str] | None, typer.Argument(metavar="[REV]")] = None,
    most: Annotated[int, typer.Option("--max-count", "-n", metavar="N", min=1)] = 20,
    json: Json = False,
) -> None:
    """List commits with their sessions and review state."""
    from nicely.check.log import log
    from nicely.ui.rows import columns

    rows = log(opened(), revisions or (), most)
    if json:
        emit({"commits": [vars(row) for row in rows]})
        return
    aligned = columns(rows)
    for row in rows:
        remarks = [f"landed from {short(row.landed_from)}"] if row.landed_from else []
        remarks += ["taken"] if row.taken else []
        remark = f" ({', '.join(remarks)})" if remarks else ""
        subject = one_line(row.subject)[:72]
        say(*aligned[row.commit], subject, (remark, "dim"))
