"""A bundle is a round's receipts as one file: a signed manifest, then the lines that it lists."""

import hashlib
import shlex
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from nicely.receipts import lines
from nicely.receipts.signatures import Signer
from nicely.receipts.types import Digest, Receipt, Sha
from nicely.system import limits
from nicely.system.errors import Denied, Unavailable
from nicely.system.text import count, short


class Manifest(Receipt):
    """A manifest lists the lines of a bundle. Its `commit` is the round's head."""

    kind: Literal["bundle"] = "bundle"
    receipt_set: Sha | None
    notes: dict[Annotated[str, Field(pattern=r"^(ix)?[0-9a-f]{40}$")], list[Digest]]
    """These are the digests of each note's lines, by commit or by key of the landing index."""


@dataclass(frozen=True)
class Bundle:
    id: str
    """The ID of its manifest, which covers every line."""
    receipt_set: str | None
    notes: dict[str, set[bytes]]


def write(
    head: str, receipt_set: str | None, notes: Mapping[str, Set[bytes]], signer: Signer
) -> bytes:
    listed = {commit: sorted(map(_hash, note)) for commit, note in sorted(notes.items()) if note}
    manifest = Manifest(commit=head, key=signer.key, receipt_set=receipt_set, notes=listed)
    body = lines.join(line for note in notes.values() for line in note)
    return _within_limit(lines.sign(manifest, signer).line + b"\n" + body)


def read(data: bytes, head: str, name: str) -> Bundle:
    first, _, rest = _within_limit(data).removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    entry = lines.read(first.strip(), {"bundle": Manifest})
    if isinstance(entry, lines.Damaged):
        if not rest and _cut_short(first):
            raise _refusal("incomplete", name, "it is incomplete: it ends before its manifest does")
        raise _refusal("altered", name, f"its first line is no valid manifest ({entry.reason})")
    manifest = lines.only(Manifest, [entry])[0].receipt
    if manifest.commit != head:
        raise _refusal(
            "other-head",
            name,
            f"it is for another head, {short(manifest.commit)}, not {short(head)}",
        )
    listed = {digest for digests in manifest.notes.values() for digest in digests}
    present = {_hash(line): line for line in lines.split(rest)}
    missing, last = listed - present.keys(), rest.rpartition(b"\n")[2]
    torn = {_hash(last)} if missing and _cut_short(last) else set()
    if present.keys() - listed - torn:
        raise _refusal("altered", name, "it was altered: its manifest does not list every line")
    if missing:
        raise _refusal("incomplete", name, f"it is incomplete by {count(len(missing), 'line')}")
    notes = {commit: {present[d] for d in digests} for commit, digests in manifest.notes.items()}
    return Bundle(entry.id, manifest.receipt_set, notes)


def _cut_short(line: bytes) -> bool:
    return b'{"receipt":'.startswith(line[:11]) and not line.rstrip().endswith(b'"}')


def _within_limit(data: bytes) -> bytes:
    if len(data) > limits.BUNDLE or data.count(b"\n") > limits.BUNDLE_LINES:
        raise Unavailable(
            "too-large",
            f"A bundle may hold at most {limits.show(limits.BUNDLE)} "
            f"in {limits.BUNDLE_LINES:,} lines.",
        )
    return data


def _refusal(fault: str, name: str, why: str) -> Denied:
    fix = f"nicely export {shlex.quote(name)}"
    return Denied(f"bundle-{fault}", f"The bundle {name} is refused: {why}.", fix)


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
