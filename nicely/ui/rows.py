"""A commit's state and sessions as columns, for `log` and `blame`."""

from collections.abc import Collection

from nicely.check.log import Row
from nicely.system.text import short
from nicely.ui.output import Part

_COLOURS = {"reviewed": "green", "landed": "green", "gap": "red", "unreviewed": "yellow"}


def columns(rows: Collection[Row]) -> dict[str, list[Part]]:
    """Return each row's columns, aligned with the others', by commit."""
    width = max((len(_sessions(row)) for row in rows), default=0)
    return {
        row.commit: [
            (f"{short(row.commit)} ", "yellow"),
            (f"{row.state:<11}", _COLOURS.get(row.state, "dim")),
            f" {_sessions(row):<{width}}  ",
        ]
        for row in rows
    }


def _sessions(row: Row) -> str:
    # The end of an ID, since Codex's begin with the time.
    names = [f"{who['harness']}:{who['session'][-6:]}" for who in row.authors]
    wrote = ",".join(names[:2]) + (f"+{len(names) - 2}" if names[2:] else "") or "-"
    return (
        f"{wrote} > {row.reviewer['harness']}:{row.reviewer['session'][-6:]}"
        if row.reviewer
        else wrote
    )
