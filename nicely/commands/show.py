"""`nicely show`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import emit

app = typer.Typer()


@app.command("show", epilog=example("nicely show HEAD", "nicely show 3fa9c1d2e0"))
def show(
    name: Annotated[str, typer.Argument(metavar="[COMMIT|FINDING|RECEIPT]")] = "HEAD",
    json: Json = False,
) -> None:
    """Tell the whole story of a commit, a finding or a receipt."""
    from nicely.check.log import local_snapshot
    from nicely.check.show import show
    from nicely.ui.show import as_json, tell

    frozen = local_snapshot(opened())
    shown = show(frozen, name)
    emit(as_json(frozen, shown)) if json else tell(frozen, shown)
