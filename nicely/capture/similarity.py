"""Whether one commit holds another's work, judged by what each of them changes."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from nicely.git.objects import Change, Objects


class Similarity:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._changes = cache(self._read_changes)
        self._lines = cache(self._read_lines)
        self._identity = cache(self._read_identity)

    def twins(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Rebase, amend, am and cherry-pick keep the author and date, and mostly the subject."""
        stamp, subject = self._identity(commit)
        same = [other for other in candidates if self._identity(other)[0] == stamp]
        named = {other for other in same if self._identity(other)[1] == subject}
        if len(named) == 1:
            return named
        return self.touching(commit, named) or named or self.touching(commit, same)

    def touching(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Those that change one of its paths, or write one of its files under another name."""
        marks = self._marks(commit)
        return {other for other in candidates if marks & self._marks(other)}

    def contained(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Those whose change to some file is at least half present in this commit's."""
        mine = self._changes(commit)
        return {
            other
            for other in candidates
            for path in self._changes(other).keys() & mine.keys()
            if 2 * len(self._lines(other, path) & self._lines(commit, path))
            >= max(1, len(self._lines(other, path)))
        }

    def squashed(self, commit: str, candidates: Iterable[str], trunk: list[str]) -> set[str]:
        """Those contained, with the earlier commits to its files that they may have overwritten."""
        found = self.contained(commit, candidates)
        before = self._objects.range(list(found), [commit, *trunk]) if found else []
        return found | self.touching(commit, before)

    def empty(self, candidates: Iterable[str]) -> set[str]:
        return {other for other in candidates if not self._changes(other)}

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
