"""`nicely export`: a round's receipts as one file."""

from collections.abc import Sequence
from pathlib import Path

from nicely.check.snapshot import Host, Question, Reading, Survey
from nicely.git.evidence import Source
from nicely.git.repo import Repo
from nicely.git.rounds import Rounds
from nicely.receipts import bundle
from nicely.store import signing
from nicely.system.errors import Denied, UsageError


class _Noting(Survey):
    """Remembers each note that the gate asks for. On trunk, earlier rounds' decide the base."""

    def __init__(self, host: Host, question: Question) -> None:
        super().__init__(host, question)
        self.keys: set[str] = set()

    def rounds(self, extra: Sequence[Source] = ()) -> Rounds:
        return super().rounds([*extra, self._note])

    def _note(self, key: str) -> set[bytes]:
        self.keys.add(key)
        return set()


def export(repo: Repo, question: Question, file: Path) -> Reading:
    survey = _Noting(Host(repo), question)
    reading = survey.read()
    judged, evidence = reading.judged, reading.rounds.evidence
    for problem in judged.verdict.problems:
        if problem.rule in ("boundary", "receipt-removed"):
            raise Denied(problem.rule, problem.message, problem.fix)
    notes = {key: evidence.lines(key) for key in survey.keys}
    data = bundle.write(judged.head, reading.receipt_set, notes, signing.signer())
    try:
        file.write_bytes(data)
    except OSError as error:
        raise UsageError("cannot-write", f"Cannot write {file}: {error.strerror}.") from None
    return reading
