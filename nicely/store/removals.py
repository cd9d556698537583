"""Finding lines that the notes history once held and its tip does not."""

import contextlib
import json
import os
from collections.abc import Sequence

from pygit2 import Oid

from nicely.git.objects import Unreadable
from nicely.git.repo import GitFailed, Repo
from nicely.receipts.types import digest
from nicely.store import local
from nicely.store.notes import Notes, key_of, receipts_among
from nicely.system import cores, home

Former = dict[str, set[str]]
"""Each key's earlier blobs. Every receipt that was ever removed is in one of them."""

# Git would stop in silence at a shallow edge, and fetch what a partial clone lacks one by one.
_WHOLE_OR_FAIL = {"GIT_SHALLOW_FILE": f"{os.devnull}/none", "GIT_NO_LAZY_FETCH": "1"}


def scan(repo: Repo, tip: str | None, since: str | None = None) -> Former:
    former: Former = {}
    if tip is None or tip == since:
        return former
    span = [tip, *([f"^{since}"] if since else [])]

    def changes(commits: Sequence[str]) -> str:
        flags = "--stdin -r -m -z --no-renames --no-commit-id --diff-filter=MDT"
        listed = "".join(f"{commit}\n" for commit in commits).encode()
        return repo.run("diff-tree", *flags.split(), stdin=listed, env=_WHOLE_OR_FAIL)

    try:
        commits = repo.run("rev-list", "--min-parents=1", *span, "--", env=_WHOLE_OR_FAIL).split()
        fields = "".join(cores.spread(changes, commits, least=1000)).split("\0")
    except GitFailed as error:
        raise Unreadable(error.message) from None
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, _, old_blob, *_ = change.split(" ")
        if (key := key_of(path)) and old_mode != ":160000":
            former.setdefault(key, set()).add(old_blob)
    return former


def checkpointed(repo: Repo, notes: Notes) -> Former:
    """`scan`, reading only the history since the last call. Never used to decide a signoff."""
    file = repo.state / "checkpoint.json"
    since: str | None = None
    former: Former = {}
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        tip, saved, checksum = json.loads(file.read_bytes())
        if checksum == digest([tip, saved]) and notes.follows(tip):
            since, former = tip, {key: set(blobs) for key, blobs in saved.items()}
    if since == notes.tip:
        return former
    for key, blobs in scan(repo, notes.tip, since).items():
        former.setdefault(key, set()).update(blobs)
    lost: Former = {}
    for key, blobs in former.items():
        present = notes.unlimited(key)
        earlier = {blob: notes.read(Oid(hex=blob)) - present for blob in blobs}
        gone = receipts_among(set().union(*earlier.values()), key)
        if gone:
            lost[key] = {blob for blob, absent in earlier.items() if absent & gone}
    saved = [notes.tip, {key: sorted(blobs) for key, blobs in lost.items()}]
    with contextlib.suppress(OSError):  # without it, the next check is only slower
        home.write(file, json.dumps([*saved, digest(saved)]).encode())
    return lost


def held(notes: Notes, former: Former, key: str) -> set[bytes]:
    return {line for blob in former.get(key, ()) for line in notes.read(Oid(hex=blob))}


def restore(repo: Repo, notes: Notes) -> tuple[Notes, int]:
    """Put back every valid receipt that was removed, and count them."""
    former = checkpointed(repo, notes)
    additions = {
        key: receipts_among(held(notes, former, key) - notes.unlimited(key), key) for key in former
    }
    if not additions:
        return notes, 0
    restored = len(set().union(*additions.values()))
    return local.add(repo, additions, "Restore removed receipts"), restored
