"""How a round may look once a forge has squashed or rebased it, worked out while it is still here.

None of this decides a landing. It only lets landings.py find the review and where to compare it.
"""

from collections.abc import Iterator, Sequence

from nicely.gate import changes, index, replay
from nicely.gate.case import Case
from nicely.gate.history import History
from nicely.receipts.types import Decision

_MOST_HEADS = 5
_MOST_LINKS = 10
_MOST_UPSTREAM = 100


def may_cancel_out(case: Case) -> bool:
    """Return whether a rebase of the round may make commits that together change nothing."""
    history, round = case.history, case.round
    commits = list(round.commits)

    def ways() -> Iterator[list[str]]:
        yield [history.tree(commit) for commit in (str(round.base), *commits)]
        if round.merges_into and any(history.parents(commit)[1:] for commit in commits):
            yield _rebased(history, commits, round.merges_into)
        # After an earlier head has landed as a squash, a rebase makes its commits once more.
        for head in _earlier_heads(case):
            yield _rebased(history, commits[: commits.index(head) + 1], head)

    return any(len(set(trees)) < len(trees) for trees in ways())


def landing_keys(case: Case, decision: Decision) -> Iterator[str | None]:
    """Yield the key of each change by which a squash or a rebase of the round may be known."""
    history, commits = case.history, decision.commits
    for change in replay.whole_changes(history, decision):
        yield index.change_key(history, change.old, change.new)
    for commit in _earlier_heads(case):
        yield index.change_key(history, history.tree(commit), decision.tree)
    yield _last_step_key(history, decision)
    if (target := case.round.merges_into) and (kept := _not_upstream(case, target)) != commits:
        yield _last_key(history, _rebased(history, kept, target))
    # A rebase ends with the last commit of one of the round's lines of work.
    parents = {commit: history.parents(commit) for commit in commits}
    merged = {parent for both in parents.values() if both[1:] for parent in both}
    ends = [c for c in commits if (c in merged or c == decision.commit) and not parents[c][1:]]
    for end in ends[-_MOST_HEADS:]:
        yield index.commit_key(history, end)
        if ends[1:] and target:  # another line may hold a part of it
            last = [*(commit for commit in commits if commit != end), end]
            yield _last_key(history, _rebased(history, last, target))


def _last_key(history: History, trees: Sequence[str]) -> str | None:
    return index.change_key(history, *trees[-2:]) if trees[1:] else None


def _not_upstream(case: Case, target: str) -> list[str]:
    """Return the round's commits, less those that a rebase leaves out as the target has a copy."""
    history, commits, tree = case.history, case.round.commits, case.history.tree(target)
    if all(history.file(tree, change.path) == change.old for change in case.changes):
        return list(commits)
    gained = history.range([target], [case.round.head])[-_MOST_UPSTREAM:]
    copied = {index.commit_key(history, c) for c in gained if not history.parents(c)[1:]}
    return [commit for commit in commits if index.commit_key(history, commit) not in copied]


def _earlier_heads(case: Case) -> list[str]:
    """Return the round's latest commits that may land first, and leave only the rest to it."""
    round = case.round
    unblocked = {signed.receipt.commit for signed in case.reviews if not signed.receipt.blocks}
    heads = [commit for commit in round.commits if commit in unblocked and commit != round.head]
    links = (link.head for link in round.chain[-_MOST_LINKS:])
    return list(dict.fromkeys([*links, *heads[-_MOST_HEADS:]]))


def _rebased(history: History, commits: Sequence[str], onto: str) -> list[str]:
    """Return the tree of `onto`, then each that a rebase on it makes, up to any conflict."""
    trees = [history.tree(onto)]
    for commit in (commit for commit in commits if len(history.parents(commit)) == 1):
        old, new = history.tree(history.parents(commit)[0]), history.tree(commit)
        if all(history.file(trees[-1], c.path) == c.new for c in history.changes(old, new)):
            continue
        if (tree := history.merge(old, trees[-1], new)) is None:
            break
        trees += [tree] if tree != trees[-1] else []
    return trees


def _last_step_key(history: History, decision: Decision) -> str | None:
    """Return the key of a rebase's last commit, if it drops those that would change nothing."""
    said = decision.circumstances
    moved = said is not None and said.merged is not None
    result = said.merged if said and moved else decision.tree
    for commit in decision.commits[::-1][: 2 * _MOST_HEADS]:
        if len(parents := history.parents(commit)) != 1 or result is None:
            break
        if said and moved:
            before = changes.merged_tree(history, said.target, parents[0])
        else:
            before = history.tree(parents[0])
        if before != result:
            return before and index.change_key(history, before, result)
    return None
