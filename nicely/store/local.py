"""The local receipts, which only grow. Every write is a compare-and-swap on the ref.

`git notes append` and libgit2's `create_note` both lose concurrent writes while reporting success.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from nicely.git.repo import Repo
from nicely.receipts.lines import Signed
from nicely.receipts.types import Receipt
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

SESSIONS = "refs/notes/nicely-sessions"
SIGNOFFS = "refs/notes/nicely-signoffs"
KEPT = "refs/nicely/kept"
"""A private twin of the notes ref, which survives a forced fetch, a rollback or a deletion."""
_ATTEMPTS = 50


def current(repo: Repo, *also: str | None) -> Notes:
    """The local receipt set, with those other sets merged into it."""
    return advance(repo, [SESSIONS, KEPT], also)


def add(repo: Repo, additions: Mapping[str, Set[bytes]], message: str) -> Notes:
    return advance(repo, [SESSIONS, KEPT], (), lambda notes: notes.adding(additions, message))


def file(repo: Repo, signed: Signed[Receipt], keys: Iterable[str]) -> None:
    message = f"Record a {signed.receipt.kind} of {signed.receipt.commit}"
    add(repo, {key: {signed.line} for key in keys}, message)


def advance(
    repo: Repo,
    names: Sequence[str],
    also: Sequence[str | None],
    change: Callable[[Notes], Notes] | None = None,
    known: Mapping[str, str] | None = None,
) -> Notes:
    """Move the refs to the union of themselves and `also`, after applying `change` to that."""
    if change is None:
        refs = repo.refs(*names) if known is None else known
        tips = {refs.get(name) for name in names}
        if len(tips) == 1:
            notes = Notes(repo.objects, tips.pop())
            if all(not tip or notes.follows(tip) for tip in also):
                return notes
    with repo.lock("notes"):  # the swap alone is safe; the lock spares the retries
        for attempt in range(_ATTEMPTS):
            refs = repo.refs(*names)
            notes = Notes(repo.objects, None)
            for tip in (*map(refs.get, names), *also):
                notes = notes.union(Notes(repo.objects, tip))
            notes = change(notes) if change else notes
            if notes.tip is None or all(refs.get(name) == notes.tip for name in names):
                return notes
            if repo.swap({name: (notes.tip, refs.get(name)) for name in names}):
                return notes
            time.sleep(0.005 * attempt)
    raise Unavailable("busy", f"Another program keeps {names[0]} locked or moving.", "nicely sync")
