"""`nicely take`."""

import typer

from nicely.commands.common import Base, Json, PullNumber, example, opened
from nicely.system.text import count, short
from nicely.ui import output
from nicely.ui.output import GOOD, emit, say, steps

app = typer.Typer()


@app.command("take", epilog=example("nicely take", "nicely take --pr 12"))
def take(pull: PullNumber = None, base: Base = None, json: Json = False) -> None:
    """Recreate unrecorded commits in a recorded session. Reports show them as taken."""
    from nicely.capture.take import take
    from nicely.ui import verdicts

    taken = take(opened(), pull, base)
    if json:
        emit(vars(taken))
        return
    if taken.rebased_onto:
        say(GOOD, f"Rebased onto trunk, {short(taken.rebased_onto)}, as a new captured round")
    if taken.recreated:
        say(GOOD, f"Recreated {count(len(taken.recreated), 'commit')} on {taken.branch or 'HEAD'}")
    for line in verdicts.capped(
        [f"{short(old)} -> {short(new)}" for old, new in taken.recreated.items()]
    ):
        say(f"  {line}")
    if not taken.next:
        say(GOOD, "Every commit of the round is recorded already")
    steps(taken.next)
    output.notes(taken.notices)
