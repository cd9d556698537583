"""Whether a tree is the reviewed change, and which diff a reviewer must see for that to be so.

A tree is the reviewed change if replaying that change three-way gives exactly that tree.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from nicely.gate import changes, index
from nicely.gate.case import Case
from nicely.gate.evidence import Evidence
from nicely.gate.history import Change, History, reaches
from nicely.receipts.types import Decision, Link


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


class Decided(NamedTuple):
    """A change that a decision vouches for, from one tree to another."""

    by: Decision
    base: str
    """The decision's own base or, once a lower round of its chain has landed, that round's head."""
    start: str
    """The commit from which on the target is ready for the change."""
    old: str
    new: str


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


def shown_diff(case: Case) -> Diff:
    """Return what the next reviewer is shown: that diff, less the rounds that have passed."""
    chain = case.round.chain
    return Diff(chain[-1].tree, case.round.tree) if chain else reviewers_diff(case)


def whole_changes(history: History, decision: Decision) -> Iterator[Decided]:
    """Yield the whole branch's change: as it was made, and as it would have been merged."""
    said, base = decision.circumstances, decision.base
    if history.has(base) and (not said or said.diff_from == history.tree(base)):
        yield Decided(decision, base, base, history.tree(base), decision.tree)
    if said and said.merged and history.has(said.target):
        yield Decided(decision, base, said.target, history.tree(said.target), said.merged)


def decided_changes(
    evidence: Evidence, decision: Decision, before: str, *, landed: bool = True
) -> Iterator[Decided]:
    """Yield each change that a decision may vouch for on top of the commit `before`.

    That is the whole branch, or what is left of its chain once the lower rounds have landed.
    Before it has `landed`, it cannot be the whole branch then, as a round lands only once.
    """
    history = evidence.history
    for link in reversed(decision.chain):
        if reaches(history, before, link.head):
            yield Decided(decision, link.head, link.head, link.tree, decision.tree)
            break
    if landed:
        yield from whole_changes(history, decision)
    replayed = _replayed_links(evidence, decision, before)
    if not (landed or replayed):
        yield from whole_changes(history, decision)
    for link, landed_as in reversed(replayed):
        yield Decided(decision, link.head, landed_as, link.tree, decision.tree)


def replay(history: History, change: Decided, before: str, result: str, source: TreeSource) -> bool:
    """Return whether the change, made on the commit `before`, gives the tree `result`."""
    decision, _, start, old, new = change
    if history.has(decision.commit) and history.tree(decision.commit) != decision.tree:
        return False
    if not (reaches(history, before, start) and history.has_tree(old)):
        return False
    trunk = history.tree(before)
    known = source is not TreeSource.CARRIED_BACK and new == result
    known = known or (source is TreeSource.OR_OWN_COMMITS and _obtain(history, change))
    return (
        (known or history.merge(trunk, old, result) == new)
        and history.merge(old, trunk, new) == result
        and not _landed_and_was_undone(history, start, before, history.changes(trunk, result))
    )


def made_on(history: History, change: Decided, before: str, tree: str) -> str | None:
    """Return the change made on a tree that has grown from the commit `before`."""
    is_ready = reaches(history, before, change.start) and _obtain(history, change)
    return history.merge(change.old, tree, change.new) if is_ready else None


