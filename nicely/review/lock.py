"""One review at a time for a branch or pull request. The newest head wins; a crash frees it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nicely.git.repo import Repo
from nicely.receipts.types import digest
from nicely.system import home, locks
from nicely.system.errors import Unavailable

SUPERSEDED = "A review of a newer head took its place."


@dataclass(frozen=True)
class Turn:
    head: str
    wanted: Path

    def superseded(self) -> bool:
        return self.wanted.read_text() != self.head


def running_heads(repo: Repo) -> set[str]:
    """Return the heads that are being reviewed in this clone."""
    wanted = (repo.state / "locks").glob("*.wanted")
    return {file.read_text() for file in wanted if locks.is_held(file.with_suffix(""))}


@contextmanager
def turn(repo: Repo, name: str, head: str, progress: Callable[[str], None]) -> Iterator[Turn]:
    """Wait for the branch's lock. Its holder stops itself on seeing that another head is wanted."""
    file = repo.state / "locks" / digest(name)[:32]
    mine, lock = Turn(head, file.with_suffix(".wanted")), locks.lock(file)
    home.write(mine.wanted, head.encode())
    waited = False
    while not locks.take_if_free(lock):
        if mine.superseded():
            raise Unavailable("cancelled", SUPERSEDED)
        if not waited:
            progress(f"Waiting for the review of {name} that is already running")
        waited = True
        time.sleep(0.05)
    try:
        yield mine
    finally:
        lock.release()
