"""Which round a trunk commit ends or landed, and whether the commit is settled.

Trees decide, never messages. A review lists its commits and signs its trees, so all of this works
after the branch is gone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from nicely.gate import index, replay
from nicely.gate.case import Case, Round
from nicely.gate.evidence import Evidence
from nicely.gate.history import reaches
from nicely.gate.policy import Policy
from nicely.gate.replay import Proof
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


@dataclass(frozen=True)
class Landings:
    """Finds landings, and judges each round by the policy that was in force when it landed."""

    trunk: Trunk
    evidence: Evidence
    or_by_today: bool = False
    """Also accept a round that today's policy accepts, so a key enrolled since then can review."""
    pending: bool = False
    """The commits are not on the target yet, so today's policy alone judges them."""

    def find(self, commit: str) -> Landing | None:
        """Return the passing round that this commit ends or landed, if any."""
        return next((landing for landing in self.candidates(commit) if landing.ok), None)

    def candidates(self, commit: str, depth: int = ROUNDS_RETRACED) -> Iterator[Landing]:
        """Yield each reviewed round that this commit ends or landed, whether or not it passes."""
        yield from self._own_rounds(commit, depth)
        if len(self.trunk.history.parents(commit)) > 2:
            yield from self._octopus(commit)
        else:
            yield from self._replayed(commit, depth)

    def is_settled(self, commit: str, depth: int = ROUNDS_RETRACED) -> bool:
        """Return whether a round on trunk may start at this commit.

        It may at the boundary, at the adoption, and after a passing round whose own base is
        settled. How that round landed makes no difference.
        """
        trunk = self.trunk
        if commit == trunk.boundary or trunk.is_legacy(commit):
            return commit == trunk.boundary or depth < ROUNDS_RETRACED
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
        reviews = (signed.receipt for signed in self.evidence.indexed(index.twin_key(start, tree)))
        return _heads(list(reviews), policy)

    def _own_rounds(self, commit: str, depth: int) -> Iterator[Landing]:
        history = self.trunk.history
        reviews = [signed.receipt for signed in self.evidence.reviews_at(commit)]
        for base, review in {review.base: review for review in reviews}.items():
            line = [base, *review.commits]
            if line[-1] == commit and all(
                history.has(child) and list(history.parents(child)) == [parent]
                for child, parent in pairwise(reversed(line))
            ):
                commits = review.commits
            elif base != commit and reaches(history, commit, base):
                commits = history.range([commit], [base, self.trunk.boundary])
            else:
                continue
            named = any(other.base_named for other in reviews if other.base == base)
            # A base that was named with --base may hide commits, unless a round accounts for them.
            counts = not named or self._accounted_for(base, depth)
            described = {"tree": history.tree(commit), "commits": commits}
            if commits and (
                verdict := self._judge(
                    review.model_copy(update=described), [], base, commit, counts
                )
            ):
                yield Landing([verdict], commits, base, replayed=False)

    def _accounted_for(self, commit: str, depth: int) -> bool:
        trunk = self.trunk
        if depth == 0 or commit == trunk.boundary or trunk.is_adoption(commit):
            return True
        return any(landing.ok for landing in self.candidates(commit, depth - 1))

    def _replayed(self, commit: str, depth: int) -> Iterator[Landing]:
        history, parents = self.trunk.history, self.trunk.history.parents(commit)
        merged = [signed for head in parents[1:] for signed in self.evidence.reviews_at(head)]
        alike = self.evidence.indexed(index.commit_key(history, commit))
        reviews = {s.id: s.receipt for s in [*merged, *alike] if s.receipt.commit != commit}
        matches = [(r, line) for r in reviews.values() if (line := self._line(r, commit, depth))]
        # Every review of this same change is heard, so an old approval cannot outrank a block.
        heard = [*(s.receipt for s in self.evidence.reviews_at(commit)), *(r for r, _ in matches)]
        # The head that was merged comes first, and then the round that explains the most.
        matches.sort(key=lambda match: (match[0].commit not in parents, -len(match[1])))
        distinct = {(r.base, r.commit, line[0]): (r, line) for r, line in matches}
        for review, line in distinct.values():
            if verdict := self._judge(review, heard, line[0], commit):
                yield Landing([verdict], line[1:], line[0], replayed=True)

    def _line(self, review: Review, commit: str, depth: int) -> list[str] | None:
        """Return where trunk stood, then the commits up to `commit` that replay the review."""
        history, said, line = self.trunk.history, review.circumstances, [commit]
        if not self._lists_what_was_merged(review, commit):
            return None
        # A merge lands in one commit. A rebase makes no more commits than the round had, and
        # none of them is a merge or was reviewed where it stands.
        while len(line) <= len(review.commits) and (parents := history.parents(line[-1])):
            if len(line) > 1 and (len(parents) > 1 or self.evidence.reviews_at(line[-1])):
                break
            line.append(parents[0])
            if len(parents) > 1:
                break
        lengths, result = range(1, len(line)), history.tree(commit)
        likeliest = lengths[::-1] if said and said.idle_commits else [*lengths[:1], *lengths[:0:-1]]
        for length in likeliest:
            if replay.replay(history, review, line[length], result, Proof.WHOLE):
                # The lower rounds of a stack keep the commits that they landed.
                own = (
                    n
                    for n in range(1, length)
                    if self._lands_on(line[n], line[length], review, depth)
                )
                return line[next(own, length) :: -1]
        # Trunk had a part of the change already, so the line ends where another round's begins.
        ends = (n for n in lengths[:-1] if self._other_round(line[n], review, depth))
        for length in lengths[: next(ends, None)][::-1]:
            if replay.replay(history, review, line[length], result):
                return line[length::-1]
        return None

    def _lists_what_was_merged(self, review: Review, commit: str) -> bool:
        """Return whether a review lists every commit that a merge of its head brought along."""
        history, parents = self.trunk.history, self.trunk.history.parents(commit)
        merged = history.range([review.commit], parents[:1]) if review.commit in parents[1:] else []
        return set(merged).issubset(review.commits)

    def _other_round(self, commit: str, review: Review, depth: int) -> Landing | None:
        """Return a passing round, other than the review's own, that this commit landed."""
        landings = self.candidates(commit, min(depth - 1, 1)) if depth else ()
        others = (found for found in landings if found.verdicts[0].head != review.commit)
        return next((landing for landing in others if landing.ok), None)

    def _lands_on(self, commit: str, start: str, review: Review, depth: int) -> bool:
        """Return whether other rounds account for every commit after `start`, up to this one."""
        while landing := self._other_round(commit, review, depth):
            if reaches(self.trunk.history, start, commit := landing.before):
                return True
        return False

    def _octopus(self, commit: str) -> Iterator[Landing]:
        history = self.trunk.history
        before, *heads = history.parents(commit)
        tree, verdicts = history.tree(before), []
        for head in heads:
            for review in (signed.receipt for signed in self.evidence.reviews_at(head)):
                alone = replay.merged_into(history, review, before, history.tree(before))
                listed = self._lists_what_was_merged(review, commit)
                if not (listed and alone and replay.replay(history, review, before, alone)):
                    continue
                grown = replay.merged_into(history, review, before, tree)
                if grown and (verdict := self._judge(review, [], before, commit)) and verdict.ok:
                    tree = grown
                    verdicts.append(verdict)
                    break
        if len(verdicts) == len(heads) and tree == history.tree(commit):
            yield Landing(verdicts, [commit], before, replayed=True)

    def _judge(
        self,
        review: Review,
        heard: Sequence[Review],
        before: str,
        commit: str,
        named_base_counts: bool = True,
    ) -> Verdict | None:
        """Judge the round that a review describes. Returns None if no policy applies to it."""
        history, verdict = self.trunk.history, None
        diff = history.tree(before), history.tree(commit)
        for standards, policy in self._policies(before, commit):
            twins = sorted({*_heads(heard, policy), *self.twins(*diff, policy)} - {review.commit})
            round = Round(
                review.base, review.commit, review.tree, review.commits, standards, policy
            )
            round = replace(round, diff=diff, twins=twins, named_base_counts=named_base_counts)
            round = round if self.pending else replace(round, landed_as=commit)
            verdict = decide(Case(self.evidence, round))
            if verdict.ok:
                break
        return verdict

    def _policies(self, before: str, commit: str) -> Iterator[tuple[Standards, Policy]]:
        """Yield what a landed round may be held to, and the policy that says who may review."""
        policies, today = self.trunk.policies, self.trunk.today
        then = None if self.pending else policies.when_landed(before, commit)
        if then:
            yield then, (policies.valid_at(before) or then).policy
        if today and (self.or_by_today or self.pending) and today != then:
            if then:
                yield then, today.policy  # a review made since, by a key enrolled since
            yield today, today.policy  # a round that landed on a release branch


def _heads(reviews: Sequence[Review], policy: Policy) -> list[str]:
    """Return the heads at which these reviews may have left a finding open."""
    enrolled = (review for review in reviews if review.key in policy.keys)
    return sorted({r.commit for r in enrolled if r.blocks or r.version == 1})
