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
) -> None:
    """Publish the receipts, then the branch, and confirm both."""
    from nicely.check.push import push
    from nicely.ui import synced

    synced.tell(*push(opened(), args or (), output.progress), json)
