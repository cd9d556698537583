"""The tool calls that are under way. A harness does not always report the end of one."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from nicely.capture.journal import SHELL
from nicely.capture.pieces import Piece, words
from nicely.capture.snapshots import Event, Version

_LONGEST_CALL_SECONDS = 2 * 3600
_SUBAGENTS_REMEMBERED = 1000
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")
_QUOTED = re.compile(r"""'[^']*'|\\".*?\\\"""")
_AMPERSAND = re.compile(r"(?<![&>|])&(?![&>])")


@dataclass
class Call:
    """One tool call, or a whole `shell` session."""

    author: str
    """The root session."""
    session: str
    harness: str
    launch: str
    id: str
    began: float
    worktrees: list[str]
    named: dict[str, Version | None] | None
    """The files that an edit tool named, as they were before. None for a shell command."""
    proposal: str = ""
    detaches: bool = False
    """Whether it leaves a job in the background, which may write at any time."""

    @cached_property
    def _proposed(self) -> str:
        plain = _JSON_ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", self.proposal)
        return f" {words(plain)} "

    def proposes(self, path: str, piece: Piece) -> bool:
        if path not in (self.named or ()):
            return False
        if piece.kind == "file":
            return piece.text == "deleted" and " delete file " in self._proposed
        return piece.kind != "seam" and piece.is_wordy and f" {piece.text} " in self._proposed


@dataclass
class Calls:
    open: list[Call] = field(default_factory=list)
    roots: dict[str, str] = field(default_factory=dict)
    """This maps a subagent that has an ID of its own to its root session."""

    def of(self, event: Event) -> Call:
        """Return the call that an event is about, as if it began with that event."""
        if event.parent:
            self.roots[event.session] = self.roots.get(event.parent, event.parent)
            if len(self.roots) > _SUBAGENTS_REMEMBERED:
                del self.roots[next(iter(self.roots))]
        named = next((dict(s.files) for s in event.snapshots if not s.whole), None)
        return Call(
            self.roots.get(event.session, event.session),
            event.session,
            event.harness,
            event.launch,
            event.call or "\n".join(named or ()),
            event.time,
            [snapshot.worktree for snapshot in event.snapshots],
            named,
            event.proposal,
            event.background or bool(_AMPERSAND.search(_QUOTED.sub("", event.command))),
        )

    def beginning_of(self, ending: Call) -> Call | None:
        """Return the open call that has ended. An earlier one like it failed without a word."""
        wanted = ending.session, ending.launch, ending.id
        return next((c for c in self.open[::-1] if (c.session, c.launch, c.id) == wanted), None)

    def end(self, begun: Call | None, ending: Call) -> None:
        self.open = [call for call in self.open if call is not begun]
        if ending.detaches or (begun and begun.detaches):
            self.open.append(replace(ending, id="in the background", named=None))

    def stop(self, event: Event) -> None:
        """End all the calls of a turn, or of a launch if the event names no session."""
        self.open = [
            call
            for call in self.open
            if (
                call.session != event.session
                if event.session
                else call.launch != event.launch or not call.launch
            )
        ]

    def expire(self, time: float) -> None:
        """Give up the calls that are too old to be running. They were denied, or interrupted."""
        oldest = time - _LONGEST_CALL_SECONDS
        self.open = [call for call in self.open if call.began > oldest or call.harness == SHELL]

    def in_worktree(self, name: str) -> list[Call]:
        return [call for call in self.open if name in call.worktrees]
