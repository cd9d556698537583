"""`nicely waive`: a maintainer does without a review or a receipt, or overrules a finding."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nicely.capture import identity
from nicely.check import fork_receipts, grounds, log
from nicely.check.grounds import Waived
from nicely.check.host import Host
from nicely.check.report import Report, check_again, check_even_offline
from nicely.check.snapshot import Question
from nicely.gate import filing, rules
from nicely.gate.findings import TrackedFinding
from nicely.gate.judge import judge_gap
from nicely.gate.policy import FILE
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Problem, Verdict
from nicely.receipts import lines
from nicely.receipts.types import Waiver
from nicely.store import local, signing
from nicely.system import limits, secrets
from nicely.system.errors import Denied, UsageError
from nicely.system.text import plain, short
from nicely.ui import remedies


@dataclass(frozen=True)
class Proposal:
    """A waiver that is not yet signed, and what it would do."""

    report: Report
    verdict: Verdict
    """The fresh verdict on the commits that it is about."""
    waiver: Waiver
    excused: Sequence[Problem]
    findings: Sequence[TrackedFinding]


def propose(host: Host, question: Question, ids: Sequence[str], reason: str) -> Proposal:
    """Work out the waiver. A question that names a revision is about a gap on trunk."""
    reason = plain(secrets.redact(reason)).strip()
    if not 0 < len(reason) <= limits.CONTEST:
        raise UsageError(
            "usage", f"Give a reason of at most {limits.show(limits.CONTEST)} with -m."
        )
    around = identity.surrounding(host.repo)
    if around or identity.unrecorded_agent(around):
        message = (
            "Only a person can waive, so this is refused inside any agent or recorded session."
        )
        raise Denied("in-a-session", f"{message} Ask a maintainer to run it in their own terminal.")
    report = check_even_offline(host, question)
    frozen, key = report.snapshot, signing.signer().key
    if obstacle := report.verdict.problem("boundary", "policy-invalid"):
        raise remedies.denial(obstacle, frozen)
    _require_maintainer(report, key)
    waives: Literal["findings", "head", "gap"] = "findings" if ids else "head"
    if question.revision:
        waives, verdict = "gap", _gap(report)
    elif not ids and report.verdict.round.landed_as and not report.verdict.ok:
        verdict = judge_gap(frozen.history, frozen.head, frozen.target, run=True)
    else:
        whole = replace(frozen, question=replace(frozen.question, lower=frozen.head))
        verdict = check_again(whole, afresh=True).verdict
    now = verdict if question.revision else report.verdict
    open_findings = {t.id: t for each in (verdict, now) for t in each.open_findings}
    findings = [_named(open_findings, id) for id in ids]
    if waives == "gap" and (unnamed := open_findings.keys() - {t.id for t in findings}):
        message = (
            f"A waiver of this gap must also name its open findings: {', '.join(sorted(unnamed))}."
        )
        raise UsageError("finding-open", message, f"nicely show {min(unnamed)}")
    published = frozen.fetched.published
    circumstances = {
        "made_at": int(time.time()),
        "target": frozen.target.tip,
        "receipt_set": published.notes.tip if published else None,
    }
    named = sorted({tracked.id for tracked in findings})
    waiver = filing.waiver_receipt(
        verdict, circumstances, key=key, waives=waives, findings=named, reason=reason
    )
    excused = [
        p
        for p in now.problems
        if p.commit in verdict.commits and waives != "findings" and rules.is_excused(p, waiver.saw)
    ]
    if not (excused or findings or waives == "gap"):
        hint = f" A finding is waived by its ID: {', '.join(open_findings)}." * bool(
            now.open_findings
        )
        raise UsageError(
            "nothing-to-waive", f"{short(frozen.head)} lacks no review or receipt.{hint}"
        )
    return Proposal(report, verdict, waiver, excused, findings)


def sign(proposal: Proposal) -> tuple[Waived, Sequence[Problem]]:
    """File the waiver. Return it, and the problems that remain."""
    frozen, verdict, signer = proposal.report.snapshot, proposal.verdict, signing.signer()
    signed = lines.sign(proposal.waiver, signer)
    fork_receipts.keep(proposal.report)
    local.add(
        frozen.repo, filing.entries(verdict, signed, signer), f"Record a waiver of {frozen.head}"
    )
    after = check_again(frozen)
    left = after.verdict
    if signed.receipt.waives == "gap":
        left = judge_gap(after.snapshot.history, frozen.head, frozen.target)
    return grounds.told(
        signed.id, signed.receipt, verdict.case.policy.keys[signer.key]
    ), left.problems


def _require_maintainer(report: Report, key: str) -> None:
    frozen = report.snapshot
    today = Trunk(frozen.history, frozen.target.trunk, frozen.head).today
    maintainers = today.policy.maintainers if today else {}
    if key not in maintainers:
        message = f"Only a maintainer can waive, and trunk's {FILE} does not make your key one."
        if maintainers:
            raise Denied("not-a-maintainer", f"{message} Ask {' or '.join(maintainers.values())}.")
        raise Denied("not-a-maintainer", f"{message} It has none.", "nicely trust --maintainer")


def _gap(report: Report) -> Verdict:
    frozen = report.snapshot
    state = log.rows(frozen, [frozen.head], frozen.head)[frozen.head].state
    if state != "gap":
        message = f"--commit takes a gap on trunk, and {short(frozen.head)} is shown as `{state}`."
        raise UsageError("no-gap", message, "nicely audit")
    if not frozen.history.parents(frozen.head):
        message = f"{short(frozen.head)} has no parent. Waive the merge that brought it to trunk."
        raise UsageError("no-gap", message, "nicely audit")
    return judge_gap(frozen.history, frozen.head, frozen.target)


def _named(findings: dict[str, TrackedFinding], id: str) -> TrackedFinding:
    prefix = id.strip().lower()
    matches = [t for full, t in findings.items() if len(prefix) >= 4 and full.startswith(prefix)]
    if len(matches) != 1:
        known = f"Open here: {', '.join(findings)}." if findings else "None is open here."
        raise UsageError("no-such-finding", f"`{id}` names no one open finding. {known}")
    return matches[0]
