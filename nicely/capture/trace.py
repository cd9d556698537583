"""The git processes of a session, read from the events that Git's Trace2 appends to its journal.

The format is that of Git's api-trace2 manual. It gives times, folders and arguments, but no
commit IDs, so committers.py matches these processes with the reflog.
"""

import json
import math
import re
from dataclasses import dataclass, field
from datetime import datetime
from mmap import mmap
from typing import Any

Text = bytes | mmap

COMMITTING = frozenset({"commit", "merge", "cherry-pick", "revert", "rebase", "am"})
_IMPORTING = frozenset({"checkout", "restore", "reset", "stash", "pull", "unpack-objects"})
_NAMED = re.compile(rb'\{"event":"cmd_name","sid":"([^"\n]+)"[^\n]*?"name":"([a-z-]+)"')
_EVENT = re.compile(
    rb'\{"event":"(?:start|def_repo|cmd_name|child_start|child_exit|atexit|signal)",'
    rb'"sid":"([^"\n]+)"[^\n]*\n'
)
_LIFE = re.compile(
    rb'\{"event":"(start|cmd_name|atexit|signal)","sid":"([^"\n]+)"(?:[^\n]*?"name":"([a-z-]+)")?'
)
_ONLY_LOOKS = frozenset({"--dry-run", "--short", "--porcelain", "--long", "-z"})


@dataclass
class Process:
    id: str
    offset: int
    """Where its first event stands in the journal."""
    argv: list[str]
    start: float
    end: float = 0
    """The time of its last event so far."""
    verbs: list[str] = field(default_factory=list)
    """Its own command comes last, after those of the git processes above it."""
    worktree: str = ""
    waits: dict[int, list[float]] = field(default_factory=dict)
    """When each of its hooks and editors started and ended."""
    code: int | None = None
    """None while it runs, and if it was killed."""
    read_index: float | None = None
    """When it first read the index. `git commit` does that after reading HEAD."""

    @property
    def verb(self) -> str:
        return self.verbs[-1]

    @property
    def arguments(self) -> list[str]:
        return self.argv[self.argv.index(self.verb) + 1 :] if self.verb in self.argv else []

    @property
    def may_commit(self) -> bool:
        failed = self.verb == "commit" and 0 < (self.code or 0) <= 129
        return self.verb in COMMITTING and not failed and _ONLY_LOOKS.isdisjoint(self.argv)

    @property
    def made_exactly_one(self) -> bool:
        return self.verb == "commit" and self.code == 0


def processes(text: Text, start: int = 0) -> list[Process]:
    """Return the processes that may have made a commit or brought one's changes into a worktree."""
    verbs = {name.encode() for name in COMMITTING | _IMPORTING}
    wanted = {named[1] for named in _NAMED.finditer(text, start) if named[2] in verbs}
    found: dict[bytes, Process] = {}
    for line in _EVENT.finditer(text, start) if wanted else ():
        if line[1] in wanted:
            try:
                _apply(json.loads(line[0].decode(errors="surrogateescape")), line, found)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                continue  # a torn line
    for id, process in found.items():
        if process.verbs and process.made_exactly_one:
            first = text.find(b'"region_enter","sid":"%b"' % id, process.offset)
            process.read_index = _time_of(text, first) if first > 0 else None
        if process.code is None:
            process.end = _time_of(text, text.rfind(b'"sid":"%b"' % id, 0)) or process.end
    return [process for process in found.values() if process.verbs]


def oldest_running(text: Text, start: int) -> int | None:
    """Return the offset of the first process that has not ended and may yet make a commit."""
    running: dict[bytes, int] = {}
    for line in _LIFE.finditer(text, start):
        if line[1] == b"start":
            running[line[2]] = line.start()
        elif line[1] != b"cmd_name" or (line[3] or b"").decode() not in COMMITTING:
            running.pop(line[2], None)
    return next(iter(running.values()), None)


def _apply(event: dict[str, Any], line: re.Match[bytes], found: dict[bytes, Process]) -> None:
    kind, time = event["event"], datetime.fromisoformat(event["time"]).timestamp()
    if kind == "start":
        found[line[1]] = Process(event["sid"], line.start(), [*map(str, event["argv"])], time)
    process = found[line[1]]
    process.end = time
    if kind == "def_repo":
        process.worktree = process.worktree or str(event["worktree"])
    elif kind == "cmd_name":
        process.verbs = event["hierarchy"].split("/")
    elif kind == "child_start" and event["child_class"] in ("hook", "editor"):
        process.waits[event["child_id"]] = [time, math.inf]
    elif kind == "child_exit" and event["child_id"] in process.waits:
        process.waits[event["child_id"]][1] = time
    elif kind in ("atexit", "signal"):
        process.code = int(event["code"]) if kind == "atexit" else 128 + int(event["signo"])


def _time_of(text: Text, position: int) -> float | None:
    """Return the time of the event at that position, if there is one."""
    found = re.search(rb'"time":"([\dT:.Z-]+)"', text[position : position + 2000])
    try:
        return datetime.fromisoformat(found[1].decode()).timestamp() if found else None
    except ValueError:
        return None
