"""`nicely audit`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Json, Offline, example, opened
from nicely.system.text import count, one_line, short
from nicely.ui.output import BAD, GOOD, emit, notes, say

app = typer.Typer()
_ALWAYS_SHOWN = ("reviewed", "landed", "adoption")


@app.command(
    "audit", epilog=example("nicely audit", "nicely audit --since 2027-01-01 --html audit.html")
)
def audit(
    since: Annotated[
        str | None, typer.Option(metavar="REV|DATE", help="Leave out what came before.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write one page.")] = None,
    offline: Offline = False,
    json: Json = False,
) -> int:
    """Account for every trunk commit since the boundary."""
    from nicely.check.audit import COVERED, audit
    from nicely.ui import verdicts

    repo = opened()
    with _bar() as advance:
        result = audit(repo, since, offline, advance)
    if html:
        from nicely.ui import audit_page

        common.save(html, audit_page.render(result, (repo.root or repo.git_dir).name).encode())
    if json:
        emit(result.as_json())
        return int(bool(result.gaps))
    total = f"{count(result.states.total(), 'commit')} since {since or short(result.boundary)}"
    if result.gaps:
        say(BAD, (count(len(result.gaps), "gap"), "bold"), f" in {total}\n")
    else:
        say(GOOD, ("No gaps", "bold"), f" in {total}")
    for fix, gaps in groupby(reversed(result.gaps), lambda gap: gap.fix):
        for gap in gaps:
            say(("  gap  ", "red"), f"{short(gap.commit)} {gap.date} {one_line(gap.subject)[:72]}")
            say(f"       {gap.reason}")
        say("       fix: ", (fix, "cyan"), "\n")
    rows = [(s, f"{result.states[s]:,}") for s in COVERED if result.states[s] or s in _ALWAYS_SHOWN]
    rows.append(("rounds", f"{len(result.rounds):,}"))
    for round in result.rounds:
        where = f"{short(round.commit)} {round.date}"
        rows += [("late review", f"{where} {one_line(round.subject)[:72]}")] * round.late
        rows += [("waiver", f"{where} {waived}") for waived in round.waivers]
        rows += [("carry", f"{where} from {short(c)}") for c in [round.carried_from] if c]
        for id, title in round.resolved_unchanged.items():
            told = f"{id} in {short(round.commit)}, with no change of code: {one_line(title)}"
            rows.append(("resolved", told))
    for move in result.moves:
        moved = f"moved it from {short(move.old)} to {short(move.new)}"
        rows.append(("boundary", f"{short(move.commit)} {move.date} {moved}"))
    verdicts.table([*rows, ("receipt set", (result.receipt_set or "none")[:12])])
    notes(
        ["A maintainer can waive a gap, with its findings: nicely waive [ID...] --commit SHA"]
        * bool(result.gaps)
    )
    notes([f"Wrote {html}."] if html else [])
    return int(bool(result.gaps))


@contextmanager
def _bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Auditing", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
