"""The gate. One function a rule, named as in docs/rules.md; counting.py has the reviewer's four."""

from collections.abc import Iterator

from nicely.gate import counting, findings, policy
from nicely.gate.case import Case, Dispute
from nicely.gate.findings import Reviews, Story
from nicely.gate.verdict import Problem, Verdict
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review
from nicely.system.text import count, short


def decide(case: Case) -> Verdict:
    if case.round.obstacle or not case.round.commits:
        return Verdict(case, [boundary(case), *worktree(case)])
    rulers = [signed for signed in case.reviews if counting.may_rule(case, signed.receipt)]
    stories = findings.stories(case, rulers)
    contests = findings.unanswered(case, rulers)
    review, flaws = _review_at_head(case)
    problems = [
        *worktree(case),
        *author_missing(case),
        *(review_missing(case) if review is None else ()),
        *(Problem(f.rule, f.field, case.round.head, f.message, _flaw_fix(case, f)) for f in flaws),
        *(finding_open(case, story) for story in stories.values() if story.open),
        *(contest_open(case, dispute) for dispute in contests),
        *receipt_damaged(case, rulers),
        *receipt_removed(case),
    ]
    return Verdict(case, problems, review, stories, contests)


def reviewers(case: Case) -> list[str]:
    """The allowed harnesses, best first: one that wrote none of the round, and not `shell`."""
    wrote = {writer.harness for writer in case.writers}
    barred = wrote if case.policy.distinct_harness else set()
    return sorted(case.policy.harnesses, key=lambda h: (h in barred, h == "shell", h in wrote))


def review_fix(case: Case) -> str:
    return f"nicely review {reviewers(case)[0]}"


def boundary(case: Case) -> Problem:
    head, obstacle = case.round.head, case.round.obstacle
    if obstacle:
        return Problem("boundary", "boundary", head, obstacle.message, obstacle.fix)
    return Problem("boundary", "base", head, "The round has no commits.", "nicely finish")


def worktree(case: Case) -> Iterator[Problem]:
    if case.dirty:
        message = (
            f"Uncommitted changes in {count(len(case.dirty), 'tracked file')} "
            f"({', '.join(case.dirty[:3])}). Commit them, or set them aside."
        )
        yield Problem("worktree", "worktree", case.round.head, message, "git stash")


def author_missing(case: Case) -> Iterator[Problem]:
    missing = [commit for commit in case.round.commits if not case.note(commit).authors]
    message, fix = "Made outside a recorded session.", "nicely take"
    if missing and case.round.published:
        message += (
            " It is already on trunk. Moving the boundary makes it, and all before it, legacy;"
            " --base leaves it out of one check only."
        )
        fix = f"nicely adopt --boundary {missing[-1]}"
    for commit in missing:
        yield Problem("author-missing", "authors", commit, message, fix)


def review_missing(case: Case) -> Iterator[Problem]:
    message = "Head has no review."
    if case.reviews:
        last = short(case.reviews[-1].receipt.commit)
        message = f"Head has no review; the last was of {last}. Review it again."
    yield Problem("review-missing", "reviewer", case.round.head, message, review_fix(case))


def finding_open(case: Case, story: Story) -> Problem:
    holder = story.held_by[-1].receipt
    message = f"{story.finding.place}: {story.finding.title}".removeprefix(": ")
    if holder.tree == case.round.tree and len(case.policy.approving_keys) > 1:
        name = case.policy.keys[holder.key]
        message += f" (until the code changes, only the key `{name}` can resolve it)"
    return Problem("finding-open", "findings", holder.commit, message, review_fix(case), story.id)


def contest_open(case: Case, dispute: Dispute) -> Problem:
    message = f"No review has ruled on the contest of finding {dispute.finding}."
    fix = review_fix(case)
    return Problem("contest-open", "contests", dispute.commit, message, fix, dispute.short_id)


def receipt_damaged(case: Case, rulers: Reviews) -> Iterator[Problem]:
    acknowledged = {id for ruler in rulers for id in ruler.receipt.saw}
    for commit, damaged in case.damaged:
        if damaged.id not in acknowledged:
            message = f"A line of its note is damaged: {damaged.reason}. A new review clears it."
            fix = review_fix(case)
            yield Problem("receipt-damaged", "notes", commit, message, fix, damaged.id[:10])


def receipt_removed(case: Case) -> Iterator[Problem]:
    for commit in case.scope:
        for signed in case.note(commit).removed:
            message = f"Its {signed.receipt.kind} receipt was removed from the notes."
            yield Problem(
                "receipt-removed", "notes", commit, message, "nicely sync", signed.id[:10]
            )


def changed(heads: tuple[str, str], before: Verdict, after: Verdict, fix: str) -> Problem | None:
    """Compares two readings. Receipts that arrived for other rounds are no change."""
    if heads[0] != heads[1]:
        field, what = "head", f"Head moved to {short(heads[1])}"
    elif before.case.round.commits == after.case.round.commits and (
        _receipts(before.case) != _receipts(after.case)
    ):
        field, what = "receipt_set", "The round's receipts changed"
    elif before.ok and not after.ok:
        field, what = "round", "The round, its contests or trunk's policy changed"
    else:
        return None
    return Problem("changed", field, heads[0], f"{what} during the check.", fix)


def _flaw_fix(case: Case, flaw: counting.Flaw) -> str:
    lacks_a_document = flaw[:2] == ("review-incomplete", "context")
    return policy.EDIT if lacks_a_document else review_fix(case)


def _receipts(case: Case) -> set[tuple[str, str]]:
    return {(commit, entry.id) for commit in case.scope for entry in case.note(commit).entries}


def _review_at_head(case: Case) -> tuple[Signed[Review] | None, list[counting.Flaw]]:
    """The latest review that counts, so it supersedes earlier ones; or the latest of the rest."""
    closest: tuple[Signed[Review] | None, list[counting.Flaw]] = None, []
    on_head = {entry.id for entry in case.note(case.round.head).entries}
    for signed in reversed(case.reviews):
        if signed.id in on_head and signed.receipt.commit == case.round.head:
            flaws = counting.flaws(case, signed.receipt)
            if not flaws:
                return signed, []
            if closest[0] is None:
                closest = signed, flaws
    return closest
