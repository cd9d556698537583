"""`nicely hooks`."""

import os

import typer

from nicely.commands.common import (
    Json,
    example,
    opened,
)
from nicely.system.text import count
from nicely.ui.output import GOOD, emit, notes, say

app = typer.Typer(
    name="hooks",
    help="Record sessions that no launcher starts.",
    epilog=example("nicely hooks install"),
)


@app.command("install", epilog=example("nicely hooks install"))
def install(json: Json = False) -> None:
    """Record plain agents and commits by hand, in this repository only."""
    from nicely.install.hooks import install

    done = install(opened())
    if json:
        by_hand = [{"where": where, "add": text} for where, text in done.by_hand]
        emit({"files": done.files, "by_hand": by_hand, "notices": done.notices})
        return
    say(
        GOOD,
        "Installed, in part"
        if done.by_hand
        else "Installed"
        if done.files
        else "Already installed",
    )
    for name in done.files:
        say(f"  {os.path.relpath(name)}")
    for where, text in done.by_hand:
        say(f"Add this to {where}:\n  ", (text, "cyan"))
    notes(done.notices)


@app.command("uninstall", epilog=example("nicely hooks uninstall"))
def uninstall(json: Json = False) -> None:
    """Put back every file that install changed."""
    from nicely.install.hooks import uninstall

    files = uninstall(opened())
    emit({"files": files}) if json else say(
        GOOD, f"Uninstalled; put back {count(len(files), 'file')}"
    )
