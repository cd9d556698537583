"""Which journals hold something that is not yet a receipt."""

import contextlib
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from nicely.capture import journal, trace
from nicely.capture.journal import Claim, Journal
from nicely.git.repo import Repo
from nicely.system import locks

_HOOKS_CONTEXT = 256 * 1024
_LONGEST_HOOKS_JOURNAL = 1024 * 1024
_QUIET_SECONDS = 60
_ABANDONED_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Pending:
    """A journal, with only those of its git processes that are not yet recorded."""

    path: Path
    journal: Journal
    claims: list[Claim]
    """The claims that are new."""
    resume: int
    """Where to read from next time. That is before any git process that is still running."""
    size: int

    @property
    def has_news(self) -> bool:
        return bool(self.claims or self.journal.processes)

    def mark_done(self) -> None:
        # A mark that is lost, or overwritten by an earlier one, only repeats harmless work.
        if self.path.exists():
            _progress_file(self.path).write_text(f"{self.resume} {self.size}")
        if self.path.name == journal.HOOKS and self.size > _LONGEST_HOOKS_JOURNAL:
            # Hooks start a new one. A line that is on its way to this one is still read.
            retired = self.path.with_stem(f"hooks-{time.time_ns()}")
            with contextlib.suppress(FileNotFoundError):
                _progress_file(self.path).rename(_progress_file(retired))
                self.path.rename(retired)


def unrecorded(repo: Repo) -> list[Pending]:
    found: list[Pending] = []
    for path in _journals(repo):
        with contextlib.suppress(FileNotFoundError):
            found += filter(None, [_pending(path)])
    return found


def abandoned(repo: Repo) -> list[Path]:
    """Return the journals of the launches that ended without tidying up, as a killed one does."""
    return [path for path in _journals(repo) if _is_over(path)]


def under_way(repo: Repo) -> bool:
    """Return whether a launch is still running."""
    return any(map(locks.is_held, _journals(repo)))


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    _progress_file(path).unlink(missing_ok=True)
    shutil.rmtree(scratch(path), ignore_errors=True)


def scratch(path: Path) -> Path:
    """Return a launch's private folder. It lies outside the journals, which a sandbox can write."""
    return path.parent.with_name("launches") / path.stem


def _journals(repo: Repo) -> list[Path]:
    return sorted(repo.journals.glob(f"*{journal.SUFFIX}"))


def _progress_file(path: Path) -> Path:
    return path.with_suffix(".done")


def _is_over(path: Path) -> bool:
    """Return whether a launch has ended. Until then, it and its harness hold a lock."""
    if path.name == journal.HOOKS:
        return False
    try:
        with open(path, "rb") as file:
            opening, age = file.read(4096), time.time() - path.stat().st_mtime
    except OSError:
        return False
    if b"\nnicely folder " in opening:  # which is written only once the lock is held
        return not locks.is_held(path)
    return age > (_ABANDONED_SECONDS if b"\nnicely launch " in opening else _QUIET_SECONDS)


def _pending(path: Path) -> Pending | None:
    resume = size = 0
    with contextlib.suppress(OSError, ValueError, IndexError):
        marks = [int(word) for word in _progress_file(path).read_text().split()]
        resume, size = marks[0], marks[-1]
    if path.stat().st_size == size:
        return None
    with journal.contents(path) as text:
        resume, size = resume if 0 < resume <= len(text) else 0, len(text)
        context = max(0, resume - _HOOKS_CONTEXT) if path.name == journal.HOOKS else 0
        read = journal.parse(text, context, resume)
        # Git reports a rebase's mapping only at its end, perhaps after its commits were recorded.
        late = journal.parse(text, resume, size).rewrote if read.rewrote and resume else {}
        whole = text.rfind(b"\n", 0) + 1
        running = trace.oldest_running(text, resume) if read.folder else None
    claims = [claim for claim in read.claims if claim.end > resume or claim.commit in late]
    return Pending(path, read, claims, whole if running is None else running, size)
