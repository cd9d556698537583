"""What every reviewer is asked: the same request, whatever the harness."""

from dataclasses import dataclass
from typing import Any

from nicely.check.history import GitHistory
from nicely.gate import filing, replay
from nicely.gate.policy import BUILT_IN_RUBRICS, FILE
from nicely.gate.standards import Policies
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Finding
from nicely.review import material
from nicely.review.material import Material
from nicely.system import limits
from nicely.system.text import plain


@dataclass(frozen=True)
class Request:
    fields: dict[str, Any]
    """The request as a `shell` reviewer reads it."""
    material: Material
    shortfalls: list[str]
    """Why any review of it can only be advisory."""

    @property
    def rubrics(self) -> list[str]:
        return [rubric["name"] for rubric in self.fields["rubrics"]]

    @property
    def open_items(self) -> dict[str, str]:
        return {item["id"]: item["kind"] for item in self.fields["open"]}


def build(history: GitHistory, whole: Verdict, shown: Verdict, description: str | None) -> Request:
    """`whole` says what is open. `shown` gives the range, which `--base` may have narrowed."""
    round, policy, enrolled = shown.round, shown.round.standards.policy, whole.case.policy.keys
    context, shortfalls = _context(history, shown)
    files = material.survey(history, replay.reviewers_diff(shown.case), policy.exclude)
    earlier = [s.receipt for s in whole.case.reviews if s.receipt.key in enrolled]
    subject = history.repo.objects.subject
    fields = {
        "base": round.base,
        "head": round.head,
        "previous_head": next((r.commit for r in reversed(earlier) if r.completed), None),
        "rubrics": [
            {"name": name, "guidance": guidance}
            for name, guidance in (policy.rubrics or BUILT_IN_RUBRICS).items()
        ],
        "open": _open_items(whole),
        "commits": [{"sha": sha, "subject": plain(subject(sha))} for sha in round.commits],
        "policy_changed": shown.changes_policy,
        "context": context,
        "exclude": policy.exclude,
        "excluded": list(map(plain, files.excluded)),
        "unreadable": [{"path": plain(p), "reason": why} for p, why in files.unreadable.items()],
        "min_confidence": whole.case.policy.min_confidence,
        "description": description,
    }
    return Request(fields, files, shortfalls)


def _context(history: GitHistory, verdict: Verdict) -> tuple[list[dict[str, str]], list[str]]:
    """Return the context documents, and a sentence for each one that cannot be given."""
    round = verdict.round
    before, after = map(Policies(history).valid_at, (round.base or round.head, verdict.head))
    delisted = before.documents.keys() - after.documents.keys() if before and after else set()
    context, shortfalls = [], []
    for path, file in round.standards.documents.items():
        data = history.content(file, limits.CONTEXT_DOCUMENT) if file else None
        if data is not None:
            context.append({"path": path, "text": data.decode("utf-8-sig", errors="replace")})
        elif path not in delisted:
            fault = f"over {limits.show(limits.CONTEXT_DOCUMENT)}" if file else "missing from trunk"
            mend = f"Only a round that takes it out of `context` in {FILE} can count."
            shortfalls.append(f"The context document {path} is {fault}. {mend}")
    return context, shortfalls


def _open_items(verdict: Verdict) -> list[dict[str, Any]]:
    def told(finding: Finding) -> str:
        return f"[{finding.rubric}] {finding.place} {finding.title}\n{finding.detail}".strip()

    texts = {id: told(t.finding) for id, t in verdict.findings.items() if t.finding}
    items: list[dict[str, Any]] = [
        {"id": id, "kind": "finding", "text": texts[id]} for id in filing.askable(verdict)
    ]
    return items + [
        {
            "id": contest.short_id,
            "kind": "contest",
            "text": plain(contest.text),
            "finding": contest.finding,
            "finding_text": texts.get(contest.finding),
        }
        for contest in verdict.contests
    ]
