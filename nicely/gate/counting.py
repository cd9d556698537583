"""Whether a review counts: complete, current, fresh, authorized and not by an author."""

from collections.abc import Iterator
from typing import NamedTuple

from nicely.gate import replay
from nicely.gate.case import Case
from nicely.receipts.lines import Signed
from nicely.receipts.types import Decision, Review
from nicely.system.text import short


class Flaw(NamedTuple):
    rule: str
    field: str
    message: str
    still_an_owner: bool = False
    """Whether only `distinct_keys` objects, so that the review can serve as an owner's."""


def flaws(case: Case, review: Review) -> list[Flaw]:
    """Return why this review does not count at head. chains.py checks the rounds below it."""
    if review.excerpt_of:
        return list(lasting_flaws(case, review))
    found = other_change(case, review)
    if found is None and review.base_named and not case.round.named_base_counts:
        message = "The review's base was chosen with --base, and no passing round ends there."
        found = Flaw("review-stale", "base", message)
    return [*filter(None, [found]), *lasting_flaws(case, review)]


def may_rule(case: Case, review: Review) -> bool:
    """Return whether it counted at its own head, which a later commit or rebase does not undo."""
    return (review.base == case.round.base or not review.base_named) and all(
        flaw.field == "excerpt" for flaw in _own_flaws(case, review)
    )


def lasting_flaws(case: Case, review: Review) -> Iterator[Flaw]:
    """Yield the flaws that do not depend on which head is judged."""
    yield from _own_flaws(case, review)
    if review.circumstances and review.circumstances.part is not None:
        yield from _parts_missing(case, review)


def earlier_parts(case: Case, review: Review) -> list[Signed[Review]]:
    """Return the other parts of a review, as its receipt saw them: the latest sound one of each."""
    found: dict[int, Signed[Review]] = {}
    at_head = case.evidence.reviews_at(review.commit) if review.part_of else ()
    for signed in sorted(at_head, key=lambda signed: len(signed.receipt.saw)):
        other, place = signed.receipt, signed.receipt.part_of
        is_sibling = signed.id in review.saw and _attempt(other) == _attempt(review)
        if place and is_sibling and place != review.part_of and is_sound_part(case, other):
            found[place.number] = signed
    return [found[number] for number in sorted(found)]


def is_sound_part(case: Case, part: Review) -> bool:
    """Return whether it can serve as a part. One key signs all, so `distinct_keys` is left out."""
    return all(flaw.still_an_owner for flaw in _own_flaws(case, part))


def _attempt(review: Review) -> object:
    place = review.part_of
    return place and (place.attempt, place.diff, place.of, review.key, review.start, review.tree)


def _parts_missing(case: Case, review: Review) -> Iterator[Flaw]:
    """A part stands for the whole review if it saw all the others, and they cover every path."""
    parts = [review, *(signed.receipt for signed in earlier_parts(case, review))]
    said, place = review.circumstances, review.part_of
    numbers = {part.part_of.number for part in parts if part.part_of and part.completed}
    listed = (part.circumstances.part or () for part in parts if part.circumstances)
    if place is None or not (said and said.changed):
        yield Flaw("review-incomplete", "part", "The review covers only a part of the round.")
    elif len(numbers) != place.of or max(numbers) != place.of:
        message = f"{len(numbers)} of the review's {place.of} parts are done."
        yield Flaw("review-incomplete", "part", message)
    elif left := set(said.changed.listed).difference(*listed):
        yield Flaw("review-incomplete", "part", f"No part of the review covers {min(left)}.")


def _own_flaws(case: Case, review: Review) -> Iterator[Flaw]:
    if review.excerpt_of:
        yield Flaw("review-incomplete", "excerpt", "Only an excerpt of the review is published.")
    yield from review_stale(case, review)
    yield from review_incomplete(review)
    yield from reviewer_is_author(case, review.key, review.session)
    yield from reviewer_unauthorized(case, review.key, review.harness)


def other_change(case: Case, decision: Decision) -> Flaw | None:
    """Return how the round differs from the one that was reviewed or waived, if it does."""
    round, commits = case.round, decision.commits_after(case.round.base)
    if commits is None:
        message = (
            f"The review starts at {short(decision.base)}, "
            f"but the round starts at {short(round.base or '')}."
        )
        return Flaw("review-stale", "base", message)
    if decision.tree != round.tree or set(commits) != set(round.commits):
        return Flaw("review-stale", "commits", "The review covers other commits than the round's.")
    if replay.is_other_change(case, decision):
        message = "Since the review, the target has gained or undone a part of this change."
        return Flaw("review-stale", "target", message)
    return None


def review_stale(case: Case, review: Review) -> Iterator[Flaw]:
    standards = case.round.standards
    if review.rubrics_digest != standards.policy.rubrics_digest:
        yield Flaw("review-stale", "rubrics", "The policy's rubrics changed after the review.")
    if review.context_digest != standards.context_digest:
        yield Flaw("review-stale", "context", "A context document changed after the review.")


def review_incomplete(review: Review) -> Iterator[Flaw]:
    skipped = set(review.rubrics) - {verdict.rubric for verdict in review.answer.verdicts}
    if not review.completed or review.shortfalls:
        state = "is only advisory" if review.completed else "did not complete"
        message = " ".join([f"The review {state}.", *review.shortfalls])
        yield Flaw("review-incomplete", "context" if review.completed else "completed", message)
    elif skipped or not review.rubrics:
        message = f"The review gave no verdict on: {', '.join(sorted(skipped)) or 'anything'}."
        yield Flaw("review-incomplete", "verdicts", message)
    if review.source != "startup":
        message = f"The reviewer was not a fresh root session: it started as `{review.source}`."
        yield Flaw("review-incomplete", "source", message)


def reviewer_is_author(case: Case, key: str, session: str | None) -> Iterator[Flaw]:
    if any(author.session == session for author in case.authors):
        message = f"Session {session} is one of the authors."
        yield Flaw("reviewer-is-author", "reviewer", message)
    elif case.policy.distinct_keys and any(writer.key == key for writer in case.writers):
        message = "The reviewer's key signed an author receipt, and `distinct_keys` is on."
        yield Flaw("reviewer-is-author", "reviewer", message, still_an_owner=True)


def reviewer_unauthorized(case: Case, key: str, harness: str) -> Iterator[Flaw]:
    policy = case.policy
    if key not in policy.keys:
        message = f"The reviewer's key is not in trunk's policy: {key}"
        yield Flaw("reviewer-unauthorized", "key", message)
    elif key not in policy.approving_keys:
        message = f"`distinct_keys` is on, and the key `{policy.keys[key]}` is not review-only."
        yield Flaw("reviewer-unauthorized", "key", message, still_an_owner=True)
    if harness not in policy.harnesses:
        message = f"Trunk's policy allows {', '.join(policy.harnesses)} to review, not {harness}."
        yield Flaw("reviewer-unauthorized", "harness", message)
    elif policy.distinct_harness and any(each.harness == harness for each in case.writers):
        message = f"`distinct_harness` is on, and {harness} wrote part of this round."
        yield Flaw("reviewer-unauthorized", "harness", message)


def best_harnesses(case: Case) -> tuple[str, ...]:
    """Return the allowed harnesses, best first: one that wrote none of the round, not `shell`."""
    wrote = {writer.harness for writer in case.writers}
    barred = wrote if case.policy.distinct_harness else set()
    return tuple(
        sorted(case.policy.harnesses, key=lambda h: (h in barred, h == "shell", h in wrote))
    )
