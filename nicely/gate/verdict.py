"""What the gate answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from nicely.gate.case import Case, Round, TrackedContest
from nicely.gate.findings import TrackedFinding
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review

CLAIM = "a different recorded session"


class Action(Enum):
    ADOPT = auto()
    MOVE_BOUNDARY = auto()
    START_SESSION = auto()
    REBASE = auto()
    TAKE = auto()
    STASH = auto()
    STAGE_AND_STASH = auto()
    REVIEW = auto()
    EDIT_POLICY = auto()
    SYNC = auto()
    CHECK_AGAIN = auto()
    RUN = auto()


@dataclass(frozen=True)
class Remedy:
    """What would clear a problem. ui/remedies.py turns it into a command line."""

    action: Action
    commit: str | None = None
    harnesses: tuple[str, ...] = ()
    """Those that may review, best first."""
    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class Problem:
    rule: str
    field: str
    commit: str
    message: str
    remedy: Remedy
    id: str | None = None


@dataclass(frozen=True)
class Verdict:
    head: str
    case: Case
    """The round that was judged. If head landed a round, it is that one."""
    problems: Sequence[Problem]
    review: Signed[Review] | None = None
    """The review at head that counts, or else the one that came closest."""
    counts: bool = False
    findings: Mapping[str, TrackedFinding] = field(default_factory=dict)
    contests: Sequence[TrackedContest] = ()
    """Those that no review has ruled on."""
    landed_from: Sequence[str] = ()
    legacy: bool = False
    changes_policy: bool = False
    notices: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def round(self) -> Round:
        return self.case.round

    @property
    def open_findings(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings.values() if tracked.open]

    @property
    def resolved_unchanged(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings.values() if tracked.resolved_unchanged]

    def problem(self, *rules: str) -> Problem | None:
        """Return the first problem under any of those rules."""
        return next((problem for problem in self.problems if problem.rule in rules), None)
