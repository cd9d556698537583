"""Locks between processes. The system frees one when its holder dies, however that happens."""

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
