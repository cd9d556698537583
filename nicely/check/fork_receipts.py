"""Keeping the receipts that a pull request brought, so that they outlive its fork."""

from nicely.check.snapshot import Reading
from nicely.git import landings
from nicely.receipts.lines import Signed
from nicely.store import local


def adopt_receipts(reading: Reading) -> None:
    if reading.pull and (additions := unkept(reading)):
        message = f"Keep the receipts of pull request {reading.pull.number}"
        local.add(reading.rounds.repo, additions, message)


def unkept(reading: Reading) -> dict[str, set[bytes]]:
    """Only the round's own valid receipts: the rest of a fork's notes is none of our business."""
    case, rounds, review = reading.judged.case, reading.rounds, reading.judged.verdict.review
    objects, ours = rounds.repo.objects, rounds.evidence.notes
    additions = {
        commit: valid
        for commit in case.scope
        if (valid := {e.line for e in case.note(commit).entries if isinstance(e, Signed)})
        and not valid <= ours.lines(commit)
        and not (objects.has(commit) and objects.reaches(rounds.trunk, commit))
    }
    if review and case.round.base and case.round.head in additions:
        # Without these, a squash or a rebase of the round could not find its review.
        for key in landings.index_keys(objects, review.receipt):
            additions[key] = {review.line}
    return additions
