"""Choosing the passing round on which a new review rests, so that it need not read that again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from nicely.gate import chains, index
from nicely.gate.case import Case, Round
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Link, Paths, Source

_MOST_JUDGED = 5
_MOST_TRIED_AS_REPLAYS = 20


def with_lower_rounds(case: Case, judge: Callable[[str], Verdict], only: str | None) -> Case | None:
    """Return the case with the chain below its nearest passing commit, or below `only`."""
    round, history = case.round, case.history
    if not (
        round.merges_into and round.base and round.diff == (history.tree(round.base), round.tree)
    ):
        return None
    named = [commit for commit in round.commits if commit == only]
    for commit in named if only else islice(_promising(case), _MOST_JUDGED):
        lower = judge(commit)
        is_reviewed = lower.ok and lower.counts and lower.rounds[-1].is_complete
        if is_reviewed and lower.base == round.base and _adds_its_own_diff(case, commit):
            chained = replace(case, round=_resting_on(round, lower))
            if chains.of_next_review(chained).flaw is None:
                return chained
    return None


def _promising(case: Case) -> Iterator[str]:
    """Yield the earlier commits that may pass, nearest first."""
    history, evidence, round = case.history, case.evidence, case.round
    assert round.diff
    evidence.load(round.commits)
    for distance, commit in enumerate(round.commits[-2::-1]):
        reviews = (signed.receipt for signed in evidence.reviews_at(commit))
        if any(review.completed and (case.waivers or not review.anchors) for review in reviews):
            yield commit
        elif case.policy.carry_approval and distance < _MOST_TRIED_AS_REPLAYS:
            key = index.change_key(history, round.diff[0], history.tree(commit))
            yield from [commit] if evidence.indexed(key) else ()


def _adds_its_own_diff(case: Case, commit: str) -> bool:
    """Return whether the diff from that commit to head is just what head adds to a merge."""
    history, round = case.history, case.round
    assert round.diff and round.merges_into
    if round.merges_into == round.base:
        return True
    target, tree = history.tree(round.merges_into), history.tree(commit)
    lower, whole = (history.merge(round.diff[0], target, each) for each in (tree, round.tree))
    if lower is None or whole is None:
        return whole is None
    return (
        history.merge(whole, round.tree, lower) == tree
        and history.merge(tree, lower, round.tree) == whole
    )


def _resting_on(round: Round, lower: Verdict) -> Round:
    assert lower.review and lower.round.base
    review, tree = lower.review.receipt, lower.case.history.tree(lower.head)
    if lower.carried_onto:
        source = Source(
            base=lower.round.base,
            head=lower.round.head,
            tree=lower.round.tree,
            commits=list(lower.round.commits),
            changed=Paths.of(lower.case.paths),
        )
        below, chain = lower.commits, [Link(head=lower.head, tree=tree, carried_from=source)]
    else:
        below = review.commits_after(round.base) or []
        chain = [
            *(link for link in review.chain if link.head in below),
            Link(head=lower.head, tree=tree),
        ]
    return replace(round, commits=list(dict.fromkeys([*below, *round.commits])), chain=chain)
