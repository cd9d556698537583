"""What came of asking for a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nicely.check.report import Report
from nicely.gate import chains, counting
from nicely.gate.verdict import Verdict
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review
from nicely.system.errors import NicelyError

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
    def state(self) -> State:
        if self.signed is None:
            return "dry-run" if self.request else "needless"
        if not self.signed.receipt.completed:
            return "incomplete"
        if self.flaws:
            return "advisory"
        return "blocked" if awaits_a_reviewer(self.verdict) else "approved"

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else _EXIT_CODES.get(self.state, 0)


def awaits_a_reviewer(verdict: Verdict) -> bool:
    return verdict.problem("finding-open", "contest-open", "receipt-damaged") is not None
