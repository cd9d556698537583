"""`nicely audit`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Json, Offline, example, opened
from nicely.system.text import count, one_line, short
from nicely.ui.output import BAD, GOOD, emit, notes, say

app = typer.Typer()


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
    from nicely.check.audit import audit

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
    for gap in result.gaps:
        say(("  gap  ", "red"), f"{short(gap.commit)} {gap.date} {one_line(gap.subject)[:72]}")
        say(f"       {gap.reason}", "\n" if gap is result.gaps[-1] else "")
    for state in ("reviewed", "landed", "adoption"):
        say((f"  {state:<12}", "dim"), f"{result.states[state]:,}")
    say(("  rounds      ", "dim"), f"{len(result.rounds):,}")
    for round in result.rounds:
        for id, title in round.resolved_unchanged.items():
            told = f"{id} in {short(round.commit)}, with no change of code: {one_line(title)}"
            say(("  resolved    ", "dim"), told)
    say(("  receipt set ", "dim"), (result.receipt_set or "none")[:12])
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
