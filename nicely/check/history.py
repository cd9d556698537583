"""The gate's `History`, read from a real repository and one frozen set of notes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from pygit2 import Object, Oid
from pygit2.enums import FileMode, ObjectType

from nicely.gate.history import Change, File
from nicely.git.remote import Remote
from nicely.git.repo import Repo
from nicely.store import removals
from nicely.store.exchange import Published
from nicely.store.notes import Notes

Source = Callable[[str], Set[bytes]]
"""Gives more lines for a key: a bundle's, a fork's, or those of a pull request's records."""

_MOST_SMALL_FETCHES = 3


@dataclass
class Consulted:
    """What the gate asked a history for."""

    keys: set[str] | None = None
    """The notes, if the caller wants them listed."""
    sources: set[str] = field(default_factory=set)
    """The sources that gave a line which the notes lack."""
    fetches: int = 0


@dataclass(frozen=True)
class GitHistory:
    repo: Repo
    notes: Notes
    published: Published | None = None
    former: removals.Former | None = None
    """What a search of the published notes' history found, if one was made for this check."""
    sources: Mapping[str, Source] = field(default_factory=dict)
    promisor: Remote | None = None
    """Where a partial clone may fetch the files that it lacks."""
    consulted: Consulted = field(default_factory=Consulted)

    def has(self, commit: str) -> bool:
        return self.repo.objects.kind(commit) == ObjectType.COMMIT

    def has_tree(self, tree: str) -> bool:
        return self.repo.objects.kind(tree) == ObjectType.TREE

    def parents(self, commit: str) -> list[str]:
        return self.repo.objects.parents(commit)

    def tree(self, commit: str) -> str:
        return self.repo.objects.tree_id(commit)

    def range(self, tips: Sequence[str], hidden: Sequence[str], *, long: bool = False) -> list[str]:
        if not (long and tips) or self.repo.shallow:  # git would stop at a shallow edge in silence
            return self.repo.objects.range(list(tips), list(hidden))
        asked = "\n".join([*tips, *(f"^{commit}" for commit in hidden)]).encode()
        return self.repo.run(
            "rev-list", "--topo-order", "--reverse", "--stdin", stdin=asked
        ).split()

    def first_parents(self, tip: str, hidden: Sequence[str], path: str | None = None) -> list[str]:
        span = [tip, *(f"^{commit}" for commit in hidden), "--", *filter(None, [path])]
        return self.repo.run("rev-list", "--first-parent", *span).split()

    def merge_base(self, one: str, other: str) -> str | None:
        return self.repo.objects.merge_base(one, other)

    def file(self, tree: str, path: str) -> File | None:
        objects = self.repo.objects
        return _file(objects.entry(objects.tree_named(tree), path))

    def changes(self, old: str, new: str) -> list[Change]:
        objects = self.repo.objects
        found = objects.changes(objects.tree_named(old), objects.tree_named(new))
        return [Change(path, _file(before), _file(after)) for path, before, after in found]

    def lines(self, files: Sequence[File | None]) -> Iterator[list[bytes]]:
        self.fetch(files)
        read = self.repo.objects.lines_of
        return (read(Oid(hex=file.id), file.mode) if file else [] for file in files)

    def content(self, file: File, limit: int) -> bytes | None:
        return self.repo.objects.document(Oid(hex=file.id), limit)

    def merge(self, ancestor: str, ours: str, theirs: str) -> str | None:
        objects = self.repo.objects
        merged = objects.merge(*map(objects.tree_named, (ancestor, ours, theirs)))
        return None if merged is None else str(merged.id)

    def prepare(self, keys: Iterable[str]) -> None:
        self.notes.prepare(keys)

    def note(self, key: str) -> set[bytes]:
        found = self.notes.lines(key)
        if self.consulted.keys is not None:
            self.consulted.keys.add(key)
        for name, source in self.sources.items():
            if more := source(key) - found:
                self.consulted.sources.add(name)
                found |= more
        return found

    def removed(self, key: str) -> set[bytes]:
        if (published := self.published) is None:
            return set()
        once = removals.lines_in(published.notes, self.former(key)) if self.former else set()
        if published.held.tip != published.notes.tip:
            once |= published.held.unlimited(key)
        return once - published.notes.unlimited(key) if once else once

    def fetch(self, files: Sequence[File | None]) -> None:
        """Get the files that a partial clone lacks, in one request.

        After a few such requests it is left to fail, and the check fetches everything at once.
        """
        if self.promisor and self.consulted.fetches < _MOST_SMALL_FETCHES:
            blobs = {file.id for file in files if file and file.mode != FileMode.COMMIT}
            if missing := [id for id in blobs if not self.repo.objects.has(id)]:
                self.consulted.fetches += 1
                self.promisor.fetch_objects(missing)


def _file(entry: Object | None) -> File | None:
    return None if entry is None else File(str(entry.id), int(entry.filemode))
