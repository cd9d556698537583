"""Which round a trunk commit ends or landed, and whether the commit is settled.

Trees decide, never messages. A review lists its commits and signs its trees, so all of this works
after the branch is gone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from nicely.gate import index, replay
from nicely.gate.described import Described, Judging, same_round
from nicely.gate.evidence import Evidence
from nicely.gate.history import reaches
from nicely.gate.replay import Decided, TreeSource
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Decision

_MOST_REGROUPED = 50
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
    bases: Sequence[str]
    """The commit of trunk on which each of the rounds was made."""

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)


class _Match(NamedTuple):
    """A decided change that gives a trunk commit's tree."""

    change: Decided
    made_on: str
    line: tuple[str, ...]
    """Where trunk stood, then the commits that it accounts for. A lower round keeps its own."""


class Landings:
    """Finds landings, and judges each round by the policy that was in force when it landed."""

    def __init__(
        self, trunk: Trunk, evidence: Evidence, policy: Literal["then", "either", "today"]
    ) -> None:
        self._trunk, self._history, self._evidence = trunk, trunk.history, evidence
        self.judging = Judging(trunk, evidence, policy)
        self._passing: dict[tuple[str, int], list[tuple[str, str]]] = {}

    def find(self, commit: str) -> Landing | None:
        """Return the passing round that this commit ends or landed, if any."""
        return next((landing for landing in self.candidates(commit) if landing.ok), None)

    def candidates(self, commit: str) -> Iterator[Landing]:
        """Yield each round that this commit ends or landed, whether or not it passes."""
        yield from self._decided(commit, ROUNDS_RETRACED)
        yield from self._carried(commit)
        yield from self._exempt(commit)

    def is_settled(self, commit: str, depth: int = ROUNDS_RETRACED) -> bool:
        """Return whether a round on trunk may start at this commit.

        It may at the boundary, at the adoption, and after a passing round whose own base is
        settled. How that round landed makes no difference.
        """
        trunk, retracing = self._trunk, depth < ROUNDS_RETRACED
        if commit in (trunk.boundary, trunk.first_boundary) or trunk.is_adoption(commit):
            return True
        if trunk.is_legacy(commit):
            return retracing
        tried = []
        for landing in self.candidates(commit):
            if landing.ok and landing.bases not in tried:
                tried.append(landing.bases)
                if depth == 0 or all(self.is_settled(base, depth - 1) for base in landing.bases):
                    return True
        # The boundary may have stood here when the round above was reviewed.
        moved = trunk.boundary != trunk.first_boundary
        return retracing and moved and reaches(self._history, trunk.boundary, commit)

    def named_base_counts(self, head: str, base: str, depth: int = ROUNDS_RETRACED) -> bool:
        """Return False if `--base` chose this base for a review and no passing round ends there."""
        reviews = (signed.receipt for signed in self._evidence.reviews_at(head))
        if depth == 0 or not any(review.base_named and review.base == base for review in reviews):
            return True
        trunk = self._trunk
        if base in (trunk.boundary, trunk.first_boundary) or trunk.is_adoption(base):
            return True
        others = chain(self._carried(base), self._exempt(base))
        return bool(self._rounds(base, depth - 1)) or any(landing.ok for landing in others)

    def _decided(self, commit: str, depth: int) -> Iterator[Landing]:
        """Yield the landings that a review or a waiver describes."""
        yield from self._own_rounds(commit, depth)
        if len(self._history.parents(commit)) > 2:
            yield from self._octopus(commit, depth)
        else:
            yield from self._replayed(commit, depth)

    def _own_rounds(self, commit: str, depth: int) -> Iterator[Landing]:
        history = self._history
        decisions = [signed.receipt for signed in self._evidence.decisions_at(commit)]
        # The whole branch comes first. The top of a chain may pass where a round below does not.
        listed = {d.base: d.commits for d in decisions}
        listed |= {d.start: d.commits_after(d.start) or [] for d in decisions if d.chain}
        for base, claimed in listed.items():
            # Most rounds are a straight line, which is quicker to confirm than to walk.
            straight = claimed[-1] == commit and all(
                history.parents(child) == [parent]
                for child, parent in pairwise([*reversed(claimed), base])
            )
            if straight or (base != commit and reaches(history, commit, base)):
                hidden = [] if straight else [base, self._trunk.first_boundary]
                commits = claimed if straight else history.range([commit], hidden)
                described = Described(base, commit, history.tree(commit), tuple(commits))
                if commits and (verdict := self._judge(described, base, commit, depth)):
                    yield Landing([verdict], commits, base, False, [base])

    def _replayed(self, commit: str, depth: int) -> Iterator[Landing]:
        evidence, parents = self._evidence, self._history.parents(commit)
        merged = [signed for head in parents[1:] for signed in evidence.decisions_at(head)]
        alike = evidence.indexed(index.commit_key(self._history, commit))
        decisions = {s.id: s.receipt for s in [*merged, *alike] if s.receipt.commit != commit}
        groups: dict[object, list[_Match]] = {}
        for decision in decisions.values():
            if match := self._trunk_commits(decision, commit, depth):
                groups.setdefault((match.line, same_round(match.change)), []).append(match)
        # Every review of this same change is heard, so an old approval cannot outrank a block.
        same_change = [match.change.by for group in groups.values() for match in group]
        # The head that was merged comes first, and then the round that explains the most.
        for group in sorted(
            groups.values(), key=lambda g: (g[0].change.by.commit not in parents, -len(g[0].line))
        ):
            change, made_on, (before, *commits) = group[0]
            described, replaying = Described.by(change), [match.change.by for match in group]
            on_trunk = (s.receipt for landed in commits for s in evidence.reviews_at(landed))
            heard = [*same_change, *on_trunk]
            bases = [change.base if change.base == change.by.base else change.start]
            counts = self.named_base_counts(described.head, described.base, depth)
            # A merge of some other head than the reviewed one brings a copy along.
            is_copy = parents[1:] and described.head not in parents
            for copies in (self._history.range(parents[1:], [before]), []) if is_copy else ([],):
                verdict = self.judging.verdict(
                    described, made_on, commit, replaying, heard, copies, named_base_counts=counts
                )
                if verdict:
                    yield Landing([verdict], commits, before, True, bases)

    def _trunk_commits(self, decision: Decision, commit: str, depth: int) -> _Match | None:
        """Return how the commits up to `commit` replay a decision's change, if they do."""
        history, line = self._history, [commit]
        if not self._lists_what_was_merged(decision, commit):
            return None
        # A merge lands in one commit. A rebase makes no merges, and at most the round's commits.
        while len(line) <= len(decision.commits) and (parents := history.parents(line[-1])):
            if len(line) > 1 and len(parents) > 1:
                break
            line.append(parents[0])
            if len(parents) > 1:
                break
        lengths, result, tried = range(1, len(line)), history.tree(commit), list[Decided]()
        idle = decision.circumstances and decision.circumstances.idle_commits
        for change in replay.decided_changes(self._evidence, decision, line[1]) if lengths else ():
            tried.append(change)
            for length in lengths[::-1] if idle else [*lengths[:1], *lengths[:0:-1]]:
                if replay.replay(history, change, line[length], result, TreeSource.CARRIED_BACK):
                    # The lower rounds of a stack keep the commits that they landed.
                    lower = (
                        n
                        for n in range(1, length)
                        if self._other_rounds_cover(line[length], line[n], decision, depth)
                    )
                    own = next(lower, length)
                    # A change that comes to nothing cannot vouch for undoing another round.
                    if own == length or history.tree(line[length]) != result:
                        return _Match(change, line[length], tuple(line[own::-1]))
        # Trunk had a part of the change already, so the line ends where another round's does.
        ends = (n for n in lengths[:-1] if self._before_other_round(line[n], decision, depth))
        for length in lengths[: next(ends, None)][::-1]:
            if history.tree(line[length]) == result and not history.parents(commit)[1:]:
                continue  # trunk had all of it, so only a merge could have landed it
            for change in tried:
                if replay.replay(history, change, line[length], result, TreeSource.OR_OWN_COMMITS):
                    return _Match(change, line[length], tuple(line[length::-1]))
        return None

    def _lists_what_was_merged(self, decision: Decision, commit: str) -> bool:
        """Return whether a decision lists every commit that a merge of its head brought along."""
        parents = self._history.parents(commit)
        if decision.commit not in parents[1:]:
            return True
        return set(self._history.range([decision.commit], parents[:1])).issubset(decision.commits)

    def _rounds(self, commit: str, depth: int) -> list[tuple[str, str]]:
        """Return the head of each passing round that ends here, and where trunk stood before it."""
        if (commit, depth) not in self._passing:
            passing = (landing for landing in self._decided(commit, depth) if landing.ok)
            self._passing[commit, depth] = [(p.verdicts[0].head, p.before) for p in passing]
        return self._passing[commit, depth]

    def _before_other_round(self, commit: str, decision: Decision, depth: int) -> str | None:
        """Return where trunk stood before a passing round, not the decision's, that ends here."""
        rounds = self._rounds(commit, min(depth - 1, 1)) if depth else []
        return next((before for head, before in rounds if head != decision.commit), None)

    def _other_rounds_cover(self, start: str, end: str, decision: Decision, depth: int) -> bool:
        while before := self._before_other_round(end, decision, depth):
            if reaches(self._history, start, before):
                return True
            end = before
        return False

    def _octopus(self, commit: str, depth: int) -> Iterator[Landing]:
        history, evidence = self._history, self._evidence
        before, *heads = history.parents(commit)
        tree, verdicts, bases = history.tree(before), [], list[str]()
        for head in heads:
            listing = (s.receipt for s in evidence.decisions_at(head))
            complete = (d for d in listing if self._lists_what_was_merged(d, commit))
            for change in (
                c for d in complete for c in replay.decided_changes(evidence, d, before)
            ):
                if not (alone := replay.made_on(history, change, before, history.tree(before))):
                    continue
                lands = replay.replay(history, change, before, alone, TreeSource.OR_OWN_COMMITS)
                grown = replay.made_on(history, change, before, tree)
                verdict = self._judge(Described.by(change), before, commit, depth, [change.by])
                if lands and grown and verdict and verdict.ok:
                    tree, bases = grown, [*bases, change.base]
                    verdicts.append(verdict)
                    break
        if len(verdicts) == len(heads) and tree == history.tree(commit):
            yield Landing(verdicts, [commit], before, True, bases)

    def _carried(self, commit: str) -> Iterator[Landing]:
        """Yield a carried branch whose commits are now trunk's, however they were regrouped."""
        parents = self._history.parents(commit)
        if not (parents and self.judging.any_policy(parents[0], commit, "carry_approval")):
            return
        for before in self._earlier_tips(commit):
            copies = self._history.range([commit], [before])
            for verdict in self.judging.carried(before, commit, copies):
                yield Landing([verdict], copies, before, True, [before])

    def _exempt(self, commit: str) -> Iterator[Landing]:
        history, parents = self._history, self._history.parents(commit)
        if not (parents and self.judging.any_policy(parents[0], commit, "exempts_paths")):
            return
        for before in parents[:2]:
            if before == parents[0] or self.is_covered(before):
                commits = tuple(history.range([commit], [before]))
                described = Described(before, commit, history.tree(commit), commits)
                if commits and (verdict := self.judging.exempt(described)):
                    yield Landing([verdict], commits, before, True, [before])

    def _earlier_tips(self, commit: str) -> Iterator[str]:
        """Yield where trunk may have stood before a fast-forward or a rebase that ends here.

        It never reaches past another round, since a revert of that round would then be covered.
        """
        history, tree = self._history, self._history.tree(commit)
        for _ in range(_MOST_REGROUPED):
            if not (parents := history.parents(commit)):
                return
            commit = parents[0]
            yield commit
            if parents[1:]:  # a branch that was updated from trunk has trunk as a second parent
                yield from filter(self.is_covered, parents[1:2])
                return
            if history.tree(commit) != tree and self._rounds(commit, 1):
                return

    def is_covered(self, commit: str) -> bool:
        """Return whether a commit is no gap. Unlike a settled one, it may stand on a gap."""
        trunk = self._trunk
        return commit == trunk.boundary or trunk.is_adoption(commit) or bool(self.find(commit))

    def _judge(
        self,
        described: Described,
        before: str,
        commit: str,
        depth: int,
        replaying: Sequence[Decision] | None = None,
    ) -> Verdict | None:
        counts = self.named_base_counts(described.head, described.base, depth)
        return self.judging.verdict(described, before, commit, replaying, named_base_counts=counts)
