"""A check from end to end: fetch, freeze, judge. Every command comes by its verdict this way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from nicely.check import snapshot
from nicely.check.host import Host
from nicely.check.snapshot import Fetched, Question, Snapshot
from nicely.gate.judge import judge
from nicely.gate.verdict import Problem, Verdict
from nicely.system.errors import NicelyError


class PublishedStatus(NamedTuple):
    context: str
    state: str
    description: str
    where: str
    posted: bool
    """False if it already stood."""


@dataclass(frozen=True)
class Report:
    snapshot: Snapshot
    verdict: Verdict
    status: PublishedStatus | None = None
    error: NicelyError | None = None
    """Why the status could not be published."""
    notices: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        return self.verdict.ok and self.error is None

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else int(not self.ok)

    def with_problems(self, problems: Sequence[Problem]) -> "Report":
        return replace(self, verdict=replace(self.verdict, problems=problems))

    def noting(self, notice: str) -> "Report":
        return replace(self, notices=[*self.notices, notice])


def check(
    host: Host,
    question: Question,
    fetched: Fetched | None = None,
    head: str | None = None,
    *,
    afresh: bool = False,
) -> Report:
    """Return the gate's report. With `fetched`, only what is in this clone is read again."""

    def judged() -> Report:
        frozen = snapshot.freeze(host, question, fetched or snapshot.fetch(host, question), head)
        return Report(frozen, judge(frozen.history, frozen.head, frozen.target, afresh=afresh))

    return snapshot.with_whole_clone(host, question, judged)


def check_again(earlier: Snapshot, *, afresh: bool = False) -> Report:
    """Return the report on the same head and fetch, with this clone's receipts as they are now."""
    return check(earlier.host, earlier.question, earlier.fetched, earlier.head, afresh=afresh)
