"""`nicely show`: the whole story of a commit, a finding or a receipt."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nicely.check import log
from nicely.check.log import Row
from nicely.check.snapshot import Snapshot
from nicely.gate import rules
from nicely.gate.accounts import Accounts
from nicely.gate.case import Case, Round
from nicely.gate.findings import TrackedFinding
from nicely.gate.history import reaches
from nicely.gate.judge import judge
from nicely.gate.verdict import Problem, Verdict
from nicely.receipts import lines
from nicely.receipts.lines import INDEX, Damaged, Entry, Signed
from nicely.receipts.types import Authorship, Receipt, Review, Waiver
from nicely.store.notes import Notes
from nicely.system.errors import UsageError


@dataclass(frozen=True)
class Shown:
    row: Row | None = None
    finding: TrackedFinding | None = None
    receipts: Sequence[Signed[Receipt]] = ()
    """In the order in which they happened."""
    damaged: Sequence[Damaged] = ()
    problems: Sequence[Problem] = ()


def show(frozen: Snapshot, name: str) -> Shown:
    if commit := frozen.repo.find(name):
        return _commit(frozen, commit)
    if re.fullmatch("[0-9a-f]{6,64}", prefix := name.lower()):
        verdict = judge(frozen.history, frozen.head, frozen.target)
        if shown := _within(verdict, prefix) or _anywhere(frozen, verdict.case, prefix):
            return shown
    message = f"`{name}` is no commit, finding or receipt in this clone."
    raise UsageError("not-found", message, "nicely sync")


def _commit(frozen: Snapshot, commit: str) -> Shown:
    history, head = frozen.history, frozen.head
    accounts = Accounts(history, head, frozen.target)
    account, own = accounts.locate([commit], head)[commit], log.alone(accounts, commit)
    row = log.row(own, frozen.repo.objects.subject(commit), account)
    if account.state == "legacy":
        return Shown(row)
    verdicts = account.verdicts
    if account.state in ("unreviewed", "blocked"):
        verdicts = [
            judge(history, head if reaches(history, head, commit) else commit, frozen.target)
        ]
    cases = [verdict.case for verdict in verdicts] or [own]
    entries = [
        entry
        for case in (cases if account.replayed else [own])
        for sha in reversed(case.lineage)
        for entry in case.evidence.note(sha).entries
    ]
    receipts = [*lines.only(Authorship, entries), *(s for case in cases for s in _debate(case))]
    problems = [problem for verdict in verdicts for problem in verdict.problems]
    return Shown(row, None, receipts, [damaged for _, damaged in own.damaged], problems)


def _debate(case: Case) -> list[Signed[Receipt]]:
    """Return a round's reviews, contests and waivers, each after those that it saw."""
    reviews = {review.id for review in case.reviews}

    def order(signed: Signed[Receipt]) -> tuple[int, bool]:
        return len(reviews.intersection(getattr(signed.receipt, "saw", ()))), signed.id in reviews

    return sorted([*case.reviews, *case.signed_contests, *case.waivers], key=order)


def _within(verdict: Verdict, prefix: str) -> Shown | None:
    case = verdict.case
    for id, tracked in verdict.findings.items():
        if id.startswith(prefix) and tracked.finding:
            about = {id, *(contest.short_id for contest in case.contests if contest.finding == id)}
            first = next(iter(tracked.blocked_by), tracked.told_by)
            later = [s for s in _debate(case) if s.id != first.id and _speaks_of(s, about)]
            return Shown(finding=tracked, receipts=[first, *later])
    for commit in case.scope:
        note = case.evidence.note(commit)
        for entry in (*note.entries, *note.removed):
            if entry.id.startswith(prefix):
                return _entry(entry)
    return None


def _speaks_of(signed: Signed[Receipt], ids: set[str]) -> bool:
    if isinstance(signed.receipt, Review):
        return any(ruling.id in ids for ruling in signed.receipt.answer.rulings)
    if isinstance(signed.receipt, Waiver):
        return not ids.isdisjoint(signed.receipt.findings)
    return signed.id[:10] in ids


def _entry(entry: Entry) -> Shown:
    return Shown(damaged=[entry]) if isinstance(entry, Damaged) else Shown(receipts=[entry])


def _anywhere(frozen: Snapshot, here: Case, prefix: str) -> Shown | None:
    """Search every note, since nothing lists IDs beyond the current round."""
    notes = frozen.history.notes.beyond(Notes(frozen.repo.objects, None))
    speakers: list[Review] = []
    for line in (line for key, note in notes.items() if not key.startswith(INDEX) for line in note):
        if any(
            hashlib.sha256(part).hexdigest().startswith(prefix) for part in (lines.body(line), line)
        ):
            return _entry(lines.read(line))
        if b'"verdict":"block"' in line or b'"title":' in line or prefix.encode() in line:
            speakers += [signed.receipt for signed in lines.only(Review, [lines.read(line)])]
    for review in sorted(speakers, key=lambda review: -len(review.saw)):
        standards = here.round.standards
        round = Round(
            review.base, review.commit, review.tree, review.commits, standards, here.policy
        )
        if shown := _within(rules.decide(Case(here.evidence, round)), prefix):
            return shown
    return None
