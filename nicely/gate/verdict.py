"""What the gate answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from nicely.gate.case import Case, Round, TrackedContest
from nicely.gate.chains import ReviewedRound
from nicely.gate.findings import TrackedFinding
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review, Waiver

CLAIM = "a different recorded session"


class Action(Enum):
    ADOPT = auto()
    MOVE_BOUNDARY = auto()
    START_SESSION = auto()
    REBASE = auto()
    TAKE = auto()
    STASH = auto()
    STAGE_AND_STASH = auto()
    UPDATE_SUBMODULES = auto()
    REVIEW = auto()
    CONTEST = auto()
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
    finding: str | None = None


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
    rounds: Sequence[ReviewedRound] = ()
    """The chain, oldest first. The last is head's, which may still lack reviews."""
    replayed: Sequence[str] = ()
    """The commits of the chain's lower rounds that an approval was carried to."""
    waivers: Sequence[Signed[Waiver]] = ()
    """Those that excuse something."""
    exempt: bool = False
    carried_onto: str | None = None
    """The base of head's own branch, if the round's approval is carried to it."""
    beside: Sequence["Verdict"] = ()
    """The other rounds that head landed, as in a merge queue."""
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
    def base(self) -> str | None:
        """Where head's whole branch starts."""
        return self.carried_onto or self.round.base

    @property
    def commits(self) -> Sequence[str]:
        return self.round.copies if self.carried_onto else self.round.commits

    @property
    def claim(self) -> str:
        """What a pass rests on."""
        if self.ok and self.waivers:
            return "waived"
        return "exempt" if self.ok and self.exempt else CLAIM

    @property
    def carried_from(self) -> str | None:
        """The reviewed head whose approval was carried, to head or to a round below it."""
        below = (round.carried_from for round in reversed(self.rounds))
        return self.round.head if self.round.copies else next(filter(None, below), None)

    @property
    def searched_sets(self) -> list[str]:
        """The receipt sets up to which a reviewer or a maintainer saw every removed receipt.

        Whoever decided on head had them all restored. It is empty unless each round names one.
        """
        found = []
        for verdict in (self, *self.beside):
            of_head = (s for s in verdict.waivers if s.receipt.waives != "findings")
            decided = verdict.review if verdict.counts else next(of_head, None)
            said = decided and decided.receipt.circumstances
            if not (said and said.receipt_set):
                return []
            found.append(said.receipt_set)
        return found

    @property
    def is_late(self) -> bool:
        """Whether it was reviewed only after it had reached its target."""
        said = self.counts and self.review and self.review.receipt.circumstances
        return bool(said and said.late)

    @property
    def open_findings(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings.values() if tracked.open]

    @property
    def resolved_unchanged(self) -> list[TrackedFinding]:
        return [tracked for tracked in self.findings.values() if tracked.resolved_unchanged]

    def problem(self, *rules: str) -> Problem | None:
        """Return the first problem under any of those rules."""
        return next((problem for problem in self.problems if problem.rule in rules), None)
