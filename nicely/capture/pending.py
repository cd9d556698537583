"""Which journals hold something that is not yet a receipt."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from nicely.capture import journal
from nicely.capture.journal import Pending
from nicely.git.repo import Repo

_HOOKS_CONTEXT = 256 * 1024
_ABANDONED_SECONDS = 90 * 24 * 3600


def flush(repo: Repo) -> None:
    """Record all that any session of this repository has captured so far."""
    found = [_pending(repo, path) for path in sorted(repo.journals.glob(f"*{journal.SUFFIX}"))]
    journals = [pending for pending in found if pending]
    if any(pending.claims for pending in journals):
        from nicely.capture.recorder import record
        from nicely.git.objects import Unreadable
        from nicely.git.remote import Remote
        from nicely.store.exchange import with_whole_notes

        try:
            record(repo, journals)
        except Unreadable:
            if (remote := Remote.of(repo)) is None:
                raise
            with_whole_notes(remote, lambda: record(repo, journals))
    else:
        for pending in journals:
            pending.mark_done()


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    journal.progress_file(path).unlink(missing_ok=True)
    shutil.rmtree(scratch(path), ignore_errors=True)


def scratch(path: Path) -> Path:
    """Return a launch's private folder. It lies outside the journals, which a sandbox can write."""
    return path.parent.with_name("launches") / path.stem


def _pending(repo: Repo, path: Path) -> Pending | None:
    done = 0
    with contextlib.suppress(OSError, ValueError):
        done = int(journal.progress_file(path).read_text())
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size == done:
                if (
                    path.name != journal.HOOKS
                    and time.time() - status.st_mtime > _ABANDONED_SECONDS
                ):
                    discard(path)
                return None
            done = done if 0 < done < status.st_size else 0
            start = max(0, done - _HOOKS_CONTEXT) if path.name == journal.HOOKS else 0
            file.seek(start)
            text = journal.text_of(file.read())
    except FileNotFoundError:
        return None
    read = journal.parse(text, repo.common_dir)
    # Git reports a rebase's mapping only at its end, perhaps after its commits were recorded.
    late = journal.parse(text[done - start :]).rewrote if read.rewrote and done else {}
    claims = [claim for claim in read.claims if start + claim.end > done or claim.commit in late]
    return Pending(path, read, claims, start + text.rfind("\n") + 1)
