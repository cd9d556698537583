"""Every witness of where a commit came from: the reflogs, hooks, commands, message and content."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

from nicely.capture.copies import Copies
from nicely.capture.imports import Import
from nicely.capture.journal import Journal
from nicely.capture.lineage import LATER_COMMITS, Replay, Sources
from nicely.capture.made import Made
from nicely.capture.partial_history import PartialHistory
from nicely.capture.pieces import Cutter
from nicely.git.reflog import Reflogs
from nicely.git.remote import known_trunk
from nicely.git.repo import Repo
from nicely.system.errors import NicelyError

_CITED = re.compile(rb"^(?:commit |\(cherry picked from commit )([0-9a-f]{40})\)?$", re.M)
_SEARCHED_COMMITS = 2000
_OWN_COMMITS_SEARCHED = 100


class Tracer:
    def __init__(
        self,
        repo: Repo,
        objects: PartialHistory,
        cutter: Cutter,
        reflogs: Reflogs,
        logged: Mapping[str, Made],
        recorded: Callable[[str], bool],
    ) -> None:
        self._repo, self._objects, self._cutter = repo, objects, cutter
        self._reflogs, self._logged, self._recorded = reflogs, logged, recorded
        self._copies = Copies(objects)

    def trace(
        self,
        commits: Collection[Made],
        journals: Sequence[Journal],
        imports: Sequence[Import],
        unwatched: Collection[str],
        by_hand: Collection[str],
    ) -> dict[str, Sources]:
        """Return each commit's sources.

        Nothing saw how the `unwatched` ones were made, and only the reflog saw those `by_hand`.
        """
        found = {each.commit: Sources() for each in commits}
        replay = self._replay(found)
        for each in commits:
            commit, sources = each.commit, found[each.commit]
            for journal in journals:
                sources.replaces |= journal.rewrote.get(commit, set())
                sources.replaces |= journal.staged.get(self._objects.parent(commit) or "", set())
            for brought in imports:
                if self._follows(each, brought):
                    self._imported(each, brought, sources, replay)
            if commit in by_hand and not each.is_copy and len(self._objects.parents(commit)) < 2:
                sources.add(self._found_in(commit, self._made_before(each), set()))
            # A commit that is remade within the second keeps its ID, so its past is elsewhere.
            sources.search |= commit in unwatched or commit in sources.replaces
        self._complete(found)
        self._through_unrecorded(found)
        for commit, sources in found.items():
            sources.replaces.discard(commit)
            sources.resembles -= {commit, *sources.replaces}
            sources.drops -= {commit, *sources.replaces}
            sources.brought.pop(commit, None)
        return found

    def _follows(self, made: Made, brought: Import) -> bool:
        if made.latest < brought.time or made.worktree not in (None, brought.worktree):
            return False
        if made.is_copy and not made.message.startswith("cherry-pick"):
            return False
        here = (each for each in self._logged.values() if each.worktree == made.worktree)
        between = sum(brought.time < each.latest < made.latest for each in here)
        return between < LATER_COMMITS or made.is_copy

    def _imported(self, made: Made, brought: Import, sources: Sources, replay: Replay) -> None:
        """Add what a command that Git ran has put into the commit."""
        commit, copies = made.commit, self._copies
        if brought.kind == "stash":
            parts = (c for stash in brought.revisions for c in self._cutter.parts_of_stash(stash))
            sources.brought |= dict.fromkeys(parts, brought.time)
            return
        # A name was resolved only later, when it may have led to newer commits too.
        named = [
            other
            for other in replay.unmerged(brought.revisions, commit)
            if other not in self._logged or self._logged[other].earliest <= brought.time
        ]
        if made.message.startswith(("cherry-pick", "commit (cherry-pick)")):
            stamped = copies.same_stamp(commit, named)
            sources.replaces |= stamped
            sources.search &= not stamped
        elif not named:
            sources.search = True
        elif brought.kind == "squash":
            sources.brought |= dict.fromkeys(named, brought.time)
            replay.left_behind(commit, named)
        else:
            wrote = self._added(commit)
            sharing = {
                other for other in copies.touching(commit, named) if wrote & self._added(other)
            }
            sharing |= copies.same_file(commit, named)
            sources.brought |= dict.fromkeys(sharing, brought.time)
            off_trunk = self._objects.range(named, [commit, *self.trunk])
            found = self._found_in(commit, off_trunk, sharing.intersection(off_trunk))
            sources.add(found)

    def _made_before(self, made: Made) -> list[str]:
        """Return the newest commits of this clone that a new one does not stand on."""
        earlier = [each for each in self._logged.values() if each.earliest <= made.latest]
        newest = sorted(earlier, key=lambda each: each.latest)[-_OWN_COMMITS_SEARCHED:]
        tips = self._objects.commits(each.commit for each in newest)
        return self._objects.range(tips, [made.commit, *self.trunk], _OWN_COMMITS_SEARCHED)

    def _added(self, commit: str) -> set[tuple[str, bytes]]:
        files = self._cutter.commit(commit).files.items()
        return {
            (path, p.exact)
            for path, pieces in files
            for p in pieces
            if p.kind == "added" and p.is_wordy
        }

    def _found_in(self, commit: str, candidates: Sequence[str], partly: set[str]) -> Sources:
        """Return the candidates that the commit has whole, and those that it has `partly`.

        Each comes with the earlier commits to the same files, as in a squash.
        """
        found = Sources(self._apart(commit, self._copies.contained(commit, candidates)), partly)
        for group in (found.replaces, found.resembles):
            below = self._objects.range(list(group), [commit, *self.trunk]) if group else []
            group |= self._copies.touching(commit, below)
        return found

    def _through_unrecorded(self, found: dict[str, Sources]) -> None:
        """Add the sources of each source that has no receipt, as it may be a rewrite too."""
        outside: dict[str, Sources] = {}
        level = found
        while unrecorded := {
            source
            for sources in level.values()
            for source in sources.replaces
            if source not in outside and not self._recorded(source) and self._objects.has(source)
        }:
            level = {source: Sources() for source in unrecorded}
            self._replay(level)
            for sources in level.values():
                sources.search = True
            self._complete(level)
            outside |= level
        for sources in found.values() if outside else ():
            queue = list(sources.replaces)
            for source in queue:
                if earlier := outside.get(source):
                    queue.extend(earlier.replaces - sources.replaces)
                    sources.add(earlier)

    def _complete(self, found: Mapping[str, Sources]) -> None:
        for commit, sources in found.items():
            cited = map(bytes.decode, _CITED.findall(self._objects.commit(commit).raw_message))
            sources.replaces |= {
                sha for sha in cited if self._objects.commits([sha]) or self._recorded(sha)
            }
            if sources.search and len(self._objects.parents(commit)) < 2:
                sources.add(self._search(commit))

    def _search(self, commit: str) -> Sources:
        """Return the sources of a copy that nothing else explains, by its stamp and content."""
        copies, pool = self._copies, self._pool
        stamped = self._apart(commit, copies.same_stamp(commit, [c for c in pool if c != commit]))
        # Git itself copies a commit's author, date and subject, which is as good as its word.
        if same := copies.same_subject(commit, stamped):
            return Sources(same | self._apart(commit, copies.contained(commit, pool)))
        return self._found_in(
            commit, pool, stamped | self._apart(commit, copies.same_file(commit, pool))
        )

    def _apart(self, commit: str, others: set[str]) -> set[str]:
        """Return those that the commit can be a copy of: neither related to it, nor made later."""
        reaches, logged = self._objects.reaches, self._logged
        made = logged[commit].latest if commit in logged else math.inf
        return {
            other
            for other in others
            if not (other in logged and logged[other].earliest > made)
            and not (reaches(commit, other) or reaches(other, commit))
        }

    def _replay(self, found: Mapping[str, Sources]) -> Replay:
        replay, reflogs = Replay(self._objects, self._copies, self.trunk, found), self._reflogs
        wanted = [self._logged[commit] for commit in found if commit in self._logged]
        for name in {each.worktree for each in wanted if each.worktree}:
            replay.run(reflogs.heads[name], partial(reflogs.origin, name))
        # A branch's log still has a reset that was made in another worktree, or in a removed one.
        for log in reflogs.branches.values():
            if any(move.new in found and move.creates for move in log):
                replay.run(log, lambda position, log=log: log[position].old)  # type: ignore[misc]
        return replay

    @cached_property
    def trunk(self) -> list[str]:
        try:
            return [tip] if (tip := known_trunk(self._repo)) else []
        except NicelyError:
            return []

    @cached_property
    def _pool(self) -> list[str]:
        """Commits off trunk that any branch holds or once held. Receipts may be fetched later."""
        refs = self._repo.refs("refs/heads", "refs/remotes")
        former = refs and self._repo.run(
            "rev-list", "-g", f"-{_SEARCHED_COMMITS}", "--remotes", "--branches"
        )
        moves = (move for log in self._reflogs.heads.values() for move in log)
        tips = {*refs.values(), *(former or "").split(), *(move.new for move in moves)}
        return self._objects.range(self._objects.commits(tips), self.trunk, _SEARCHED_COMMITS)
