"""Where a signoff's result goes: the forge's commit status, or a signed note on a plain remote."""

import os
import re
from functools import cached_property
from typing import Protocol

from nicely.check.grounds import grounds
from nicely.check.host import Host
from nicely.check.report import Report
from nicely.check.snapshot import CONTEXT
from nicely.forges import ci
from nicely.forges.base import Job, Status
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.types import Signoff
from nicely.store import exchange, signing
from nicely.store.local import SIGNOFFS
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

_WITH_A_COMMAND = "with a check command"
_NEXT = {
    "author-missing": "Author: run `nicely sync`. Else `nicely take{pull}`",
    "boundary": "Run `nicely finish` for the fix",
    "policy-invalid": "Mend .nicely.toml",
    "owner-missing": "An owner must run `nicely review{pull}`",
    "finding-open": "Fix or contest it, then review",
    "receipt-removed": "Run `nicely sync` in a clone that had it",
    "changed": "Run this check again",
    "check": "Make the check command pass",
}
_LONGEST = 140  # GitHub's limit, which is the lowest


class StatusSink(Protocol):
    where: str

    def read(self, commit: str, context: str) -> Status | None: ...

    def contexts(self, commit: str) -> list[str]:
        """Return the statuses' names on a commit that is no pull request's head."""

    def publish(
        self, commit: str, status: Status, receipt_set: str | None, branch: str | None
    ) -> bool:
        """Return False if it already stood, and True only once it has been read back."""


def sink(host: Host, pull: int | None = None) -> StatusSink:
    host.require_remote()
    return _ForgeSink(host, pull) if host.location else _NoteSink(host)


def describe(report: Report, with_a_command: bool) -> Status:
    """Return the status for a report. It names all the evidence that the verdict rests on."""
    frozen, pull = report.snapshot, report.snapshot.pull
    broken = list(dict.fromkeys(problem.rule for problem in report.verdict.problems))
    if report.ok:
        text = grounds(report.verdict, with_reasons=True)
        text = text[0].upper() + text[1:]
    elif not broken:
        text = "Could not confirm the result"
    elif "author-missing" in broken and pull and (pull.fork or pull.author.id is None):
        text = "Waiting for a maintainer to take these commits"
    else:
        step = _NEXT.get(broken[0], "Run `nicely review{pull}`, then sync")
        text = f"Denied: {broken[0]}. {step.format(pull=f' --pr {pull.number}' if pull else '')}"
    sources = [
        *sorted(frozen.history.consulted.sources),
        f"receipt set {frozen.receipt_set or 'none'}",
    ]
    rest = f"{f', {_WITH_A_COMMAND}' * with_a_command}; {', '.join(sources)}"
    if len(text) > (room := _LONGEST - len(rest)):
        text = f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}"
    return Status(
        frozen.context, "success" if report.ok else "failure", text + rest, _details(report)
    )


def says_the_same(standing: Status | None, report: Report) -> bool:
    """Return whether a status gives that report's result, on whichever receipt set."""
    new = describe(report, with_a_command=False)
    return standing is not None and (
        (standing.state, standing.description.rpartition("receipt set ")[0])
        == (new.state, new.description.rpartition("receipt set ")[0])
    )


def named_set(status: Status) -> str | None:
    """Return the receipt set that a status was judged against."""
    found = re.search(r"receipt set ([0-9a-f]{40})$", status.description)
    return found[1] if found else None


def _details(report: Report) -> str | None:
    """Return the page with the findings, or else that of this CI job."""
    thread, head = report.snapshot.fetched.thread, report.verdict.head
    posted = (
        [c.url for c, opened in thread.records if opened.record.commit == head] if thread else []
    )
    return (
        posted[-1]
        if posted and (report.verdict.open_findings or not ci.job_url())
        else ci.job_url()
    )


def ran_a_command(status: Status) -> bool:
    """Return whether a signoff ran a check command. A status has nowhere else to keep that."""
    return status.description.rpartition(";")[0].endswith(_WITH_A_COMMAND)


class Nowhere:
    """For a job whose own exit code is the result."""

    where = "this job"

    def read(self, commit: str, context: str) -> Status | None:
        return None

    def contexts(self, commit: str) -> list[str]:
        return []

    def publish(
        self, commit: str, status: Status, receipt_set: str | None, branch: str | None
    ) -> bool:
        return True


