"""Build the pieces of a command line that more than one harness needs."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nicely.harnesses.base import Events, Hooks, ReviewJob

A_DAY = 24 * 3600


def take_option(args: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """Return the values of a one-valued option, and the arguments without it."""
    values, rest = [], []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if word == "--":
            rest += [word, *words]
        elif word in names and (following := next(words, None)) is not None:
            values.append(following)
        elif equals and name in names:
            values.append(value)
        elif len(word) > 2 and word[:2] in names:
            values.append(word[2:])
        else:
            rest.append(word)
    return values, rest


def merged(lower: Mapping[str, Any], upper: Mapping[str, Any], *, append: bool) -> dict[str, Any]:
    """Return `upper` laid over `lower`. With `append`, lists are joined and not replaced."""
    result = dict(lower)
    for key, value in upper.items():
        below = result.get(key)
        if isinstance(below, dict) and isinstance(value, dict):
            result[key] = merged(below, value, append=append)
        elif append and isinstance(below, list) and isinstance(value, list):
            result[key] = below + value
        else:
            result[key] = value
    return result


def posix(hook: str) -> str:
    """Return the hook wrapped in /bin/sh. A harness may use a login shell that is not POSIX."""
    return shlex.join(["/bin/sh", "-c", hook])


def declarations(
    events: Events, hooks: Hooks
) -> Iterator[tuple[str, dict[str, str], str, Mapping[str, int]]]:
    """Yield the event, the matcher if there is one, the command and any time-out of each hook."""
    yield events.start, {}, hooks.start, {}
    if hooks.tools:
        matcher = {"matcher": events.writing_tools}
        yield events.before, matcher, hooks.tools["before"], {}
        yield from ((event, matcher, hooks.tools["after"], {}) for event in events.after)
        yield events.stop, {}, hooks.ask or hooks.tools["stop"], events.waiting if hooks.ask else {}


def declared(
    events: Events, hooks: Hooks, wrap: Callable[[str], str] = str, **fields: object
) -> dict[str, Any]:
    """Return the hooks in the form that Claude Code, Codex and Gemini CLI share."""
    return {
        "hooks": {
            event: [
                {
                    **matcher,
                    "hooks": [{"type": "command", "command": wrap(command), **fields, **wait}],
                }
            ]
            for event, matcher, command, wait in declarations(events, hooks)
        }
    }


def write_json(path: Path, value: object) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return str(path)


def empty_folder(parent: Path) -> Path:
    """Return an empty working directory, which gives a harness no project to load."""
    folder = parent / "empty"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def model_option(job: ReviewJob) -> list[str]:
    return [f"--model={job.model}"] if job.model else []
