"""Reading and verifying the notes that a round depends on, each line once."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from nicely.gate.case import Note
from nicely.receipts import lines
from nicely.receipts.lines import Damaged, Signed
from nicely.store import removals
from nicely.store.notes import INDEX, Notes

Source = Callable[[str], Set[bytes]]
"""More lines for a key: a bundle's, or a fork's."""


class Evidence:
    def __init__(
        self,
        notes: Notes,
        former: removals.Former,
        extra: Sequence[Source] = (),
        seen: Notes | None = None,
        published: Notes | None = None,
    ) -> None:
        """`seen` is all that the remote was ever seen to hold, which shows up a force-push."""
        self.notes = notes
        self._former = former
        self._extra = extra
        self._published = published
        self._seen = seen if seen and published and seen.tip != published.tip else None
        self._loaded: dict[str, Note] = {}

    def lines(self, key: str) -> set[bytes]:
        # The index only gives hints, and `git notes merge` drops the other side's.
        hints = self._once(key) if key.startswith(INDEX) else set()
        return self.notes.lines(key).union(hints, *(source(key) for source in self._extra))

    def note(self, commit: str) -> Note:
        return self._loaded.get(commit) or self.load([commit])[commit]

    def load(self, commits: Iterable[str]) -> Mapping[str, Note]:
        """At least those commits' notes, and those of all that they replace or drop."""
        wanted = set(commits)
        while wanted := {commit for commit in wanted if commit not in self._loaded}:
            present = {commit: self.lines(commit) for commit in wanted}
            gone = {commit: self._gone(commit) for commit in wanted}
            read = lines.read_all(set().union(*present.values(), *gone.values()))
            for commit in wanted:
                self._loaded[commit] = Note(
                    [
                        entry
                        for entry in map(read.__getitem__, sorted(present[commit]))
                        if isinstance(entry, Damaged) or entry.receipt.belongs_on(commit)
                    ],
                    [
                        entry
                        for entry in map(read.__getitem__, sorted(gone[commit]))
                        if isinstance(entry, Signed) and entry.receipt.belongs_on(commit)
                    ],
                )
            authors = [author for commit in wanted for author in self._loaded[commit].authors]
            wanted = {source for author in authors for source in author.replaces + author.drops}
        return self._loaded

    def forget(self) -> None:
        """Bounds the memory of a walk over a whole history."""
        self._loaded = {}

    def _gone(self, key: str) -> set[bytes]:
        once = self._once(key)
        return once - self._published.unlimited(key) if once and self._published else set()

    def _once(self, key: str) -> set[bytes]:
        earlier = removals.former_lines(self.notes, self._former, key)
        return earlier | self._seen.unlimited(key) if self._seen else earlier
