"""The notes, verified: which lines are receipts, and which commit each one speaks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from nicely.gate.history import History
from nicely.receipts import lines
from nicely.receipts.lines import Damaged, Entry, Signed
from nicely.receipts.types import Anchor, Authorship, Decision, Receipt, Review


@dataclass(slots=True)
class Note:
    """One commit's lines, less any valid receipt that was copied there from another commit."""

    entries: Sequence[Entry]
    removed: Sequence[Signed[Receipt]]
    authorships: list[Authorship] = field(init=False)

    def __post_init__(self) -> None:
        self.authorships = [signed.receipt for signed in lines.only(Authorship, self.entries)]

    @property
    def is_recorded(self) -> bool:
        """Whether a session committed or took it, or else recorded edits make up all of it."""
        return any(not authorship.partial for authorship in self.authorships)


class Evidence:
    """Reads notes from a history, verifying each once."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._notes: dict[str, Note] = {}

    def note(self, commit: str) -> Note:
        if commit not in self._notes:
            self.load([commit])
        return self._notes[commit]

    def load(self, commits: Iterable[str]) -> None:
        """Read many notes at once, so that their signatures are checked on every core."""
        self.history.prepare(new := [commit for commit in commits if commit not in self._notes])
        present = {commit: self.history.note(commit) for commit in new}
        removed = {commit: gone for commit in present if (gone := self.history.removed(commit))}
        read = lines.read_all(set().union(*present.values(), *removed.values()))
        for commit, found in present.items():
            entries = (read[line] for line in sorted(found))
            gone_entries = (read[line] for line in sorted(removed.get(commit, ())))
            self._notes[commit] = Note(
                [e for e in entries if isinstance(e, Damaged) or e.receipt.belongs_on(commit)],
                [e for e in gone_entries if isinstance(e, Signed) and e.receipt.belongs_on(commit)],
            )

    def forget(self) -> None:
        """Drop what was read, to bound the memory of a walk over a whole history."""
        self._notes = {}

    def lineage(self, commits: Iterable[str], *links: str) -> dict[str, None]:
        """Return the commits and, through any rewrites, all that they replace.

        `links` names more fields of an author receipt to follow.
        """
        reached = level = dict.fromkeys(commits)
        while level:
            self.load(level)
            level = {
                source: None
                for commit in level
                for authorship in self._notes[commit].authorships
                for link in ("replaces", *links)
                for source in getattr(authorship, link) or ()
                if source not in reached
            }
            reached = reached | level if level else reached
        return reached

    def decisions_at(self, head: str) -> list[Signed[Decision]]:
        """Return the reviews and waivers of exactly that head, the removed ones too."""
        note = self.note(head)
        found = lines.only(Decision, [*note.entries, *note.removed])
        return list({s.id: s for s in found if s.receipt.commit == head}.values())

    def reviews_at(self, head: str) -> list[Signed[Review]]:
        return lines.only(Review, self.decisions_at(head))

    def indexed(self, key: str | None) -> list[Signed[Decision]]:
        """Return the decisions that a key of the index leads to, later ones first."""
        listed = self._index(key) if key else set()
        pointers = {
            line: found[1] for line in listed if (found := lines.heading(line))[0] == "pointer"
        }
        self.load(pointers.values())
        decisions = [s for head in set(pointers.values()) for s in self.decisions_at(head)]
        # Version 1 put the reviews themselves there.
        decisions += lines.only(Review, lines.read_all(listed - pointers.keys()).values())
        return sorted(decisions, key=lambda signed: (-len(signed.receipt.saw), signed.id))

    def anchors(self, keys: Iterable[str]) -> list[Anchor]:
        """Return the anchors under those keys of the index."""
        self.history.prepare(keys := list(keys))
        listed = set[bytes]().union(*map(self._index, keys))
        return [signed.receipt for signed in lines.only(Anchor, lines.read_all(listed).values())]

    def _index(self, key: str) -> set[bytes]:
        return {*self.history.note(key), *self.history.removed(key)}
