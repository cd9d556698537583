"""Which traced git process made which commit, judged by where and when each of them ran.

Where two processes cannot be told apart, both are named.
"""

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from nicely.capture import made
from nicely.capture.made import Made
from nicely.capture.partial_history import PartialHistory
from nicely.capture.trace import Process
from nicely.git import worktrees
from nicely.git.reflog import Reflogs
from nicely.git.repo import Repo

# A file's time comes from a clock that ticks at least a hundred times a second.
_TICK = 0.011


class Committers:
    def __init__(self, repo: Repo, reflogs: Reflogs, logged: Mapping[str, Made]) -> None:
        self._repo, self._reflogs, self._logged = repo, reflogs, logged
        self._objects = PartialHistory(repo)
        self._names = {str(top): name for name, top in reflogs.worktrees.items()}
        self._unlogged = cache(self._read_unlogged)
        self.certain: dict[str, str] = {}
        """This maps a commit to the one process that can have made it."""

    def worktree(self, process: Process) -> str | None:
        return self._names.get(process.worktree)

    def is_elsewhere(self, process: Process) -> bool:
        """Return whether it ran in another repository. A folder that is gone may have been ours."""
        return not self.worktree(process) and os.path.exists(f"{process.worktree}/.git")

    def match(self, processes: Sequence[tuple[Process, str | None]]) -> dict[str, list[Made]]:
        """Return each process's commits. Each comes with where HEAD stood at its launch."""
        ours = [(p, head) for p, head in processes if p.may_commit and not self.is_elsewhere(p)]
        fetches = [p for p, _ in processes if p.verb == "unpack-objects"]
        since = min((int(process.start) for process, _ in ours), default=0)
        recent = [each for each in self._logged.values() if each.latest + _TICK >= since]
        found = {p.id: self._candidates(p, head, recent, fetches, since) for p, head in ours}
        ended = [process for process, _ in ours if process.code is not None]
        for run in _overlapping([p for p in ended if p.made_exactly_one], found):
            self._untangle(run, found, recent)
        return {
            id: [each for each in commits if self.certain.get(each.commit, id) == id]
            for id, commits in found.items()
        }

    def _candidates(
        self,
        process: Process,
        head: str | None,
        recent: Sequence[Made],
        fetches: Sequence[Process],
        since: int,
    ) -> list[Made]:
        where = self.worktree(process)
        possible = [
            each
            for each in recent
            if where is None or each.worktree in (where, None)
            if self.certain.get(each.commit, process.id) == process.id
        ]
        timely = [each for each in possible if _was_at_work(process, each.written)]
        # The reflog's second is weak evidence, so the verb must agree and the commit must be new.
        roughly = [
            each
            for each in possible
            if each.worktree == where
            and int(process.start) <= each.second <= process.end
            and any(verb in each.message.partition(":")[0] for verb in process.verbs)
            and not (head and self._objects.has(head) and self._objects.reaches(head, each.commit))
        ]
        packed = [each for each in roughly if each.written is None]
        log = self._reflogs.heads.get(where or "", ())
        if not any(int(process.start) <= move.second <= process.end for move in log):
            timely += [
                each
                for each in self._unlogged(since)
                if _was_at_work(process, each.written) and each.second >= int(process.start)
                if not any(_was_at_work(fetch, each.written) for fetch in fetches)
            ]
        if found := [*packed, *timely] or (roughly if process.code is not None else []):
            return found
        # Its commit was packed, and no reflog of a worktree has it any longer.
        homeless = (*possible, *self._unlogged(since)) if process.made_exactly_one else ()
        return [
            each
            for each in homeless
            if each.written is None
            and each.worktree is None
            and int(process.start) <= each.second <= process.end
        ]

    def _untangle(
        self, run: Sequence[Process], found: dict[str, list[Made]], recent: Sequence[Made]
    ) -> None:
        """Pair `git commit`s that overlap in one worktree with their commits, if the counts agree.

        Each reads HEAD and then the index, and fails if HEAD has moved by its end. So those that
        succeed have read the index in the order of their commits.
        """
        claimed = {each.commit for process in run for each in found[process.id]}
        commits = [each for each in recent if each.commit in claimed]
        if len(commits) == len(claimed) == len(run):
            pairs = list(zip(run, commits, strict=True))
            if all(each in found[process.id] for process, each in pairs):
                for process, each in pairs:
                    found[process.id], self.certain[each.commit] = [each], process.id

    def _read_unlogged(self, since: int) -> list[Made]:
        """Return the new commits that no reflog explains, as after a worktree has been removed."""
        logs = [*self._reflogs.heads.values(), *self._reflogs.branches.values()]
        tips = {move.new for log in logs for move in log if move.second >= since}
        asked = "\n".join([*tips, *map(worktrees.head, self._reflogs.worktrees)]).encode()
        flags = f"--max-age={since} --ignore-missing --branches --stdin".split()
        listed = self._repo.run("rev-list", *flags, stdin=asked).split()
        return [made.unlogged(self._repo, sha) for sha in listed[::-1] if sha not in self._logged]


def _was_at_work(process: Process, written: float | None) -> bool:
    """Return whether the process can have written a file that bears this time."""
    if written is None or not process.start - _TICK <= written <= process.end + 0.001:
        return False
    return not any(began < written < ended - _TICK for began, ended in process.waits.values())


def _overlapping(
    processes: Collection[Process], found: Mapping[str, list[Made]]
) -> Iterator[list[Process]]:
    """Yield the runs of processes, each in one worktree, that share candidates."""
    run: list[Process] = []
    claimed: set[Made] = set()
    for process in sorted(processes, key=lambda p: (p.worktree, p.read_index or math.inf)):
        if run and (process.worktree != run[0].worktree or claimed.isdisjoint(found[process.id])):
            yield run
            run, claimed = [], set()
        run.append(process)
        claimed.update(found[process.id])
    yield run
