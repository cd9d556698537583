"""`nicely watch`: review each new pull request and each new head once, within a daily budget."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pydantic import BaseModel

from nicely.check.host import Host
from nicely.check.report import check
from nicely.check.snapshot import Question
from nicely.forges.base import Pull
from nicely.pulls.post import review_and_post
from nicely.review import pipeline
from nicely.review.result import Result
from nicely.review.reviewer import ReviewOptions
from nicely.system import Progress, home, locks, secrets
from nicely.system.errors import Denied, NicelyError, Unavailable
from nicely.system.text import short

_FIRST_RETRY_SECONDS = 60
_LAST_RETRY_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Plan:
    options: ReviewOptions
    post: bool
    forks: bool
    daily_reviews: int
    daily_usd: float | None
    only: int | None = None
    """The one pull request to look at."""


@dataclass(frozen=True)
class Handled:
    pull: int | None
    state: str
    detail: str = ""
    lacks_reviews: bool = False


class _Saved(BaseModel):
    day: str = ""
    reviews: int = 0
    usd: float = 0
    done: dict[int, str] = {}
    failed: dict[str, tuple[int, float]] = {}
    """A head's failures so far, and when to try it again."""


def _wait(earlier_failures: int) -> float:
    """The first failure is tried again in the next cycle; later ones wait longer each time."""
    return min(_FIRST_RETRY_SECONDS * (4.0 ** min(earlier_failures, 9) - 1), _LAST_RETRY_SECONDS)


class Watcher:
    def __init__(self, host: Host, plan: Plan, progress: Progress) -> None:
        self._host, self._plan, self._progress = host, plan, progress
        self._file = host.repo.state / "watch.json"
        self._lock = locks.lock(self._file.with_suffix(".lock"))  # held until we exit
        if not locks.take_if_free(self._lock):
            raise Unavailable("busy", "Another `nicely watch` is running in this clone.")
        try:
            saved = self._file.read_bytes() if self._file.exists() else b"{}"
            self._state = _Saved.model_validate_json(saved)
        except ValueError:
            raise Unavailable("watch", f"{self._file} is damaged.", f"rm {self._file}") from None

    def cycle(self) -> Iterator[Handled]:
        """Review what is due. With nothing new, this costs only the listing."""
        state, today = self._state, datetime.now(UTC).date().isoformat()
        if state.day != today:
            state.day, state.reviews, state.usd = today, 0, 0
        try:
            pulls = self._host.forge.pulls()
        except NicelyError as error:
            yield Handled(None, "failed", error.message)
            return
        numbers, heads = {pull.number for pull in pulls}, {pull.head for pull in pulls}
        state.done = {number: mark for number, mark in state.done.items() if number in numbers}
        state.failed = {head: failure for head, failure in state.failed.items() if head in heads}
        for pull in sorted(pulls, key=lambda pull: pull.number):
            while self._is_due(pull):  # its paths may ask for several reviews
                if self._spent():
                    yield Handled(pull.number, "waiting", "Today's budget is spent.")
                    return
                yield (handled := self._handle(pull))
                if not handled.lacks_reviews:
                    break

    def _mark(self, head: str) -> str:
        return f"{head} posted" if self._plan.post else head

    def _is_due(self, pull: Pull) -> bool:
        if self._plan.only not in (None, pull.number):
            return False
        if pull.draft or (pull.fork and not self._plan.forks):
            return False
        done = self._state.done.get(pull.number, "").startswith(self._mark(pull.head))
        return not done and self._state.failed.get(pull.head, (0, 0))[1] <= time.time()

    def _spent(self) -> bool:
        plan, state = self._plan, self._state
        return state.reviews >= plan.daily_reviews or (
            plan.daily_usd is not None and state.usd >= plan.daily_usd
        )

    def _handle(self, pull: Pull) -> Handled:
        state = self._state
        try:
            result = self._counted_review(pull)
            if result.interrupted:
                raise KeyboardInterrupt
            if result.error or result.state == "incomplete":
                raise result.error or result.failure
            lacks = bool(result.state == "approved" and result.verdict.problem("reviews-too-few"))
            if not lacks:
                state.done[pull.number] = self._mark(result.verdict.head)
            return Handled(
                pull.number, result.state, result.posted or short(result.verdict.head), lacks
            )
        except Exception as error:  # one pull request's failure never stops the watch
            failures = state.failed.get(pull.head, (0, 0))[0]
            state.failed[pull.head] = failures + 1, time.time() + _wait(failures)
            return Handled(pull.number, "failed", secrets.redact(str(error)))
        finally:
            self._save()

    def _counted_review(self, pull: Pull) -> Result:
        state = self._state
        state.reviews += 1  # counted first, so that a crash cannot make it free
        self._save()
        try:
            result = self._review(pull)
        except NicelyError as error:
            # A refusal, or a forge out of reach, comes before any model runs.
            state.reviews -= error.exit_code != 3 or error.code.startswith(("fetch", "forge-"))
            raise
        if result.reused:
            state.reviews -= 1
        else:
            state.usd += result.spend.priced_usd
        return result

    def _review(self, pull: Pull) -> Result:
        plan = self._plan
        options = replace(plan.options, once=True)
        if plan.daily_usd is not None:
            left = plan.daily_usd - self._state.usd
            options = replace(options, budget_usd=min(left, options.budget_usd or left))
        report = check(self._host, Question(pull=pull.number))
        # A CI job starts with no saved state, so the receipts must tell it of earlier failures.
        own = (s.receipt for s in report.verdict.case.reviews if s.receipt.commit == pull.head)
        failed = [r.circumstances.made_at for r in own if r.circumstances and not r.completed]
        is_unknown = failed and pull.head not in self._state.failed and not report.verdict.counts
        if is_unknown and time.time() < max(failed) + _wait(len(failed) - 1):
            message = f"{len(failed)} reviews of this head have failed, so the next one must wait."
            raise Denied("backing-off", message)
        if plan.post:
            return review_and_post(report, options, self._progress)
        return pipeline.review(report, replace(options, any_description=True), self._progress)

    def _save(self) -> None:
        home.write(self._file, self._state.model_dump_json().encode())
