"""The gate's commands, and moving receipts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands.common import Base, Bundle, Command, Offline, Pull, example, opened
from nicely.system.text import count, short
from nicely.ui import output, verdicts
from nicely.ui.output import GOOD, Json, emit, notes, say

if TYPE_CHECKING:
    from nicely.check.sync import Synced

app = typer.Typer()


@app.command(
    "finish", epilog=example("nicely finish", "nicely finish --bundle round.jsonl --offline")
)
def finish(
    base: Base = None, bundle: Bundle = None, offline: Offline = False, json: Json = False
) -> int:
    """Check that a different recorded session reviewed this round."""
    from nicely.check.finish import finish
    from nicely.check.snapshot import Question

    outcome = finish(opened(), Question(base=base, bundle=bundle, offline=offline))
    emit(outcome.as_json()) if json else verdicts.outcome(outcome, "Finished", "Not finished")
    return outcome.exit_code


@app.command("signoff", epilog=example("nicely signoff --pr 12", "nicely signoff -- make test"))
def signoff(
    check: Command = None,
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="By default CI's, or HEAD.")
    ] = None,
    base: Base = None,
    pull: Pull = None,
    bundle: Bundle = None,
    json: Json = False,
) -> int:
    """Check the published receipts, and publish the result as a status.

    A COMMAND must also pass, in a clean checkout, with tokens and keys out of its environment.
    """
    from nicely.check.signoff import from_ci, signoff
    from nicely.check.snapshot import Host, Question
    from nicely.ui import job_summary

    host = Host(opened())
    question, branch = from_ci(host, Question(commit, base, pull, bundle=bundle))
    outcome = signoff(host, question, output.progress, check or (), branch)
    emit(outcome.as_json()) if json else verdicts.outcome(outcome, "Signed off", "Not signed off")
    job_summary.write(outcome)
    return outcome.exit_code


@app.command("sync", epilog=example("nicely sync"))
def sync(
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default remote.pushDefault, or trunk's.")
    ] = None,
    trim: Annotated[
        str | None,
        typer.Option(metavar="SHA", help="Cut an oversized note down to its valid receipts."),
    ] = None,
    json: Json = False,
) -> None:
    """Exchange receipts with the remote, and restore any that were removed."""
    from nicely.check import sync
    from nicely.check.snapshot import Host
    from nicely.git.remote import Remote
    from nicely.store.notes import key_of

    repo = opened()
    host = Host(repo, Remote(repo, remote) if remote else Remote.for_receipts(repo))
    synced = sync.exchange(host, trim and (key_of(trim) or repo.resolve(trim)))
    sync.refresh(host, synced, output.progress)
    _synced(synced, {}, json)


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

    _synced(*push(opened(), args or (), output.progress), json)


@app.command("export", epilog=example("nicely export round.jsonl"))
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    base: Base = None,
    offline: Offline = False,
    json: Json = False,
) -> None:
    """Write this round's receipts to one file, for --bundle."""
    from nicely.check.export import export
    from nicely.check.snapshot import Question

    reading = export(opened(), Question(base=base, offline=offline), file)
    if json:
        emit({"file": str(file), "head": reading.judged.head, "receipt_set": reading.receipt_set})
    else:
        commits = count(len(reading.judged.round.commits), "commit")
        say(GOOD, f"Wrote the receipts of {commits}, up to {short(reading.judged.head)}, to {file}")


def _synced(synced: "Synced", pushed: dict[str, str], json: bool) -> None:
    if json:
        counts = {"published": synced.published, "restored": synced.restored, "pushed": pushed}
        emit({"receipt_set": synced.notes.tip, **counts, "notices": synced.notices})
        return
    state = (
        "Published" if synced.published else "In sync at" if synced.before else "No remote; kept"
    )
    restored = f", with {count(synced.restored, 'receipt')} restored" if synced.restored else ""
    say(GOOD, f"{state} receipt set {(synced.notes.tip or 'none')[:12]}{restored}")
    for ref, sha in pushed.items():
        say(GOOD, f"Pushed {ref.removeprefix('refs/heads/')} at {short(sha)}")
    notes(synced.notices)
