"""What `finish` and `signoff` report."""

from dataclasses import dataclass, field
from typing import Any

from nicely.check.snapshot import Reading
from nicely.gate.verdict import CLAIM, Problem
from nicely.system.errors import NicelyError


@dataclass
class Outcome:
    reading: Reading
    problems: list[Problem]
    status: dict[str, Any] | None = None
    """What was published."""
    error: NicelyError | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems and self.error is None

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else int(not self.ok)

    def as_json(self) -> dict[str, Any]:
        reading, judged = self.reading, self.reading.judged
        case, review = judged.case, judged.verdict.review
        authors = dict.fromkeys((writer.session, writer.harness) for writer in case.writers)
        return {
            "schema": 1,
            "ok": self.ok,
            "claim": CLAIM,
            "base": case.round.base,
            "head": judged.head,
            "receipt_set": reading.receipt_set,
            "commits": len(case.round.commits),
            "authors": [{"session": session, "harness": harness} for session, harness in authors],
            "reviewer": review
            and {"session": review.receipt.session, "harness": review.receipt.harness},
            "problems": [problem.as_json() for problem in self.problems],
            "taken": case.taken,
            "landed_from": list(judged.landed_from),
            "legacy": judged.verdict.legacy,
            "advisory": reading.advisory,
            "distinct_keys": case.policy.distinct_keys,
            "policy_changed": judged.changes_policy,
            "notices": [*judged.notices, *self.notices],
            "status": self.status,
            "error": self.error and self.error.as_json(),
        }
