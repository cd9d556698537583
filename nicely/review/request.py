"""What every reviewer is asked: the same request, whatever the harness."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from nicely.check.history import GitHistory
from nicely.gate import chains, filing, replay
from nicely.gate.policy import BUILT_IN_RUBRICS, EDIT, FILE
from nicely.gate.standards import Policies
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Finding
from nicely.review import earlier, material
from nicely.review.material import Material
from nicely.system import limits
from nicely.system.errors import Denied
from nicely.system.text import plain


@dataclass(frozen=True)
class Request:
    fields: dict[str, Any]
    """The request as a `shell` reviewer reads it."""
    material: Material

    @property
    def rubrics(self) -> list[str]:
        return [rubric["name"] for rubric in self.fields["rubrics"]]

    @property
    def open_items(self) -> dict[str, str]:
        return {item["id"]: item["kind"] for item in self.fields["open"]}

    def narrowed_to(self, items: Collection[str] | None) -> "Request":
        """Return the request with only those of its open items, or with all if that is None."""
        kept = [item for item in self.fields["open"] if items is None or item["id"] in items]
        return Request(self.fields | {"open": kept}, self.material)


def build(
    history: GitHistory, verdict: Verdict, description: str | None, note: str | None, *, again: bool
) -> Request:
    """Return the request for head's own round, given its fresh verdict."""
    case, round, policy = verdict.case, verdict.round, verdict.round.standards.policy
    base, commits, branch = round.base, round.commits, None
    if round.chain:
        base, branch = round.chain[-1].head, replay.reviewers_diff(case)
        commits = commits[commits.index(base) + 1 :]
    # An owner or a second reviewer is there to judge all of it, whoever has read it before.
    lacks = verdict.rounds[-1].lacks
    is_whole = again or verdict.counts or lacks.owners or lacks.reviews > 1
    seen = None if is_whole else earlier.already_read(history, case, commits)
    files = material.survey(history, replay.shown_diff(case), policy.exclude, branch, seen)
    enrolled = [s.receipt for s in case.reviews if s.receipt.key in case.policy.keys]
    fields = {
        "base": base,
        "head": round.head,
        "branch_base": round.base,
        "previous_head": next((r.commit for r in reversed(enrolled) if r.completed), None),
        "rubrics": [
            {"name": name, "guidance": guidance}
            for name, guidance in (policy.rubrics or BUILT_IN_RUBRICS).items()
        ],
        "open": _open_items(verdict),
        "waived": [tracked.title for tracked in verdict.findings.values() if tracked.waived_by],
        "commits": [_commit(history, sha) for sha in commits],
        "policy_changed": verdict.changes_policy and FILE in chains.next_paths(case),
        "context": _context(history, verdict),
        "exclude": policy.exclude,
        "excluded": list(map(plain, files.excluded)),
        "unreadable": [{"path": plain(p), "reason": why} for p, why in files.unreadable.items()],
        "min_confidence": case.policy.min_confidence,
        "description": description,
        "note": note and plain(note),
    }
    return Request(fields, files)


def _commit(history: GitHistory, sha: str) -> dict[str, str]:
    message = history.repo.objects.commit(sha).raw_message.decode(errors="replace")
    subject, _, body = plain(message).strip().partition("\n")
    return {"sha": sha, "subject": subject, "body": body.strip()}


def _context(history: GitHistory, verdict: Verdict) -> list[dict[str, str]]:
    """Return the context documents. Only a round that mends one may be reviewed without it."""
    proposed, context = Policies(history).valid_at(verdict.head), []
    for path, file in verdict.round.standards.documents.items():
        data = history.content(file, limits.CONTEXT_DOCUMENT) if file else None
        if data is not None:
            context.append({"path": path, "text": data.decode("utf-8-sig", errors="replace")})
        elif proposed is None or proposed.documents.get(path, "delisted") == file:
            fault = f"over {limits.show(limits.CONTEXT_DOCUMENT)}" if file else "missing from trunk"
            mend = f"Mend it, or take it out of `context` in {FILE}."
            raise Denied("policy-invalid", f"The context document {path} is {fault}. {mend}", EDIT)
    return context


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
