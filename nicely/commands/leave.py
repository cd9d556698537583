"""`nicely leave`."""

import os
import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.errors import Denied, UsageError
from nicely.system.text import count
from nicely.ui.output import GOOD, emit, notes, say

if TYPE_CHECKING:
    from nicely.install.leave import Traces

app = typer.Typer()


@app.command("leave", epilog=example("nicely leave"))
def leave(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Undo what nicely put in this clone. Tracked files, your key and the remote stay."""
    from nicely.install.leave import leave, traces
    from nicely.store.local import SESSIONS

    found = traces(repo := opened())
    if found:
        _describe(found)
        if not (yes or sys.stdin.isatty()):
            raise UsageError("no-terminal", "Nothing was removed.", "nicely leave --yes")
        if not (yes or typer.confirm("Go on?", err=True)):
            raise Denied("not-confirmed", "Nothing was removed.")
    saved = leave(repo, found) if found else None
    if json:
        removed = {
            "files": [*map(str, found.files)],
            "settings": found.settings,
            "refs": found.refs,
        }
        emit({**removed, "unpublished": found.unpublished, "saved": saved and str(saved)})
        return
    say(GOOD, "nicely has left this clone" if found else "nicely has nothing in this clone")
    if saved:
        restore = f"git fetch {shlex.quote(str(saved))} +{SESSIONS}:{SESSIONS}"
        notes([f"The receipts are saved. To get them back, run: {restore}"])


def _describe(found: "Traces") -> None:
    def listed(label: str, text: str) -> None:
        say((f"  {label:<10}", "dim"), text, err=True)

    say("This removes:", err=True)
    for file in found.files:
        listed("hooks in", os.path.relpath(file))
    for name in found.settings:
        listed("setting", name)
    if found.refs:
        listed("receipts", f"this clone's copy, in {count(len(found.refs), 'ref')}")
    if found.folder:
        kept = "the reports of reviews, and who made the edits that are not committed yet"
        listed("folder", f"{os.path.relpath(found.folder)}, with {kept}")
    say("It leaves the remote, your key, and tracked files such as .nicely.toml.", err=True)
    if found.unpublished:
        told = (
            f"This clone has {count(found.unpublished, 'receipt')} that the remote lacks. "
            "`nicely push` publishes a branch's. Otherwise they are saved in your own folder."
        )
        say(("warning: ", "yellow"), told, err=True)
