"""Read as much history as this clone holds. The gate refuses a cut history; recording goes on."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from pygit2 import Commit, GitError

from nicely.git.objects import Change, Objects
from nicely.system.errors import Unavailable


class PartialHistory(Objects):
    def commits(self, revisions: Iterable[str]) -> list[str]:
        """Return the commits of those revisions that exist here. Journals see other repos too."""
        found = []
        for revision in dict.fromkeys(revisions):
            try:
                found.append(str(self.raw[revision].peel(Commit).id))
            except (KeyError, ValueError, GitError):
                continue
        return found

    def range(self, tips: list[str], hidden: list[str], most: int | None = None) -> list[str]:
        try:
            return super().range(tips, hidden, most)
        except Unavailable:
            left_out = self._ancestry(hidden)
            order = TopologicalSorter(self._ancestry(tips)).static_order()
            return [commit for commit in order if commit not in left_out][-(most or 0) :]

    def reaches(self, commit: str, ancestor: str) -> bool:
        try:
            return super().reaches(commit, ancestor)
        except Unavailable:
            return ancestor in self._ancestry([commit])

    def own_changes(self, commit: str) -> list[Change]:
        try:
            return super().own_changes(commit)
        except Unavailable:
            return []

    def _ancestry(self, tips: list[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        queue = list(tips)
        for commit in queue:
            if commit not in found:
                found[commit] = list(filter(self.has, self.parents(commit)))
                queue += found[commit]
        return found
