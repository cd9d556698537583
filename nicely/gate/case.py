"""What the rules are asked about: one round, and the receipts that bear on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nicely.gate import changes, index, paths
from nicely.gate.evidence import Evidence
from nicely.gate.history import Change, History, reaches
from nicely.gate.policy import Policy
from nicely.gate.standards import Standards
from nicely.receipts.lines import Damaged, Entry, Signed, only
from nicely.receipts.types import (
    Anchor,
    Author,
    Authorship,
    Contest,
    Decision,
    Link,
    Review,
    Waiver,
)


@dataclass(frozen=True)
class Round:
    """A whole branch, which one review or a chain of them covers, and what those are held to."""

    base: str | None
    """None where head has no round."""
    head: str
    tree: str
    commits: Sequence[str]
    """Oldest first."""
    standards: Standards
    policy: Policy
    """The policy that says who may review."""
    diff: tuple[str, str] | None = None
    """Two trees that are here and that differ by the round's change."""
    twins: Sequence[str] = ()
    """Other heads that make the very same change. What blocks them blocks this round."""
    merges_into: str | None = None
    """The target's tip, if the round is a whole branch that is still to be merged."""
    landed_as: str | None = None
    """The commit that ends or landed the round, if that is on the target."""
    replaying: Sequence[Decision] | None = None
    """After a merge, squash or rebase: the decisions whose change gives the tree that is judged."""
    named_base_counts: bool = True
    copies: Sequence[str] = ()
    """The commits that replay the round, if its approval is carried to them."""
    decided_copies: Sequence[str] = ()
    """Other heads of the same change, whose waivers and rulings count for it."""
    chain: Sequence[Link] = ()
    """The passing rounds on which the next review of head would rest."""
    landed_commits: Sequence[str] = ()
    """The commits that landed it, if the policy exempts paths. Its own may be gone."""
    exempt_landing: bool = False
    """Whether only its paths speak for a trunk commit. A squash has no receipt to ask for."""


