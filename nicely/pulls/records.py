"""`nicely records`: what a pull request's posted reviews prove. Runs no model and posts nothing."""

from dataclasses import dataclass
from typing import Any

from nicely.check.snapshot import Host, Question, Reading, Survey
from nicely.forges.base import Comment
from nicely.gate import counting
from nicely.gate.policy import FILE
from nicely.gate.verdict import CLAIM
from nicely.receipts.record import Bindings, Opened
from nicely.receipts.types import digest
from nicely.review.thread import Thread
from nicely.system.errors import Denied
from nicely.system.text import short


@dataclass(frozen=True)
class Records:
    reading: Reading
    thread: Thread
    reasons: list[str]

    def as_json(self) -> dict[str, Any]:
        assert self.reading.pull
        return {
            "schema": 1,
            "ok": not self.reasons,
            "claim": CLAIM,
            "pull": self.reading.pull.number,
            "head": self.reading.judged.head,
            "review_safe": not self.reasons,
            "merge_eligible": False,
            "reasons": self.reasons,
            "records": [
                {
                    "id": opened.id,
                    "review": opened.review.id,
                    "url": comment.url,
                    "publisher": opened.record.publisher,
                    "head": opened.record.commit,
                    "state": opened.record.state,
                    "verdicts": opened.record.verdicts,
                }
                for comment, opened in self.thread.records
            ],
            "rejected": [
                {"url": comment.url, "reason": why}
                for comment, why in (*self.thread.rejected, *self.thread.ignored)
            ],
            "contests": [
                {
                    "id": c.short_id,
                    "finding": c.finding,
                    "open": c in self.reading.judged.verdict.contests,
                }
                for c in self.thread.contests
            ],
        }


def records(host: Host, number: int) -> Records:
    reading = Survey(host, Question(pull=number, published_only=True)).read()
    judged, thread = reading.judged, reading.thread or Thread()
    reasons = [f"{p.rule}: {short(p.commit)}: {p.message}" for p in judged.verdict.problems]
    if judged.changes_policy:
        reasons.append(f"The pull request changes {FILE}, which needs a person's review.")
    if not judged.case.policy.posting:
        reasons.append(f"Posting is off in trunk's {FILE}.")
    if judged.round.base:
        reasons += _record_reasons(reading, thread, bindings(reading, host.forge.repository))
    return Records(reading, thread, reasons)


def bindings(reading: Reading, repository: str) -> Bindings:
    pull, round, rounds = reading.pull, reading.judged.round, reading.rounds
    assert pull
    if round.obstacle:
        raise Denied("boundary", round.obstacle.message, round.obstacle.fix)
    assert round.base
    return Bindings(
        repository=repository,
        pull=pull.number,
        head=reading.judged.head,
        target=pull.target,
        merge_base=round.base,
        policy_digest=digest(str(rounds.terms.blob(rounds.trunk))),
        rubrics_digest=round.rubrics_digest,
        context_digest=round.context_digest,
        description_digest=digest(pull.title_and_body),
    )


def _record_reasons(reading: Reading, thread: Thread, now: Bindings) -> list[str]:
    at_head = [
        (comment, opened) for comment, opened in thread.records if opened.record.commit == now.head
    ]
    if not at_head:
        others = [
            f"A record was passed over, as {why}: {c.url}"
            for c, why in thread.rejected + thread.ignored
        ]
        return [f"No listed publisher has posted a record for {short(now.head)}.", *others[-5:]]
    counted = [(c, opened) for c, opened in at_head if opened.record.mode == "full"]
    superseded = {(o.record.publisher, id) for _, o in counted for id in o.review.receipt.saw}
    latest = {
        o.record.publisher: (c, o)
        for c, o in counted
        if (o.record.publisher, o.review.id) not in superseded
    }
    reasons = [
        f"The latest record by {publisher} blocks: {comment.url}"
        for publisher, (comment, opened) in latest.items()
        if _blocks(opened)
    ]
    faults = [_fault(reading, thread, now, *entry) for entry in latest.values() or at_head[-1:]]
    return reasons + (list(filter(None, faults)) if all(faults) else [])


def _blocks(opened: Opened) -> bool:
    """By its own words, and not because another review's finding was open at the time."""
    record, said = opened.record, opened.review.receipt.answer
    upholds = any((r.kind, r.ruling) == ("finding", "stands") for r in said.rulings)
    objects = upholds or any(finding.required for finding in said.findings)
    return "block" in record.verdicts.values() or (record.state == "blocked" and objects)


def _fault(
    reading: Reading, thread: Thread, now: Bindings, comment: Comment, opened: Opened
) -> str | None:
    """Why this record is no approval of the pull request as it stands."""
    if moved := opened.record.bindings.differences(now):
        return f"The {' and '.join(moved)} changed after the record {comment.url}"
    if comment.id < thread.barrier or opened.record.after < thread.barrier:
        barring, why = thread.rejected[-1]
        return f"Older approvals are barred by a record that is rejected, as {why}: {barring.url}"
    if flaws := counting.flaws(reading.judged.case, opened.review.receipt):
        return f"The review in {comment.url} does not count. {flaws[0].message}"
    return None
