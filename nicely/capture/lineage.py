"""Which commits a new commit was made from, replayed from ref moves: a journal's or a reflog's.

Where the mapping is unsure it names too many sources, never too few.
"""

import re
from collections import deque
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from nicely.capture.journal import Event, Merging, Move, Named, Picked
from nicely.capture.partial_history import PartialHistory
from nicely.capture.similarity import Similarity
from nicely.git.repo import ZERO

_STEP = re.compile(r"(?:rebase|pull)(?:(?!: ).)*? \((\w+)\): |(cherry-pick|am|reset): ")
_COMMITS_AFTER_A_RESET = 5
_NAMES_REMEMBERED = 50
_TRUNK_COMMITS_CARRIED = 100


@dataclass
class Sources:
    replaces: set[str] = field(default_factory=set)
    """Git reported these, or their very change is in the commit. Their findings carry over."""
    resembles: set[str] = field(default_factory=set)
    """Much of these is in the commit. Only their authors carry over."""
    drops: set[str] = field(default_factory=set)
    exact: bool = False
    """Git named the sources, so there is no need to look further."""
    search: bool = False
    """It copies some commit that the moves do not name."""

    @property
    def authored(self) -> set[str]:
        return self.replaces | self.resembles

    def add(self, other: "Sources") -> None:
        self.replaces |= other.replaces
        self.resembles |= other.resembles
        self.drops |= other.drops


@dataclass
class _Line:
    """What is under way on one line of work. Lines are told apart by where HEAD stands."""

    loose: list[tuple[int, str]] = field(default_factory=list)
    """Tips whose work a reset or a squash left in the work tree, with their age in commits."""
    unnamed_squash: bool = False
    rebasing: list[str] = field(default_factory=list)
    """The tips that a running rebase started from."""
    todo: list[str] | None = None
    onto: str = ZERO
    picked: set[str] = field(default_factory=set)
    last: str | None = None
    folds: list[Sources] = field(default_factory=list)


