"""One receipt is one line: {"receipt":{...},"signature":"..."}. A note is a set of lines."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from nicely.receipts import strict
from nicely.receipts.signatures import KEY_PATTERN, Signer, verify
from nicely.receipts.types import (
    Anchor,
    Authorship,
    Contest,
    Pointer,
    Receipt,
    Review,
    RoundLines,
    Waiver,
)
from nicely.system import cores, limits
from nicely.system.errors import UPGRADE, Unavailable

Kinds = Mapping[str, type[Receipt]]
EVIDENCE: Kinds = {
    "author": Authorship,
    "lines": RoundLines,
    "review": Review,
    "contest": Contest,
    "anchor": Anchor,
    "pointer": Pointer,
    "waiver": Waiver,
}

INDEX = "ix"
"""Starts a key of the index. It is not hexadecimal, so Git never takes such a key for a note."""

_OPENING, _MIDDLE, _CLOSING = b'{"receipt":', b',"signature":"', b'"}'
_KEY = re.compile(KEY_PATTERN)
_OTHER_KEY = re.compile(r"(ssh-rsa|ecdsa-sha2-nistp\d+|sk-[a-z0-9-]+@openssh\.com) [\w+/=]+")
_HEADING = re.compile(rb'\{"receipt":\{"version":\d+,"kind":"(\w+)","commit":"([0-9a-f]+)"')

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
    """Return the receipt as a signed line. Fields that are at their default are left out."""
    heading = {"version": receipt.version, "kind": receipt.kind}
    body = strict.dumps(heading | receipt.model_dump(exclude_defaults=True))
    line = _OPENING + body + _MIDDLE + signer.sign(body) + _CLOSING
    if len(line) > limits.RECEIPT:
        raise Unavailable(
            "too-large", f"The {receipt.kind} receipt would exceed {limits.show(limits.RECEIPT)}."
        )
    return Signed(hashlib.sha256(body).hexdigest(), receipt, line)


def body(line: bytes) -> bytes:
    """Return the bytes that are signed, and whose SHA-256 is the receipt's ID."""
    return line[len(_OPENING) :].rpartition(_MIDDLE)[0]


def heading(line: bytes) -> tuple[str, str]:
    """Return the kind and commit that a line claims. They are unverified, so they prove nothing."""
    found = _HEADING.match(line)
    return (found[1].decode(), found[2].decode()) if found else ("", "")


def split(note: bytes) -> set[bytes]:
    return {line.strip() for line in note.removeprefix(b"\xef\xbb\xbf").split(b"\n")} - {b""}


def join(lines: Iterable[bytes]) -> bytes:
    """Return a note. The same set gives the same bytes, whatever the order or repetition."""
    return b"".join(line + b"\n" for line in sorted(set(lines)))


def read(line: bytes, kinds: Kinds = EVIDENCE) -> Entry:
    return read_all([line], kinds)[line]


def read_all(lines: Iterable[bytes], kinds: Kinds = EVIDENCE) -> dict[bytes, Entry]:
    """Verify and parse each line. Raises `Unavailable` for one that needs a newer nicely."""
    entries: dict[bytes, Entry] = {}
    opened: list[_Opened] = []
    for line in set(lines):
        try:
            opened.append(_open(line))
        except ValueError as error:
            entries[line] = _damaged(line, str(error))
    for (line, body, _, fields), valid in zip(opened, _verify_all(opened), strict=True):
        try:
            receipt = _typed(fields, kinds) if valid else _unverified(fields)
            entries[line] = Signed(hashlib.sha256(body).hexdigest(), receipt, line)
        except ValueError as error:
            entries[line] = _damaged(line, strict.reason(error))
    return entries


def only(kind: type[R], entries: Iterable[Entry]) -> list[Signed[R]]:
    """Return the receipts of one kind. On pydantic's models, `isinstance` is much slower."""
    found: list[Any] = [e for e in entries if type(e) is Signed and kind in type(e.receipt).__mro__]
    return found


_Opened = tuple[bytes, bytes, bytes, dict[str, Any]]


def _open(line: bytes) -> _Opened:
    if len(line) > limits.RECEIPT:
        raise ValueError(f"it is longer than {limits.show(limits.RECEIPT)}")
    body, middle, signature = line[len(_OPENING) : -len(_CLOSING)].rpartition(_MIDDLE)
    if not (middle and line.startswith(_OPENING) and line.endswith(_CLOSING)):
        raise ValueError("it is not a receipt line")
    fields = strict.loads(body.decode())
    if not isinstance(fields, dict) or not isinstance(fields.get("key"), str):
        raise ValueError("it names no key")
    return line, body, signature, fields


def _verify_all(opened: Sequence[_Opened]) -> list[bool]:
    def check(part: Sequence[_Opened]) -> list[bool]:
        return [
            bool(_KEY.fullmatch(fields["key"])) and verify(fields["key"], body, signature)
            for _, body, signature, fields in part
        ]

    return [valid for part in cores.spread(check, opened, least=64) for valid in part]


def _typed(fields: dict[str, Any], kinds: Kinds) -> Receipt:
    version, kind = fields.get("version"), fields.get("kind")
    if type(version) is not int or version < 1:
        raise ValueError("it names no version")
    model, known = (table.get(str(kind)) for table in (kinds, EVIDENCE))
    # Version 1 has no kinds but those that are known, so an unknown kind starts at version 2.
    if version > _newest_version(model or known or Receipt):
        return _newer(fields, f"is of version {version}")
    if model is None:
        raise ValueError("its kind does not belong here")
    if version == 1 and not model.ADDED_IN_2.isdisjoint(fields):
        raise ValueError("it has a field that version 1 does not have")
    return model.model_validate(fields)


@cache
def _newest_version(model: type[Receipt]) -> int:
    return int(model.model_fields["version"].default)


def _unverified(fields: dict[str, Any]) -> Receipt:
    if _OTHER_KEY.fullmatch(fields["key"]):
        return _newer(fields, f"is signed with a key of type {fields['key'].split()[0]}")
    raise ValueError("its signature does not match")


def _newer(fields: dict[str, Any], what: str) -> Receipt:
    """Return a receipt of no known kind if a newer one is optional, and refuse it otherwise."""
    if fields.get("optional") is not True:
        message = f"A receipt {what}, which this nicely cannot read."
        raise Unavailable("newer-format", message, UPGRADE)
    return Receipt.model_construct(kind="optional", commit=str(fields.get("commit")), key="")


def _damaged(line: bytes, reason: str) -> Damaged:
    return Damaged(hashlib.sha256(line).hexdigest(), reason, line)
