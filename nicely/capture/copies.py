"""Whether one commit is a copy of another: by what Git keeps when it copies, or by its change."""

from collections.abc import Iterable, Sequence
from functools import cache

from pygit2 import Tree

from nicely.git.objects import Change, Objects
from nicely.system.errors import Unavailable

Stamp = tuple[bytes, int]
"""A commit's Git author and date, which rebase, am and cherry-pick keep."""


class Copies:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._changes = cache(self._read_changes)
        self._identity = cache(self._read_identity)
        self._by_stamp = cache(self._read_stamps)

    def same_stamp(self, commit: str, candidates: Sequence[str]) -> set[str]:
        """Return the likeliest of the candidates that have its author and date."""
        stamp, subject = self._identity(commit)
        by_subject = self._by_stamp(tuple(candidates)).get(stamp, {})
        if len(named := by_subject.get(subject, set())) == 1:
            return set(named)
        same = (
            self.touching(commit, named)
            or named
            or self.touching(commit, set().union(*by_subject.values()))
        )
        exact = {
            other for other in same if self._paths_and_files(other) == self._paths_and_files(commit)
        }
        return exact or set(same)

    def same_subject(self, commit: str, candidates: Iterable[str]) -> set[str]:
        return {other for other in candidates if self._identity(other) == self._identity(commit)}

    def touching(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Return the candidates that change one of its paths, or write one of its files."""
        marks = self._marks(commit)
        return {other for other in candidates if marks & self._marks(other)}

    def contained(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Return the candidates whose very change the commit makes, perhaps among others."""
        paths = self._changes(commit).keys()
        overlapping = (other for other in candidates if paths & self._changes(other).keys())
        return {other for other in overlapping if self._has_its_change(commit, other)}

    def same_file(self, commit: str, candidates: Iterable[str]) -> set[str]:
        """Return the candidates that leave some file exactly as the commit does."""
        mine = {pair for pair in self._paths_and_files(commit) if pair[1] is not None}
        return {other for other in candidates if mine & self._paths_and_files(other)}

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

    def _paths_and_files(self, commit: str) -> set[tuple[str, object]]:
        return {(path, new and new.id) for path, _, new in self._changes(commit).values()}

    def _marks(self, commit: str) -> set[object]:
        return {part for pair in self._paths_and_files(commit) for part in pair} - {None}

    def _read_changes(self, commit: str) -> dict[str, Change]:
        return {change[0]: change for change in self._objects.own_changes(commit)}

    def _read_identity(self, commit: str) -> tuple[Stamp, str]:
        author = self._objects.commit(commit).author
        return (author.raw_email, author.time), self._objects.subject(commit)

    def _read_stamps(self, commits: tuple[str, ...]) -> dict[Stamp, dict[str, set[str]]]:
        found: dict[Stamp, dict[str, set[str]]] = {}
        for commit in commits:
            stamp, subject = self._identity(commit)
            found.setdefault(stamp, {}).setdefault(subject, set()).add(commit)
        return found
