"""`nicely audit`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Json, Offline, example, opened
from nicely.system.text import count, one_line, short
from nicely.ui.output import BAD, GOOD, emit, notes, say

if TYPE_CHECKING:
    from nicely.check.audit import Audit

app = typer.Typer()
_ALWAYS_SHOWN = ("reviewed", "landed", "adoption")
_ROUTINE = ("exemption", "carry")  # the policy allows these, so the terminal lists only the latest


@app.command(
    "audit",
    epilog=example(
        "nicely audit",
        "nicely audit --since 2027-01-01 --until 2027-03-31 --html audit.html --csv audit.csv",
    ),
)
def audit(
    since: Annotated[
        str | None, typer.Option(metavar="REV|DATE", help="Leave out what came before.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="REV|DATE", help="Leave out what came after.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write one page.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a table.")] = None,
    offline: Offline = False,
    json: Json = False,
) -> int:
    """Account for every trunk commit since the boundary."""
    from nicely.check.audit import Scope, audit
    from nicely.check.host import Host

    host = Host(repo := opened())
    scope = Scope(since, until, offline, bool(json or html or csv), with_lines=bool(html))
    with _bar() as advance:
        result = audit(host, scope, advance)
    commit_url = host.location.commit_url if (html or csv) and host.location else None
    if html:
        from nicely.ui import audit_page

        page = audit_page.render(result, (repo.root or repo.git_dir).name, commit_url)
        common.save(html, page.encode())
    if csv:
        from nicely.ui import audit_sheet

        common.save(csv, audit_sheet.render(result, commit_url))
    if json:
        emit(result.as_json())
    else:
        _tell(result, f"since {since or short(result.boundary)}{f' until {until}' * bool(until)}")
        notes(f"Wrote {file}." for file in (html, csv) if file)
    return int(bool(result.gaps))


def _tell(result: "Audit", period: str) -> None:
    from nicely.check.audit import COVERED
    from nicely.ui import verdicts

    total = f"{count(result.states.total(), 'commit')} {period}"
    if result.gaps:
        say(BAD, (count(len(result.gaps), "gap"), "bold"), f" in {total}\n")
    else:
        say(GOOD, ("No gaps", "bold"), f" in {total}")
    for fix, gaps in groupby(reversed(result.gaps), lambda gap: gap.fix):
        for at, reason, _ in gaps:
            say(("  gap  ", "red"), f"{short(at.commit)} {at.date} {one_line(at.subject)[:72]}")
            say(f"       {reason}")
        say("       fix: ", (fix, "cyan"), "\n")
    rows = [(s, f"{result.states[s]:,}") for s in COVERED if result.states[s] or s in _ALWAYS_SHOWN]
    rows += [("rounds", f"{len(result.rounds):,}"), ("spent", str(result.spend))]
    for kind, noted in result.apart.items():
        told = [f"{short(at.commit)} {at.date} {one_line(what)[:200]}" for at, what in noted]
        rows += [(kind, line) for line in (verdicts.capped(told) if kind in _ROUTINE else told)]
    verdicts.table([*rows, ("receipt set", (result.receipt_set or "none")[:12])])
    notes(
        ["A maintainer can waive a gap, with its findings: nicely waive [ID...] --commit SHA"]
        * bool(result.gaps)
    )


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
