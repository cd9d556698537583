"""Every witness of where a commit came from: the journal, its message, the reflogs, its content."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from nicely.capture.journal import Event, Journal, Move
from nicely.capture.lineage import Replay, Sources
from nicely.capture.partial_history import PartialHistory
from nicely.capture.similarity import Similarity
from nicely.git.remote import known_trunk
from nicely.git.repo import ZERO, Repo
from nicely.system.errors import NicelyError

_CITED = re.compile(rb"^(?:commit |\(cherry picked from commit )([0-9a-f]{40})\)?$", re.M)
_REFLOG_ENTRIES = 2000
_SEARCHED_COMMITS = 2000


class Tracer:
    def __init__(self, repo: Repo, recorded: Callable[[str], bool], expected: int) -> None:
        self._repo = repo
        self._objects = PartialHistory(repo)
        self._recorded = recorded
        self._entries = _REFLOG_ENTRIES + 4 * expected
        self._similarity = Similarity(self._objects)

    def trace(self, journal: Journal, commits: Collection[str]) -> dict[str, Sources]:
        found = self._replay(journal.events, commits)
        for commit in commits:
            sources = found.setdefault(commit, Sources())
            sources.replaces |= journal.rewrote.get(commit, set())
            sources.replaces |= journal.staged.get(self._objects.parent(commit) or "", set())
            if commit in sources.replaces:  # remade within the second, so its past is elsewhere
                sources.exact, sources.search = False, True
        self._complete(found, [commit for commit in commits if not found[commit].exact])
        self._through_unrecorded(found)
        for commit, sources in found.items():
            sources.replaces.discard(commit)
            sources.resembles -= {commit, *sources.replaces}
            sources.drops -= {commit, *sources.replaces}
        return found

    def made_here(self, commit: str) -> bool:
        return commit in self._logged_as_made

    @cached_property
    def _logged_as_made(self) -> set[str]:
        return {move.new for log in self._reflogs for move in log if move.creates}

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
            level = {source: Sources(search=True) for source in unrecorded}
            self._complete(level, unrecorded)
            outside |= level
        for sources in found.values() if outside else ():
            queue = list(sources.replaces)
            for source in queue:
                if earlier := outside.get(source):
                    queue.extend(earlier.replaces - sources.replaces)
                    sources.add(earlier)

    def _complete(self, found: dict[str, Sources], commits: Collection[str]) -> None:
        for log in self._reflogs if commits else ():
            for commit, more in self._replay(log, set(commits)).items():
                found[commit].add(more)
                found[commit].search |= more.search and not found[commit].replaces
        for commit in commits:
            cited = map(bytes.decode, _CITED.findall(self._objects.commit(commit).raw_message))
            found[commit].replaces |= {
                sha for sha in cited if self._objects.commits([sha]) or self._recorded(sha)
            }
            if found[commit].search and len(self._objects.parents(commit)) < 2:
                found[commit].add(self._search(commit))

    def _search(self, commit: str) -> Sources:
        """Return the sources of a copy that no ref move explains, by its stamp and content."""
        similarity, reaches = self._similarity, self._objects.reaches

        def apart(found: set[str]) -> set[str]:
            return {o for o in found if not reaches(commit, o) and not reaches(o, commit)}

        stamped = apart(similarity.same_stamp(commit, self._pool))
        found = similarity.found_in(commit, self._pool, None if stamped else self._trunk)
        same, alike = map(apart, found)
        # Git itself copies a commit's author, date and subject, which is as good as its word.
        return Sources(same | similarity.same_subject(commit, stamped), alike | stamped)

    def _replay(self, events: Iterable[Event], wanted: Collection[str]) -> dict[str, Sources]:
        return Replay(self._objects, self._similarity, self._trunk, wanted).run(events)

    @cached_property
    def _trunk(self) -> list[str]:
        try:
            return [tip] if (tip := known_trunk(self._repo)) else []
        except NicelyError:
            return []

    @cached_property
    def _pool(self) -> list[str]:
        """Commits off trunk that any branch holds or once held. Receipts may be fetched later."""
        refs = self._repo.refs("refs/heads", "refs/remotes")
        logged = (
            self._repo.run("rev-list", "-g", f"-{self._entries}", "--remotes", "--branches")
            if refs
            else ""
        )
        tips = {
            *refs.values(),
            *logged.split(),
            *(move.new for log in self._reflogs for move in log),
        }
        return self._objects.range(self._objects.commits(tips), self._trunk, _SEARCHED_COMMITS)

    @cached_property
    def _reflogs(self) -> list[list[Move]]:
        """The recent moves of each HEAD and branch. A branch's log outlives its worktree's."""
        flags = f"-g -{self._entries} --no-show-signature --no-notes --exclude=refs/* --all"
        listed = self._repo.run("log", *flags.split(), "--branches", "--format=%gD %H %gs", "--")
        logs: dict[str, list[Move]] = {}
        for entry in reversed(listed.split("\n") if listed else []):
            selector, new, message = entry.split(" ", 2)
            log = logs.setdefault(selector.partition("@{")[0], [])
            log.append(Move("HEAD", log[-1].new if log else ZERO, new, message))
        return list(logs.values())
