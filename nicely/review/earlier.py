"""What an earlier review has read already, so that the next one can start with what is new."""

from collections.abc import Sequence

from pygit2 import Oid

from nicely.check.history import GitHistory
from nicely.gate import counting, index
from nicely.gate.case import Case
from nicely.receipts.lines import only
from nicely.receipts.types import Review


def already_read(history: GitHistory, case: Case, own_commits: Sequence[str]) -> str | None:
    """Return the tree that the last sound review of this round read, as if made on today's base."""
    round = case.round
    assert round.diff and round.base
    below = set(round.commits).difference(own_commits)
    # A rebase by hand leaves no receipt that leads back, but it makes the same change.
    alike = only(Review, case.evidence.indexed(index.change_key(history, *round.diff)))
    for review in (signed.receipt for signed in [*reversed(case.reviews), *alike]):
        is_here = history.has(review.base) and history.has_tree(review.tree)
        is_earlier = review.commit != round.head and review.commit not in below
        if is_here and is_earlier and _was_sound(case, review):
            return _on_base(history, history.tree(review.base), review.tree, round.diff[0])
    return None


def _was_sound(case: Case, review: Review) -> bool:
    return not review.base_named and not any(counting.lasting_flaws(case, review))


def _on_base(history: GitHistory, old_base: str, tree: str, base: str) -> str:
    """Replay a change. If it conflicts, the files that both sides changed count as unread."""
    if merged := history.merge(old_base, base, tree):
        return merged
    edits = {
        path: (Oid(hex=new.id), new.mode) if new else None
        for path, old, new in history.changes(old_base, tree)
        if history.file(base, path) == old
    }
    objects = history.repo.objects
    return str(objects.edit(objects.tree_named(base), edits).id)
