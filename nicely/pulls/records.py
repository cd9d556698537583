"""`nicely records`: what a pull request's posted reviews prove. Runs no model and posts nothing."""

from typing import Any

from nicely.check.host import Host
from nicely.check.report import Report, check
from nicely.check.snapshot import Question
from nicely.gate.records import Thread, objections
from nicely.gate.standards import Policies
from nicely.receipts.record import Bindings
from nicely.receipts.types import digest
from nicely.ui import remedies, reports


def records(host: Host, number: int) -> dict[str, Any]:
    """Return the answer as `--json` prints it."""
    report = check(host, Question(pull=number, published_only=True))
    verdict, thread = report.verdict, report.snapshot.fetched.thread or Thread()
    reasons = objections(verdict, thread, bindings(report) if verdict.round.base else None)
    return {
        "schema": 1,
        "ok": not reasons,
        **reports.grounds_as_json(verdict),
        "pull": number,
        "head": verdict.head,
        "review_safe": not reasons,
        "merge_eligible": False,
        "reasons": reasons,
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
            for comment, opened in thread.records
        ],
        "rejected": [
            {"url": c.url, "reason": why} for c, why in (*thread.rejected, *thread.ignored)
        ],
        "contests": [
            {
                "id": contest.short_id,
                "finding": contest.finding,
                "open": contest in verdict.contests,
            }
            for contest in thread.contests
        ],
    }


def bindings(report: Report) -> Bindings:
    """Return what a record must bind to be about the pull request as it now stands."""
    frozen, round = report.snapshot, report.verdict.round
    if obstacle := report.verdict.problem("boundary"):
        raise remedies.denial(obstacle, frozen)
    assert frozen.pull and report.verdict.base
    policy = Policies(frozen.history).file(frozen.target.trunk)
    return Bindings(
        repository=frozen.host.forge.repository,
        pull=frozen.pull.number,
        head=frozen.head,
        target=frozen.pull.target,
        merge_base=report.verdict.base,
        policy_digest=digest(str(policy and policy.id)),
        rubrics_digest=round.standards.policy.rubrics_digest,
        context_digest=round.standards.context_digest,
        description_digest=digest(frozen.pull.title_and_body),
    )