def is_other_change(case: Case, decision: Decision) -> bool:
    """Return whether the round changes its target in a way that this decision cannot vouch for.

    That happens when the target has since gained or undone a part of the change. Denying such a
    branch now is what lets every branch that passes still pass after it has landed.
    """
    history, round, said = case.history, case.round, decision.circumstances
    if round.replaying is not None:
        return decision not in round.replaying
    link = next((link for link in decision.chain if link.head == round.base), None)
    shown_from = link.tree if link else said and said.diff_from
    if (tip := round.merges_into) is None or round.diff is None or round.base is None:
        return bool(round.diff and shown_from and shown_from != round.diff[0])
    if tip == (said.target if said else decision.base):
        return False
    plain = round.diff[0] == history.tree(round.base)
    if plain and not said:
        return False  # version 1 made no such promise
    target = history.tree(tip)
    untouched = all(history.file(target, change.path) == change.old for change in case.changes)
    if plain and said and shown_from == round.diff[0] and untouched:
        if decision.chain and _was_ever_changed(case, tip):
            undone = _replayed_links(case.evidence, decision, tip)
            if any(link.head in round.commits for link, _ in undone):
                return True
        moved = not link and said.merged and reaches(history, tip, said.target)
        return _landed_and_was_undone(
            history, said.target if moved else round.base, tip, case.changes
        )
    return not would_land(case.evidence, decision, tip, round.diff, idle=True)


def would_land(
    evidence: Evidence, decision: Decision, tip: str, diff: tuple[str, str], *, idle: bool
) -> bool:
    """Return whether merging that change into `tip` would be known as this decision's landing.

    `idle` is the answer if the target has all of the change already.
    """
    history, target = evidence.history, evidence.history.tree(tip)
    merged = history.merge(diff[0], target, diff[1])
    if merged is None or merged == target:
        return merged is None or idle  # with a conflict, nothing can land as it is
    source = TreeSource.OR_RESULT if decision.circumstances else TreeSource.OR_OWN_COMMITS
    if decision.circumstances:
        listed = evidence.indexed(index.change_key(history, target, merged))
        if all(signed.receipt.commit != decision.commit for signed in listed):
            return False
    decided = decided_changes(evidence, decision, tip, landed=False)
    return any(replay(history, change, tip, merged, source) for change in decided)


def _replayed_links(evidence: Evidence, decision: Decision, tip: str) -> list[tuple[Link, str]]:
    """Return the lower rounds that were squashed or rebased below `tip`, each with its last commit.

    Their trees are rebuilt from those landings, since a fresh clone lacks their commits.
    """
    history, found = evidence.history, list[tuple[Link, str]]()
    if not (decision.chain and reaches(history, tip, decision.base)):
        return found
    links = {link.head: link for link in decision.chain}
    links |= {link.carried_from.head: link for link in decision.chain if link.carried_from}
    old = history.tree(decision.base)
    for commit in history.range([tip], [decision.base]):
        listed = evidence.indexed(index.commit_key(history, commit))
        heads = {commit, *history.parents(commit)[1:], *(s.receipt.commit for s in listed)}
        for link in (links[head] for head in sorted(heads & links.keys())):
            before, result = commit, history.tree(commit)
            for _ in decision.commits[: decision.commits.index(link.head) + 1]:
                before = next(iter(history.parents(before)), before)
                if history.merge(history.tree(before), old, result) == link.tree:
                    found.append((link, commit))
                    old = link.tree
                    break
    return found


def _was_ever_changed(case: Case, tip: str) -> bool:
    """Return whether a commit of the target since the base touched one of the round's files."""
    history, own = case.history, {change.path for change in case.changes}
    later = history.range([tip], [str(case.round.base)])
    return any(change.path in own for c in later for change in changes.own_changes(history, c))


def _obtain(history: History, change: Decided) -> bool:
    """Return whether a decided tree is here, after redoing the merge that gave it if need be."""
    head, said = change.by.commit, change.by.circumstances
    if (
        said
        and change.new == said.merged
        and not history.has_tree(change.new)
        and history.has(head)
    ):
        changes.merged_tree(history, said.target, head)
    return history.has_tree(change.new)


def _landed_and_was_undone(
    history: History, start: str, tip: str, change: Sequence[Change]
) -> bool:
    """Return whether trunk had this change after `start` and undid it. An approval lands once."""
    earlier = history.range([tip], [start]) if change and tip != start else []
    return any(
        all(history.file(tree, path) == new for path, _, new in change)
        for tree in map(history.tree, earlier)
    )
