"""The rules for one round, named as in docs/rules.md. counting.py has those for a reviewer."""

from collections.abc import Iterator, Sequence

from nicely.gate import chains, changes, counting, findings, paths
from nicely.gate.case import Case, TrackedContest
from nicely.gate.chains import Chain
from nicely.gate.findings import Reviews, TrackedFinding
from nicely.gate.verdict import Action, Problem, Remedy, Verdict
from nicely.receipts.lines import Signed, only
from nicely.receipts.types import Review, Waiver
from nicely.system.text import count, short

REVIEW_RULES = (
    *("review-missing", "review-stale", "review-incomplete", "reviews-too-few"),
    *("reviewer-is-author", "reviewer-unauthorized", "owner-missing"),
)
"""Those that deny a round for want of a review that counts."""


def decide(case: Case) -> Verdict:
    """Apply every rule to a round that has commits."""
    round = case.round
    counting_reviews = [s for s in case.ruling_reviews if counting.may_rule(case, s.receipt)]
    review, flaws, chain = _review_at_head(case)
    at_head, waiver = None if flaws else review, _waiver_of_head(case)
    unreviewed = [
        *(review_missing(case) if review is None else ()),
        *(_flawed(case, flaw) for flaw in (*flaws, *chains.shortfalls(case, chain.rounds[-1]))),
    ]
    exempt = bool(
        unreviewed
        and round.diff
        and case.policy.exempts_paths
        and paths.are_exempt(
            case.history, case.policy, round.diff, round.landed_commits or round.commits, case.paths
        )
    )
    tracked = findings.track(case, counting_reviews, at_head, waiver, exempt=exempt)
    contests = findings.unanswered(case, counting_reviews, tracked)
    problems = [
        *author_missing(case, chain, exempt=exempt),
        *(() if exempt else unreviewed),
        *(finding_open(case, finding, at_head) for finding in tracked.values() if finding.open),
        *(contest_open(case, contest) for contest in contests),
        *receipt_damaged(case, counting_reviews),
        *receipt_removed(case),
    ]
    left = [p for p in problems if not (waiver and is_excused(p, waiver.receipt.saw))]
    waivers = [*(t.waived_by for t in tracked.values()), waiver if left != problems else None]
    return Verdict(
        round.head,
        case,
        left,
        review,
        at_head is not None,
        tracked,
        contests,
        chain.rounds,
        chain.replayed,
        list({signed.id: signed for signed in waivers if signed}.values()),
        exempt,
    )


def is_excused(problem: Problem, seen: Sequence[str]) -> bool:
    """Return whether a waiver of head, which saw those receipts and lines, excuses a problem."""
    if problem.rule in ("contest-open", "receipt-damaged"):
        return any(id[:10] == problem.id for id in seen)
    return problem.rule in ("author-missing", *REVIEW_RULES)


def another_review(case: Case) -> Remedy:
    return Remedy(Action.REVIEW, harnesses=counting.best_harnesses(case))


def worktree(head: str, dirty: Sequence[str]) -> Iterator[Problem]:
    if dirty:
        message = (
            f"Uncommitted changes in {count(len(dirty), 'tracked file')} "
            f"({', '.join(dirty[:3])}). Commit them, or set them aside."
        )
        yield Problem("worktree", "worktree", head, message, Remedy(Action.STASH))


def author_missing(case: Case, chain: Chain, *, exempt: bool) -> Iterator[Problem]:
    replayed = set(case.round.commits if exempt and case.round.exempt_landing else chain.replayed)
    for commit in case.round.commits:
        if case.evidence.note(commit).is_recorded or commit in replayed:
            continue
        may_be_updated = exempt and case.policy.carry_approval and case.history.has(commit)
        if not (may_be_updated and changes.is_clean_merge(case.history, commit)):
            message = "Made outside a recorded session."
            yield Problem("author-missing", "authors", commit, message, Remedy(Action.TAKE))


def review_missing(case: Case) -> Iterator[Problem]:
    message = "Head has no review."
    if case.reviews:
        last = short(case.reviews[-1].receipt.commit)
        message = f"Head has no review; the last was of {last}. Review it again."
    yield Problem("review-missing", "reviewer", case.round.head, message, another_review(case))


