"""What came of asking for a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nicely.check.report import Report
from nicely.check.spend import Spend
from nicely.gate import chains, counting
from nicely.gate.verdict import Verdict
from nicely.receipts.lines import Signed
from nicely.receipts.types import Answer, Review
from nicely.system.errors import Denied, NicelyError, Unavailable

State = Literal["approved", "blocked", "advisory", "incomplete", "needless", "dry-run"]
_EXIT_CODES = {"blocked": 1, "advisory": 1, "incomplete": 3}


@dataclass(frozen=True)
class Result:
    report: Report
    """The gate's report, with the review filed."""
    signed: Signed[Review] | None = None
    """None in a dry run, and where head is exempt or waived."""
    request: dict[str, Any] | None = None
    """For a dry run, which has no review."""
    reused: bool = False
    interrupted: bool = False
    fix: str | None = None
    """The harness's own advice on a failure."""
    notices: Sequence[str] = ()
    folder: Path | None = None
    """Where a copy is kept."""
    posted: str | None = None
    """The record's URL."""
    error: NicelyError | None = None
    """Why it could not be posted."""
    paid: Sequence[Signed[Review]] = ()
    """The receipt of every session that was run for it just now."""

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def flaws(self) -> list[counting.Flaw]:
        if self.signed is None:
            return []
        case, review = self.verdict.case, self.signed.receipt
        name = case.policy.keys.get(review.key)
        is_owner = any(name in entry.owners for entry in case.policy.paths)
        return [f for f in chains.flaws(case, review) if not (is_owner and f.still_an_owner)]

    @property
    def parts(self) -> list[Review]:
        """The receipts that make up the review, in order. Unless it was large, that is one."""
        if self.signed is None:
            return []
        found = [*counting.earlier_parts(self.verdict.case, self.signed.receipt), self.signed]
        return sorted(
            (s.receipt for s in found), key=lambda r: r.part_of.number if r.part_of else 0
        )

    @property
    def answer(self) -> Answer:
        """What all of its parts said."""
        answers = [part.answer for part in self.parts]
        verdicts = [verdict for answer in answers for verdict in answer.verdicts]
        verdicts += [verdict for verdict in verdicts if verdict.verdict == "block"]  # these win
        summaries = (
            f"Part {part.part_of.number}: {part.answer.summary}"
            if part.part_of
            else part.answer.summary
            for part in self.parts
            if part.answer.summary
        )
        return Answer(
            summary="\n".join(summaries),
            verdicts=list({verdict.rubric: verdict for verdict in verdicts}.values()),
            findings=list({found.id: found for a in answers for found in a.findings}.values()),
            rulings=[ruling for answer in answers for ruling in answer.rulings],
        )

    @property
    def spend(self) -> Spend:
        """What was paid just now or, for a review that was reused, when it was made."""
        return Spend.on([signed.receipt for signed in self.paid] or self.parts)

    @property
    def state(self) -> State:
        if self.signed is None:
            return "dry-run" if self.request else "needless"
        if not self.signed.receipt.completed or any(flaw.field == "part" for flaw in self.flaws):
            return "incomplete"
        if self.flaws:
            return "advisory"
        return "blocked" if awaits_a_reviewer(self.verdict) else "approved"

    @property
    def failure(self) -> NicelyError:
        """Why the review does not count, for a caller that cannot go on without one."""
        kind = Unavailable if self.state == "incomplete" else Denied
        return kind(self.state, " ".join(flaw.message for flaw in self.flaws), self.fix)

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else _EXIT_CODES.get(self.state, 0)


def awaits_a_reviewer(verdict: Verdict) -> bool:
    return verdict.problem("finding-open", "contest-open", "receipt-damaged") is not None
