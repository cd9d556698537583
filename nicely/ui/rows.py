"""A commit's state and sessions as columns, for `log` and `blame`."""

from collections.abc import Sequence

from nicely.check.log import Row
from nicely.system.text import short
from nicely.ui.output import Part

_COLOURS = {
    **dict.fromkeys(("reviewed", "landed", "carried"), "green"),
    **dict.fromkeys(("gap", "blocked"), "red"),
    **dict.fromkeys(("unreviewed", "waived"), "yellow"),
}


def columns(rows: Sequence[tuple[Row, str]]) -> list[list[Part]]:
    """Return the columns of each row, aligned with the others'. Each comes with who wrote it."""
    sessions = [
        f"{wrote} > {names([row.reviewer])}" if row.reviewer else wrote for row, wrote in rows
    ]
    width = max(map(len, sessions), default=0)
    return [
        [
            (f"{short(row.commit)} ", "yellow"),
            (f"{row.state:<11}", _COLOURS.get(row.state, "dim")),
            f" {text:<{width}}  ",
        ]
        for (row, _), text in zip(rows, sessions, strict=True)
    ]


def names(sessions: Sequence[dict[str, str]]) -> str:
    # The end of an ID, since Codex's begin with the time.
    listed = [f"{who['harness']}:{who['session'][-6:]}" for who in sessions]
    return ",".join(listed[:2]) + (f"+{len(listed) - 2}" if listed[2:] else "")


def writers(sessions: Sequence[dict[str, str]], *, known: bool) -> str:
    """Return who wrote something. Where that is not known, the sessions only committed it."""
    return names(sessions) if known else f"unknown via {names(sessions)}" if sessions else "unknown"


def of_commit(row: Row) -> str:
    """Return a commit's editors, and after `via` the other sessions that committed or took it."""
    if row.state == "legacy":
        return "-"
    others = [who for who in row.authors if who not in row.editors]
    if not row.editors:
        return writers(others, known=False)
    return names(row.editors) + (f" via {names(others)}" if others else "")
