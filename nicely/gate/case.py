"""What the gate is asked about: a round, its notes and a policy, sorted into what they say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nicely.gate.policy import Policy
from nicely.receipts.lines import Damaged, Entry, Signed, only
from nicely.receipts.types import Author, Authorship, Contest, Receipt, Review


@dataclass(frozen=True)
class Obstacle:
    """Why there is no round to judge."""

    message: str
    fix: str
    legacy: bool = False


@dataclass(frozen=True)
class Round:
    base: str | None
    head: str
    tree: str
    commits: Sequence[str]
    """Oldest first."""
    rubrics_digest: str | None = None
    context_digest: str | None = None
    obstacle: Obstacle | None = None
    twins: Sequence[str] = ()
    """Other reviewed heads that make the very same change. What holds for them holds here."""
    published: bool = False
    """Head is on the remote's trunk, so these commits can no longer be recreated."""
    historic: bool = False
    """The base is taken from a review, so it holds only if the gate chose it at the time."""


@dataclass(slots=True)
class Note:
    """One commit's lines, less the valid ones that were copied from another commit."""

    entries: Sequence[Entry] = ()
    removed: Sequence[Signed[Receipt]] = ()
    authors: list[Authorship] = field(init=False)

    def __post_init__(self) -> None:
        self.authors = [signed.receipt for signed in only(Authorship, self.entries)]


@dataclass(frozen=True)
class Dispute:
    """A contest, from a receipt or from a pull request comment."""

    id: str
    finding: str
    text: str
    commit: str

    @property
    def short_id(self) -> str:
        return self.id[:10]


_NO_NOTE = Note()


@dataclass(frozen=True)
class Case:
    round: Round
    notes: Mapping[str, Note]
    policy: Policy
    comments: Sequence[Dispute] = ()
    """Contests by comment, whose authors the forge has already vouched for."""
    dirty: Sequence[str] = ()

    def note(self, commit: str) -> Note:
        return self.notes.get(commit, _NO_NOTE)

    @cached_property
    def lineage(self) -> dict[str, None]:
        """The round's commits and twins, then all that they replace through any rewrites."""
        return self.follow([*self.round.commits, *self.round.twins])

    @cached_property
    def scope(self) -> dict[str, None]:
        """The lineage, and the commits that its rewrites left out."""
        return self.follow([*self.round.commits, *self.round.twins], drops=True)

    @cached_property
    def writers(self) -> list[Author]:
        found: dict[tuple[str, str, str], Author | None] = {}
        for commit in self.lineage:
            for author in self.note(commit).authors:
                found.setdefault((author.session, author.harness, author.key))
                found.update({(w.session, w.harness, w.key): w for w in author.carried})
        return [w or Author(session=s, harness=h, key=k) for (s, h, k), w in found.items()]

    @cached_property
    def taken(self) -> list[str]:
        """The round's commits that were recreated, however long ago, from an unrecorded one."""
        successors: dict[str, list[str]] = {}
        for commit in self.lineage:
            for author in self.note(commit).authors:
                for source in author.replaces:
                    successors.setdefault(source, []).append(commit)
        queue = [source for source in successors if not self.note(source).authors]
        reached: set[str] = set()
        for commit in queue:
            fresh = set(successors.get(commit, ())) - reached
            reached |= fresh
            queue.extend(fresh)
        return [commit for commit in self.round.commits if commit in reached]

    @cached_property
    def reviews(self) -> list[Signed[Review]]:
        """Every review that covered a commit of the lineage, earlier ones first."""
        found = {s.id: s for s in only(Review, self._entries())}
        covering = [
            s for s in found.values() if not self.lineage.keys().isdisjoint(s.receipt.commits)
        ]
        return sorted(covering, key=lambda s: (len(s.receipt.saw), s.id))

    @cached_property
    def entitled(self) -> set[str]:
        """The keys that may contest a finding."""
        return {writer.key for writer in self.writers} | self.policy.keys.keys()

    @cached_property
    def contests(self) -> list[Signed[Contest]]:
        found = {signed.id: signed for signed in only(Contest, self._entries())}
        return [signed for signed in found.values() if signed.receipt.key in self.entitled]

    @cached_property
    def disputes(self) -> list[Dispute]:
        signed = [(s.id, s.receipt) for s in self.contests]
        return [*(Dispute(id, c.finding, c.text, c.commit) for id, c in signed), *self.comments]

    @cached_property
    def damaged(self) -> list[tuple[str, Damaged]]:
        return [
            (commit, entry)
            for commit in self.round.commits
            for entry in self.note(commit).entries
            if isinstance(entry, Damaged)
        ]

    def _entries(self) -> Iterator[Entry]:
        return (entry for commit in self.scope for entry in self.note(commit).entries)

    def follow(self, start: Sequence[str], *, drops: bool = False) -> dict[str, None]:
        reached = dict.fromkeys(start)
        queue = list(start)
        for commit in queue:
            for author in self.note(commit).authors:
                for source in author.replaces + author.drops if drops else author.replaces:
                    if source not in reached:
                        reached[source] = None
                        queue.append(source)
        return reached
