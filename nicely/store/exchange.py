"""Fetching a remote's receipts into private refs, and pushing ours without force."""

import contextlib
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from nicely.git.objects import Unreadable
from nicely.git.remote import Fetched, Remote
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.store import local, removals
from nicely.store.local import SESSIONS
from nicely.store.notes import UNPUBLISHED, Notes
from nicely.store.sparse import SparseNotes
from nicely.system.errors import Unavailable

_PATIENCE_SECONDS = 300
_REFUSED = re.compile(
    r"error: 40[134]|not found|Authentication failed|could not read Username", re.I
)
_NOBODY = (("NAME", "nicely"), ("EMAIL", "nicely@invalid"))
T = TypeVar("T")


@dataclass(frozen=True)
class Published:
    """What a remote held at one fetch."""

    trunk: str | None
    notes: Notes
    held: Notes
    """Every receipt that this clone has seen there. What `notes` lacks of it was removed."""
    refs: Mapping[str, str]
    """The refs that were asked for and exist."""

    def former(self, repo: Repo, since: Sequence[str], likely: Iterable[str]) -> removals.Former:
        """Return each note's versions after those receipt sets, or ever if there is none.

        `likely` are the keys that will probably be asked for.
        """
        if isinstance(self.notes, SparseNotes):
            return self.notes.former(since, likely)
        return removals.since_sets(repo, self.notes.tip, since)


def fetch(remote: Remote, also: Sequence[str] = (), commits: Sequence[str] = ()) -> Published:
    fetched = remote.fetch([SESSIONS, *also], commits)
    return with_whole_notes(remote, lambda: _published(remote, fetched))


def fetch_for_signoff(remote: Remote, also: Sequence[str] = ()) -> Published:
    """Fetch the notes whole if this clone has had them before, and otherwise only as needed."""
    if not remote.repo.refs(remote.tracking("held"), remote.tracking("seen")):
        fetched = remote.fetch(also)
        with contextlib.suppress(Unavailable, OSError):  # as a dumb server gives nothing shallow
            notes = SparseNotes.fetch(remote, fetched.trunk)
            return Published(fetched.trunk, notes, notes, fetched.refs)
    return fetch(remote, also)


def remembered(remote: Remote, also: Sequence[str] = ()) -> Published:
    """Return the remote as it was last fetched, by nicely or by git."""
    return _published(remote, remote.remembered([SESSIONS, *also]))


def fetch_fork(fork: Remote) -> Notes:
    """Return a fork's receipts, leaving no trace of them in ours. One we may not read has none."""
    try:
        return Notes(fork.repo.objects, fork.fetch_ref(SESSIONS))
    except Unavailable as error:
        if not _REFUSED.search(error.message):
            raise  # an outage must not hide a blocker
        return Notes(fork.repo.objects, None)


def publish(remote: Remote, ref: str, build: Callable[[Published], Notes]) -> Published:
    """Push what `build` makes of the remote's state, again after a lost race, and confirm it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    pushed: str | None = None
    tips: list[str | None] = []
    failure = "The remote does not show what was pushed."
    while True:
        started = time.monotonic()
        published = fetch(remote) if ref == SESSIONS else fetch_other(remote, ref)
        tips.append(published.refs.get(ref))
        theirs = Notes(remote.repo.objects, tips[-1])
        if pushed and theirs.follows(pushed):
            return published
        if tips[-4:] == [tips[-1]] * 4 or started > deadline:  # so no race is to blame
            message = f"Could not publish {ref}; nothing is lost here. {failure}"
            raise Unavailable("push", message, "nicely sync" if ref == SESSIONS else None)
        built = with_whole_notes(remote, partial(build, published))
        if (pushed := as_the_user(remote.repo, built, theirs)) is None:
            return published
        try:
            remote.push(pushed, ref, over=None if theirs.tip else tips[-1])
        except GitFailed as error:
            failure = error.message
            crowd = min(2 ** len(set(tips)), 32)  # lost races tell how many others are trying
            time.sleep(random.uniform(0, min(crowd * (time.monotonic() - started), 30)))


def fetch_other(remote: Remote, ref: str) -> Published:
    """Fetch other notes than the receipts. Nothing keeps what is removed from those."""
    fetched = remote.fetch([ref])
    notes = Notes(remote.repo.objects, fetched.refs.get(ref))
    return Published(fetched.trunk, notes, notes, fetched.refs)


def as_the_user(repo: Repo, built: Notes, theirs: Notes) -> str | None:
    """Return one commit with all that is new in `built`, or None if nothing is.

    Git makes it, so that it has the user's identity and signature, which a server may demand.
    """
    parents, pending = dict[str, None](), [*filter(None, [built.tip])]
    for commit in pending:
        if repo.objects.commit(commit).committer.email == UNPUBLISHED and not theirs.follows(
            commit
        ):
            pending += [parent for parent in repo.objects.parents(commit) if parent not in pending]
        elif not theirs.follows(commit):  # a forced push dropped it, and this brings it back
            parents[commit] = None
    if built.tree is None or (theirs.tree and theirs.tree.id == built.tree.id and not parents):
        return None
    try:
        repo.run("var", "GIT_COMMITTER_IDENT")
        repo.run("var", "GIT_AUTHOR_IDENT")
        nobody = {}
    except GitFailed:  # as in a CI job
        nobody = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in _NOBODY
        }
    flags = [flag for parent in filter(None, [theirs.tip, *parents]) for flag in ("-p", parent)]
    flags += ["-S"] * repo.is_on("commit.gpgsign")
    return repo.run("commit-tree", *flags, "-m", "Publish receipts", str(built.tree.id), env=nobody)


def with_whole_notes(remote: Remote, work: Callable[[], T]) -> T:
    """Do the work, and again once the notes are whole if a plain `git fetch` cut them short."""
    try:
        return work()
    except Unreadable:
        if remote.repo.shallow:
            remote.fetch([SESSIONS])
        if remote.repo.partial:
            remote.fetch_missing(SESSIONS, local.HELD, f"--glob={remote.tracking('notes')}")
        return work()


def _published(remote: Remote, fetched: Fetched) -> Published:
    repo, held, seen_by_0_1 = remote.repo, remote.tracking("held"), remote.tracking("seen")
    notes = Notes(repo.objects, fetched.refs.get(SESSIONS))

    def next_state(refs: Mapping[str, str]) -> Notes:
        whole = removals.absorb(repo, Notes(repo.objects, refs.get(held)), notes)
        return removals.absorb(repo, whole, Notes(repo.objects, refs.get(seen_by_0_1)))

    ever = local.move(repo, [held], [held, seen_by_0_1], next_state, fetched.private)
    return Published(fetched.trunk, notes, ever, fetched.refs)
