"""What came of asking for a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nicely.check.report import Report
from nicely.gate import counting
from nicely.gate.verdict import Verdict
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review
from nicely.system.errors import NicelyError

_EXIT_CODES = {"approved": 0, "dry-run": 0, "blocked": 1, "advisory": 1, "incomplete": 3}


@dataclass(frozen=True)
class Result:
    report: Report
    """The gate's report, with the review filed."""
    signed: Signed[Review] | None = None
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
        return counting.flaws(self.verdict.case, self.signed.receipt) if self.signed else []

    @property
    def state(self) -> Literal["approved", "blocked", "advisory", "incomplete", "dry-run"]:
        if self.signed is None:
            return "dry-run"
        if not self.signed.receipt.completed:
            return "incomplete"
        if self.flaws:
            return "advisory"
        return "blocked" if awaits_a_reviewer(self.verdict) else "approved"

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else _EXIT_CODES[self.state]


def awaits_a_reviewer(verdict: Verdict) -> bool:
    return verdict.problem("finding-open", "contest-open", "receipt-damaged") is not None
