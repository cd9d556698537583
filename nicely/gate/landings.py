"""Which round a trunk commit ends or landed, and whether the commit is settled.

Trees decide, never messages. A review lists its commits and signs its trees, so all of this works
after the branch is gone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from nicely.gate import index, replay
from nicely.gate.case import Case, Round
from nicely.gate.evidence import Evidence
from nicely.gate.history import reaches
from nicely.gate.policy import Policy
from nicely.gate.replay import TreeSource
from nicely.gate.rules import decide
from nicely.gate.standards import Standards
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Review

ROUNDS_RETRACED = 8
"""Further back than this a round's signed base is believed, so no check walks to the boundary."""


@dataclass(frozen=True)
class Landing:
    """How some commits of trunk came from a reviewed round, or from several in an octopus merge."""

    verdicts: Sequence[Verdict]
    commits: Sequence[str]
    """The trunk commits that it accounts for, oldest first."""
    before: str
    """Where trunk stood before them."""
    replayed: bool
    """True for a merge, squash or rebase, and false where the round's own commits are trunk's."""

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)


class Described(NamedTuple):
    """A round as a review describes it. The rules then hold its reviews to that description."""

    base: str
    head: str
    tree: str
    commits: tuple[str, ...]

    @classmethod
    def by(cls, review: Review) -> "Described":
        return cls(review.base, review.commit, review.tree, tuple(review.commits))


