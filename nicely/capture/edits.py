"""Working out who made each edit, from the snapshots around tool calls, in the order of time.

What changes between two snapshots is the work of the calls that were open then, or else nobody's.
"""

import heapq
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from pydantic import TypeAdapter

from nicely.capture import imports
from nicely.capture.imports import Import
from nicely.capture.journal import SHELL, WORD
from nicely.capture.ledger import Ledger
from nicely.capture.made import Made
from nicely.capture.pieces import Cut, Cutter, Difference, Piece, shared, words
from nicely.capture.snapshots import Event, Snapshot, Version
from nicely.git.repo import ZERO
from nicely.receipts import strict

_LONGEST_CALL_SECONDS = 2 * 3600
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")


@dataclass
class Call:
    """A tool call that has begun and is not known to have ended, or a whole `shell` session."""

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
    background: bool = False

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
class Worktree:
    """A worktree as it was last seen."""

    head: str | None
    stash: str | None = None
    files: dict[str, Version | None] = field(default_factory=dict)
    """The files that are not as in `head`."""
    staged: dict[str, str] = field(default_factory=dict)
    edited: set[str] = field(default_factory=set)
    """The files with recorded edits that have not been seen clean since."""


@dataclass
class State:
    calls: list[Call] = field(default_factory=list)
    worktrees: dict[str, Worktree] = field(default_factory=dict)
    roots: dict[str, str] = field(default_factory=dict)
    """This maps a subagent that has an ID of its own to its root session."""


_STATE = TypeAdapter(State)


