"""`nicely author --until-finished`: review whenever the agent stops, and hand back the findings."""

import time
from dataclasses import replace
from pathlib import Path

from nicely.capture import journal
from nicely.capture.flush import flush
from nicely.capture.snapshots import Event, Snapshot
from nicely.capture.stops import Reply
from nicely.check import status
from nicely.check.host import Host
from nicely.check.report import Report, check, check_even_offline
from nicely.check.snapshot import Question
from nicely.check.spend import Spend
from nicely.gate import filing
from nicely.gate.verdict import Verdict
from nicely.git.repo import Repo
from nicely.git.worktrees import worktrees
from nicely.review import admission, handover, pipeline
from nicely.review.result import awaits_a_reviewer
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
        self.spend, self.reviews = Spend(), 0
        self.trouble: NicelyError | None = None
        """Why the last review could not be made, or did not count."""
        self._first = check_even_offline(Host(repo), Question())
        if obstacle := self._first.verdict.problem("boundary"):
            raise remedies.denial(obstacle, self._first.snapshot)
        admission.admit_for_later(self._first, options, signing.signer().key)
        self._old_tips = {place.head for place in status.places(repo)}
        self._journal: Path | None = None
        self._since_a_pass = 0
        self._tried: set[object] = set()
        self._told: set[object] = set()
        self._seen: object = None
        self._mentioned_uncommitted = False

    @property
    def limit_reached(self) -> str | None:
        if self._since_a_pass >= self._most:
            return f"The limit of {count(self._most, 'review')} is reached."
        left = self._budget_left()
        return "The budget is spent." if left is not None and left < _LEAST_BUDGET else None

    def begin(self, launch: Path) -> str | None:
        self._journal = launch
        is_held = filing.askable(self._first.verdict)
        return handover.findings(self._first, at_launch=True) if is_held else None

    def at_stop(self, event: Event | None, *, can_go_on: bool) -> Reply:
        try:
            return self._at_stop(next(iter(event.snapshots), None) if event else None, can_go_on)
        except Exception as error:  # whatever it is, the agent's session must go on
            known = isinstance(error, NicelyError) and error
            self.trouble = known or Unavailable("loop", f"The review could not be made: {error!r}")
            return Reply(remark=secrets.redact(f"nicely: {self.trouble.message}"))

    def own_work(self, sessions: set[str]) -> list[Report]:
        """Return a report on each branch to which those sessions have added, wherever it is.

        One that another of them holds or replaces, such as a backup, is left out.
        """
        repo = self._repo if self.folder.is_dir() else Repo.open(self._repo.common_dir)
        here, reports = check_even_offline(Host(repo), Question()), []
        frozen = here.snapshot
        moved = {p.head: p for p in status.places(repo) if p.head not in self._old_tips}
        for head, place in moved.items():
            asked = replace(
                frozen.question, revision=f"refs/heads/{place.branch}" if place.branch else head
            )
            report = here if head == frozen.head else check(frozen.host, asked, frozen.fetched)
            if any(author.session in sessions for author in report.verdict.case.authors):
                reports.append(report)
        held = {c for r in reports for c in r.verdict.case.lineage if c != r.verdict.head}
        return [report for report in reports if report.verdict.head not in held] or reports

    def _at_stop(self, snapshot: Snapshot | None, can_go_on: bool) -> Reply:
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
        assert self._journal
        flush(self._repo)
        reports = self.own_work({each.id for each in journal.read(self._journal).sessions})
        if not reports:  # with no new commit, only a fix or a contest can be waiting for a review
            here = check_even_offline(Host(self._repo), Question())
            reports = [here] if awaits_a_reviewer(here.verdict) else []
        denied = next((r for r in map(self._reviewed, reports) if not r.verdict.ok), None)
        if denied is None:
            passed = " and ".join(short(report.verdict.head) for report in reports)
            was_reviewed, self._since_a_pass = self._since_a_pass and passed, 0
            return Reply(remark=f"nicely: {passed} passes." if was_reviewed else None)
        if limit := self.limit_reached:
            return Reply(remark=f"nicely: {limit} Run `nicely status` to see what is open.")
        findings = filing.askable(denied.verdict)
        if can_go_on and findings and (news := (denied.verdict.head, *findings)) not in self._told:
            self._told.add(news)
            self._progress(f"Handing {count(len(findings), 'finding')} back to the agent")
            return Reply(handover.findings(denied, at_launch=False))
        return Reply()

    def _reviewed(self, report: Report) -> Report:
        """Review what is new, as often as its paths need, and return the report after that."""
        is_due = (new := _news(report.verdict)) not in self._tried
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
        return report

    def _budget_left(self) -> float | None:
        budget = self._options.budget_usd
        return None if budget is None else budget - self.spend.priced_usd

    def _state(self, snapshot: Snapshot | None) -> object:
        """Return what changes whenever a verdict may: the heads, and the receipts in this clone."""
        head = snapshot.head if snapshot else self._repo.find("HEAD")
        return head, self._repo.refs(SESSIONS, "refs/heads")

    def _uncommitted(self, snapshot: Snapshot | None) -> list[str]:
        """Return the files that differ from head, less those that were so before the launch."""

        def is_new(file: Path) -> bool:
            try:
                return file.lstat().st_ctime >= self._began
            except OSError:
                return True

        changed = snapshot.files if snapshot else ()
        return sorted(path for path in changed if is_new(self.folder / path))


def _news(verdict: Verdict) -> object:
    """Return what a review would be about. The loop tries each such thing once."""
    return verdict.head, tuple(contest.id for contest in verdict.contests)