class Replay:
    def __init__(
        self,
        objects: PartialHistory,
        similarity: Similarity,
        trunk: Sequence[str],
        wanted: Container[str],
    ) -> None:
        self._objects = objects
        self._similarity = similarity
        self._trunk = list(trunk)
        self._wanted = wanted
        self._found: dict[str, Sources] = {}
        self._lines: dict[str, _Line] = {}
        self._picks: set[str] = set()
        self._names: deque[str] = deque(maxlen=_NAMES_REMEMBERED)
        self._left: deque[str] = deque(maxlen=_NAMES_REMEMBERED)
        self._origin: str | None = None

    def run(self, events: Iterable[Event]) -> dict[str, Sources]:
        for event in events:
            match event:
                case Named(revision):
                    self._names.append(revision)
                case Picked(commit):
                    self._picks.add(commit)
                case Merging(head, revisions):
                    line = self._lines.setdefault(head, _Line())
                    line.loose += [(0, revision) for revision in revisions]
                    line.unnamed_squash = not revisions
                case Move(ref="ORIG_HEAD"):
                    self._origin = event.new
                case Move(ref="HEAD"):
                    self._move(event)
                case Move() if event.creates:
                    self._move(event)
        for line in self._lines.values():
            self._end_rebase(line)
        return self._found

    def _move(self, move: Move) -> None:
        step = next(filter(None, found.groups())) if (found := _STEP.match(move.message)) else None
        line = self._lines.pop(move.old, None) or _Line()
        if move.creates:
            if move.new in self._wanted and self._objects.has(move.new):
                self._created(move, step, line)
            line.loose = [(age + 1, tip) for age, tip in line.loose if age < _COMMITS_AFTER_A_RESET]
            line.unnamed_squash = False
            if step:
                self._names.clear()
        elif step == "start":
            self._end_rebase(line)
            line = _Line(rebasing=[self._origin or move.old], onto=move.new)
        elif step in ("finish", "abort"):
            self._end_rebase(line)
            line = _Line()
        elif step == "reset":
            self._left += self._picks
            self._picks = set()
            if move.old != move.new:
                line.loose.append((0, move.old))
                self._left.append(move.old)
        elif move.old != move.new and not line.rebasing:
            line = _Line()
        self._origin = None
        if parallel := self._lines.get(move.new):
            self._end_rebase(parallel)
            line.loose += parallel.loose
        self._lines[move.new] = line

    def _created(self, move: Move, step: str | None, line: _Line) -> None:
        commit, sources = move.new, self._found.setdefault(move.new, Sources())
        parents = self._objects.parents(commit)
        amends = move.old not in (ZERO, *parents) and not self._objects.reaches(commit, move.old)
        picks, self._picks = set(self._objects.commits(self._picks if step != "am" else ())), set()
        if amends:
            sources.replaces.add(move.old)
        if step in ("squash", "fixup") or (amends and step == "continue"):
            sources.replaces |= self._folded(commit, line)
            sources.exact, sources.search = bool(line.rebasing), not line.rebasing
            line.folds.append(sources)
        elif step or "(cherry-pick)" in move.message[:22]:
            named = self._similarity.same_stamp(commit, picks)
            copied = named or self._similarity.same_stamp(commit, self._todo(line))
            sources.replaces |= copied or picks
            line.picked |= copied
            # A conflict may have been settled by folding in its neighbours.
            sources.exact, sources.search = bool(named) and step != "continue", not copied
        elif len(parents) < 2 or amends:
            self._from_work_tree(commit, sources, line, picks)
        line.last = commit

    def _folded(self, commit: str, line: _Line) -> set[str]:
        """The trace never names the commit that a fixup folds in."""
        waiting = set(self._todo(line)) - line.picked
        return self._similarity.touching(commit, waiting) | self._similarity.empty(waiting)

    def _from_work_tree(self, commit: str, sources: Sources, line: _Line, picks: set[str]) -> None:
        similarity = self._similarity
        for _, tip in line.loose:
            left = self._unmerged([tip], commit, trunk_too=True)
            used = similarity.touching(commit, left) or len(similarity.empty(left)) == len(left)
            (sources.replaces if used else sources.drops).update(left)
        named = self._unmerged([*self._names, *self._left, *picks], commit, trunk_too=False)
        named += [
            c for c in self._objects.commits(self._names) if not self._objects.reaches(commit, c)
        ]
        sources.add(Sources(*similarity.found_in(commit, named, self._trunk)))
        sources.search = line.unnamed_squash

    def _end_rebase(self, line: _Line) -> None:
        if line.rebasing and line.last:
            kept = set(self._objects.range([line.last], self._objects.commits([line.onto])))
            mapped = (self._found[commit].replaces for commit in kept & self._found.keys())
            left = set(self._todo(line)).difference(kept, line.picked, *mapped)
            self._found[line.last].drops |= left
            for fold in line.folds:  # a commit that seems dropped may be a fixup that left no mark
                fold.replaces |= left
        line.rebasing = []

    def _todo(self, line: _Line) -> list[str]:
        if line.todo is None:
            hidden = self._objects.commits([line.onto])
            line.todo = self._objects.range(self._objects.commits(line.rebasing), hidden)
            off_trunk = self._objects.range(
                self._objects.commits(line.rebasing), hidden + self._trunk
            )
            line.todo = off_trunk or line.todo[-_TRUNK_COMMITS_CARRIED:]
        return line.todo

    def _unmerged(self, revisions: Sequence[str], commit: str, *, trunk_too: bool) -> list[str]:
        """What those tips hold and `commit` does not; trunk's commits only if there is no other."""
        tips = self._objects.commits(revisions)
        if not tips:
            return []
        found = self._objects.range(tips, [commit, *self._trunk])
        if not found and trunk_too:
            found = self._objects.range(tips, [commit], _TRUNK_COMMITS_CARRIED)
        return found
