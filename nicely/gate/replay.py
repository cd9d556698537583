"""Whether a tree is the reviewed change, and which diff a reviewer must see for that to be so.

A tree is the reviewed change if replaying that change three-way gives exactly that tree.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from nicely.gate import changes, index
from nicely.gate.case import Case
from nicely.gate.history import Change, History, reaches
from nicely.receipts.types import Review


class TreeSource(Enum):
    """Where the reviewed tree may come from, when a result is compared with it."""

    CARRIED_BACK = auto()  # only from the result, with trunk's own changes taken out of it
    OR_RESULT = auto()  # also the result as it is, which every clone has
    OR_OWN_COMMITS = auto()  # also the reviewed commits, if this clone has them


class Diff(NamedTuple):
    """The two trees that a reviewer compares."""

    old: str
    new: str
    merged: str | None = None
    """What merging gives, if the target has moved on from the base and nothing conflicts."""


def reviewers_diff(case: Case) -> Diff:
    """Return all that merging the round would change on its target, and nothing else."""
    history, round = case.history, case.round
    assert round.diff
    if round.merges_into in (None, round.base):
        return Diff(*round.diff)
    target = history.tree(round.merges_into)
    if (merged := history.merge(round.diff[0], target, round.tree)) is None:
        return Diff(*round.diff)
    # The same change, taken back out of head, gives a diff whose lines are numbered as in head.
    without = history.merge(merged, round.tree, target)
    if without and history.merge(without, target, round.tree) == merged:
        return Diff(without, round.tree, merged)
    return Diff(target, merged, merged)


def reviewed_changes(history: History, review: Review) -> Iterator[tuple[str, str]]:
    """Yield the change that a reviewer saw, as a commit and the tree that it becomes."""
    said = review.circumstances
    if history.has(review.base) and (not said or said.diff_from == history.tree(review.base)):
        yield review.base, review.tree
    if said and said.merged:
        yield said.target, said.merged


def replay(history: History, review: Review, before: str, result: str, source: TreeSource) -> bool:
    """Return whether the reviewed change, made on the commit `before`, gives the tree `result`."""
    if history.has(review.commit) and history.tree(review.commit) != review.tree:
        return False
    trunk = history.tree(before)
    for start, end in reviewed_changes(history, review):
        if not reaches(history, before, start):
            continue
        old = history.tree(start)
        known = source is not TreeSource.CARRIED_BACK and end == result
        known = known or (source is TreeSource.OR_OWN_COMMITS and _obtain(history, review, end))
        if (
            (known or history.merge(trunk, old, result) == end)
            and history.merge(old, trunk, end) == result
            and not _landed_and_was_undone(history, start, before, history.changes(trunk, result))
        ):
            return True
    return False


def merged_into(history: History, review: Review, before: str, tree: str) -> str | None:
    """Return the reviewed change made on a tree that has grown from the commit `before`."""
    for start, end in reviewed_changes(history, review):
        if reaches(history, before, start) and _obtain(history, review, end):
            return history.merge(history.tree(start), tree, end)
    return None


def is_other_change(case: Case, review: Review) -> bool:
    """Return whether the round changes its target in a way that this review cannot vouch for.

    That happens when the target has since gained or undone a part of the change. Denying such a
    branch now is what lets every branch that passes still pass after it has landed.
    """
    history, round, said = case.history, case.round, review.circumstances
    if round.replaying is not None:
        return review not in round.replaying
    if (tip := round.merges_into) is None or round.diff is None:
        return bool(round.diff and said and said.diff_from != round.diff[0])
    if tip == (said.target if said else review.base):
        return False
    plain = round.diff[0] == history.tree(review.base)
    if plain and not said:
        return False  # version 1 made no such promise
    target, own = history.tree(tip), history.changes(*round.diff)
    untouched = all(history.file(target, change.path) == change.old for change in own)
    if plain and said and said.diff_from == round.diff[0] and untouched:
        since = said.target if said.merged and reaches(history, tip, said.target) else review.base
        return _landed_and_was_undone(history, since, tip, own)
    merged = history.merge(round.diff[0], target, round.tree)
    if merged is None or merged == target:
        return False  # it cannot be merged as it is, or there is nothing left to merge
    if not said:
        return not replay(history, review, tip, merged, TreeSource.OR_OWN_COMMITS)
    listed = case.evidence.indexed(index.change_key(history, target, merged))
    findable = any(signed.receipt.commit == review.commit for signed in listed)
    return not (findable and replay(history, review, tip, merged, TreeSource.OR_RESULT))


def _obtain(history: History, review: Review, tree: str) -> bool:
    """Return whether a reviewed tree is here, after redoing the merge that gave it if need be."""
    said = review.circumstances
    if said and tree == said.merged and not history.has_tree(tree) and history.has(review.commit):
        changes.merged_tree(history, said.target, review.commit)
    return history.has_tree(tree)


def _landed_and_was_undone(
    history: History, start: str, tip: str, change: Sequence[Change]
) -> bool:
    """Return whether trunk had this change after `start` and undid it. An approval lands once."""
    earlier = history.range([tip], [start]) if change and tip != start else []
    return any(
        all(history.file(tree, path) == new for path, _, new in change)
        for tree in map(history.tree, earlier)
    )
