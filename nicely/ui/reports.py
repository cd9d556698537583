"""The report of `finish` and `signoff` as JSON, and the words that several reports share."""

from collections.abc import Sequence
from typing import Any

from nicely.check.grounds import waivers
from nicely.check.report import Report
from nicely.check.spend import Spend
from nicely.gate.verdict import Verdict
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review
from nicely.system.text import count, one_line, short
from nicely.ui import remedies


def as_json(report: Report) -> dict[str, Any]:
    verdict, frozen = report.verdict, report.snapshot
    case = verdict.case
    authors = dict.fromkeys((author.session, author.harness) for author in case.authors)
    return {
        "schema": 1,
        "ok": report.ok,
        **grounds_as_json(verdict),
        "base": verdict.base,
        "head": verdict.head,
        "receipt_set": frozen.receipt_set,
        "commits": len(verdict.commits),
        "authors": [{"session": session, "harness": harness} for session, harness in authors],
        "reviewer": verdict.review and _who(verdict.review),
        "problems": remedies.as_json(verdict.problems, frozen),
        "rounds": [
            {"base": round.base, "head": round.head, "reviewers": [*map(_who, round.reviews)]}
            for round in verdict.rounds
        ],
        "taken": case.taken,
        "landed_from": list(verdict.landed_from),
        "resolved_unchanged": {t.id: t.title for t in verdict.resolved_unchanged},
        **unread_as_json(reviews(verdict)),
        "legacy": verdict.legacy,
        "advisory": frozen.question.offline,
        "distinct_keys": case.policy.distinct_keys,
        "policy_changed": verdict.changes_policy,
        "notices": [*verdict.notices, *report.notices],
        "status": report.status and report.status._asdict(),
        "error": report.error and report.error.as_json(),
    }


def grounds_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "claim": verdict.claim,
        "carried_from": verdict.carried_from,
        "waivers": [waived._asdict() for waived in waivers(verdict)],
    }


def reviews(verdict: Verdict) -> list[Review]:
    """Return a review of each round of the chain."""
    lower = (signed for round in verdict.rounds[:-1] for signed in round.reviews[:1])
    return [signed.receipt for signed in (*lower, verdict.review) if signed]


def span(review: Review) -> str:
    """Return the commits that a reviewer was shown."""
    shown = count(len(review.commits_after(review.start) or ()), "commit")
    return f"{short(review.start)}..{short(review.commit)} ({shown})"


def unread_as_json(reviews: Sequence[Review]) -> dict[str, list[str]]:
    return {label: listed for label, listed, _ in _unread(reviews)}


def unread(reviews: Sequence[Review]) -> list[tuple[str, str]]:
    """Return a labelled line for each kind of changed file that a reviewer was not shown."""
    return [
        (label, one_line(", ".join(listed[:5])) + f" and {count(total - 5, 'other')}" * (total > 5))
        for label, listed, total in _unread(reviews)
        if total
    ]


def _unread(reviews: Sequence[Review]) -> list[tuple[str, list[str], int]]:
    found = []
    for label in ("unreadable", "excluded"):
        lists = [getattr(r.circumstances, label) for r in reviews if r.circumstances]
        listed = sorted({path for paths in lists for path in paths.listed})
        found.append((label, listed, len(listed) + sum(p.total - len(p.listed) for p in lists)))
    return found


def _who(review: Signed[Review]) -> dict[str, str]:
    return {"session": review.receipt.session, "harness": review.receipt.harness}


def spent(spend: Spend) -> str:
    """Return the price, if there is any, and all the tokens."""
    parts = [str(spend)] if spend.priced else []
    if spend.input_tokens is not None:
        parts.append(f"{spend.input_tokens:,} tokens in, {spend.output_tokens:,} out")
    return ", ".join(parts)