class Tracker:
    def __init__(self, ledger: Ledger, cutter: Cutter, heads: Mapping[str, str | None]) -> None:
        """`heads` has the commit of each worktree that exists."""
        self._ledger, self._cutter, self._heads = ledger, cutter, heads
        self._state = _STATE.validate_python(strict.loads(ledger.fact("state") or "{}"))
        self.sessions: dict[str, Event] = {}
        """The first event of each root session that was seen."""
        self.imports: list[Import] = []
        self.open_at: dict[str, list[Call]] = {}
        """The shell commands that were running as each commit was made."""

    def run(self, events: Iterable[Event], commits: Sequence[Made], traced: list[Import]) -> None:
        """Enter the edits in the ledger. `events` are in order of time."""
        timeline: Iterable[tuple[float, int, Event | Made | Import]] = heapq.merge(
            ((event.time, 0 if event.kind == "before" else 2, event) for event in events),
            sorted(((each.latest, 1, each) for each in commits), key=lambda item: item[0]),
            sorted(((each.time, 1, each) for each in traced), key=lambda item: item[0]),
            key=lambda item: item[:2],
        )
        for _, _, happening in timeline:
            if isinstance(happening, Event):
                self._event(happening)
            elif isinstance(happening, Made):
                self._commit(happening)
            else:
                self._import(happening)
        state = self._state
        state.worktrees = {n: seen for n, seen in state.worktrees.items() if n in self._heads}
        state.roots = dict(list(state.roots.items())[-1000:])
        saved = _STATE.dump_python(state)
        for seen in saved["worktrees"].values():
            seen["edited"] = sorted(seen["edited"])
        self._ledger.keep("state", {"": strict.dumps(saved).decode()})

    @property
    def is_busy(self) -> bool:
        return bool(self._state.calls)

    @property
    def contents_needed(self) -> set[str]:
        """The IDs of the contents that later snapshots will be compared with."""
        tables = [seen.files for seen in self._state.worktrees.values()]
        tables += [call.named for call in self._state.calls if call.named]
        return {version.id for files in tables for version in files.values() if version}

    def _event(self, event: Event) -> None:
        state = self._state
        if event.parent:
            state.roots[event.session] = state.roots.get(event.parent, event.parent)
        author = state.roots.get(event.session, event.session)
        if not (WORD.fullmatch(author) or event.kind == "stop"):
            return
        this = self._call(event, author)
        begun = next((c for c in state.calls if _is_same_call(c, this)), None)
        begun = begun if event.kind == "after" else None
        for snapshot in event.snapshots:
            self._observe(snapshot, event, this, begun)
        if event.kind == "before":
            self.sessions.setdefault(author, event)
            state.calls.append(this)
            for verb, arguments in imports.in_command(event.command):
                for worktree in this.worktrees:
                    self._import(imports.of(verb, arguments, event.time, worktree))
        elif event.kind == "after":
            self.sessions.setdefault(author, event)
            state.calls = [call for call in state.calls if call is not begun]
            state.calls += [this] if event.background else []
        if event.kind == "stop" or any(snapshot.whole for snapshot in event.snapshots):
            state.calls = [call for call in state.calls if not _is_ended_by(call, event)]

    def _call(self, event: Event, author: str) -> Call:
        named = next((dict(s.files) for s in event.snapshots if not s.whole), None)
        return Call(
            author,
            event.session,
            event.harness,
            event.launch,
            event.call if named is None else "\n".join(named),
            event.time,
            [snapshot.worktree for snapshot in event.snapshots],
            named,
            event.proposal,
            background=event.background and event.kind == "after",
        )

    def _observe(self, snapshot: Snapshot, event: Event, this: Call, begun: Call | None) -> None:
        """Credit what has changed since the worktree was last seen, and remember it as it is."""
        name, cutter = snapshot.worktree, self._cutter
        first = Worktree(snapshot.head if snapshot.whole else self._heads.get(name))
        seen = self._state.worktrees.setdefault(name, first)
        calls = [call for call in self._state.calls if name in call.worktrees]
        if begun and begun.named is not None:
            own = (Difference(p, begun.named.get(p), new) for p, new in snapshot.files.items())
            self._enter(cutter.cut(own), name, this.author, event.time, typed=True)
            calls = [] if calls == [begun] else calls
        elif event.kind == "after" and not (begun and name in begun.worktrees):
            calls.append(replace(this, named=None))
        if calls:
            self._credit(self._changed(seen, snapshot), name, calls, event.time)
        if snapshot.whole:
            self._settle(seen, snapshot, event.time)
            seen.head, seen.stash, seen.staged = snapshot.head, snapshot.stash, snapshot.staged
            seen.files = dict(snapshot.files)
        else:
            seen.files.update(snapshot.files)

    def _changed(self, seen: Worktree, snapshot: Snapshot) -> Cut:
        cutter, now = self._cutter, snapshot.files
        if snapshot.whole and now == seen.files:
            return Cut({}, {})
        moved = {p: new for p, new in now.items() if p not in seen.files or seen.files[p] != new}
        if snapshot.whole:  # a new file that is gone again may have been renamed
            cleaned = seen.files.keys() - now.keys()
            moved |= {path: None for path in cleaned if not cutter.version(snapshot.head, path)}
        cut = cutter.cut(Difference(p, self._last(seen, p), new) for p, new in moved.items())
        if not snapshot.whole or snapshot.head == seen.head:
            return cut
        # What the new HEAD has was brought by a checkout, a pull or a merge, or is a commit's.
        head = snapshot.head
        return shared(
            cut, cutter.cut(Difference(p, cutter.version(head, p), new) for p, new in moved.items())
        )

    def _commit(self, made: Made) -> None:
        """Credit what a commit has that no snapshot saw. One call may both edit and commit."""
        names = [made.worktree] if made.worktree else list(self._state.worktrees)
        names = [name for name in names if made.worktree or name not in self._heads]
        for name in names if not made.is_copy else ():
            calls = [call for call in self._state.calls if name in call.worktrees]
            if calls and (seen := self._state.worktrees.get(name)):
                self._credit(self._unseen(made.commit, seen), name, calls, made.earliest)
        self.open_at[made.commit] = [call for call in self._state.calls if call.named is None]

    def _unseen(self, commit: str, seen: Worktree) -> Cut:
        """Return the pieces of a commit that neither the worktree nor its index had before."""
        cutter, own = self._cutter, self._cutter.commit(commit)
        on_disk = [Difference(p, self._last(seen, p), cutter.version(commit, p)) for p in own.files]
        in_index = (
            each._replace(old=Version(seen.staged[each.path], each.new.mode))
            if each.new and seen.staged.get(each.path, ZERO) != ZERO
            else each._replace(old=None if each.path in seen.staged else each.old)
            for each in on_disk
        )
        unseen = shared(own, cutter.cut(on_disk))
        return shared(unseen, cutter.cut(in_index)) if seen.staged and unseen.files else unseen

    def _import(self, brought: Import | None) -> None:
        if brought is None:
            return
        seen = self._state.worktrees.get(brought.worktree or "")
        if brought.kind == "stash":
            brought = brought._replace(revisions=((seen and seen.stash) or "").split()[1:])
        self.imports.append(brought)

    def _last(self, seen: Worktree, path: str) -> Version | None:
        return seen.files[path] if path in seen.files else self._cutter.version(seen.head, path)

    def _credit(self, cut: Cut, worktree: str, calls: Sequence[Call], time: float) -> None:
        """Give each piece to the edit tool that proposed it, or else to every shell command."""
        running = {call.author for call in calls if call.named is None}
        shares: dict[tuple[str, bool], Cut] = {}
        for path, pieces in cut.files.items():
            for piece in pieces:
                typing = {call.author for call in calls if call.proposes(path, piece)}
                for author in typing or running:
                    share = shares.setdefault((author, bool(typing)), Cut({}, cut.renamed))
                    share.files.setdefault(path, []).append(piece)
        for (author, typed), share in shares.items():
            self._enter(share, worktree, author, time, typed)

    def _enter(self, cut: Cut, worktree: str, author: str, time: float, typed: bool) -> None:
        for path, pieces in cut.files.items():
            if path in cut.renamed:
                self._ledger.follow_rename(worktree, cut.renamed[path], path)
            self._ledger.add(author, worktree, path, pieces, typed, time)
        self._state.worktrees[worktree].edited.update(cut.files)

    def _settle(self, seen: Worktree, snapshot: Snapshot, time: float) -> None:
        """Close the edits to files that are clean again: they were committed, or discarded."""
        clean = seen.edited - snapshot.files.keys()
        stashed = bool(snapshot.stash) and snapshot.stash != seen.stash
        for path in seen.edited if stashed else clean:
            # A file that is gone may live on as one of the others, under a new name.
            renamed = snapshot.files and not self._cutter.version(snapshot.head, path)
            self._ledger.settle(snapshot.worktree, path, None if stashed or renamed else time)
        seen.edited -= clean


def _is_same_call(begun: Call, ending: Call) -> bool:
    same = (begun.session, begun.launch, begun.id) == (ending.session, ending.launch, ending.id)
    return same and not begun.background


def _is_ended_by(call: Call, event: Event) -> bool:
    """Return whether a call whose own end was never reported is over by now."""
    if event.kind == "stop" and not event.session:
        return bool(call.launch) and call.launch == event.launch
    if call.harness == SHELL:
        return False
    turn_ended = event.kind == "stop" and call.session == event.session
    return turn_ended or event.time - call.began > _LONGEST_CALL_SECONDS