class Landings:
    """Finds landings, and judges each round by the policy that was in force when it landed."""

    def __init__(
        self, trunk: Trunk, evidence: Evidence, policy: Literal["then", "either", "today"]
    ) -> None:
        """With `either`, today's policy may pass a round too, as a key enrolled since may review.

        `today` is for commits that are not on the target yet.
        """
        self._trunk, self._history, self._evidence = trunk, trunk.history, evidence
        self._policy = policy
        self._passing: dict[tuple[str, int], list[tuple[str, str]]] = {}

    def find(self, commit: str) -> Landing | None:
        """Return the passing round that this commit ends or landed, if any."""
        return next((landing for landing in self.candidates(commit) if landing.ok), None)

    def candidates(self, commit: str, depth: int = ROUNDS_RETRACED) -> Iterator[Landing]:
        """Yield each reviewed round that this commit ends or landed, whether or not it passes."""
        yield from self._own_rounds(commit, depth)
        if len(self._history.parents(commit)) > 2:
            yield from self._octopus(commit, depth)
        else:
            yield from self._replayed(commit, depth)

    def is_settled(self, commit: str, depth: int = ROUNDS_RETRACED) -> bool:
        """Return whether a round on trunk may start at this commit.

        It may at the boundary, at the adoption, and after a passing round whose own base is
        settled. How that round landed makes no difference.
        """
        trunk, retracing = self._trunk, depth < ROUNDS_RETRACED
        if commit == trunk.boundary or trunk.is_legacy(commit):
            return commit == trunk.boundary or retracing  # the boundary may have moved since
        if trunk.is_adoption(commit):
            return True
        tried = set()
        for landing in self.candidates(commit):
            bases = tuple(str(verdict.round.base) for verdict in landing.verdicts)
            if landing.ok and bases not in tried:
                tried.add(bases)
                if depth == 0 or all(self.is_settled(base, depth - 1) for base in bases):
                    return True
        return False

    def twins(self, start: str, tree: str, policy: Policy) -> list[str]:
        """Return the blocked heads that go from the very same files to the very same files."""
        reviews = (signed.receipt for signed in self._evidence.indexed(index.twin_key(start, tree)))
        return _heads(list(reviews), policy)

    def named_base_counts(self, head: str, base: str, depth: int = ROUNDS_RETRACED) -> bool:
        """Return False if `--base` chose this base for a review and no passing round ends there."""
        reviews = (signed.receipt for signed in self._evidence.reviews_at(head))
        if depth == 0 or not any(review.base_named and review.base == base for review in reviews):
            return True
        trunk = self._trunk
        return (
            base == trunk.boundary or trunk.is_adoption(base) or bool(self._rounds(base, depth - 1))
        )

    def _own_rounds(self, commit: str, depth: int) -> Iterator[Landing]:
        history = self._history
        reviews = {s.receipt.base: s.receipt for s in self._evidence.reviews_at(commit)}
        for base, review in reviews.items():
            # Most rounds are a straight line, which is quicker to confirm than to walk.
            straight = review.commits[-1] == commit and all(
                history.parents(child) == [parent]
                for child, parent in pairwise([*reversed(review.commits), base])
            )
            if straight or (base != commit and reaches(history, commit, base)):
                hidden = [base, self._trunk.boundary]
                commits = review.commits if straight else history.range([commit], hidden)
                described = Described(base, commit, history.tree(commit), tuple(commits))
                if commits and (verdict := self._judge(described, base, commit, depth)):
                    yield Landing([verdict], commits, base, replayed=False)

    def _replayed(self, commit: str, depth: int) -> Iterator[Landing]:
        evidence, parents = self._evidence, self._history.parents(commit)
        merged = [signed for head in parents[1:] for signed in evidence.reviews_at(head)]
        alike = evidence.indexed(index.commit_key(self._history, commit))
        matches: dict[tuple[Described, tuple[str, ...]], list[Review]] = {}
        for review in {signed.id: signed.receipt for signed in [*merged, *alike]}.values():
            if review.commit != commit and (line := self._trunk_commits(review, commit, depth)):
                matches.setdefault((Described.by(review), tuple(line)), []).append(review)
        # Every review of this same change is heard, so an old approval cannot outrank a block.
        same_change = [review for reviews in matches.values() for review in reviews]
        # The head that was merged comes first, and then the round that explains the most.
        for match in sorted(matches, key=lambda m: (m[0].head not in parents, -len(m[1]))):
            described, (before, *commits) = match
            on_trunk = (s.receipt for landed in commits for s in evidence.reviews_at(landed))
            heard = [*same_change, *on_trunk]
            if verdict := self._judge(described, before, commit, depth, matches[match], heard):
                yield Landing([verdict], commits, before, replayed=True)

    def _trunk_commits(self, review: Review, commit: str, depth: int) -> list[str] | None:
        """Return where trunk stood, then the commits up to `commit` that replay the review."""
        history, line = self._history, [commit]
        if not self._lists_what_was_merged(review, commit):
            return None
        # A merge lands in one commit. A rebase makes no merges, and at most the round's commits.
        while len(line) <= len(review.commits) and (parents := history.parents(line[-1])):
            if len(line) > 1 and len(parents) > 1:
                break
            line.append(parents[0])
            if len(parents) > 1:
                break
        lengths, result = range(1, len(line)), history.tree(commit)
        idle = review.circumstances and review.circumstances.idle_commits
        for length in lengths[::-1] if idle else [*lengths[:1], *lengths[:0:-1]]:
            if replay.replay(history, review, line[length], result, TreeSource.CARRIED_BACK):
                # The lower rounds of a stack keep the commits that they landed.
                lower = (
                    n
                    for n in range(1, length)
                    if self._other_rounds_cover(line[length], line[n], review, depth)
                )
                own = next(lower, length)
                # A change that comes to nothing cannot vouch for undoing another round.
                if own == length or history.tree(line[length]) != result:
                    return line[own::-1]
        # Trunk had a part of the change already, so the line ends where another round's does.
        ends = (n for n in lengths[:-1] if self._before_other_round(line[n], review, depth))
        for length in lengths[: next(ends, None)][::-1]:
            if history.tree(line[length]) == result and not history.parents(commit)[1:]:
                continue  # trunk had all of it, so only a merge could have landed it
            if replay.replay(history, review, line[length], result, TreeSource.OR_OWN_COMMITS):
                return line[length::-1]
        return None

    def _lists_what_was_merged(self, review: Review, commit: str) -> bool:
        """Return whether a review lists every commit that a merge of its head brought along."""
        parents = self._history.parents(commit)
        if review.commit not in parents[1:]:
            return True
        return set(self._history.range([review.commit], parents[:1])).issubset(review.commits)

    def _rounds(self, commit: str, depth: int) -> list[tuple[str, str]]:
        """Return the head of each passing round that ends here, and where trunk stood before it."""
        if (commit, depth) not in self._passing:
            passing = (landing for landing in self.candidates(commit, depth) if landing.ok)
            self._passing[commit, depth] = [(p.verdicts[0].head, p.before) for p in passing]
        return self._passing[commit, depth]

    def _before_other_round(self, commit: str, review: Review, depth: int) -> str | None:
        """Return where trunk stood before a passing round, not the review's, that ends here."""
        rounds = self._rounds(commit, min(depth - 1, 1)) if depth else []
        return next((before for head, before in rounds if head != review.commit), None)

    def _other_rounds_cover(self, start: str, end: str, review: Review, depth: int) -> bool:
        while before := self._before_other_round(end, review, depth):
            if reaches(self._history, start, before):
                return True
            end = before
        return False

    def _octopus(self, commit: str, depth: int) -> Iterator[Landing]:
        history = self._history
        before, *heads = history.parents(commit)
        tree, verdicts = history.tree(before), []
        for head in heads:
            for review in (signed.receipt for signed in self._evidence.reviews_at(head)):
                alone = replay.merged_into(history, review, before, history.tree(before))
                if not (alone and self._lists_what_was_merged(review, commit)):
                    continue
                lands = replay.replay(history, review, before, alone, TreeSource.OR_OWN_COMMITS)
                grown = replay.merged_into(history, review, before, tree)
                verdict = self._judge(Described.by(review), before, commit, depth, [review])
                if lands and grown and verdict and verdict.ok:
                    tree = grown
                    verdicts.append(verdict)
                    break
        if len(verdicts) == len(heads) and tree == history.tree(commit):
            yield Landing(verdicts, [commit], before, replayed=True)

    def _judge(
        self,
        described: Described,
        before: str,
        commit: str,
        depth: int,
        replaying: Sequence[Review] | None = None,
        same_change: Sequence[Review] = (),
    ) -> Verdict | None:
        """Judge a round that landed after `before`. Returns None if no policy applies to it."""
        diff, verdict = (self._history.tree(before), self._history.tree(commit)), None
        for standards, policy in self._policies(before, commit):
            twins = {*_heads(same_change, policy), *self.twins(*diff, policy)} - {described.head}
            round = Round(
                *described,
                standards,
                policy,
                diff=diff,
                twins=sorted(twins),
                landed_as=None if self._policy == "today" else commit,
                replaying=replaying,
                named_base_counts=self.named_base_counts(described.head, described.base, depth),
            )
            if (verdict := decide(Case(self._evidence, round))).ok:
                break
        return verdict

    def _policies(self, before: str, commit: str) -> Iterator[tuple[Standards, Policy]]:
        """Yield what a landed round may be held to, and the policy that says who may review."""
        policies, today = self._trunk.policies, self._trunk.today
        then = None if self._policy == "today" else policies.when_landed(before, commit)
        if then:
            yield then, (policies.valid_at(before) or then).policy
        if today and self._policy != "then" and today != then:
            if then:
                yield then, today.policy  # a review made since, by a key enrolled since
            yield today, today.policy  # a round that landed on a release branch


def _heads(reviews: Sequence[Review], policy: Policy) -> list[str]:
    """Return the heads at which these reviews may have left a finding open."""
    enrolled = (review for review in reviews if review.key in policy.keys)
    return sorted({r.commit for r in enrolled if r.blocks or r.version == 1})
