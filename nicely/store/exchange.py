"""Fetching a remote's receipts into private refs, and pushing ours without force."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from nicely.git.objects import Unreadable
from nicely.git.remote import Fetched, Remote
from nicely.git.run import GitFailed
from nicely.store import local, removals
from nicely.store.local import SESSIONS
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

_PATIENCE_SECONDS = 300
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


def fetch(remote: Remote, also: Sequence[str] = (), commits: Sequence[str] = ()) -> Published:
    fetched = remote.fetch([SESSIONS, *also], commits)
    return with_whole_notes(remote, lambda: _published(remote, fetched))


def remembered(remote: Remote, also: Sequence[str] = ()) -> Published:
    """Return the remote as it was last fetched, by nicely or by git."""
    return _published(remote, remote.remembered([SESSIONS, *also]))


def fetch_fork(fork: Remote) -> Notes:
    """Return a fork's receipts, leaving no trace of them in ours."""
    return Notes(fork.repo.objects, fork.fetch_ref(SESSIONS))


def publish(remote: Remote, ref: str, build: Callable[[Published], Notes]) -> Published:
    """Push what `build` makes of the remote's state, again after a lost race, and confirm it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    pushed: str | None = None
    tips: list[str | None] = []
    failure = "The remote does not show what was pushed."
    while True:
        started, published = time.monotonic(), fetch(remote, [ref])
        tips.append(published.refs.get(ref))
        theirs = Notes(remote.repo.objects, tips[-1])
        if pushed and theirs.follows(pushed):
            return published
        if tips[-4:] == [tips[-1]] * 4 or started > deadline:  # so no race is to blame
            message = f"Could not publish {ref}; nothing is lost here. {failure}"
            raise Unavailable("push", message, "nicely sync" if ref == SESSIONS else None)
        pushed = with_whole_notes(remote, partial(build, published)).tip
        if pushed is None or pushed == theirs.tip:
            return published
        try:
            remote.push(pushed, ref, over=None if theirs.tip else tips[-1])
        except GitFailed as error:
            failure = error.message
            crowd = min(2 ** len(set(tips)), 32)  # lost races tell how many others are trying
            time.sleep(random.uniform(0, min(crowd * (time.monotonic() - started), 30)))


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
