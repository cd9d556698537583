"""An audit as CSV. Subjects and findings come from anyone, so no cell may become a formula."""

import csv
import io
import re
from collections.abc import Iterator

from nicely.check.audit import Audit
from nicely.check.audited import AuditedFinding, AuditedRound, Commit
from nicely.system.text import one_line

_COLUMNS = (
    *("kind", "commit", "date", "subject", "git_authors", "detail", "commits", "sessions"),
    *("reviewers", "reviewer_keys", "reviewed_at", "findings", "cost_usd", "priced_usd"),
    *("unpriced_reviews", "input_tokens", "output_tokens", "url"),
)
# What a spreadsheet would evaluate, or take for a number. A few commit IDs look like numbers.
_NOT_TAKEN_AS_TEXT = re.compile(r"[=+\-@\uff1d\uff0b\uff0d\uff20]|[\d.]+(e\d+)?$", re.I)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA_INSIDE = re.compile(r"(?<=;)(?=[ \"]*[=+\-@])")
_LONGEST_CELL = 32_000


def render(audit: Audit, commit_url: str | None) -> bytes:
    text = io.StringIO()
    sheet = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    sheet.writeheader()
    for row in _rows(audit):
        row |= {"url": commit_url and f"{commit_url}{row['commit']}"}
        sheet.writerow({name: _cell(value) for name, value in row.items()})
    return text.getvalue().encode("utf-8-sig")  # Excel reads UTF-8 only after this mark


def _rows(audit: Audit) -> Iterator[dict[str, object]]:
    for gap in audit.gaps:
        yield _place("gap", gap.at) | {"detail": gap.reason}
    for kind, noted in audit.apart.items():
        yield from (_place(kind, at) | {"detail": what} for at, what in noted)
    for round in audit.rounds:
        yield _place("round", round.at) | _round(round)


def _place(kind: str, at: Commit) -> dict[str, object]:
    fields = {"commit": at.commit, "date": at.date, "subject": at.subject}
    return {"kind": kind, **fields, "git_authors": at.git_author}


def _round(round: AuditedRound) -> dict[str, object]:
    spend = round.spend.as_json()
    return {
        "git_authors": " | ".join(round.git_authors),
        "detail": round.claim,
        "commits": round.commits,
        "sessions": " | ".join(map(" ".join, round.sessions)),
        "reviewers": " | ".join(f"{each.harness} {each.session}" for each in round.reviewers),
        "reviewer_keys": " | ".join(dict.fromkeys(each.key for each in round.reviewers)),
        "reviewed_at": max((each.reviewed_at or "" for each in round.reviewers), default=""),
        "findings": " | ".join(map(_finding, round.findings)),
        "cost_usd": spend.pop("usd"),
        **spend,
    }


def _finding(found: AuditedFinding) -> str:
    rulings = "".join(f" ({r.ruling}, by {r.key}: {r.reason})" for r in found.rulings)
    return f"{found.id} {found.outcome}: {found.place} {found.title}{rulings}"


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return round(value, 6) if isinstance(value, float) else value
    text = _FORMULA_INSIDE.sub("'", one_line(value)[:_LONGEST_CELL])
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text
