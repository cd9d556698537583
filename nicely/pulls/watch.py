"""`nicely watch`: review each new pull request and each new head once, within a daily budget."""

import fcntl
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pydantic import BaseModel

from nicely.check.snapshot import Host, Question, Survey
from nicely.flows.review import Reviewed, review
from nicely.forges.base import Pull
from nicely.pulls.post import review_and_post
from nicely.review.process import INTERRUPTED
from nicely.review.reviewer import Order
from nicely.system import Progress, home, secrets
from nicely.system.errors import NicelyError, Unavailable
from nicely.system.text import short

_FIRST_RETRY_SECONDS = 60
_LAST_RETRY_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Plan:
    order: Order
    post: bool
    forks: bool
    daily_reviews: int
    daily_usd: float | None


@dataclass(frozen=True)
class Event:
    pull: int | None
    state: str
    detail: str = ""


class _State(BaseModel):
    day: str = ""
    reviews: int = 0
    usd: float = 0
    done: dict[int, str] = {}
    failed: dict[str, tuple[int, float]] = {}
    """A head's failures so far, and when to try it again."""


class Watcher:
    def __init__(self, host: Host, plan: Plan, progress: Progress) -> None:
        self._host, self._plan, self._progress = host, plan, progress
        self._file = host.repo.state / "watch.json"
        host.repo.state.mkdir(exist_ok=True)
        self._lock = open(self._file.with_suffix(".lock"), "a")  # noqa: SIM115 - held until we exit
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            saved = self._file.read_bytes() if self._file.exists() else b"{}"
            self._state = _State.model_validate_json(saved)
        except BlockingIOError:
            raise Unavailable("busy", "Another `nicely watch` is running in this clone.") from None
        except ValueError:
            raise Unavailable("watch", f"{self._file} is damaged.", f"rm {self._file}") from None

    def cycle(self) -> Iterator[Event]:
        """With nothing new, this costs only the listing."""
        state, today = self._state, datetime.now(UTC).date().isoformat()
        if state.day != today:
            state.day, state.reviews, state.usd = today, 0, 0
        try:
            pulls = self._host.forge.pulls()
        except NicelyError as error:
            yield Event(None, "failed", error.message)
            return
        numbers, heads = {pull.number for pull in pulls}, {pull.head for pull in pulls}
        state.done = {number: mark for number, mark in state.done.items() if number in numbers}
        state.failed = {head: failure for head, failure in state.failed.items() if head in heads}
        for pull in sorted(filter(self._is_due, pulls), key=lambda pull: pull.number):
            if self._spent():
                yield Event(pull.number, "waiting", "Today's budget is spent.")
                return
            yield self._handle(pull)

    def _mark(self, head: str) -> str:
        return f"{head} posted" if self._plan.post else head

    def _is_due(self, pull: Pull) -> bool:
        if pull.draft or (pull.fork and not self._plan.forks):
            return False
        done = self._state.done.get(pull.number, "").startswith(self._mark(pull.head))
        return not done and self._state.failed.get(pull.head, (0, 0))[1] <= time.time()

    def _spent(self) -> bool:
        plan, state = self._plan, self._state
        return state.reviews >= plan.daily_reviews or (
            plan.daily_usd is not None and state.usd >= plan.daily_usd
        )

    def _handle(self, pull: Pull) -> Event:
        state = self._state
        try:
            reviewed = self._counted_review(pull)
            result, signed = reviewed.result, reviewed.result.signed
            assert signed
            if INTERRUPTED in signed.receipt.shortfalls and not result.reused:
                raise KeyboardInterrupt
            if reviewed.error or result.state == "incomplete":
                raise reviewed.error or Unavailable(
                    "incomplete", " ".join(signed.receipt.shortfalls)
                )
            state.done[pull.number] = self._mark(result.judged.head)
            return Event(pull.number, result.state, reviewed.posted or short(result.judged.head))
        except Exception as error:  # one pull request's failure never stops the watch
            failures = state.failed.get(pull.head, (0, 0))[0]
            # The first failure is tried again in the next cycle; later ones wait longer each time.
            wait = min(_FIRST_RETRY_SECONDS * (4 ** min(failures, 9) - 1), _LAST_RETRY_SECONDS)
            state.failed[pull.head] = failures + 1, time.time() + wait
            return Event(pull.number, "failed", secrets.redact(str(error)))
        finally:
            self._save()

    def _counted_review(self, pull: Pull) -> Reviewed:
        state = self._state
        state.reviews += 1  # counted first, so that a crash cannot make it free
        self._save()
        try:
            reviewed = self._review(pull)
        except NicelyError as error:
            # A refusal, or a forge out of reach, comes before any model runs.
            state.reviews -= error.exit_code != 3 or error.code.startswith(("fetch", "forge-"))
            raise
        if reviewed.result.reused:
            state.reviews -= 1
        elif signed := reviewed.result.signed:
            state.usd += signed.receipt.cost.usd or 0
        return reviewed

    def _review(self, pull: Pull) -> Reviewed:
        plan = self._plan
        order = replace(plan.order, once=True)
        if plan.daily_usd is not None:
            left = plan.daily_usd - self._state.usd
            order = replace(order, budget_usd=min(left, order.budget_usd or left))
        if plan.post:
            return review_and_post(self._host, pull.number, order, self._progress)
        survey = Survey(self._host, Question(pull=pull.number))
        return review(survey, survey.read(), order, None, self._progress)

    def _save(self) -> None:
        home.write(self._file, self._state.model_dump_json().encode())
