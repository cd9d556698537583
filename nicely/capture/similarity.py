"""Whether one commit holds another's work, judged by what each of them changes."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from pygit2 import Tree

from nicely.git.objects import Change, Objects
from nicely.system.errors import Unavailable

_FEWEST_LINES = 3  # any two commits may share a line or two


class Similarity:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._changes = cache(self._read_changes)
        self._lines = cache(self._read_lines)
        self._identity = cache(self._read_identity)

    def same_stamp(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Return the candidates with its author and date, which rebase, am and cherry-pick keep."""
        stamp, subject = self._identity(commit)
        same = [other for other in candidates if self._identity(other)[0] == stamp]
        named = {other for other in same if self._identity(other)[1] == subject}
        if len(named) == 1:
            return named
        return self.touching(commit, named) or named or self.touching(commit, same)

    def touching(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Return the candidates that change one of its paths, or write one of its files."""
        marks = self._marks(commit)
        return {other for other in candidates if marks & self._marks(other)}

    def found_in(
        self, commit: str, candidates: Iterable[str], trunk: list[str] | None
    ) -> tuple[set[str], set[str]]:
        """Return the candidates whose very change is in the commit, and those that resemble it.

        Given trunk, each set also has the earlier commits to the same files, as in a squash.
        """
        mine = self._changes(commit)
        overlapping = {other for other in candidates if self._changes(other).keys() & mine.keys()}
        same = {other for other in overlapping if self._has_its_change(commit, other)}
        alike = {other for other in overlapping - same if self._resembles(commit, other)}
        for found in (same, alike):
            if found and trunk is not None:
                found |= self.touching(commit, self._objects.range(list(found), [commit, *trunk]))
        return same, alike - same

    def same_subject(self, commit: str, candidates: Iterable[str]) -> set[str]:
        return {other for other in candidates if self._identity(other) == self._identity(commit)}

    def empty(self, candidates: Iterable[str]) -> set[str]:
        return {other for other in candidates if not self._changes(other)}

    def _has_its_change(self, commit: str, other: str) -> bool:
        """Return whether replaying the other commit changes nothing here, as it is here already."""
        objects, start = self._objects, self._objects.parent(other)
        try:
            merged = start and objects.merge(*map(objects.tree, (start, commit, other)))
        except Unavailable:  # a partial clone lacks the files
            return False
        return isinstance(merged, Tree) and str(merged.id) == objects.tree_id(commit)

    def _resembles(self, commit: str, other: str) -> bool:
        """Return whether the commit has one of the other's files, or much of its change to one."""
        mine, theirs = self._changes(commit), self._changes(other)
        for path in mine.keys() & theirs.keys():
            lines, (new, their_new) = self._lines(other, path), (mine[path][2], theirs[path][2])
            shared = len(lines & self._lines(commit, path))
            same_file = new is not None and their_new is not None and new.id == their_new.id
            if (shared and same_file) or shared >= max(_FEWEST_LINES, len(lines) / 2):
                return True
        return False

    def _marks(self, commit: str) -> set[object]:
        changes = self._changes(commit)
        return {*changes, *(new.id for _, _, new in changes.values() if new is not None)}

    def _read_changes(self, commit: str) -> dict[str, Change]:
        return {change[0]: change for change in self._objects.own_changes(commit)}

    def _read_lines(self, commit: str, path: str) -> set[tuple[bool, bytes]]:
        _, old, new = self._changes(commit)[path]
        net = Counter(self._objects.lines(new))
        net.subtract(self._objects.lines(old))
        return {(number > 0, line) for line, number in net.items() if number and line.strip()}

    def _read_identity(self, commit: str) -> tuple[tuple[bytes, int], str]:
        author = self._objects.commit(commit).author
        return (author.raw_email, author.time), self._objects.subject(commit)
