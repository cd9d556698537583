"""`nicely take`."""

from typing import Annotated

import typer

from nicely.commands.common import Base, Json, PullNumber, example, opened
from nicely.system.errors import UsageError
from nicely.system.text import count, short
from nicely.ui import output
from nicely.ui.output import GOOD, emit, say, steps

app = typer.Typer()


@app.command(
    "take", epilog=example("nicely take", "nicely take --pr 12", "nicely take --commit main~3")
)
def take(
    pull: PullNumber = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REV", help="Take this one commit, even on trunk.")
    ] = None,
    base: Base = None,
    offline: Annotated[bool, typer.Option("--offline", help="Fetch nothing.")] = False,
    json: Json = False,
) -> None:
    """Record unrecorded commits where they stand. Reports show them as taken."""
    if (commit and (pull or base)) or (pull and offline):
        raise UsageError("usage", "--commit refuses --pr and --base, and --pr needs the network.")
    from nicely.capture.take import take, take_one
    from nicely.check.snapshot import Question
    from nicely.ui import verdicts

    repo, question = opened(), Question(base=base, pull=pull, offline=offline)
    done = take_one(repo, commit, offline) if commit else take(repo, question)
    if json:
        emit(vars(done))
        return
    if done.rebased_onto:
        say(GOOD, f"Rebased onto trunk, {short(done.rebased_onto)}, as a new captured round")
    if done.taken:
        say(GOOD, f"Took {count(len(done.taken), 'commit')}")
    for line in verdicts.capped([verdicts.commit(repo.objects, sha) for sha in done.taken]):
        say(f"  {line}")
    if not done.next:
        say(GOOD, f"{'That commit' if commit else 'Every commit of the round'} is recorded already")
    steps(done.next)
    output.notes(done.notices)
