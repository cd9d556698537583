"""All that the gate may know: commits, trees and the lines in the notes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple, Protocol


class File(NamedTuple):
    """An entry of a tree: a file, a symbolic link or a submodule."""

    id: str
    mode: int


class Change(NamedTuple):
    path: str
    old: File | None
    new: File | None


class History(Protocol):
    """A repository and its receipts at one moment. What cannot be read raises `Unavailable`."""

    def has(self, commit: str) -> bool:
        """Return whether that is the ID of a commit that is here."""

    def has_tree(self, tree: str) -> bool: ...

    def parents(self, commit: str) -> list[str]: ...

    def tree(self, commit: str) -> str: ...

    def range(self, tips: Sequence[str], hidden: Sequence[str], *, long: bool = False) -> list[str]:
        """Return what `tips` reach and `hidden` do not, parents first. `long` is only a hint."""

    def first_parents(self, tip: str, hidden: Sequence[str], path: str | None = None) -> list[str]:
        """Return the first-parent line of `tip`; with a path, just the commits that changed it."""

    def merge_base(self, one: str, other: str) -> str | None: ...

    def file(self, tree: str, path: str) -> File | None: ...

    def changes(self, old: str, new: str) -> list[Change]:
        """Return the files that differ between two trees."""

    def lines(self, files: Sequence[File | None]) -> Iterator[list[bytes]]:
        """Yield each file's lines. A submodule or a very large file is one line, its ID."""

    def content(self, file: File, limit: int) -> bytes | None:
        """Return a file's bytes, or None if there are more than `limit`."""

    def merge(self, ancestor: str, ours: str, theirs: str) -> str | None:
        """Return the three-way merge of trees, or None if it has conflicts."""

    def prepare(self, keys: Iterable[str]) -> None:
        """Say that those notes are about to be read, so that they can be fetched together."""

    def note(self, key: str) -> Set[bytes]:
        """Return the lines on a commit, or under a key of the index. Nothing is verified."""

    def removed(self, key: str) -> Set[bytes]:
        """Return the lines that were published under that key and no longer are."""


def reaches(history: History, commit: str, ancestor: str) -> bool:
    """Return whether `ancestor` is the commit or one of its ancestors."""
    if commit == ancestor:
        return True
    known = history.has(commit) and history.has(ancestor)
    return known and history.merge_base(commit, ancestor) == ancestor
