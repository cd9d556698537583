"""One receipt is one line: {"receipt":{...},"signature":"..."}. A note is a set of lines."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nicely.receipts import strict
from nicely.receipts.signatures import KEY_PATTERN, Signer, verify
from nicely.receipts.types import VERSION, Author, Contest, Receipt, Review
from nicely.system import cores, limits
from nicely.system.errors import UPGRADE, Unavailable

Kinds = Mapping[str, type[Receipt]]
EVIDENCE: Kinds = {"author": Author, "review": Review, "contest": Contest}

_OPENING, _MIDDLE, _CLOSING = b'{"receipt":', b',"signature":"', b'"}'
_KEY = re.compile(KEY_PATTERN)

R_co = TypeVar("R_co", bound=Receipt, covariant=True)
R = TypeVar("R", bound=Receipt)


@dataclass(frozen=True)
class Signed(Generic[R_co]):
    id: str
    receipt: R_co
    line: bytes


@dataclass(frozen=True)
class Damaged:
    id: str
    reason: str
    line: bytes


Entry = Signed[Receipt] | Damaged


def sign(receipt: R, signer: Signer) -> Signed[R]:
    body = strict.dumps(receipt.model_dump())
    line = _OPENING + body + _MIDDLE + signer.sign(body) + _CLOSING
    if len(line) > limits.RECEIPT:
        raise Unavailable(
            "too-large", f"The {receipt.kind} receipt would exceed {limits.show(limits.RECEIPT)}."
        )
    return Signed(hashlib.sha256(body).hexdigest(), receipt, line)


def body(line: bytes) -> bytes:
    """The bytes that are signed, and whose SHA-256 is the receipt's ID."""
    return line[len(_OPENING) :].rpartition(_MIDDLE)[0]


def looks_like_an_author(line: bytes) -> bool:
    """Unverified, so only for deciding what is worth reading."""
    return b'"kind":"author"' in line[:64]


def split(note: bytes) -> set[bytes]:
    return {line.strip() for line in note.removeprefix(b"\xef\xbb\xbf").split(b"\n")} - {b""}


def join(lines: Iterable[bytes]) -> bytes:
    """The same bytes for the same set, whatever the order or repetition."""
    return b"".join(line + b"\n" for line in sorted(set(lines)))


def read(line: bytes, kinds: Kinds = EVIDENCE) -> Entry:
    return read_all([line], kinds)[line]


def read_all(lines: Iterable[bytes], kinds: Kinds = EVIDENCE) -> dict[bytes, Entry]:
    entries: dict[bytes, Entry] = {}
    opened: list[_Opened] = []
    for line in set(lines):
        try:
            opened.append(_open(line))
        except ValueError as error:
            entries[line] = _damaged(line, str(error))
    for (line, body, _, fields), valid in zip(opened, _verify_all(opened), strict=True):
        try:
            if not valid:
                raise ValueError("its signature does not match")
            entries[line] = Signed(hashlib.sha256(body).hexdigest(), _typed(fields, kinds), line)
        except ValueError as error:
            entries[line] = _damaged(line, strict.reason(error))
    return entries


def only(kind: type[R], entries: Iterable[Entry]) -> list[Signed[R]]:
    found: list[Any] = [e for e in entries if type(e) is Signed and type(e.receipt) is kind]
    return found


_Opened = tuple[bytes, bytes, bytes, dict[str, Any]]


def _open(line: bytes) -> _Opened:
    if len(line) > limits.RECEIPT:
        raise ValueError(f"it is longer than {limits.show(limits.RECEIPT)}")
    body, middle, signature = line[len(_OPENING) : -len(_CLOSING)].rpartition(_MIDDLE)
    if not (middle and line.startswith(_OPENING) and line.endswith(_CLOSING)):
        raise ValueError("it is not a receipt line")
    fields = strict.loads(body.decode())
    key = fields.get("key") if isinstance(fields, dict) else None
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise ValueError("it names no Ed25519 key")
    return line, body, signature, fields


def _verify_all(opened: Sequence[_Opened]) -> list[bool]:
    def check(part: Sequence[_Opened]) -> list[bool]:
        return [verify(fields["key"], body, signature) for _, body, signature, fields in part]

    return [valid for part in cores.spread(check, opened, least=64) for valid in part]


def _typed(fields: dict[str, Any], kinds: Kinds) -> Receipt:
    version, kind = fields.get("version"), fields.get("kind")
    if type(version) is not int:
        raise ValueError("it names no version")
    if version > VERSION:
        raise Unavailable(
            "newer-format",
            f"A receipt is of version {version}; this nicely reads up to version {VERSION}.",
            UPGRADE,
        )
    if not isinstance(kind, str) or kind not in kinds:
        raise ValueError("its kind does not belong here")
    return kinds[kind].model_validate(fields)


def _damaged(line: bytes, reason: str) -> Damaged:
    return Damaged(hashlib.sha256(line).hexdigest(), reason, line)
