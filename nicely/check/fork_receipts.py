"""Keeping the receipts that a pull request brought, so that they outlive its fork."""

from nicely.check.report import Report
from nicely.gate.history import reaches
from nicely.receipts import lines
from nicely.receipts.lines import INDEX, Signed
from nicely.store import local
from nicely.store.notes import receipts_among


def keep(report: Report) -> None:
    """Add the round's own valid receipts. The rest of a fork's notes is none of our business."""
    frozen = report.snapshot
    if not (frozen.pull and (additions := _unkept(report))):
        return
    if fork := frozen.fetched.fork:
        # Without the index, a squash or a rebase of the round could not find its review.
        for key, found in fork.beyond(frozen.history.notes).items():
            about_it = {line for line in found if lines.heading(line)[1] in additions}
            if key.startswith(INDEX) and (valid := receipts_among(about_it, key)):
                additions[key] = valid
    local.add(frozen.repo, additions, f"Keep the receipts of pull request {frozen.pull.number}")


def are_only_in_the_fork(report: Report) -> bool:
    pull = report.snapshot.pull
    return bool(pull and pull.fork and _unkept(report))


def _unkept(report: Report) -> dict[str, set[bytes]]:
    case, history = report.verdict.case, report.snapshot.history
    return {
        commit: valid
        for commit in case.scope
        if (valid := {e.line for e in case.evidence.note(commit).entries if isinstance(e, Signed)})
        and not valid <= history.notes.lines(commit)
        and not reaches(history, report.snapshot.target.trunk, commit)
    }
