"""`nicely log`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, after_dashes, example, opened
from nicely.system.text import one_line, short
from nicely.ui.output import emit, notes, say

app = typer.Typer()


@app.command(
    "log", epilog=example("nicely log", "nicely log -n 50 main", "nicely log --all -- src/")
)
def log(
    words: Annotated[list[str] | None, typer.Argument(metavar="[REV] [-- PATH...]")] = None,
    most: Annotated[int, typer.Option("--max-count", "-n", metavar="N", min=1)] = 20,
    every_branch: Annotated[bool, typer.Option("--all", help="List every branch and tag.")] = False,
    json: Json = False,
) -> None:
    """List commits with their state, who edited them and, after `via`, who committed them."""
    from nicely.check.log import log
    from nicely.ui import rows

    paths = after_dashes() or []
    revisions = (words or [])[: len(words or ()) - len(paths)]
    found = log(repo := opened(), revisions, paths, most, every_branch)
    if json:
        emit({"commits": [row.as_json() for row in found]})
        return
    if not repo.refs("refs/nicely") and repo.refs("refs/remotes"):
        notes(["This clone has not fetched any receipts yet. Run `nicely sync`."], err=True)
    aligned = rows.columns([(row, rows.of_commit(row)) for row in found])
    for row, columns in zip(found, aligned, strict=True):
        how = "carried" if row.state == "carried" else "landed"
        remarks = [f"{how} from {short(row.landed_from)}"] if row.landed_from else []
        remarks += ["taken"] * row.taken + ["reviewed late"] * row.late
        remarks += [f"waived by {each.by}: {one_line(each.reason)[:72]}" for each in row.waivers]
        remark = f" ({', '.join(remarks)})" if remarks else ""
        say(*columns, one_line(row.subject)[:72], (remark, "dim"))
