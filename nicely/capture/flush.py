"""Recording what is waiting, if anything is. Every command begins with this, so it is cheap."""

import contextlib

from nicely.capture import journal, pending, snapshots
from nicely.git.repo import Repo


def flush(repo: Repo, *, snapshots_too: bool = False) -> None:
    """Record all that any session of this repository has captured so far.

    Snapshots alone can wait, since they give no receipt until there is a commit.
    """
    over = pending.abandoned(repo)
    for path in over:
        with contextlib.suppress(FileNotFoundError):
            if folder := journal.read(path).folder:
                snapshots.take(repo, "stop", "", path.stem, folder)
    found = pending.unrecorded(repo)
    if over or any(each.has_news for each in found) or snapshots.are_due(repo, snapshots_too):
        from nicely.capture.recorder import record

        record(repo)
    else:
        for each in found:
            each.mark_done()
    for path in over:
        pending.discard(path)
