"""A review's result, as JSON and as Markdown, and the copy of both that each run keeps."""

import contextlib
import json
from pathlib import Path
from typing import Any

from nicely.check.grounds import waivers
from nicely.gate.verdict import Verdict
from nicely.git.repo import Repo
from nicely.receipts.lines import Signed
from nicely.receipts.record import HEADING
from nicely.receipts.types import Review, Ruling
from nicely.review.result import Result
from nicely.system import home
from nicely.system.text import count, plain, short
from nicely.ui import remedies, reports
from nicely.ui.markdown import block, brief, code, finding, waiver

REJECTED = "rejected-answer.txt"


def as_json(result: Result) -> dict[str, Any]:
    verdict, signed = result.verdict, result.signed
    report = {
        "schema": 1,
        "ok": result.state in ("approved", "needless"),
        **reports.grounds_as_json(verdict),
        "state": result.state,
        "base": signed.receipt.start
        if signed
        else (result.request or {}).get("base", verdict.base),
        "head": signed.receipt.commit if signed else verdict.head,
        "policy_changed": verdict.changes_policy,
        "notices": [*verdict.notices, *result.notices],
        "problems": remedies.as_json(verdict.problems, result.report.snapshot),
    }
    if result.signed is None:
        return report | {"request": result.request}
    review = result.signed.receipt
    return report | {
        "id": result.signed.id,
        "reused": result.reused,
        "reviewer": {"session": review.session, "harness": review.harness},
        "completed": review.completed,
        "reasons": [flaw.message for flaw in result.flaws],
        **result.answer.model_dump(),
        "findings": [{"id": f.id, **f.model_dump()} for f in result.answer.findings],
        "parts": review.part_of.of if review.part_of else 1,
        **reports.unread_as_json([review]),
        "dropped": sum(part.dropped for part in result.parts),
        "cost": result.spend.as_json(),
    }


def keep(result: Result) -> Path | None:
    """Write a copy for people, and return its folder. The receipt is what counts."""
    if (signed := result.signed) is None:
        return None
    folder = _folder(result.report.snapshot.repo, signed)
    with contextlib.suppress(OSError):
        if not (result.reused and folder.exists()):
            home.write(
                folder / "result.json", f"{json.dumps(as_json(result), indent=2)}\n".encode()
            )
            home.write(folder / "review.md", f"{markdown(result)}\n".encode())
        return folder
    return None


def keep_rejected(repo: Repo, signed: Signed[Review], text: str | None) -> None:
    """Keep an answer that could not be read, as it was paid for and a person may still read it."""
    with contextlib.suppress(OSError):
        if text:
            home.write(_folder(repo, signed) / REJECTED, plain(text).encode())


def _folder(repo: Repo, signed: Signed[Review]) -> Path:
    return repo.state / "reviews" / f"{short(signed.receipt.commit)}-{signed.id[:10]}"


def markdown(result: Result) -> str:
    """Return the review as text that is safe to post."""
    assert result.signed
    review, reasons = result.signed.receipt, [flaw.message for flaw in result.flaws]
    said = result.answer
    facts = [f"{review.harness} session {code(review.session)}", reports.spent(result.spend)]
    facts += [f"in {review.part_of.of} parts"] if review.part_of else []
    parts = [
        f"{HEADING}{result.state}",
        f"{code(reports.span(review))}, {', '.join(filter(None, facts))}",
        *(block(text) for text in (*reasons, said.summary) if text.strip()),
    ]
    if said.verdicts:
        words = {"approve": "approve", "block": "**block**"}
        parts.append(" · ".join(f"{code(v.rubric)} {words[v.verdict]}" for v in said.verdicts))
    parts += map(finding, said.findings)
    for ruling in said.rulings:
        parts += [_ruled(ruling, result.verdict), block(ruling.reason)]
    parts += [f"Not shown, as {why}: {code(paths)}" for why, paths in reports.unread([review])]
    if review.dropped:
        parts.append(f"{count(review.dropped, 'invalid item')} dropped from the answer.")
    if review.chain:
        parts.append(f"It rests on {count(len(review.chain), 'round')} that had passed below it.")
    parts += map(waiver, waivers(result.verdict))
    return "\n\n".join(parts)


def _ruled(ruling: Ruling, verdict: Verdict) -> str:
    if ruling.kind == "contest":  # either ruling answers it, so the word would mislead
        about = (c.finding for c in verdict.case.contests if c.short_id == ruling.id)
        return f"**Answer to the contest of finding `{next(about, ruling.id)}`**"
    heading = (
        f"**Finding `{ruling.id}` {'stands' if ruling.ruling == 'stands' else 'is resolved'}**"
    )
    tracked = verdict.findings.get(ruling.id)
    return f"{heading}: {brief(tracked.finding)}" if tracked and tracked.finding else heading
