"""`nicely export`."""

from pathlib import Path
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Base, Json, Offline, example, opened
from nicely.system.text import count, short
from nicely.ui.output import GOOD, emit, say

app = typer.Typer()


@app.command("export", epilog=example("nicely export round.jsonl"))
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    base: Base = None,
    offline: Offline = False,
    json: Json = False,
) -> None:
    """Write this round's receipts to one file, for --bundle."""
    from nicely.check.export import export
    from nicely.check.host import Host
    from nicely.check.report import check
    from nicely.check.snapshot import Question
    from nicely.ui import remedies

    report = check(Host(opened()), Question(base=base, offline=offline))
    frozen = report.snapshot
    if problem := report.verdict.problem("boundary", "receipt-removed"):
        raise remedies.denial(problem, frozen)
    common.save(file, export(frozen))
    if json:
        emit({"file": str(file), "head": frozen.head, "receipt_set": frozen.receipt_set})
    else:
        commits = count(len(report.verdict.round.commits), "commit")
        say(GOOD, f"Wrote the receipts of {commits}, up to {short(frozen.head)}, to {file}")
