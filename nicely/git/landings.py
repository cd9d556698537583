"""Whether a trunk commit is, or landed, the head of a passing round. Trees decide, not messages.

A review lists its round's commits and head's tree, so this works after the branch is gone.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pygit2 import Tree

from nicely.gate.case import Case, Round
from nicely.gate.policy import Policy
from nicely.gate.rules import decide
from nicely.gate.verdict import Verdict
from nicely.git.evidence import Evidence
from nicely.git.objects import Objects
from nicely.git.terms import Terms, TermsReader
from nicely.receipts import lines
from nicely.receipts.types import Review, digest
from nicely.store.notes import INDEX


@dataclass(frozen=True)
class Landing:
    verdict: Verdict
    commits: Sequence[str]
    """The trunk commits that it accounts for."""
    before: str
    """Where trunk stood before it."""
    landed: bool
    """False where the round's own head is on trunk's line, with no squash, rebase or merge."""


class Link(NamedTuple):
    review: Review
    commits: list[str]
    """The trunk commits that its round became."""
    before: str
    twins: Sequence[Review]
    """Every review of that same change, so that an old approval cannot outrank a later block."""


def index_keys(objects: Objects, review: Review, earlier: Iterable[str] = ()) -> set[str]:
    """Where to file a review so that its twins, and a squash or a rebase of its round, find it.

    `earlier` are heads of the same round that may land on their own first.
    """
    head, plain = (
        review.commit,
        (c for c in reversed(review.commits) if len(objects.parents(c)) == 1),
    )
    last = next(plain, head)
    pairs = {
        (objects.parent(last) or review.base, last),
        *((old, head) for old in (review.base, *earlier)),
    }
    keys = {_fingerprint(objects, old, new) for old, new in pairs}
    keys |= {_twin_key(objects, review.base, review.tree)} if review.blocks else set()
    return set(filter(None, keys))


def heads_of(reviews: Iterable[Review], policy: Policy) -> list[str]:
    return sorted({review.commit for review in reviews if review.key in policy.keys})


def _twin_key(objects: Objects, base: str, tree: str) -> str | None:
    start = objects.tree_id(base)
    return None if start == tree else INDEX + digest([start, tree])[:40]


def _fingerprint(objects: Objects, old: str, new: str) -> str | None:
    """The net lines of a change, which a clean merge keeps. Only a hint: trees decide."""
    changes = objects.changes(objects.tree(old), objects.tree(new))
    net: Counter[bytes] = Counter()
    for _, before, after in changes:
        net.update(objects.lines(after))
        net.subtract(objects.lines(before))
    parts = [b"%d %b" % (number, line) for line, number in net.items() if number]
    parts = parts or [path.encode(errors="surrogateescape") for path, _, _ in changes]
    return INDEX + hashlib.sha256(b"\n".join(sorted(parts))).hexdigest()[:40] if parts else None


class Landings:
    def __init__(self, objects: Objects, evidence: Evidence, terms: TermsReader) -> None:
        self._objects = objects
        self._evidence = evidence
        self._terms = terms

    def find(self, commit: str) -> Landing | None:
        """By the policy in force when it landed."""
        return next(self.own_rounds(commit), None) or self.landed(commit)

    def own_rounds(self, commit: str, today: Terms | None = None) -> Iterator[Landing]:
        """By the terms in force when it landed; failing that, by `today`'s if given."""
        for review in self.reviews_at(commit):
            if self._objects.has(review.base):
                twins = self.twins(review.base, review.tree)
                if verdict := self._passes(review, twins, review.base, commit, today):
                    yield Landing(verdict, review.commits, review.base, landed=False)

    def landed(self, commit: str, today: Terms | None = None) -> Landing | None:
        for link in self.links(commit):
            if verdict := self._passes(link.review, link.twins, link.before, commit, today):
                return Landing(verdict, link.commits, link.before, landed=True)
        return None

    def twins(self, base: str, tree: str) -> list[Review]:
        """The blocking reviews of any head that goes from the same files to the same files."""
        key = _twin_key(self._objects, base, tree)
        return self._indexed(key) if key else []

    def links(self, commit: str) -> list[Link]:
        """Each review whose round gives this very tree."""
        found: list[Link] = []
        twins = self.reviews_at(commit)
        for review in self._candidates(commit):
            if review in twins:
                continue
            line = self._first_parents(commit, len(review.commits))
            for length in dict.fromkeys([1, len(line) - 1, *range(2, len(line))]):
                if 0 < length < len(line) and self._gives(review, line[length], commit):
                    found.append(Link(review, line[:length][::-1], line[length], twins))
                    twins.append(review)
                    break
        return found

    def reviews_at(self, head: str) -> list[Review]:
        signed = lines.only(Review, self._evidence.note(head).entries)
        return [entry.receipt for entry in signed if entry.receipt.commit == head]

    def judge(
        self, review: Review, terms: Terms, policy: Policy, twins: Sequence[Review] = ()
    ) -> Verdict:
        """A past round, as that review describes it. The gate holds the description to account."""
        round = Round(
            review.base,
            review.commit,
            review.tree,
            review.commits,
            terms.policy.rubrics_digest,
            terms.context_digest,
            twins=heads_of(twins, policy),
            historic=True,
        )
        return decide(Case(round, self._evidence.load([*round.commits, *round.twins]), policy))

    def _passes(
        self, review: Review, twins: Sequence[Review], before: str, commit: str, today: Terms | None
    ) -> Verdict | None:
        ways = [(today, today.policy)] if today else []
        if terms := self._terms.for_round_on_trunk(before, commit):
            in_force = (self._terms.valid_at(before) or terms).policy
            ways = [(terms, in_force), *((terms, policy) for _, policy in ways), *ways]
        verdicts = (self.judge(review, *way, twins) for way in ways)
        return next((verdict for verdict in verdicts if verdict.ok), None)

    def _candidates(self, commit: str) -> Iterator[Review]:
        parents = self._objects.parents(commit)
        if len(parents) == 2:
            yield from self.reviews_at(parents[1])
        if parents and (key := _fingerprint(self._objects, parents[0], commit)):
            yield from self._indexed(key)

    def _indexed(self, key: str) -> list[Review]:
        found = lines.only(Review, lines.read_all(self._evidence.lines(key)).values())
        return [
            signed.receipt for signed in sorted(found, key=lambda s: (-len(s.receipt.saw), s.id))
        ]

    def _first_parents(self, commit: str, most: int) -> list[str]:
        """`commit`, then up to `most` ancestors. A rebase makes no merges, so one ends the line."""
        line = [commit]
        while len(line) <= most and (parents := self._objects.parents(line[-1])):
            if len(parents) > 1 and len(line) > 1:
                break
            line.append(parents[0])
            if len(parents) > 1:
                break
        return line

    def _gives(self, review: Review, before: str, commit: str) -> bool:
        """Whether merging the reviewed tree into `before` gives exactly `commit`'s tree."""
        objects = self._objects
        if not objects.reaches(before, review.base):
            return False
        base, trunk, result = map(objects.tree, (review.base, before, commit))
        head: Tree | None
        if str(result.id) == review.tree:
            head = result
        elif objects.has(review.commit):
            head = objects.tree(review.commit)
        else:
            head = objects.merge(trunk, base, result)  # the same change, carried back to the base
        if head is None or str(head.id) != review.tree:
            return False
        merged = objects.merge(base, trunk, head)
        return (
            merged is not None
            and merged.id == result.id
            and not self._again(review, before, commit)
        )

    def _again(self, review: Review, before: str, commit: str) -> bool:
        """Whether trunk has had this change since the round began, and has undone it."""
        if before == review.base:
            return False
        objects = self._objects
        changes = objects.changes(objects.tree(before), objects.tree(commit))
        return bool(changes) and any(
            objects.holds(earlier, changes) for earlier in objects.range([before], [review.base])
        )
