"""Which commits a finding is about, and how their code is recognised on another branch."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from nicely.gate import changes
from nicely.gate.case import Case
from nicely.gate.changes import Line
from nicely.gate.findings import TrackedFinding
from nicely.gate.history import Change
from nicely.receipts.types import Finding

_MARKS = 8


class Anchoring:
    """Works out anchors in one round, reading each commit's change once."""

    def __init__(self, case: Case) -> None:
        self._case, self._history = case, case.history
        self._changes = cache(lambda commit: changes.own_changes(self._history, commit))
        self._lines = cache(self._read_lines)
        self._pairs = cache(lambda commit: changes.new_pairs(self._history, self._changes(commit)))

    def of_new(
        self, finding: Finding, commits: Sequence[str], below: Sequence[str] = ()
    ) -> list[str]:
        """Return the commits that wrote its line, or else touch its file, or else all of them.

        The lower rounds of a chain were not shown, so they count only if it points into them.
        """
        path, line = finding.path, finding.line
        if path is None:
            return list(commits)
        wrote = self._writing(path, line, [*below, *commits]) if line else []
        return wrote or self._touching(path, commits) or self._touching(path, below) or [*commits]

    def of_upheld(self, tracked: TrackedFinding) -> list[str]:
        """Return the round's commits that hold, or change, the code that it was anchored on."""
        case, finding = self._case, tracked.finding
        earlier = self.earlier(tracked)
        known = [commit for commit in earlier if self._history.has(commit)]
        blocked = self._about(finding, set().union(*map(self._lines, known)))
        either_way = blocked | {line.opposite for line in blocked}
        found = [
            commit
            for commit in case.round.commits
            if commit in earlier or not either_way.isdisjoint(self._lines(commit))
        ]
        if found and len(known) == len(earlier):
            return found
        # Without the old commits, any commit to its file may be the one.
        wider = self._touching(finding.path, case.round.commits) if finding and finding.path else []
        return [c for c in case.round.commits if not wider or c in wider or c in found]

    def earlier(self, tracked: TrackedFinding) -> set[str]:
        """Return the commits on which the first and the latest review anchored a finding."""
        ends = tracked.blocked_by[:1] + tracked.blocked_by[-1:]
        return {commit for signed in ends for commit in signed.receipt.anchor(tracked.id)}

    def sources(self, finding: Finding | None, anchor: str) -> list[str]:
        """Return the commits that an anchor was made from and that may hold the finding's code."""
        sources = list(self._case.evidence.lineage([anchor]))[1:]
        known = [commit for commit in sources if self._history.has(commit)]
        if finding is None or not known:
            return sources
        likely = set(self.of_new(finding, known[::-1]))
        return [commit for commit in sources if commit in likely or commit not in known]

    def marks(self, finding: Finding | None, commit: str, surviving: set[Line]) -> list[str]:
        """Return digests of a few of the lines that a commit changed and the round still has.

        A commit that only moves or indents lines is known by the pairs that it makes.
        """
        if not self._history.has(commit):
            return []
        return _sample(self._about(finding, self._lines(commit) or self._pairs(commit)) & surviving)

    def undoings(self, tracked: TrackedFinding, surviving: set[Line]) -> Iterator[list[str]]:
        """Yield the marks of each change that would undo a commit made since the block.

        They let a revert of the fix find the finding, even after the round has landed. What the
        round's own change still has is no sign of that.
        """
        known = [commit for commit in self.earlier(tracked) if self._history.has(commit)]
        blocked = self._about(tracked.finding, set().union(*map(self._lines, known)))
        reviewed = set(tracked.blocked_by[-1].receipt.commits)
        for commit in self._case.round.commits:
            if commit not in reviewed:
                undo = {line.opposite for line in self._lines(commit)} - surviving
                undo = undo or self._parted(commit) - surviving
                # A fix most likely takes blocked lines away, or else changes the finding's file.
                if marks := _sample(undo & blocked or self._about(tracked.finding, undo)):
                    yield marks

    def _parted(self, commit: str) -> set[Line]:
        """Return the pairs of lines that a commit takes apart."""
        undo = [Change(change.path, change.new, change.old) for change in self._changes(commit)]
        return changes.new_pairs(self._history, undo)

    def _writing(self, path: str, number: int, commits: Sequence[str]) -> list[str]:
        """Return the commits that added the text of a line of head, following it as it moves."""
        history = self._history
        (lines,) = history.lines([history.file(self._case.round.tree, path)])
        text = changes.bare(lines[number - 1]) if number <= len(lines) else b""
        paths, found = {path}, []
        for commit in reversed(commits) if text else ():
            changed = self._lines(commit)
            if any(Line(True, place, text) in changed for place in paths):
                found.append(commit)
                paths |= {line.path for line in changed if line.text == text and not line.added}
        return found[::-1]

    def _touching(self, path: str, commits: Sequence[str]) -> list[str]:
        """Return the commits that change a file, under this name or one that it had before."""
        paths, found = {path}, []
        for commit in reversed(commits):
            changed = self._changes(commit)
            if mine := [change for change in changed if change.path in paths]:
                found.append(commit)
                if any(change.old is None for change in mine):
                    paths |= {change.path for change in changed if change.new is None}
        return found[::-1]

    def _about(self, finding: Finding | None, lines: set[Line]) -> set[Line]:
        """Return the lines in the finding's file, or all of them if there are none there."""
        return {line for line in lines if finding and line.path == finding.path} or lines

    def _read_lines(self, commit: str) -> set[Line]:
        return changes.changed_lines(self._history, self._changes(commit))


def _sample(lines: Iterable[Line]) -> list[str]:
    """Return a few marks. The index lists an anchor under the first.

    Pairs are led by the mark of their file, so that a check need not look up every pair.
    """
    chosen = sorted(lines, key=lambda line: line.mark)[:_MARKS]
    lead = [changes.file_mark(pair.path) for pair in chosen[:1] if b"\n" in pair.text]
    return [*lead, *(line.mark for line in chosen)]