class _ForgeSink:
    """Where a job gates a pull request, the status joins it, and the job is run again if stale."""

    def __init__(self, host: Host, pull: int | None) -> None:
        self._forge, self._pull = host.forge, pull
        self.where = self._forge.repository

    def read(self, commit: str, context: str) -> Status | None:
        status, job = self._forge.status(commit, context), self._job()
        if job and (status is None or job.state == "failure"):  # either one holds the merge
            return Status(context, job.state, status.description if status else "")
        return status

    def contexts(self, commit: str) -> list[str]:
        return [CONTEXT] if self.read(commit, CONTEXT) else []

    def publish(
        self, commit: str, status: Status, receipt_set: str | None, branch: str | None
    ) -> bool:
        posted = self._forge.publish_status(commit, status, branch, self._pull)
        job = self._job()
        if not (self._pull and job) or job.state in (status.state, "other"):
            return posted
        # The job cannot see comments, so it may stay green however often it runs.
        if is_stale := posted or job.state == "failure":
            self._forge.run_again(self._pull, job)
        return is_stale

    def _job(self) -> Job | None:
        is_that_job = os.environ.get("CI_MERGE_REQUEST_IID") == str(self._pull)
        return self._forge.gating_job(self._pull) if self._pull and not is_that_job else None


class _NoteSink:
    where = SIGNOFFS

    def __init__(self, host: Host) -> None:
        self._remote = host.require_remote()

    def read(self, commit: str, context: str) -> Status | None:
        return _latest(_signoffs(self._fetched, commit, context))

    def contexts(self, commit: str) -> list[str]:
        return sorted({signed.receipt.context for signed in _signoffs(self._fetched, commit)})

    @cached_property
    def _fetched(self) -> Notes:
        return exchange.fetch_other(self._remote, SIGNOFFS).notes

    def publish(
        self, commit: str, status: Status, receipt_set: str | None, branch: str | None
    ) -> bool:
        signer, posted = signing.signer(), False

        def with_status(notes: Notes) -> Notes:
            nonlocal posted
            earlier = _signoffs(notes, commit, status.context)
            if _latest(earlier) == status:
                return notes
            signoff = Signoff(
                commit=commit,
                key=signer.key,
                context=status.context,
                state="success" if status.state == "success" else "failure",
                description=status.description,
                receipt_set=receipt_set,
                saw=sorted(signed.id for signed in _unsuperseded(earlier)),
            )
            line = lines.sign(signoff, signer).line
            posted = True
            return notes.adding({commit: {line}}, f"Sign off {commit}")

        try:
            exchange.publish(self._remote, SIGNOFFS, lambda theirs: with_status(theirs.notes))
        except Unavailable as error:
            if (
                error.code == "fetch"
                and status.state != "success"
                and (pushed := self._remote.pushed.get(SIGNOFFS))
            ):
                # Our success may be standing there, and a push can work where a fetch fails.
                last = Notes(self._remote.repo.objects, pushed)
                if tip := exchange.as_the_user(self._remote.repo, with_status(last), last):
                    self._remote.push(tip, SIGNOFFS)
            raise
        return posted


def _signoffs(notes: Notes, commit: str, context: str | None = None) -> list[Signed[Signoff]]:
    note = notes.unlimited(commit)  # the next status trims one that is too large
    found = lines.only(Signoff, lines.read_all(note, {"signoff": Signoff}).values())
    return [s for s in found if s.receipt.commit == commit and context in (None, s.receipt.context)]


def _unsuperseded(signoffs: list[Signed[Signoff]]) -> list[Signed[Signoff]]:
    superseded = {id for signed in signoffs for id in signed.receipt.saw}
    return [signed for signed in signoffs if signed.id not in superseded]


def _latest(signoffs: list[Signed[Signoff]]) -> Status | None:
    """Return the current status. Where two are the latest, a failure wins."""
    latest = min((s.receipt for s in _unsuperseded(signoffs)), key=lambda s: s.state, default=None)
    return Status(latest.context, latest.state, latest.description) if latest else None
