"""One review at a time for a branch or pull request. The newest head wins; a crash frees it."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nicely.git.repo import Repo
from nicely.receipts.types import digest
from nicely.system import home
from nicely.system.errors import Unavailable

SUPERSEDED = "A review of a newer head took its place."


@dataclass
class Turn:
    head: str
    wanted: Path
    waited: bool = False

    def superseded(self) -> bool:
        return self.wanted.read_text() != self.head


@contextmanager
def turn(repo: Repo, name: str, head: str, progress: Callable[[str], None]) -> Iterator[Turn]:
    """The holder sees that another head is wanted and stops itself, so no process ID is trusted."""
    lock = repo.state / "locks" / digest(name)[:32]
    mine = Turn(head, lock.with_suffix(".wanted"))
    home.write(mine.wanted, head.encode())
    with open(lock, "a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if mine.superseded():
                    raise Unavailable("cancelled", SUPERSEDED) from None
                if not mine.waited:
                    progress(f"Waiting for the review of {name} that is already running")
                mine.waited = True
                time.sleep(0.05)
        yield mine
