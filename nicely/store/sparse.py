"""Just the receipts that one signoff needs, so that its cost does not grow with history.

They are fetched into a shallow, partial repository of their own, which leaves the clone as it is.
That repository holds only objects, which their IDs vouch for, so nothing in it decides anything.
"""

from collections.abc import Iterable, Sequence

from pygit2 import Oid

from nicely.git.remote import Remote
from nicely.git.run import GitFailed
from nicely.git.side import SideClone
from nicely.store import removals
from nicely.store.local import SESSIONS
from nicely.store.notes import Notes

_FIRST_DEPTH = 16
_DEEPER = (256, 4096, 2**31 - 1)


class SparseNotes(Notes):
    def __init__(self, side: SideClone, tip: str | None) -> None:
        super().__init__(side.repo.objects, tip)
        self._side = side

    @classmethod
    def fetch(cls, remote: Remote) -> "SparseNotes":
        side = SideClone(remote, "notes")
        return cls(side, side.fetch_ref(SESSIONS, _FIRST_DEPTH))

    def prepare(self, keys: Iterable[str]) -> None:
        self._side.fetch_blobs([blob for key in keys for blob in self.blobs(key).values()])

    def lines(self, key: str) -> set[bytes]:
        self.prepare([key])
        return super().lines(key)

    def read(self, blob: Oid) -> set[bytes]:
        self._side.fetch_blobs([blob])
        return super().read(blob)

    def follows(self, earlier: str) -> bool:
        self._deepen_to([earlier])
        return super().follows(earlier)

    def former(self, since: Sequence[str]) -> removals.Former:
        """Return the notes that were changed after those receipt sets, or ever if there is none."""
        self._deepen_to(since)
        return removals.since_sets(self._side.repo, self.tip, since)

    def _deepen_to(self, commits: Sequence[str]) -> None:
        """Fetch the history that came after those commits. If one is not in it, that is all."""
        for depth in _DEEPER if self.tip else ():
            try:
                removals.commits_after(self._side.repo, str(self.tip), commits)
            except GitFailed:
                if self._side.repo.shallow:
                    self._side.deepen(str(self.tip), depth)
            else:
                return
