"""Working out who made each edit, from the snapshots around tool calls, in the order of time.

What changes between two snapshots is the work of the calls that were open then, or else nobody's.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter
from pygit2.enums import FileMode

from nicely.capture import imports
from nicely.capture.calls import Call, Calls
from nicely.capture.imports import Import
from nicely.capture.journal import WORD
from nicely.capture.ledger import Ledger
from nicely.capture.made import Made
from nicely.capture.pieces import OPAQUE, Cut, Cutter, Difference, Piece, shared, without
from nicely.capture.snapshots import Event, Snapshot, Version
from nicely.git.repo import ZERO
from nicely.receipts import strict

_CONCLUDES_A_CONFLICT = ("(merge)", "(continue)", "(cherry-pick)")


@dataclass
class Worktree:
    """A worktree as it was last seen."""

    head: str | None
    stashes: list[str] = field(default_factory=list)
    files: dict[str, Version | None] = field(default_factory=dict)
    """The files that are not as in `head`."""
    staged: dict[str, str] | None = None
    """None until a whole snapshot has shown the index."""
    edited: set[str] = field(default_factory=set)
    """The files with recorded edits that have not been seen clean since."""
    unmerged: list[str] = field(default_factory=list)
    resolved: dict[str, list[str]] = field(default_factory=dict)
    """The conflicts that each session has settled. Choosing one side leaves no line of its own."""


@dataclass
class State:
    calls: Calls = field(default_factory=Calls)
    worktrees: dict[str, Worktree] = field(default_factory=dict)


_STATE = TypeAdapter(State)


class Tracker:
    def __init__(self, ledger: Ledger, cutter: Cutter, heads: Mapping[str, str | None]) -> None:
        """`heads` has the commit of each worktree that exists."""
        self._ledger, self._cutter, self._heads = ledger, cutter, heads
        self._state = _STATE.validate_python(strict.loads(ledger.fact("state") or "{}"))
        self._calls = self._state.calls
        self.resolved: dict[str, dict[str, list[str]]] = {}
        """For each commit, the files in which each session settled a conflict."""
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
        for time, _, happening in timeline:
            self._calls.expire(time)
            if isinstance(happening, Event):
                self._event(happening)
            elif isinstance(happening, Made):
                self._commit(happening)
            else:
                self._import(happening)
        state = self._state
        state.worktrees = {n: seen for n, seen in state.worktrees.items() if n in self._heads}
        saved = _STATE.dump_python(state)
        for seen in saved["worktrees"].values():
            seen["edited"] = sorted(seen["edited"])
        self._ledger.keep("state", {"": strict.dumps(saved).decode()})

    @property
    def is_busy(self) -> bool:
        return bool(
            self._calls.open or any(seen.resolved for seen in self._state.worktrees.values())
        )

    @property
    def contents_needed(self) -> set[str]:
        """The IDs of the contents that later snapshots will be compared with."""
        tables = [seen.files for seen in self._state.worktrees.values()]
        tables += [call.named for call in self._calls.open if call.named]
        return {version.id for files in tables for version in files.values() if version}

    def _event(self, event: Event) -> None:
        this = self._calls.of(event)
        if event.kind != "stop" and not WORD.fullmatch(this.author):
            return
        begun = self._calls.beginning_of(this) if event.kind == "after" else None
        for snapshot in event.snapshots:
            self._observe(snapshot, event, this, begun)
        if event.kind == "stop":
            self._calls.stop(event)
            return
        self.sessions.setdefault(this.author, event)
        if event.kind == "after":
            self._calls.end(begun, this)
            return
        self._calls.open.append(this)
        for verb, arguments in imports.in_command(event.command):
            for worktree in this.worktrees:
                self._import(imports.of(verb, arguments, event.time, worktree))

    def _observe(self, snapshot: Snapshot, event: Event, this: Call, begun: Call | None) -> None:
        """Credit what has changed since the worktree was last seen, and remember it as it is."""
        name, time = snapshot.worktree, event.time
        first = Worktree(snapshot.head if snapshot.whole else self._heads.get(name))
        is_new = name not in self._state.worktrees
        seen = self._state.worktrees.setdefault(name, first)
        calls = self._calls.in_worktree(name)
        if begun and begun.named is not None:
            own = [
                Difference(p, old, snapshot.files[p])
                for p, old in begun.named.items()
                if p in snapshot.files
            ]
            self._enter(self._cutter.cut(own), name, this.author, time, typed=True)
            calls = [] if calls == [begun] else calls
        elif event.kind == "after" and not (begun and name in begun.worktrees):
            calls.append(replace(this, named=None))
        if calls:
            self._credit(self._changed(seen, snapshot), name, calls, time)
        if not snapshot.whole:
            seen.files.update(snapshot.files)
            return
        if calls and not is_new:
            self._follow_git(seen, snapshot, calls, time)
        self._settle(seen, snapshot, time)
        seen.head, seen.stashes, seen.staged = snapshot.head, snapshot.stashes, snapshot.staged
        seen.files, seen.unmerged = dict(snapshot.files), snapshot.unmerged

    def _changed(self, seen: Worktree, snapshot: Snapshot) -> Cut:
        cutter, now = self._cutter, snapshot.files
        moved = {p: new for p, new in now.items() if p not in seen.files or seen.files[p] != new}
        if snapshot.whole:  # a new file that is gone again may have been renamed
            cleaned = seen.files.keys() - now.keys()
            moved |= {path: None for path in cleaned if not cutter.version(snapshot.head, path)}
        cut = cutter.cut(Difference(p, self._last(seen, p), new) for p, new in moved.items())
        if snapshot.whole and snapshot.head != seen.head:
            # What the new HEAD has was brought by a checkout, a pull or a merge, or is a commit's.
            head = (
                Difference(p, cutter.version(snapshot.head, p), new) for p, new in moved.items()
            )
            cut = shared(cut, cutter.cut(head))
        for stash in seen.stashes if snapshot.whole else ():
            for part in cutter.parts_of_stash(stash) if stash not in snapshot.stashes else ():
                cut = without(cut, cutter.commit(part))  # it has been popped
        for path in snapshot.written:  # only its time shows that an unread file has changed again
            cut.files.setdefault(path, [Piece("file", f"{OPAQUE} ")])
        return cut

    def _follow_git(
        self, seen: Worktree, snapshot: Snapshot, calls: Sequence[Call], time: float
    ) -> None:
        """Credit what the calls did to the index and the stashes, which the files do not show."""
        name, cutter = snapshot.worktree, self._cutter
        untracked = (
            p for p, id in snapshot.staged.items() if id == ZERO != (seen.staged or {}).get(p)
        )
        deleted = {
            path: [Piece("file", "deleted")] for path in untracked if snapshot.files.get(path)
        }
        self._credit(Cut(deleted, {}), name, calls, time)
        began = min(call.began for call in calls)  # a stash holds only edits from before its date
        for stash in set(snapshot.stashes).difference(seen.stashes):
            for commit in cutter.parts_of_stash(stash):
                self._credit(self._unseen(commit, seen), name, calls, began)
        if restored := [stash for stash in seen.stashes if stash not in snapshot.stashes]:
            self.imports.append(Import(began, name, "stash", restored))
        # If HEAD has moved, the conflict is over: it was committed, skipped or given up.
        for path in seen.unmerged if snapshot.head == seen.head else ():
            if snapshot.files.get(path, cutter.version(seen.head, path)) != self._last(seen, path):
                for author in {call.author for call in calls if call.named is None}:
                    seen.resolved.setdefault(author, []).append(path)

    def _commit(self, made: Made) -> None:
        """Credit what a commit has that no snapshot saw. One call may both edit and commit."""
        removed = [name for name in self._state.worktrees if name not in self._heads]
        for name in [made.worktree] if made.worktree else removed:
            if seen := self._state.worktrees.get(name):
                if (calls := self._calls.in_worktree(name)) and not made.is_copy:
                    self._credit(self._unseen(made.commit, seen), name, calls, made.earliest)
                if made.message.partition(":")[0].endswith(_CONCLUDES_A_CONFLICT):
                    self.resolved[made.commit] = seen.resolved
                seen.resolved = {}
        self.open_at[made.commit] = [call for call in self._calls.open if call.named is None]

    def _unseen(self, commit: str, seen: Worktree) -> Cut:
        """Return the pieces of a commit that neither the worktree nor its index had before."""
        cutter, own = self._cutter, self._cutter.commit(commit)
        paths = list(own.files)
        for earlier in (self._last, self._staged):
            pairs = (Difference(p, earlier(seen, p), cutter.version(commit, p)) for p in paths)
            own = shared(own, cutter.cut(pairs))
        return own

    def _staged(self, seen: Worktree, path: str) -> Version | None:
        if seen.staged is None:
            return self._last(seen, path)
        committed = self._cutter.version(seen.head, path)
        if path not in seen.staged:
            return committed
        mode = committed.mode if committed else FileMode.BLOB
        return None if seen.staged[path] == ZERO else Version(seen.staged[path], mode)

    def _import(self, brought: Import | None) -> None:
        if brought is None:
            return
        seen = self._state.worktrees.get(brought.worktree or "")
        if brought.kind == "stash":
            position = int(brought.revisions[0])
            brought = brought._replace(
                revisions=seen.stashes[position : position + 1] if seen else []
            )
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
        seen = self._state.worktrees[worktree]
        for path, pieces in cut.files.items():
            if path in cut.renamed:
                self._ledger.follow_rename(worktree, cut.renamed[path], path)
            self._ledger.add(author, worktree, path, pieces, typed, time)
            if any(piece.number < 0 and piece.exact.startswith(b"<<<<<<< ") for piece in pieces):
                seen.resolved.setdefault(author, []).append(path)
        seen.edited.update(cut.files)

    def _settle(self, seen: Worktree, snapshot: Snapshot, time: float) -> None:
        """Close the edits to files that are clean again: they were committed, or discarded."""
        name, now = snapshot.worktree, snapshot.files
        stashed = not set(snapshot.stashes).issubset(seen.stashes)
        has_new_names = any(now[path] for path in now.keys() - seen.files.keys())
        for path in seen.edited if stashed or has_new_names else ():
            # A file that is gone may live on under one of the new names.
            if stashed or not now.get(path, self._cutter.version(snapshot.head, path)):
                self._ledger.settle(name, path, None)
        for path in (clean := seen.edited - now.keys()):
            self._ledger.settle(name, path, time)
        seen.edited -= clean
