"""Read what a harness reports. Any field may be absent or of another type."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from nicely.harnesses.base import Start

NO_ANSWER = "The reviewer ended without an answer."

_SESSION = re.compile(r"[A-Za-z0-9._:-]{1,128}")
_SOURCE = re.compile(r"[a-z_-]{1,32}")
_LONGEST_CAUSE = 400
_LONGEST_PROGRESS = 100


def started(session: object, source: object, fresh: str = "startup") -> Start | None:
    """Return the start, if `session` is valid. `fresh` is the harness's word for `startup`."""
    if not isinstance(session, str) or not _SESSION.fullmatch(session):
        return None
    if source == fresh:
        return Start(session, "startup")
    named = isinstance(source, str) and source != "startup" and _SOURCE.fullmatch(source)
    return Start(session, str(source) if named else "unknown")


def event(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def events(stdout: str) -> list[dict[str, Any]]:
    # Not splitlines(): JSON strings may hold U+2028 and its like unescaped.
    return [found for line in stdout.split("\n") if (found := event(line))]


def last(stream: list[dict[str, Any]], kind: str) -> dict[str, Any]:
    return next((found for found in reversed(stream) if found.get("type") == kind), {})


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *keys: str) -> str | None:
    found = dig(value, *keys)
    return found if isinstance(found, str) and found.strip() else None


def table(value: object, *keys: str) -> dict[str, Any]:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def items(value: object, *keys: str) -> list[Any]:
    found = dig(value, *keys)
    return found if isinstance(found, list) else []


def total(tables: list[Any], *keys: str) -> int | None:
    counts = [dig(one, key) for one in tables for key in keys]
    valid = [count for count in counts if type(count) is int and count >= 0]
    return sum(valid) if valid else None


def price(parts: Iterable[object]) -> float | None:
    """Return the sum of some prices. A harness reports zero for a model whose price it lacks."""
    found = sum(part for part in parts if isinstance(part, int | float) and 0 < part < math.inf)
    return found or None


def activity(tool: str | None, arguments: object) -> str:
    """Describe one tool call in a few words."""
    if path := text(arguments, "file_path") or text(arguments, "path"):
        doing = f"reading {path.rstrip('/').rpartition('/')[2]}"
    else:
        doing = f"using {tool or 'a tool'}"
    if pattern := text(arguments, "pattern"):
        doing = f"searching for {pattern}"
    if command := text(arguments, "command"):
        doing = f"running {command}"
    return _one_line(doing, _LONGEST_PROGRESS)


def complaint(reported: str | None, stderr: str) -> str | None:
    """Return the harness's own words for a failure: what it reported, or else its stderr's end."""
    lines = [line for line in stderr.splitlines() if line.strip() and not line[0].isspace()]
    words = reported or " ".join(lines[-3:])
    return _one_line(words, _LONGEST_CAUSE) if words else None


def failure(title: str, cause: str | None, exit_code: int) -> str:
    return f"{title} failed: {cause or f'it ended early, with exit code {exit_code}'}"


def _one_line(words: str, limit: int) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in words).split())
    # Cut between words: half a secret would slip past redaction.
    return line if len(line) <= limit else f"{line[:limit].rpartition(' ')[0]} ..."
