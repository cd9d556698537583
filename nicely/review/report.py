"""A review's result, as JSON and as Markdown, and the copy of both that each run keeps."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

from nicely.gate.verdict import CLAIM, Verdict
from nicely.git.repo import Repo
from nicely.receipts.record import HEADING
from nicely.receipts.types import Cost, Finding, Ruling
from nicely.review.pipeline import Result
from nicely.system import home
from nicely.system.text import count, one_line, plain, short

_COLUMNS = 78  # what an inline comment shows without scrolling


def as_json(result: Result) -> dict[str, Any]:
    fields = result.request.fields
    report = {
        "schema": 1,
        "ok": result.state == "approved",
        "claim": CLAIM,
        "state": result.state,
        "base": fields["base"],
        "head": fields["head"],
        "policy_changed": fields["policy_changed"],
        "notices": list(result.judged.notices),
        "problems": [problem.as_json() for problem in result.judged.verdict.problems],
    }
    if result.signed is None:
        return report | {"request": fields}
    review = result.signed.receipt
    return report | {
        "id": result.signed.id,
        "reused": result.reused,
        "reviewer": {"session": review.session, "harness": review.harness},
        "completed": review.completed,
        "reasons": [flaw.message for flaw in result.flaws],
        **review.answer.model_dump(),
        "findings": [{"id": f.id, **f.model_dump()} for f in review.answer.findings],
        "dropped": review.dropped,
        "cost": review.cost.model_dump(),
    }


def keep(repo: Repo, result: Result) -> Path | None:
    if result.signed is None:
        return None
    review = result.signed.receipt
    folder = repo.state / "reviews" / f"{short(review.commit)}-{result.signed.id[:10]}"
    if not (result.reused and folder.exists()):
        home.write(folder / "result.json", json.dumps(as_json(result), indent=2).encode() + b"\n")
        home.write(folder / "review.md", f"{markdown(result)}\n".encode())
    return folder


def spent(cost: Cost) -> str:
    parts = (
        [] if cost.usd is None else [f"${cost.usd:.2f}" if cost.usd >= 0.1 else f"${cost.usd:.3f}"]
    )
    if cost.input_tokens is not None:
        parts.append(f"{cost.input_tokens:,} tokens in, {cost.output_tokens or 0:,} out")
    return ", ".join(parts)


def markdown(result: Result) -> str:
    """Safe to post: every word from a model or an author is inside code that it cannot close."""
    assert result.signed
    review, reasons = result.signed.receipt, [flaw.message for flaw in result.flaws]
    said = review.answer
    facts = [f"{review.harness} session {code(review.session)}", spent(review.cost)]
    span = f"{short(review.base)}..{short(review.commit)}"
    parts = [
        f"{HEADING}{result.state}",
        f"{code(span)} ({count(len(review.commits), 'commit')}), {', '.join(filter(None, facts))}",
        *(block(text) for text in (*reasons, said.summary) if text.strip()),
    ]
    if said.verdicts:
        words = {"approve": "approve", "block": "**block**"}
        parts.append(" · ".join(f"{code(v.rubric)} {words[v.verdict]}" for v in said.verdicts))
    parts += map(finding_markdown, said.findings)
    for ruling in said.rulings:
        parts += [_ruled(ruling, result.judged.verdict), block(ruling.reason)]
    if review.dropped:
        parts.append(f"{count(review.dropped, 'invalid item')} dropped from the answer.")
    return "\n\n".join(parts)


def _ruled(ruling: Ruling, verdict: Verdict) -> str:
    if ruling.kind == "contest":  # either ruling answers it, so the word would mislead
        about = (d.finding for d in verdict.case.disputes if d.short_id == ruling.id)
        return f"**Answer to the contest of finding `{next(about, ruling.id)}`**"
    heading = (
        f"**Finding `{ruling.id}` {'stands' if ruling.ruling == 'stands' else 'is resolved'}**"
    )
    story = verdict.findings.get(ruling.id)
    return f"{heading}: {brief(story.finding)}" if story else heading


def brief(finding: Finding) -> str:
    return code(f"{finding.place} {finding.title[:80]}")


def finding_markdown(finding: Finding) -> str:
    weight = "Required" if finding.required else "Optional"
    place = f" at {code(finding.place)}" if finding.place else ""
    heading = f"**{weight} finding `{finding.id}`**{place} ({code(finding.rubric)})"
    return f"{heading}\n\n{block(f'{finding.title}{chr(10) * 2}{finding.detail}')}"


def code(text: str) -> str:
    return f"`{_inert(one_line(text)).replace('`', chr(39))}`"


def block(text: str) -> str:
    wrapped = (
        part
        for line in _inert(plain(text)).strip().split("\n")
        for part in textwrap.wrap(line, _COLUMNS, break_on_hyphens=False) or [""]
    )
    # The space in front keeps GitLab from ever reading a line as a quick action.
    return "```text\n" + "\n".join(f" {line}".rstrip() for line in wrapped) + "\n```"


def _inert(text: str) -> str:
    """Without what could close a fence, or pass for a marker or a mention in the raw text."""
    return re.sub(
        r"(?<=`)(?=`)|(?<=<)(?=!--)|(?<=nicely)(?=:)|(?<=@)(?=\w)|(?<=!)(?=\[)", "\u2060", text
    )
