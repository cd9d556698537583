"""What every reviewer is asked: the same request, whatever the harness."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nicely.gate.policy import BUILT_IN_RUBRICS, FILE
from nicely.gate.verdict import Verdict
from nicely.git.checkout import ISOLATED
from nicely.git.objects import Objects
from nicely.git.rounds import Judged
from nicely.git.run import git
from nicely.git.terms import TermsReader
from nicely.system import limits
from nicely.system.text import plain

DIFF, SINCE, FILES = "round.diff", "since-last-review.diff", "changed-files.txt"


@dataclass(frozen=True)
class Request:
    fields: dict[str, Any]
    """As a `shell` reviewer reads it."""
    shortfalls: list[str]
    """Why any review of it can only be advisory."""

    @property
    def rubrics(self) -> list[str]:
        return [rubric["name"] for rubric in self.fields["rubrics"]]

    @property
    def open_items(self) -> dict[str, str]:
        return {item["id"]: item["kind"] for item in self.fields["open"]}


def build(objects: Objects, judged: Judged, verdict: Verdict, description: str | None) -> Request:
    """`judged` gives the range and terms; `verdict`, for the whole round, what is open."""
    round, policy = judged.round, judged.terms.policy
    before, after = map(TermsReader(objects).valid_at, (round.base or round.head, judged.head))
    delisted = before.documents.keys() - after.documents.keys() if before and after else set()
    context, shortfalls = [], []
    for path, blob in judged.terms.documents.items():
        data = objects.document(blob, limits.CONTEXT_DOCUMENT) if blob else None
        if data is None and path not in delisted:
            fault = f"over {limits.show(limits.CONTEXT_DOCUMENT)}" if blob else "missing from trunk"
            mend = f"Only a round that takes it out of `context` in {FILE} can count."
            shortfalls.append(f"The context document {path} is {fault}. {mend}")
        elif data is not None:
            context.append({"path": path, "text": data.decode("utf-8-sig", errors="replace")})
    earlier = [
        signed.receipt
        for signed in verdict.case.reviews
        if signed.receipt.key in verdict.case.policy.keys
    ]
    fields = {
        "base": round.base,
        "head": round.head,
        "previous_head": next((r.commit for r in reversed(earlier) if r.completed), None),
        "rubrics": [
            {"name": name, "guidance": guidance}
            for name, guidance in (policy.rubrics or BUILT_IN_RUBRICS).items()
        ],
        "open": _open_items(verdict),
        "commits": [{"sha": sha, "subject": plain(objects.subject(sha))} for sha in round.commits],
        "policy_changed": judged.changes_policy,
        "context": context,
        "exclude": policy.exclude,
        "min_confidence": verdict.case.policy.min_confidence,
        "description": description,
    }
    return Request(fields, shortfalls)


def write_diffs(request: Request, checkout: Path, folder: Path, previous: str | None) -> None:
    """The whole diff, never cut; every changed path, excluded or not; and what is new."""
    base, head = request.fields["base"], request.fields["head"]
    paths = [".", *(f":(exclude){pattern}" for pattern in request.fields["exclude"])]

    def diff(name: str, *args: str) -> None:
        flags = ("-c", "core.quotePath=false", "diff", "--no-ext-diff", f"--output={folder / name}")
        git(*flags, *args, cwd=checkout, env=ISOLATED)

    diff(DIFF, base, head, "--", *paths)
    diff(FILES, "--name-status", "--no-renames", base, head)
    if previous:
        diff(SINCE, previous, head, "--", *paths)


def _open_items(verdict: Verdict) -> list[dict[str, Any]]:
    def told(id: str) -> str:
        finding = verdict.findings[id].finding
        return f"[{finding.rubric}] {finding.place} {finding.title}\n{finding.detail}".strip()

    items: list[dict[str, Any]] = [
        {"id": story.id, "kind": "finding", "text": told(story.id)}
        for story in verdict.open_findings
    ]
    return items + [
        {
            "id": dispute.short_id,
            "kind": "contest",
            "text": plain(dispute.text),
            "finding": dispute.finding,
            "finding_text": told(dispute.finding) if dispute.finding in verdict.findings else None,
        }
        for dispute in verdict.contests
    ]
