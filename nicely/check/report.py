"""A check from end to end: fetch, freeze, judge. Every command comes by its verdict this way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from nicely.check import snapshot
from nicely.check.host import Host
from nicely.check.snapshot import Fetched, Question, Snapshot
from nicely.gate.judge import judge
from nicely.gate.verdict import Problem, Verdict
from nicely.system.errors import NicelyError, Unavailable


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

    def rewording(self, rule: str, message: str) -> "Report":
        problems = self.verdict.problems
        return self.with_problems(
            [replace(p, message=message) if p.rule == rule else p for p in problems]
        )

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
        return report_on(frozen, afresh=afresh)

    return snapshot.with_whole_clone(host, question, judged)


def report_on(frozen: Snapshot, *, afresh: bool = False) -> Report:
    """Judge a snapshot. No ref of this clone may decide a signoff, so that looks for removals."""
    history, published = frozen.history, frozen.fetched.published
    if not (frozen.question.published_only and published):
        return Report(frozen, judge(history, frozen.head, frozen.target, afresh=afresh))
    history.consulted.keys = keys = set[str]()
    history.prepare(
        [frozen.head, *frozen.repo.objects.range([frozen.head], [frozen.target.tip], 1000)]
    )
    verdict = judge(history, frozen.head, frozen.target)
    if verdict.ok:
        history = replace(
            history, former=published.former(frozen.repo, verdict.searched_sets, keys)
        )
        if any(map(history.removed, [*keys])):
            frozen = replace(frozen, history=history)
            verdict = judge(history, frozen.head, frozen.target)
    return Report(frozen, verdict)


def check_even_offline(host: Host, question: Question) -> Report:
    """Return the report, from what was last fetched if the remote is out of reach."""
    try:
        return check(host, question)
    except Unavailable as error:
        if error.code != "fetch" or question.pull:
            raise
    report = check(host, replace(question, offline=True))
    return report.noting("The remote is out of reach, so this went by what was last fetched.")


def check_again(earlier: Snapshot, *, afresh: bool = False) -> Report:
    """Return the report on the same head and fetch, with this clone's receipts as they are now."""
    return check(earlier.host, earlier.question, earlier.fetched, earlier.head, afresh=afresh)
