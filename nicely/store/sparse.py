"""Just the receipts that one signoff needs, so that its cost does not grow with history.

They are fetched into a shallow, partial repository of their own, which leaves the clone as it is.
That repository holds only objects, which their IDs vouch for, so nothing in it decides anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pygit2 import Blob, Oid, Tree

from nicely.git.remote import Remote
from nicely.git.run import GitFailed
from nicely.git.side import SideClone
from nicely.store import removals
from nicely.store.local import SESSIONS
from nicely.store.notes import Notes

_FIRST_DEPTH = 16
_DEEPER = (256, 4096, 2**31 - 1)
_LONG_HISTORY = 5000
"""From this many commits on, the folders of all notes cost more than a few extra requests do."""
_MOST_BARE_ROOTS = 16
"""A server opens every folder of each root that it sends, so for many it may as well send them."""


class SparseNotes(Notes):
    def __init__(self, side: SideClone, tip: str | None) -> None:
        super().__init__(side.repo.objects, tip)
        self._side, self._prepared = side, set[str]()

    @classmethod
    def fetch(cls, remote: Remote, trunk: str | None) -> "SparseNotes":
        side = SideClone(remote, "notes")
        if not side.exists:
            count = ("rev-list", "--count", f"--max-count={_LONG_HISTORY}")
            is_long = trunk and int(remote.repo.run(*count, trunk, "--")) == _LONG_HISTORY
            side.create("tree:0" if is_long else "blob:none")
        return cls(side, side.fetch_ref(SESSIONS, _FIRST_DEPTH))

    def prepare(self, keys: Iterable[str]) -> None:
        """Fetch those notes, and the version before, where a search for removals usually ends."""
        if self.tip and (new := set(keys) - self._prepared):
            self._gather([self.tip, *filter(self.objects.has, self.objects.parents(self.tip))], new)
            self._prepared |= new

    def blobs(self, key: str) -> dict[str, Oid]:
        self.prepare([key])
        return super().blobs(key)

    def follows(self, earlier: str) -> bool:
        self._history_since([earlier])
        return super().follows(earlier)

    def former(self, since: Sequence[str], likely: Iterable[str]) -> removals.Former:
        """Return each note's versions after those receipt sets, or ever if there is none."""
        later = self._history_since(since)
        commits = {*later, *(parent for each in later for parent in self.objects.parents(each))}
        found = self._gather(commits, likely)

        def versions(key: str) -> set[str]:
            if key not in found:
                found.update(self._gather(commits, [key]))
            return found[key]

        return versions

    def _gather(self, commits: Iterable[str], keys: Iterable[str]) -> dict[str, set[str]]:
        """Fetch and return each key's blobs in those commits, with one request for each level."""
        found = {key: set[str]() for key in keys}
        roots = {self.objects.tree_id(commit) for commit in commits}
        if len(roots) > _MOST_BARE_ROOTS:
            self._side.fetch_objects(roots, "--filter=blob:none")
        level = {"": (roots, list(found))}
        while level:
            self._side.fetch_objects(id for folders, _ in level.values() for id in folders)
            below: dict[str, tuple[set[str], list[str]]] = defaultdict(lambda: (set(), []))
            for prefix, (folders, inside) in level.items():
                for key in inside:
                    below[key[: len(prefix) + 2]][1].append(key)
                cut = len(prefix)
                names = {name for key in inside for name in (key[cut:], key[cut : cut + 2])}
                for folder in map(self.objects.tree_named, folders):
                    for name in filter(folder.__contains__, names - {""}):
                        entry, path = folder[name], prefix + name
                        if isinstance(entry, Tree) and path in below:
                            below[path][0].add(str(entry.id))
                        elif isinstance(entry, Blob) and path in found:
                            found[path].add(str(entry.id))
            level = {prefix: each for prefix, each in below.items() if each[0]}
        self._side.fetch_objects(id for blobs in found.values() for id in blobs)
        return found

    def _history_since(self, sets: Sequence[str]) -> list[str]:
        """Fetch and return the commits after those sets, or all if one is not in the history."""
        if self.tip is None:
            return []
        repo = self._side.repo
        for depth in _DEEPER:
            try:
                return removals.commits_after(repo, self.tip, sets)
            except GitFailed:
                if repo.shallow:
                    self._side.deepen(self.tip, depth)
        return removals.commits_after(repo, self.tip, removals.known_sets(repo, sets))
