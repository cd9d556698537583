"""Everything that is printed passes through here, so no text from outside can drive a terminal."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TextIO

from nicely.system import secrets
from nicely.system.errors import NicelyError
from nicely.system.text import one_line, plain

Part = str | tuple[str, str]
"""Text, or text and its style."""

GOOD: Part = ("✓ ", "green")
BAD: Part = ("✗ ", "red")
_STYLES = {"red": "1;31", "green": "1;32", "yellow": "33", "cyan": "36", "bold": "1", "dim": "2"}

wants_json = False


def say(*parts: Part, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    shown = []
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        shown.append(
            f"\x1b[{_STYLES[style]}m{plain(text)}\x1b[0m" if colour and style else plain(text)
        )
    _write(stream, "".join(shown).rstrip(" "))


def progress(text: str) -> None:
    say((f"  {one_line(secrets.redact(text))[:200]}", "dim"), err=True)


def notes(notices: Iterable[str], *, err: bool = False) -> None:
    for notice in notices:
        say(("note: ", "yellow"), notice, err=err)


def steps(commands: Iterable[str]) -> None:
    for index, command in enumerate(commands):
        say("next: " if index == 0 else "      ", (command, "cyan"))


def emit(report: Mapping[str, object]) -> None:
    _write(sys.stdout, json.dumps({"schema": 1, "ok": True, **report}))


def complain(error: NicelyError) -> None:
    say(("error: ", "red"), secrets.redact(error.message), err=True)
    if error.fix:
        say("  fix: ", (error.fix, "cyan"), err=True)


def fail(error: NicelyError) -> int:
    error.message = secrets.redact(error.message)
    if wants_json:
        emit({"ok": False, "problems": [], "error": error.as_json()})
    else:
        complain(error)
    return error.exit_code


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(f"{line}\n".encode(encoding, "replace").decode(encoding))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader that left changes no exit code
            raise
