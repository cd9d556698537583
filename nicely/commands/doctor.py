"""`nicely doctor`."""

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import BAD, GOOD, emit, say

app = typer.Typer()


@app.command("doctor", epilog=example("nicely doctor"))
def doctor(json: Json = False) -> int:
    """Check the set-up, and say how to mend it."""
    from nicely.install.doctor import doctor

    marks = {"ok": GOOD, "failed": BAD, "info": ("- ", "dim")}
    checks = []
    for check in doctor(opened()):
        checks.append(check)
        if not json:
            say(marks[check.state], f"{check.name:<12} {check.message}")
        if check.fix and not json:
            say(" " * 15, "fix: " if check.state == "failed" else "try: ", (check.fix, "cyan"))
    ok = all(check.state != "failed" for check in checks)
    if json:
        emit({"ok": ok, "checks": [vars(check) for check in checks]})
    return int(not ok)