class TrackedContest(NamedTuple):
    """A contest, from a receipt or from a comment on a pull request."""

    id: str
    finding: str
    text: str
    commit: str

    @property
    def short_id(self) -> str:
        return self.id[:10]


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    round: Round
    comments: Sequence[TrackedContest] = ()
    afresh: bool = False
    """Whether a new review is being prepared, so that head's earlier ones vouch for nothing."""

    @property
    def history(self) -> History:
        return self.evidence.history

    @property
    def policy(self) -> Policy:
        return self.round.policy

    @cached_property
    def changes(self) -> list[Change]:
        return self.history.changes(*self.round.diff) if self.round.diff else []

    @cached_property
    def paths(self) -> set[str]:
        """Those that it changes, and those that merging would change where the target renamed."""
        history, round, changed = self.history, self.round, self.changes
        if round.diff and round.merges_into not in (None, round.base):
            target = history.tree(round.merges_into)
            if any(history.file(target, change.path) != change.old for change in changed):
                merged = history.merge(round.diff[0], target, round.tree)
                changed = [*changed, *history.changes(target, merged or target)]
        return paths.named(history, changed)

    @cached_property
    def written(self) -> list[str]:
        """The round's commits, and those from which an approval in its chain was carried."""
        found, heads = dict.fromkeys(self.round.commits), [self.round.head]
        for head in heads:
            reviews = (signed.receipt for signed in self.evidence.reviews_at(head))
            chains = [review.chain for review in reviews if review.key in self.policy.keys]
            for link in (link for chain in (self.round.chain, *chains) for link in chain):
                source = link.carried_from
                if source and link.head in found and source.head not in heads:
                    heads.append(source.head)
                    found |= dict.fromkeys(source.commits)
        return list(found)

    @cached_property
    def scope(self) -> dict[str, None]:
        """The commits whose notes are read: the lineage, and what its rewrites left out."""
        round = self.round
        tips = [*self.written, *round.twins, *round.copies, *round.decided_copies]
        return self.evidence.lineage(tips, "drops")

    @cached_property
    def lineage(self) -> dict[str, None]:
        """The round's commits, its twins and its copies, then all that they replace."""
        tips = [*self.written, *self.round.twins, *self.round.copies]
        return self.scope if self.scope.keys() == set(tips) else self.evidence.lineage(tips)

    @cached_property
    def deciding_heads(self) -> dict[str, None]:
        """The commits whose waivers and rulings count: its heads, past or present, and its replays.

        What else a copy was made from does not count, since a squash landing forgets that.
        """
        round, heads = self.round, self.lineage
        if round.copies:
            heads = self.evidence.lineage([*self.written, *round.twins])
        return heads | dict.fromkeys(round.decided_copies) if round.decided_copies else heads

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for commit in self.scope for entry in self.evidence.note(commit).entries]

    @cached_property
    def authorships(self) -> list[Authorship]:
        """The author receipts of the round, and of all that it was made from.

        Whoever made a copy wrote nothing, since the copy is only a replay.
        """
        commits = self.evidence.lineage([*self.written, *self.round.twins], "resembles")
        return [each for commit in commits for each in self.evidence.note(commit).authorships]

    @cached_property
    def authors(self) -> list[Author]:
        """Every session that edited, committed or took any of it."""
        return _distinct(who for each in self.authorships for who in each.sessions)

    @cached_property
    def writers(self) -> list[Author]:
        """The authors, less those that only took somebody else's commit."""
        return _distinct(who for each in self.authorships for who in each.writers)

    @cached_property
    def taken(self) -> list[str]:
        """The round's commits that were taken, or come from one that was, however long ago."""
        successors: dict[str, list[str]] = {}
        reached: set[str] = set()
        for commit in self.lineage:
            for authorship in self.evidence.note(commit).authorships:
                reached.update([commit] if authorship.role == "taker" else ())
                for source in authorship.replaces if not authorship.partial else ():
                    successors.setdefault(source, []).append(commit)
        queue = [*reached, *(c for c in successors if not self.evidence.note(c).is_recorded)]
        for commit in queue:
            fresh = set(successors.get(commit, ())) - reached
            reached |= fresh
            queue.extend(fresh)
        return [commit for commit in self.round.commits if commit in reached]

    @cached_property
    def reviews(self) -> list[Signed[Review]]:
        """The reviews of this round's heads, past, replaced or present. Earlier ones come first."""
        lineage = self.lineage.keys()
        return _in_order(
            [s for s in only(Review, self.entries) if not lineage.isdisjoint(s.receipt.commits)]
        )

    @cached_property
    def ruling_reviews(self) -> list[Signed[Review]]:
        """The reviews of the deciding heads. Earlier ones come first."""
        copies = [s for head in self.round.decided_copies for s in self.evidence.reviews_at(head)]
        found = _in_order([*self.reviews, *copies]) if copies else self.reviews
        return [signed for signed in found if signed.receipt.commit in self.deciding_heads]

    @cached_property
    def anchors(self) -> list[Anchor]:
        """The statements by enrolled keys that this round holds code that a finding is about."""
        found = [s.receipt for s in only(Anchor, self.entries) if s.receipt.commit in self.lineage]
        # A landed round need not be searched again if the search at its review found nothing.
        at_head = self.evidence.reviews_at(self.round.head) if self.round.landed_as else []
        asked = any(made.asked for signed in at_head if (made := signed.receipt.circumstances))
        if self.round.diff and (self.afresh or asked or not at_head):
            files = self.changes
            marks = {line.mark for line in changes.changed_lines(self.history, files)}
            marks |= {changes.file_mark(file.path) for file in files}
            if alike := self.evidence.anchors(map(index.mark_key, marks)):
                marks |= {pair.mark for pair in changes.new_pairs(self.history, files)}
            found += [a for a in alike if marks.issuperset(a.marks) and not self._is_news(a)]
        return [anchor for anchor in found if anchor.key in self.policy.keys]

    def _is_news(self, anchor: Anchor) -> bool:
        """Return whether it marks the undoing of a fix that was made after this round landed."""
        landed = self.round.landed_as
        return bool(landed and anchor.target and reaches(self.history, anchor.target, landed))

    @cached_property
    def contained(self) -> set[str]:
        """The commits whose code this round holds, through a rewrite or as the same change."""
        return {*self.lineage, *(anchor.anchor for anchor in self.anchors)}

    @cached_property
    def relevant_reviews(self) -> list[Signed[Review]]:
        """The round's reviews, and those of other branches that its anchors lead to."""
        firsts = {anchor.first for anchor in self.anchors}
        listed = (s for first in firsts for s in self.evidence.indexed(index.blockers_key(first)))
        others = only(Review, listed)
        # The round's own reviews are here already, or else `receipt-removed` denies it.
        others = [signed for signed in others if signed.receipt.commit not in self.lineage]
        return _in_order([*self.reviews, *others]) if others else self.reviews

    @cached_property
    def waivers(self) -> list[Signed[Waiver]]:
        return self.waivers_of(self.deciding_heads)

    def waivers_of(self, heads: Iterable[str]) -> list[Signed[Waiver]]:
        """Return the waivers on those commits whose keys are maintainers'."""
        entries = [entry for head in heads for entry in self.evidence.note(head).entries]
        return [s for s in only(Waiver, entries) if s.receipt.key in self.policy.maintainers]

    @cached_property
    def entitled(self) -> set[str]:
        """The keys that may contest a finding."""
        return {author.key for author in self.authors} | self.policy.keys.keys()

    @cached_property
    def signed_contests(self) -> list[Signed[Contest]]:
        found = {signed.id: signed for signed in only(Contest, self.entries)}
        return [signed for signed in found.values() if signed.receipt.key in self.entitled]

    @cached_property
    def contests(self) -> list[TrackedContest]:
        signed = ((s.id, s.receipt) for s in self.signed_contests)
        return [
            *(TrackedContest(id, c.finding, c.text, c.commit) for id, c in signed),
            *self.comments,
        ]

    @cached_property
    def damaged(self) -> list[tuple[str, Damaged]]:
        return [
            (commit, entry)
            for commit in self.round.commits
            for entry in self.evidence.note(commit).entries
            if isinstance(entry, Damaged)
        ]


def review_id(signed: Signed[Review]) -> str:
    """Return the ID by which later reviews name this one. An excerpt goes by its review's."""
    return signed.receipt.excerpt_of or signed.id


def _distinct(named: Iterable[Author | Authorship]) -> list[Author]:
    found = {(who.session, who.harness, who.key): who for who in named}
    return [Author.named_by(who) for who in found.values()]


def _in_order(reviews: Sequence[Signed[Review]]) -> list[Signed[Review]]:
    """Return each review once, after those that it saw. A review outranks its own excerpt."""
    found = {signed.id: signed for signed in reviews}
    whole = (signed for signed in found.values() if signed.receipt.excerpt_of not in found)
    latest_first = sorted(whole, key=lambda s: (len(s.receipt.saw), s.id), reverse=True)
    waiting = {signed.id: signed for signed in latest_first}
    # A later review usually saw more, but not if a lower round and its reviews landed in between.
    ordered = []
    while waiting:
        unplaced = set(map(review_id, waiting.values()))  # a review may have several excerpts
        ready = (id for id, s in reversed(waiting.items()) if unplaced.isdisjoint(s.receipt.saw))
        ordered.append(waiting.pop(next(ready, next(reversed(waiting)))))
    return ordered
