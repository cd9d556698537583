"""`nicely show`: the whole story of a commit, a finding or a receipt."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pygit2 import Blob

from nicely.check import log
from nicely.check.log import Row
from nicely.gate.case import Case
from nicely.gate.findings import Story
from nicely.gate.verdict import Problem, Verdict
from nicely.git.ledger import Ledger
from nicely.git.repo import Repo
from nicely.git.rounds import Rounds
from nicely.receipts import lines
from nicely.receipts.lines import Damaged, Entry, Signed
from nicely.receipts.types import Receipt, Review
from nicely.store.notes import INDEX, key_of
from nicely.system.errors import UsageError


@dataclass
class Shown:
    row: Row | None = None
    finding: Story | None = None
    receipts: list[Signed[Receipt]] = field(default_factory=list)
    """In the order in which they happened."""
    damaged: list[Damaged] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def show(repo: Repo, name: str) -> Shown:
    rounds = log.local_rounds(repo)
    if commit := repo.find(name):
        return _commit(rounds, commit)
    if re.fullmatch("[0-9a-f]{6,64}", prefix := name.lower()):
        if shown := _within(rounds.judge(repo.resolve("HEAD")).verdict, prefix):
            return shown
        if shown := _anywhere(rounds, prefix):
            return shown
    raise UsageError(
        "not-found", f"`{name}` is no commit, finding or receipt in this clone.", "nicely sync"
    )


def _commit(rounds: Rounds, commit: str) -> Shown:
    head = rounds.repo.resolve("HEAD")
    entry = Ledger(rounds).locate([commit], head)[commit]
    shown = Shown(log.row(rounds, commit, entry))
    if entry.state == "legacy":
        return shown
    own = log.alone(rounds, commit)
    verdict = entry.landing.verdict if entry.landing else None
    if entry.state == "unreviewed":
        verdict = rounds.judge(
            head if rounds.repo.objects.reaches(head, commit) else commit
        ).verdict
        shown.problems = verdict.problems
    written = verdict.case if verdict and entry.state == "landed" else own
    entries = [entry for sha in reversed(written.lineage) for entry in written.note(sha).entries]
    shown.receipts = [e for e in entries if isinstance(e, Signed) and e.receipt.kind == "author"]
    shown.receipts += _debate(verdict.case if verdict else own)
    shown.damaged = [damaged for _, damaged in own.damaged]
    return shown


def _debate(case: Case) -> list[Signed[Receipt]]:
    def order(signed: Signed[Receipt]) -> tuple[int, bool]:
        saw = set(getattr(signed.receipt, "saw", ()))
        return len(saw & {review.id for review in case.reviews}), signed.receipt.kind == "review"

    return sorted([*case.reviews, *case.contests], key=order)


def _within(verdict: Verdict, prefix: str) -> Shown | None:
    case = verdict.case
    for id, story in verdict.findings.items():
        if id.startswith(prefix):
            about = {id, *(dispute.short_id for dispute in case.disputes if dispute.finding == id)}
            told = [s for s in _debate(case) if s.id == story.raised_by.id or _speaks_of(s, about)]
            return Shown(finding=story, receipts=told)
    for commit in case.scope:
        for entry in (*case.note(commit).entries, *case.note(commit).removed):
            if entry.id.startswith(prefix):
                return _entry(entry)
    return None


def _speaks_of(signed: Signed[Receipt], ids: set[str]) -> bool:
    if isinstance(signed.receipt, Review):
        return any(ruling.id in ids for ruling in signed.receipt.answer.rulings)
    return signed.id[:10] in ids


def _entry(entry: Entry) -> Shown:
    return Shown(damaged=[entry]) if isinstance(entry, Damaged) else Shown(receipts=[entry])


def _anywhere(rounds: Rounds, prefix: str) -> Shown | None:
    """Beyond the current round there is no index, so every note is read."""
    speakers: list[Review] = []
    for line in _all_lines(rounds):
        if prefix in (
            hashlib.sha256(part).hexdigest()[: len(prefix)] for part in (lines.body(line), line)
        ):
            return _entry(lines.read(line))
        if b'"verdict":"block"' in line or b'"title":' in line or prefix.encode() in line:
            speakers += [signed.receipt for signed in lines.only(Review, [lines.read(line)])]
    today = rounds.governing(rounds.repo.resolve("HEAD"))
    for review in sorted(speakers, key=lambda review: -len(review.saw)) if today else ():
        assert today
        if shown := _within(rounds.landings.judge(review, today, today.policy), prefix):
            return shown
    return None


def _all_lines(rounds: Rounds) -> Iterator[bytes]:
    notes = rounds.evidence.notes
    for path, _, entry in notes.objects.changes(None, notes.tree):
        if isinstance(entry, Blob) and key_of(path) and not path.startswith(INDEX):
            yield from notes.read(entry.id)
