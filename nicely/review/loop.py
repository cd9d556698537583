"""`nicely author --until-finished`: review whenever the agent stops, and hand back the findings."""

import time
from dataclasses import replace
from pathlib import Path

from nicely.capture.flush import flush
from nicely.capture.snapshots import Event, Snapshot
from nicely.capture.stops import Reply
from nicely.check.host import Host
from nicely.check.report import Report, check_even_offline
from nicely.check.snapshot import Question
from nicely.check.spend import Spend
from nicely.gate import filing
from nicely.gate.verdict import Verdict
from nicely.git.repo import Repo
from nicely.git.worktrees import worktrees
from nicely.review import admission, handover, pipeline
from nicely.review.reviewer import ReviewOptions
from nicely.store import signing
from nicely.store.local import SESSIONS
from nicely.system import Progress, secrets
from nicely.system.errors import NicelyError, Unavailable
from nicely.system.text import count, short
from nicely.ui import remedies

_LEAST_BUDGET = 0.01


class Loop:
    """Attends one launch. Whatever would keep every review from running is refused at once."""

    def __init__(self, repo: Repo, options: ReviewOptions, most: int, progress: Progress) -> None:
        self._repo, self._most, self._progress = repo, most, progress
        self._options = replace(options, once=True)
        self.folder, self._began = repo.work_tree(), time.time()
        self.spend = Spend()
        self.reviews = 0
        self.trouble: NicelyError | None = None
        """Why the last review could not be made, or did not count."""
        self._since_a_pass = 0
        self._first = self._check()
        if obstacle := self._first.verdict.problem("boundary"):
            raise remedies.denial(obstacle, self._first.snapshot)
        admission.admit_for_later(self._first, options, signing.signer().key)
        self._tried: set[object] = {(self._first.verdict.head, ())}
        self._told: set[object] = set()
        self._seen: object = None
        self._mentioned_uncommitted = False

    @property
    def limit_reached(self) -> str | None:
        if self._since_a_pass >= self._most:
            return f"The limit of {count(self._most, 'review')} is reached."
        left = self._budget_left()
        return "The budget is spent." if left is not None and left < _LEAST_BUDGET else None

    def briefing(self) -> str | None:
        findings = filing.askable(self._first.verdict)
        return handover.findings(self._first.verdict, at_launch=True) if findings else None

    def at_stop(self, event: Event | None, *, can_go_on: bool) -> Reply:
        try:
            return self._at_stop(event, can_go_on)
        except Exception as error:  # whatever it is, the agent's session must go on
            known = isinstance(error, NicelyError) and error
            self.trouble = known or Unavailable("loop", f"The review could not be made: {error!r}")
            return Reply(remark=secrets.redact(f"nicely: {self.trouble.message}"))

    def _at_stop(self, event: Event | None, can_go_on: bool) -> Reply:
        snapshot = next(iter(event.snapshots), None) if event else None
        top = worktrees(self._repo).get(snapshot.worktree) if snapshot else None
        if top and top != self.folder:
            self._repo, self.folder = Repo.open(top), top
        if can_go_on and not self._mentioned_uncommitted and (left := self._uncommitted(snapshot)):
            self._mentioned_uncommitted = True
            self._progress(f"Telling the agent of {count(len(left), 'uncommitted file')}")
            return Reply(handover.uncommitted(left))
        if self._seen == self._state(snapshot):
            return Reply()
        reply = self._decide(can_go_on)
        self._seen = self._state(snapshot)
        return reply

    def _decide(self, can_go_on: bool) -> Reply:
        flush(self._repo)
        verdict = self._reviewed(self._check())
        findings = filing.askable(verdict)
        if verdict.ok:
            was_reviewed, self._since_a_pass = self._since_a_pass, 0
            return Reply(remark=f"nicely: {short(verdict.head)} passes." if was_reviewed else None)
        if limit := self.limit_reached:
            return Reply(remark=f"nicely: {limit} Run `nicely finish` to see what is open.")
        if can_go_on and findings and (verdict.head, *findings) not in self._told:
            self._told.add((verdict.head, *findings))
            self._progress(f"Handing {count(len(findings), 'finding')} back to the agent")
            return Reply(handover.findings(verdict, at_launch=False))
        return Reply()

    def _reviewed(self, report: Report) -> Verdict:
        """Review what is new, as often as its paths need, and return the verdict after that."""
        new = report.verdict.head, tuple(contest.id for contest in report.verdict.contests)
        is_due = new not in self._tried
        while is_due and not (report.verdict.ok or self.limit_reached):
            self._tried.add(new)
            self.trouble, options = None, replace(self._options, budget_usd=self._budget_left())
            result = pipeline.review(report, options, self._progress)
            self.spend = self.spend.plus(Spend.on(signed.receipt for signed in result.paid))
            self.reviews += bool(result.paid)
            self._since_a_pass += bool(result.paid)
            if result.interrupted:
                raise KeyboardInterrupt
            if result.flaws:
                raise result.failure
            report = result.report
            self._progress(f"{short(report.verdict.head)} is {result.state}")
            lacks_more = report.verdict.problem("reviews-too-few") and result.state == "approved"
            is_due = bool(result.paid and lacks_more)
        return report.verdict

    def _check(self) -> Report:
        return check_even_offline(Host(self._repo), Question())

    def _budget_left(self) -> float | None:
        budget = self._options.budget_usd
        return None if budget is None else budget - self.spend.priced_usd

    def _state(self, snapshot: Snapshot | None) -> object:
        """Return what changes whenever a verdict may: head, and the receipts in this clone."""
        head = snapshot.head if snapshot else self._repo.find("HEAD")
        return head, self._repo.refs(SESSIONS)

    def _uncommitted(self, snapshot: Snapshot | None) -> list[str]:
        """Return the files that differ from head, less those that were so before the launch."""

        def is_new(file: Path) -> bool:
            try:
                return file.lstat().st_ctime >= self._began
            except OSError:
                return True

        return sorted(
            path for path in (snapshot.files if snapshot else ()) if is_new(self.folder / path)
        )
