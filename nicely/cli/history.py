"""Reading history."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands.common import Offline, example, opened
from nicely.system.errors import UsageError
from nicely.system.text import count, one_line, short
from nicely.ui.output import BAD, GOOD, Json, Part, emit, notes, say

if TYPE_CHECKING:
    from nicely.check.log import Row

app = typer.Typer()
_COLOURS = {"reviewed": "green", "landed": "green", "gap": "red", "unreviewed": "yellow"}


@app.command("log", epilog=example("nicely log", "nicely log -n 50 main"))
def log(
    revisions: Annotated[list[str] | None, typer.Argument(metavar="[REV]")] = None,
    most: Annotated[int, typer.Option("--max-count", "-n", metavar="N", min=1)] = 20,
    json: Json = False,
) -> None:
    """List commits with their sessions and review state."""
    from nicely.check.log import log

    rows = log(opened(), revisions or (), most)
    if json:
        emit({"commits": [vars(row) for row in rows]})
        return
    width = max((len(_sessions(row)) for row in rows), default=0)
    for row in rows:
        remarks = [f"landed from {short(row.landed_from)}"] if row.landed_from else []
        remarks += ["taken"] if row.taken else []
        remark = f" ({', '.join(remarks)})" if remarks else ""
        subject = one_line(row.subject)[:72]
        say(*_columns(row, width), subject, (remark, "dim"))


@app.command("blame", epilog=example("nicely blame src/parser.py"))
def blame(file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False) -> None:
    """Show which session wrote each line's commit, and which reviewed it."""
    from nicely.check.log import blame

    lines, rows = blame(opened(), file)
    if json:
        shown = {commit: vars(row) for commit, row in rows.items()}
        emit({"lines": [{"line": n, "text": text, **shown[commit]} for n, commit, text in lines]})
        return
    width = max(len(_sessions(row)) for row in rows.values())
    columns = {commit: _columns(row, width) for commit, row in rows.items()}
    for number, commit, text in lines:
        say(*columns[commit], (f"{number:>{len(str(len(lines)))}} ", "dim"), text)


@app.command("show", epilog=example("nicely show HEAD", "nicely show 3fa9c1d2e0"))
def show(
    name: Annotated[str, typer.Argument(metavar="[COMMIT|FINDING|RECEIPT]")] = "HEAD",
    json: Json = False,
) -> None:
    """Tell the whole story of a commit, a finding or a receipt."""
    from nicely.check.show import show
    from nicely.ui.show import as_json, tell

    repo = opened()
    shown = show(repo, name)
    emit(as_json(shown)) if json else tell(repo.objects, shown)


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

        try:
            html.write_text(
                audit_page.render(result, (repo.root or repo.git_dir).name), encoding="utf-8"
            )
        except OSError as error:
            raise UsageError("cannot-write", f"Cannot write {html}: {error.strerror}.") from None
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
    say(("  receipt set ", "dim"), (result.receipt_set or "none")[:12])
    notes([f"Wrote {html}."] if html else [])
    return int(bool(result.gaps))


def _columns(row: "Row", width: int) -> list[Part]:
    state = (f"{row.state:<11}", _COLOURS.get(row.state, "dim"))
    return [(f"{short(row.commit)} ", "yellow"), state, f" {_sessions(row):<{width}}  "]


def _sessions(row: "Row") -> str:
    # The end of an ID, since Codex's begin with the time.
    names = [f"{who['harness']}:{who['session'][-6:]}" for who in row.authors]
    wrote = ",".join(names[:2]) + (f"+{len(names) - 2}" if names[2:] else "") or "-"
    return (
        f"{wrote} > {row.reviewer['harness']}:{row.reviewer['session'][-6:]}"
        if row.reviewer
        else wrote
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
