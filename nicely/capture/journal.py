"""A journal is a file that a launch, its harness and its git processes append to as they run.

Our own lines begin with `nicely`, and trace.py reads Git's. The hooks that `hooks install` adds
share one journal.
"""

import contextlib
import mmap
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nicely import harnesses
from nicely.capture import trace
from nicely.capture.trace import Process, Text
from nicely.receipts import strict

if TYPE_CHECKING:
    from nicely.harnesses.base import Start

VARIABLE = "NICELY_JOURNAL"
SUFFIX = ".journal"
HOOKS = f"hooks{SUFFIX}"
SHELL = "shell"
WORD = re.compile(r"[A-Za-z0-9._:+-]{1,128}")

_OWN_LINE = re.compile(rb"\nnicely ([a-z]+) ([^\n]*)(?=\n)")
_SHA = re.compile("[0-9a-f]{40}")
# Release 0.1 had Git trace its ref updates, and may have left such a journal unrecorded.
_REF_UPDATE = re.compile(rb'\d: \S+ [0-9a-f]{40} -> ([0-9a-f]{40}) \(F=[^)\n]*\) "([^\n]*)"\n')


class Session(NamedTuple):
    id: str
    harness: str
    version: str
    source: str = "startup"


class Claim(NamedTuple):
    """A git hook's word, or the ref trace of release 0.1, that a commit was made."""

    commit: str
    end: int
    """The offset in the journal at which the claim's line ends."""
    marks: str | None = None
    """A git hook sets this: its folder, then the variables that select among reported sessions."""
    onto: str | None = None
    """A git hook sets this to where HEAD stood when the commit began."""
    message: str | None = None
    """The ref trace sets this. It claims the commit only if the reflog has the same move."""


@dataclass
class Journal:
    key: str | None = None
    version: str | None = None
    """The version of the harness that was launched."""
    head: str | None = None
    """Where HEAD stood at the launch."""
    folder: str | None = None
    """Where the launch began."""
    starts: list[tuple[int, Session]] = field(default_factory=list)
    """Each session, after the offset at which it started."""
    claims: list[Claim] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    recorded: dict[str, None] = field(default_factory=dict)
    """The commits of this launch that have been given receipts."""
    rewrote: dict[str, set[str]] = field(default_factory=dict)
    """This maps a commit to the commits that git says it replaces."""
    staged: dict[str, set[str]] = field(default_factory=dict)
    """This maps a commit to the commits whose work was waiting in the index on top of it."""

    @property
    def sessions(self) -> list[Session]:
        return [session for _, session in self.starts]

    def session_at(self, offset: int) -> Session | None:
        """Return the latest session that started before that offset."""
        return next((session for at, session in reversed(self.starts) if at < offset), None)


def environment(path: Path) -> dict[str, str]:
    """Return the variables that send Git's events there: few of them, but each with its time."""
    settings = {"GIT_TRACE2_EVENT_NESTING": "1", "GIT_TRACE2_EVENT_BRIEF": "0"}
    return {VARIABLE: str(path), "GIT_TRACE2_EVENT": str(path), **settings}


def start_hook(harness: str, path: Path) -> str:
    """Return a shell command that journals a start. It is silent: the model would see output."""
    payload = 'while read -r line || [ -n "$line" ]; do printf %s "$line"; done'
    return f"printf '\\nnicely start {harness} %s\\n' \"$({payload})\" >> {shlex.quote(str(path))}"


def append(path: Path, *lines: str) -> None:
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(os.fsencode("".join(f"\nnicely {line}\n" for line in lines)))


@contextlib.contextmanager
def contents(path: Path) -> Iterator[Text]:
    """Give a journal's bytes as they are now. A long session's are too many to copy."""
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            yield mapped


def read(path: Path) -> Journal:
    """Return what our own lines of a journal say."""
    with contents(path) as text:
        return parse(text, new_from=len(text))


def starts(text: bytes) -> Iterator[tuple[str, "Start"]]:
    for line in _OWN_LINE.finditer(b"\n" + text):
        if line[1] == b"start" and (started := _parse_start(os.fsdecode(line[2]))):
            yield started


def parse(text: Text, own_from: int = 0, new_from: int = 0) -> Journal:
    """Return what a journal says. A line that is torn, or that makes no sense, is skipped.

    Our own lines are read from `own_from`, and Git's from `new_from`.
    """
    journal, onto = Journal(), dict[str, str]()
    for line in _OWN_LINE.finditer(text, own_from):
        _own_line(journal, onto, line[1].decode(), os.fsdecode(line[2]), line.end() + 1)
    if journal.folder:
        journal.processes = trace.processes(text, new_from)
    elif journal.version:
        journal.claims += [
            Claim(update[1].decode(), update.end(), message=os.fsdecode(update[2]))
            for update in _REF_UPDATE.finditer(text, new_from)
        ]
    return journal


def _own_line(journal: Journal, onto: dict[str, str], verb: str, rest: str, end: int) -> None:
    words = rest.split(" ")
    if verb == "launch" and len(words) == 3 and WORD.fullmatch(words[0]):
        journal.version, journal.key = words[0], " ".join(words[1:])
    elif verb == "folder":
        journal.folder = rest
    elif verb == "head" and _SHA.fullmatch(rest):
        journal.head = rest
    elif verb == "recorded" and _SHA.fullmatch(rest):
        journal.recorded[rest] = None
    elif verb == "session" and len(words) == 4 and all(map(WORD.fullmatch, words)):
        journal.starts.append((end, Session(*words)))
    elif verb == "start" and journal.version and (started := _parse_start(rest)):
        harness, start = started
        journal.starts.append((end, Session(start.session, harness, journal.version, start.source)))
    elif verb == "onto" and _SHA.fullmatch(words[0]):
        onto[rest[41:]] = words[0]
    elif verb in ("commit", "applied") and _SHA.fullmatch(words[0]):
        began = onto.pop(rest[41:], None) if verb == "commit" else None
        journal.claims.append(Claim(words[0], end, marks=rest[41:], onto=began))
    elif verb in ("rewrote", "staged") and len(words) > 1 and all(map(_SHA.fullmatch, words[:2])):
        table = journal.rewrote if verb == "rewrote" else journal.staged
        table.setdefault(words[1], set()).add(words[0])


def _parse_start(text: str) -> tuple[str, "Start"] | None:
    harness, _, rest = text.partition(" ")
    try:
        payload = strict.loads(rest)
    except ValueError:
        return None
    if harness not in harnesses.NAMES or not isinstance(payload, dict):
        return None
    start = harnesses.get(harness).start(payload)
    return (harness, start) if start and WORD.fullmatch(start.session) else None
