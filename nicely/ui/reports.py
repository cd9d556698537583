"""The report of `finish` and `signoff` as JSON, and the words that several reports share."""

from typing import Any

from nicely.check.report import Report
from nicely.gate.verdict import CLAIM
from nicely.receipts.types import Cost, Review
from nicely.system.text import count, one_line
from nicely.ui import remedies


def as_json(report: Report) -> dict[str, Any]:
    verdict, frozen = report.verdict, report.snapshot
    case, review = verdict.case, verdict.review.receipt if verdict.review else None
    authors = dict.fromkeys((author.session, author.harness) for author in case.authors)
    return {
        "schema": 1,
        "ok": report.ok,
        "claim": CLAIM,
        "base": case.round.base,
        "head": verdict.head,
        "receipt_set": frozen.receipt_set,
        "commits": len(case.round.commits),
        "authors": [{"session": session, "harness": harness} for session, harness in authors],
        "reviewer": review and {"session": review.session, "harness": review.harness},
        "problems": remedies.as_json(verdict.problems, frozen),
        "taken": case.taken,
        "landed_from": list(verdict.landed_from),
        "resolved_unchanged": {t.id: t.title for t in verdict.resolved_unchanged},
        **unread_as_json(review),
        "legacy": verdict.legacy,
        "advisory": frozen.question.offline,
        "distinct_keys": case.policy.distinct_keys,
        "policy_changed": verdict.changes_policy,
        "notices": [*verdict.notices, *report.notices],
        "status": report.status and report.status._asdict(),
        "error": report.error and report.error.as_json(),
    }


def unread_as_json(review: Review | None) -> dict[str, list[str]]:
    said = review and review.circumstances
    return {
        "excluded": said.excluded.listed if said else [],
        "unreadable": said.unreadable.listed if said else [],
    }


def unread(review: Review) -> list[tuple[str, str]]:
    """Return a labelled line for each kind of changed file that the reviewer was not shown."""
    said, rows = review.circumstances, []
    for label, paths in (
        {"unreadable": said.unreadable, "excluded": said.excluded}.items() if said else ()
    ):
        if paths.total:
            more = f" and {count(paths.total - 5, 'other')}" if paths.total > 5 else ""
            rows.append((label, one_line(", ".join(paths.listed[:5])) + more))
    return rows


def spent(cost: Cost) -> str:
    parts = []
    if cost.usd is not None:
        parts.append(f"${cost.usd:.2f}" if cost.usd >= 0.1 else f"${cost.usd:.3f}")
    if cost.input_tokens is not None:
        parts.append(f"{cost.input_tokens:,} tokens in, {cost.output_tokens or 0:,} out")
    return ", ".join(parts)
