"""Which commits a new commit was made from, replayed from the moves in one reflog.

Where the mapping is unsure it names too many sources, never too few.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from nicely.capture.copies import Copies
from nicely.capture.partial_history import PartialHistory
from nicely.git.reflog import Move
from nicely.git.repo import ZERO

LATER_COMMITS = 6
"""Work that a reset or an import left in the worktree is looked for in this many commits."""
_TRUNK_COMMITS_CARRIED = 100


@dataclass
class Sources:
    replaces: set[str] = field(default_factory=set)
    """Git reported these, or their very change is in the commit. Their findings carry over."""
    resembles: set[str] = field(default_factory=set)
    """A part of these is in the commit. Only their authors carry over."""
    drops: set[str] = field(default_factory=set)
    brought: dict[str, float] = field(default_factory=dict)
    """Git put lines of these into the worktree at that time, so those lines are nobody's edit."""
    search: bool = False
    """It may copy some commit that the moves do not name."""

    @property
    def authored(self) -> set[str]:
        return self.replaces | self.resembles

    def add(self, other: "Sources") -> None:
        self.replaces |= other.replaces
        self.resembles |= other.resembles
        self.drops |= other.drops


@dataclass
class _Rebase:
    todo: Callable[[], list[str]]
    """Returns the commits that it was asked to rewrite."""
    onto: str
    picked: set[str] = field(default_factory=set)
    last: str | None = None
    folds: list[Sources] = field(default_factory=list)


class Replay:
    def __init__(
        self,
        objects: PartialHistory,
        copies: Copies,
        trunk: Sequence[str],
        found: Mapping[str, Sources],
    ) -> None:
        """The commits in `found` are the wanted ones, and get their sources there."""
        self._objects, self._copies, self._trunk, self._found = objects, copies, list(trunk), found

    def run(self, log: Sequence[Move], origin: Callable[[int], str]) -> None:
        """`origin` gives the tip that a rebase rewrites, from the position of its first move."""
        rebase: _Rebase | None = None
        loose: list[tuple[int, str]] = []  # tips that a reset left, with their age in commits
        for position, move in enumerate(log):
            if move.creates:
                if move.new in self._found:
                    self._created(move, rebase, [tip for _, tip in loose])
                loose = [(age + 1, tip) for age, tip in loose if age + 1 < LATER_COMMITS]
            elif (step := move.step) in ("start", "finish", "abort"):
                self._end(rebase)
                rebase = self._start(move, origin, position) if step == "start" else None
            elif move.old != move.new and step == "reset":
                loose.append((0, move.old))
            elif move.old != move.new and move.message.startswith("checkout:"):
                loose = []
        self._end(rebase)

    def left_behind(self, commit: str, tips: Sequence[str]) -> None:
        """Carry all that those tips held, if the commit touches the files of any of it."""
        left, sources = self.unmerged(tips, commit), self._found[commit]
        used = self._copies.touching(commit, left) or len(self._copies.empty(left)) == len(left)
        (sources.replaces if used else sources.drops).update(left)

    def unmerged(self, revisions: Sequence[str], commit: str) -> list[str]:
        """Return what those tips hold and `commit` does not; trunk's only if there is no other."""
        if not (tips := self._objects.commits(revisions)):
            return []
        found = self._objects.range(tips, [commit, *self._trunk])
        return found or self._objects.range(tips, [commit], _TRUNK_COMMITS_CARRIED)

    def _start(self, move: Move, origin: Callable[[int], str], position: int) -> _Rebase:
        todo: list[str] = []

        def listed() -> list[str]:
            if not todo:
                tips, hidden = map(self._objects.commits, ([origin(position)], [move.new]))
                off_trunk = self._objects.range(tips, hidden + self._trunk)
                todo.extend(off_trunk or self._objects.range(tips, hidden, _TRUNK_COMMITS_CARRIED))
            return todo

        return _Rebase(listed, move.new)

    def _created(self, move: Move, rebase: _Rebase | None, loose: Sequence[str]) -> None:
        commit, sources, step = move.new, self._found[move.new], move.step
        parents = self._objects.parents(commit)
        amends = move.old not in (ZERO, *parents) and not self._objects.reaches(commit, move.old)
        if amends:
            sources.replaces.add(move.old)
        if step in ("squash", "fixup") or (amends and step == "continue"):
            # The reflog never names the commit that is folded in.
            waiting = set(rebase.todo()) - rebase.picked if rebase else set()
            sources.replaces |= self._copies.touching(commit, waiting) | self._copies.empty(waiting)
            sources.search = not waiting
            if rebase:
                rebase.folds.append(sources)
        elif step or "(cherry-pick)" in move.message[:22]:
            copied = self._copies.same_stamp(commit, rebase.todo()) if rebase else set()
            sources.replaces |= copied
            sources.search = not copied
            if rebase:
                rebase.picked |= copied
        elif len(parents) < 2 or amends:
            for tip in loose:
                self.left_behind(commit, [tip])
        if rebase:
            rebase.last = commit

    def _end(self, rebase: _Rebase | None) -> None:
        if rebase and rebase.last:
            kept = set(self._objects.range([rebase.last], self._objects.commits([rebase.onto])))
            mapped = (self._found[commit].replaces for commit in kept & self._found.keys())
            left = set(rebase.todo()).difference(kept, rebase.picked, *mapped)
            self._found[rebase.last].drops |= left
            for fold in rebase.folds:  # what seems dropped may be a fixup that left no mark
                fold.replaces |= left
