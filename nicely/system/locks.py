"""Locks between processes. The system frees one when its holder dies, however that happens."""

import fcntl
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock


def lock(file: Path) -> "BaseFileLock":
    """Return the lock that this file stands for, not yet taken."""
    from filelock import FileLock  # slow to import, and most commands take no lock

    file.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(file)


def take_if_free(wanted: "BaseFileLock") -> bool:
    try:
        wanted.acquire(blocking=False)
    except TimeoutError:
        return False
    return True


def is_held(file: Path) -> bool:
    """Return whether a process holds that lock. Asking the system spares loading filelock."""
    try:
        with open(file, "rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
