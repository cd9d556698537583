"""How an agent that stops asks its launcher what to do next, and waits for the answer.

The launcher runs outside the agent's sandbox and its time-outs, so a review can take place there.
The hook is plain `sh`. It writes its process ID to one pipe, and sleeps on another until a file
holds its answer. If the launcher dies, that pipe ends and the agent simply stops.
"""

import contextlib
import json
import os
import select
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nicely.capture.snapshots import Event
from nicely.harnesses.base import Hooks

FEEDBACK = "NICELY_FEEDBACK"
"""For `shell`, this names a file with what the agent must be told, if there is anything."""

_SHOW = '{{ read -r said <{file} && printf "%s\\n" "$said"; }} 2>/dev/null'
# Opening a pipe both ways never waits. Any old answer under this process ID is emptied first.
_ASK = (
    '({stop}); cd {folder} && exec 4<>wake 5<wake 4>"answer.$$" 4>&- && echo $$ 1<>asks && '
    'until [ -s "answer.$$" ] || ! read -r _ <&5; do :; done; {show}; exit 0'
)
_MOST_WAITING = 8


class Reply(NamedTuple):
    task: str | None = None
    """What the agent must go on with. None lets it stop."""
    remark: str | None = None
    """What the user is told meanwhile."""


class Attendant(Protocol):
    """Decides what an agent does when it would stop."""

    folder: Path
    """The worktree in which the agent last stopped."""

    def begin(self, launch: Path) -> str | None:
        """Return what the agent must be told first. `launch` is its journal."""

    def at_stop(self, event: Event | None, *, can_go_on: bool) -> Reply:
        """`event` is the snapshot that was taken at this stop."""


class Stops:
    def __init__(self, folder: Path) -> None:
        self._folder, self._pipes = folder, list[int]()

    def __enter__(self) -> "Stops":
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("asks", "wake"):
            os.mkfifo(self._folder / name, 0o600)
            self._pipes.append(os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK))
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in self._pipes:
            os.close(pipe)

    def added_to(self, hooks: Hooks, briefing: Mapping[str, Any] | None) -> Hooks:
        """Return hooks that ask at each stop. The first start also prints the briefing."""
        folder, start = shlex.quote(str(self._folder)), hooks.start
        ask = _ASK.format(
            stop=hooks.tools["stop"], folder=folder, show=_SHOW.format(file='"answer.$$"')
        )
        if briefing:
            self._write("briefing", briefing)
            start += f"; {_SHOW.format(file=f'{folder}/briefing')}; : >{folder}/briefing"
        return replace(hooks, start=start, ask=ask)

    def waiting(self, seconds: float) -> Iterator[int]:
        """Yield the process ID of each hook that asks within that time."""
        if select.select(self._pipes[:1], [], [], seconds)[0]:
            yield from map(int, filter(bytes.isdigit, os.read(self._pipes[0], 4096).split()))

    def answer(self, process: int, reply: Reply) -> None:
        said = {"decision": "block", "reason": reply.task} if reply.task else {}
        self._write(
            f"answer.{process}", said | ({"systemMessage": reply.remark} if reply.remark else {})
        )
        with contextlib.suppress(BlockingIOError):
            os.read(self._pipes[1], 4096)  # what earlier hooks had no need to read
        os.write(self._pipes[1], b"\n" * _MOST_WAITING)

    def _write(self, name: str, value: Mapping[str, Any]) -> None:
        draft = self._folder / "draft"
        draft.write_text(json.dumps(value) + "\n")
        draft.replace(self._folder / name)
