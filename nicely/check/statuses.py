"""Where a signoff's result goes: the forge's commit status, or a signed note on a plain remote."""

from functools import cached_property
from typing import Protocol

from nicely.check.grounds import grounds
from nicely.check.host import Host
from nicely.check.report import Report
from nicely.check.snapshot import CONTEXT
from nicely.forges.base import Status
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.types import Signoff
from nicely.store import exchange, signing
from nicely.store.exchange import Published
from nicely.store.local import SIGNOFFS
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

_WITH_A_COMMAND = "with a check command"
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


def sink(host: Host) -> StatusSink:
    host.require_remote()
    return _ForgeSink(host) if host.location else _NoteSink(host)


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
    elif "author-missing" in broken:
        text = "Denied: author-missing; the author may need `nicely sync`"
    else:
        text = "Denied: " + ", ".join(broken[:2]) + (", ..." if broken[2:] else "")
    sources = [
        *sorted(frozen.history.consulted.sources),
        f"receipt set {frozen.receipt_set or 'none'}",
    ]
    rest = f"{f', {_WITH_A_COMMAND}' * with_a_command}; {', '.join(sources)}"
    if len(text) > (room := _LONGEST - len(rest)):
        text = f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}"
    return Status(frozen.context, "success" if report.ok else "failure", text + rest)


def ran_a_command(status: Status) -> bool:
    """Return whether a signoff ran a check command. A status has nowhere else to keep that."""
    return status.description.rpartition(";")[0].endswith(_WITH_A_COMMAND)


class _ForgeSink:
    def __init__(self, host: Host) -> None:
        self._forge = host.forge
        self.where = self._forge.repository

    def read(self, commit: str, context: str) -> Status | None:
        return self._forge.status(commit, context)

    def contexts(self, commit: str) -> list[str]:
        return [CONTEXT] if self.read(commit, CONTEXT) else []

    def publish(
        self, commit: str, status: Status, receipt_set: str | None, branch: str | None
    ) -> bool:
        return self._forge.publish_status(commit, status, branch)


class _NoteSink:
    where = SIGNOFFS

    def __init__(self, host: Host) -> None:
        self._remote = host.require_remote()
        self._last: Notes | None = None

    def read(self, commit: str, context: str) -> Status | None:
        return _latest(_signoffs(self._fetched, commit, context))

    def contexts(self, commit: str) -> list[str]:
        return sorted({signed.receipt.context for signed in _signoffs(self._fetched, commit)})

    @cached_property
    def _fetched(self) -> Notes:
        return self._notes(exchange.fetch(self._remote, [SIGNOFFS]))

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
            self._last, posted = notes.adding({commit: {line}}, f"Sign off {commit}"), True
            return self._last

        try:
            exchange.publish(
                self._remote, SIGNOFFS, lambda snapshot: with_status(self._notes(snapshot))
            )
        except Unavailable as error:
            if error.code == "fetch" and status.state != "success" and self._last:
                # Our success may be standing there, and a push can work where a fetch fails.
                self._remote.push(str(with_status(self._last).tip), SIGNOFFS)
            raise
        return posted

    def _notes(self, snapshot: Published) -> Notes:
        return Notes(self._remote.repo.objects, snapshot.refs.get(SIGNOFFS))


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
