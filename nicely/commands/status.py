"""`nicely status`."""

import os
import shlex
from typing import TYPE_CHECKING, Any

import typer

from nicely.commands.common import Json, example, opened
from nicely.system.text import one_line, short
from nicely.ui.output import emit, notes, say

if TYPE_CHECKING:
    from nicely.check.snapshot import Snapshot
    from nicely.check.status import Standing

app = typer.Typer()
_COLOURS = {
    **dict.fromkeys(("approved", "carried", "exempt"), "green"),
    **dict.fromkeys(("unreviewed", "reviewing", "waived"), "yellow"),
    "blocked": "red",
    "landed": "dim",
}


@app.command("status", epilog=example("nicely status"))
def status(json: Json = False) -> None:
    """Show where each branch and worktree stands, and what to run next. It needs no network."""
    from nicely.check.log import local_snapshot
    from nicely.check.status import standings
    from nicely.review.lock import running_heads

    frozen = local_snapshot(repo := opened())
    found = standings(frozen, running_heads(repo))
    rows = [_as_json(standing, frozen) for standing in found]
    if json:
        emit({"trunk": frozen.target.trunk, "branches": rows})
        return
    cells = [["", "BRANCH", "STATE", "AUTHORS", "OPEN", "SPENT", "NEXT"]]
    for standing, row in zip(found, rows, strict=True):
        mark = "*" if row["current"] else "+" if row["worktree"] else ""  # as `git branch` has it
        name = one_line(row["branch"] or f"({short(row['head'])})")
        authors = ",".join(dict.fromkeys(who["harness"] for who in row["authors"]))
        held, spent = str(len(row["open_findings"]) or ""), str(standing.spend)
        cells.append([mark, name, row["state"], authors, held, spent, one_line(row["next"] or "")])
    widths = [max(len(line[column]) for line in cells) + 2 for column in range(6)]
    for number, line in enumerate(cells):
        styles = (
            ["", "", _COLOURS.get(line[2], ""), "", "red", "", "cyan"] if number else ["dim"] * 7
        )
        padded = [f"{cell:<{width}}" for cell, width in zip(line, [2, *widths[1:], 0], strict=True)]
        say(*zip(padded, styles, strict=True))
    if not repo.refs("refs/nicely") and repo.refs("refs/remotes"):
        notes(["This clone has not fetched any receipts yet. Run `nicely sync`."], err=True)


def _as_json(standing: "Standing", frozen: "Snapshot") -> dict[str, Any]:
    from nicely.check.log import named

    place, verdict = standing.place, standing.verdict
    is_here = place.worktree is not None and place.worktree.resolve() == frozen.repo.root
    if (step := _next(standing, frozen)) and not is_here:
        there = place.worktree and f"cd {shlex.quote(os.path.relpath(place.worktree))}"
        step = f"{there or shlex.join(['git', 'switch', str(place.branch)])} && {step}"
    return {
        "branch": place.branch,
        "worktree": place.worktree and str(place.worktree),
        "current": is_here,
        "head": place.head,
        "state": standing.state,
        "commits": len(verdict.commits) if verdict else 0,
        "authors": named((a.session, a.harness) for a in (verdict.case.authors if verdict else ())),
        "open_findings": [
            {"id": each.id, "title": each.title}
            for each in (verdict.open_findings if verdict else ())
        ],
        "spend": standing.spend.as_json(),
        "next": step,
    }


def _next(standing: "Standing", frozen: "Snapshot") -> str | None:
    from nicely.gate.verdict import Action
    from nicely.ui import remedies

    if standing.verdict is None or standing.state == "reviewing":
        return None
    if standing.verdict.ok:
        return None if standing.is_pushed else "nicely push"
    if frozen.history.merge_base(standing.place.head, frozen.target.trunk) is None:
        return None  # a branch such as gh-pages is not meant for trunk
    remedy = standing.verdict.problems[0].remedy
    if remedy.action is Action.CONTEST:  # the usual next step is to read it, and then to fix it
        return f"nicely show {remedy.finding}"
    return remedies.command(remedy, frozen)
