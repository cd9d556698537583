"""Keeping a paid review safe until it is in the notes, even if the disk fills meanwhile.

Room is set aside before the reviewer runs. The signed review is written there first, and any later
command files what it finds there.
"""

import contextlib
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nicely.check import writers
from nicely.check.host import Host
from nicely.check.report import check
from nicely.check.snapshot import Question
from nicely.gate import filing
from nicely.gate.verdict import Verdict
from nicely.git.repo import Repo
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.signatures import Signer
from nicely.receipts.types import Review
from nicely.store import local, signing
from nicely.system import limits
from nicely.system.errors import NicelyError, Unavailable

_ROOM = 256 * limits.KIB
_ABANDONED_SECONDS = 7 * 24 * 3600


@contextmanager
def room(repo: Repo) -> Iterator[Path]:
    """Set a file aside for one review. It is removed afterwards, unless a review is left in it."""
    repo.unfiled.mkdir(parents=True, exist_ok=True)
    file = repo.unfiled / os.urandom(8).hex()
    try:
        file.write_bytes(b"\n" * _ROOM)
        yield file
    finally:
        with contextlib.suppress(OSError):
            if not _reviews(file):
                file.unlink()


def file(repo: Repo, room: Path, verdict: Verdict, signed: Signed[Review], signer: Signer) -> None:
    """Put a review into the notes. If that fails, raise an error that says where the review is."""
    with contextlib.suppress(OSError), open(room, "r+b") as kept:
        kept.write(signed.line + b"\n")
    try:
        _add(repo, verdict, signed, signer)
    except (OSError, NicelyError) as error:
        why = error.message if isinstance(error, NicelyError) else error.strerror or str(error)
        outcome = "blocks" if signed.receipt.blocks else "does not block"
        message = f"The review, which {outcome}, could not be filed: {why}"
        if room.exists() and _reviews(room):
            message += f"\nIt is kept in {room}, and the next nicely command files it."
            raise Unavailable("unfiled", message, "nicely finish") from None
        message += f"\nTo keep it, make room and save this line as {room}:\n{signed.line.decode()}"
        raise Unavailable("unfiled", message, f"${{EDITOR:-vi}} {shlex.quote(str(room))}") from None
    room.unlink(missing_ok=True)


def file_leftovers(repo: Repo) -> None:
    for left in repo.unfiled.iterdir():
        with contextlib.suppress(FileNotFoundError):
            reviews = _reviews(left)
            for signed in reviews:
                verdict = None
                with contextlib.suppress(NicelyError):
                    asked = Question(signed.receipt.commit, offline=True)
                    verdict = check(Host(repo), asked, afresh=True).verdict
                _add(repo, verdict, signed, signing.signer())
            if reviews or time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                left.unlink()


def _add(repo: Repo, verdict: Verdict | None, signed: Signed[Review], signer: Signer) -> None:
    entries = None
    with contextlib.suppress(NicelyError):  # it has been paid for, whatever cannot be read
        entries = filing.entries(verdict, signed, signer) if verdict else None
    entries = entries or filing.bare_entries(signed, signer)
    review = signed.receipt
    with contextlib.suppress(NicelyError):  # after a squash, `blame` has nothing else to go by
        if verdict and review.completed and not review.anchors:
            wrote = writers.of_round(verdict.case.evidence, review.commits, signer.key)
            entries[review.commit].update([lines.sign(wrote, signer).line] if wrote else ())
    local.add(repo, entries, f"Record a review of {signed.receipt.commit}")


def _reviews(file: Path) -> list[Signed[Review]]:
    return lines.only(Review, lines.read_all(lines.split(file.read_bytes().strip())).values())
