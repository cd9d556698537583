"""What nicely writes into pull request comments, and how it is read back. These formats are fixed.

A forge's writers can edit anyone's comment, on Gitea without a trace, so only a signature says
who wrote a record. Anything but the exact form is rejected.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import Literal

from nicely.receipts import lines, strict
from nicely.receipts.lines import Damaged, Signed
from nicely.receipts.signatures import Signer
from nicely.receipts.types import (
    Count,
    Digest,
    Finding,
    Receipt,
    Review,
    Sha,
    ShortId,
    Word,
    digest,
)
from nicely.system.errors import Unavailable

HEADING = "### nicely review: "
_TAG = "nicely:record"
_ENVELOPE = re.compile(rf"<!-- {_TAG} v(\d{{1,9}}) ([A-Za-z0-9_=-]+) -->\n\n(.+)", re.S)
_CONTEST = re.compile(
    r"\s*<!-- nicely:contest v1 record=([0-9a-f]{10}) head=([0-9a-f]{40})"
    r" finding=([0-9a-f]{10}) -->(.*)",
    re.S,
)
_INLINE = re.compile(
    r"<!-- nicely:finding v1 id=[0-9a-f]{10} place=([0-9a-f]{16}) line=(\d{1,10}) -->"
)


class Bindings(strict.Strict):
    """What must still be so for a record to be about this pull request."""

    repository: str
    pull: Count
    head: Sha
    target: str
    merge_base: Sha
    policy_digest: Digest
    rubrics_digest: Digest | None
    context_digest: Digest | None
    description_digest: Digest

    def differences(self, other: "Bindings") -> list[str]:
        names = [name for name, value in self if getattr(other, name) != value]
        return [name.removesuffix("_digest").replace("_", " ") for name in names]


class Record(Receipt):
    kind: Literal["record"] = "record"
    bindings: Bindings
    target_tip: Sha
    publisher: Word
    after: Count
    """The latest rejected record's comment, so that a fresh record differs from a barred one."""
    nicely: Word
    completed: bool
    mode: Literal["full", "advisory"]
    state: Literal["approved", "blocked", "advisory", "incomplete"]
    verdicts: dict[Word, Literal["approve", "block"]]
    contests: list[ShortId]
    text_digest: Digest
    review: str
    """The review receipt's own line."""


@dataclass(frozen=True)
class Opened:
    id: str
    """The content ID, which covers the bindings, the review and the rendered text."""
    record: Record
    review: Signed[Review]


def seal(record: Record, text: str, signer: Signer) -> str:
    payload = urlsafe_b64encode(lines.sign(record, signer).line).decode()
    return f"<!-- {_TAG} v1 {payload} -->\n\n{text}"


def claims_to_be_one(body: str) -> bool:
    """A record that has lost its envelope still does. A reply that quotes one does not."""
    own = (line for line in body.split("\n") if not line.lstrip().startswith(">"))
    return any(_TAG in line or line.startswith(HEADING) for line in own)


def unseal(body: str) -> Opened:
    """Raises ValueError, with the reason."""
    found = _ENVELOPE.fullmatch(body)
    if not found or body.count(_TAG) != 1:
        raise ValueError("it does not start with exactly one envelope")
    if found[1] != "1":
        raise ValueError(f"its version, {found[1]}, is unknown")
    line = urlsafe_b64decode(found[2])
    if urlsafe_b64encode(line).decode() != found[2]:
        raise ValueError("its envelope was altered")
    signed = _verified(line, "record", Record)
    record = signed.receipt
    if digest(found[3]) != record.text_digest:
        raise ValueError("its text was altered")
    review = _verified(record.review.encode(), "review", Review)
    said = review.receipt
    if (
        record.commit,
        record.bindings.head,
        record.bindings.merge_base,
        record.completed,
        record.verdicts,
    ) != (said.commit, said.commit, said.base, said.completed, verdicts(said)):
        raise ValueError("it disagrees with the review that it carries")
    return Opened(signed.id, record, review)


def verdicts(review: Review) -> dict[str, Literal["approve", "block"]]:
    return {verdict.rubric: verdict.verdict for verdict in review.answer.verdicts}


def contest_marker(review: Signed[Review], finding: str) -> str:
    fields = f"record={review.id[:10]} head={review.receipt.commit} finding={finding}"
    return f"<!-- nicely:contest v1 {fields} -->"


def read_contest(body: str) -> tuple[str, str, str, str] | None:
    """The record, head and finding that a comment contests, and its text."""
    found = _CONTEST.fullmatch(body)
    if not found or "nicely:contest" in found[4]:
        return None
    return found[1], found[2], found[3], found[4].strip()


def review_marker(review: Signed[Review]) -> str:
    return f"<!-- nicely:review v1 record={review.id[:10]} -->"


def waiver_marker(waiver: str) -> str:
    return f"<!-- nicely:waiver v1 id={waiver} -->"


def inline_marker(finding: Finding) -> str:
    return f"<!-- nicely:finding v1 id={finding.id} place={place(finding)} line={finding.line} -->"


def read_inline(body: str) -> tuple[str, int] | None:
    found = _INLINE.match(body)
    return (found[1], int(found[2])) if found else None


def place(finding: Finding) -> str:
    return digest([finding.path, finding.rubric])[:16]


def _verified(line: bytes, name: str, kind: type[lines.R]) -> Signed[lines.R]:
    try:
        entry = lines.read(line, {name: kind})
    except Unavailable as error:
        raise ValueError(error.message) from None
    if isinstance(entry, Damaged):
        raise ValueError(f"its {name} is not valid: {entry.reason}")
    return lines.only(kind, [entry])[0]