def finding_open(case: Case, tracked: TrackedFinding, at_head: Signed[Review] | None) -> Problem:
    assert tracked.held_by
    holder, finding = tracked.held_by.receipt, tracked.finding
    name = case.policy.keys[holder.key]
    if finding is None and not holder.excerpt_of:
        message, remedy = "Head's review gave no ruling on this finding.", another_review(case)
    elif finding is None:
        message = (
            f"A review by the key `{name}` blocks this code, but is not published. In the clone"
            " that has that review, either review this branch or run the fix."
        )
        remedy = Remedy(Action.SYNC, holder.commit)
    else:
        message, remedy = tracked.title, another_review(case)
        unchanged = holder.tree == case.round.tree
        unchanged = (
            findings.same_code(at_head.receipt, holder, tracked.id) if at_head else unchanged
        )
        disputed = any(contest.finding == tracked.id for contest in case.contests)
        # Another review of the very head that it was just raised on would say the same.
        if at_head and holder.commit == case.round.head and not disputed:
            remedy = Remedy(Action.CONTEST, finding=tracked.id)
        if unchanged and len(case.policy.approving_keys) > 1:
            message += f" (until the code changes, only the key `{name}` can resolve it)"
    return Problem("finding-open", "findings", holder.commit, message, remedy, tracked.id)


def contest_open(case: Case, contest: TrackedContest) -> Problem:
    message = f"No review has ruled on the contest of finding {contest.finding}."
    remedy = another_review(case)
    return Problem("contest-open", "contests", contest.commit, message, remedy, contest.short_id)


def receipt_damaged(case: Case, counting_reviews: Reviews) -> Iterator[Problem]:
    for commit, damaged in case.damaged:
        if not any(damaged.id in signed.receipt.saw for signed in counting_reviews):
            message = f"A line of its note is damaged: {damaged.reason}. A new review clears it."
            remedy = another_review(case)
            yield Problem("receipt-damaged", "notes", commit, message, remedy, damaged.id[:10])


def receipt_removed(case: Case) -> Iterator[Problem]:
    for commit in case.scope:
        for signed in case.evidence.note(commit).removed:
            message = f"Its {signed.receipt.kind} receipt was removed from the published notes."
            remedy = Remedy(Action.SYNC)
            yield Problem("receipt-removed", "notes", commit, message, remedy, signed.id[:10])


def changed(before: Verdict, after: Verdict) -> Problem | None:
    """Compare two verdicts of one check. Receipts that arrived for other rounds are no change."""
    if before is after:
        return None
    if before.head != after.head:
        field, what = "head", f"Head moved to {short(after.head)}"
    elif before.round.commits == after.round.commits and before.case.entries != after.case.entries:
        field, what = "receipt_set", "The round's receipts changed"
    elif before.ok and not after.ok:
        field, what = "round", "The round, its contests or trunk's policy changed"
    else:
        return None
    message = f"{what} during the check."
    return Problem("changed", field, before.head, message, Remedy(Action.CHECK_AGAIN))


def _flawed(case: Case, flaw: counting.Flaw) -> Problem:
    remedy = Remedy(Action.SYNC) if flaw.field == "excerpt" else another_review(case)
    return Problem(flaw.rule, flaw.field, case.round.head, flaw.message, remedy)


def _review_at_head(case: Case) -> tuple[Signed[Review] | None, list[counting.Flaw], Chain]:
    """Return the review that comes closest to passing head, with its flaws and its chain."""
    closest: tuple[Signed[Review] | None, list[counting.Flaw]] = None, []
    lacking: tuple[Signed[Review], Chain] | None = None
    on_head = {signed.id for signed in only(Review, case.evidence.note(case.round.head).entries)}
    for signed in reversed(case.reviews):
        if signed.id in on_head and signed.receipt.commit == case.round.head:
            if not (flaws := counting.flaws(case, signed.receipt)):
                chain = chains.of_review(case, signed.receipt)
                if chain.is_complete:
                    return signed, [], chain
                flaws = [*filter(None, [chain.flaw])]
                lacking = lacking or (None if flaws else (signed, chain))
            if closest[0] is None:
                closest = signed, flaws
    return (lacking[0], [], lacking[1]) if lacking else (*closest, chains.of_next_review(case))


def _waiver_of_head(case: Case) -> Signed[Waiver] | None:
    """Return the latest waiver of exactly this round."""
    exact = (
        signed
        for signed in case.waivers
        if signed.receipt.waives != "findings" and signed.receipt.commit == case.round.head
        if not (case.round.copies or counting.other_change(case, signed.receipt))
    )
    return max(exact, key=lambda signed: (len(signed.receipt.saw), signed.id), default=None)
