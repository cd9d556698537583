"""The receipts of this clone, which only grow. Every write is a compare-and-swap on the refs.

`git notes append` and libgit2's `create_note` both lose concurrent writes while reporting success.
"""

import time
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import ExitStack

from nicely.git.repo import Repo
from nicely.store import removals
from nicely.store.notes import Notes
from nicely.system import locks
from nicely.system.errors import Unavailable

SESSIONS = "refs/notes/nicely-sessions"
SIGNOFFS = "refs/notes/nicely-signoffs"
HELD = "refs/nicely/held"
"""Every receipt that this clone ever had. It survives a forced fetch or an edit of the notes."""
_KEPT_BY_0_1 = "refs/nicely/kept"
_ATTEMPTS = 50


def current(repo: Repo, published: Notes | None = None) -> Notes:
    """Return this clone's receipts, after adding all that a remote was seen to hold."""
    return _advance(repo, lambda notes: notes, published)


def add(repo: Repo, additions: Mapping[str, Set[bytes]], message: str) -> Notes:
    return _advance(repo, lambda notes: notes.adding(additions, message), None)


def _advance(repo: Repo, change: Callable[[Notes], Notes], published: Notes | None) -> Notes:
    def next_state(refs: Mapping[str, str]) -> Notes:
        notes = Notes(repo.objects, refs.get(HELD))
        for name in (SESSIONS, _KEPT_BY_0_1):
            notes = removals.absorb(repo, notes, Notes(repo.objects, refs.get(name)))
        return change(notes.union(published, keep_history=False) if published else notes)

    return move(repo, [SESSIONS, HELD], [SESSIONS, HELD, _KEPT_BY_0_1], next_state)


def move(
    repo: Repo,
    names: Sequence[str],
    read: Sequence[str],
    next_state: Callable[[Mapping[str, str]], Notes],
    known: Mapping[str, str] | None = None,
) -> Notes:
    """Move the named refs to what `next_state` makes of the refs in `read`, and return that.

    `known` is what those refs were just seen to be.
    """
    with ExitStack() as stack:
        for attempt in range(_ATTEMPTS):
            refs = repo.refs(*read) if attempt or known is None else known
            notes = next_state(refs)
            if notes.tip is None or all(refs.get(name) == notes.tip for name in names):
                return notes
            if repo.swap({name: (notes.tip, refs.get(name)) for name in names}):
                return notes
            if attempt == 0:  # the swap alone is safe, but in a crowd the lock spares retries
                stack.enter_context(locks.lock(repo.state / "notes.lock"))
            time.sleep(0.005 * attempt)
    raise Unavailable("busy", f"Another program keeps {names[0]} locked or moving.", "nicely sync")
