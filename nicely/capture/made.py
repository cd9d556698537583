"""The commits that were made in this clone, and when."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from nicely.git.reflog import Move, Reflogs
from nicely.git.repo import ZERO, Repo


class Made(NamedTuple):
    commit: str
    second: int
    """The time in the reflog, or else in the commit. `GIT_COMMITTER_DATE` can set both."""
    written: float | None
    """When its object was written, unless that has been packed since."""
    worktree: str | None = None
    """None if no worktree's reflog has it."""
    message: str = ""
    """What the reflog says. It is empty if none does."""
    remade: bool = False
    """Whether it was made twice, as within one second. `written` is then the later time."""

    @property
    def latest(self) -> float:
        return self.written or self.second + 1

    @property
    def earliest(self) -> float:
        """The soonest that it can have read the index. An editor may have been open for long."""
        is_prompt = self.written and self.written - self.second < 2 and not self.remade
        return self.written if self.written and is_prompt else self.second

    @property
    def is_copy(self) -> bool:
        """Whether Git made it from other commits, with no chance to edit it."""
        step = Move(ZERO, self.commit, self.message).step
        return step in ("pick", "cherry-pick") or ": Merge made by " in self.message


def logged(repo: Repo, reflogs: Reflogs) -> dict[str, Made]:
    """Return the commits that a reflog shows to have been made here, each log's in order."""
    logs: Iterable[tuple[str | None, list[Move]]]
    logs = [*reflogs.heads.items(), *((None, log) for log in reflogs.branches.values())]
    found: dict[str, Made] = {}
    for worktree, log in logs:
        for move in log:
            if move.new not in found and move.creates:
                when = _written(repo, move.new)
                found[move.new] = Made(move.new, move.second, when, worktree, move.message)
            elif move.creates and worktree:
                found[move.new] = found[move.new]._replace(remade=True)
    return found


def unlogged(repo: Repo, commit: str) -> Made:
    return Made(commit, repo.objects.commit(commit).commit_time, _written(repo, commit))


def _written(repo: Repo, commit: str) -> float | None:
    try:
        return os.stat(f"{repo.objects_dir}/{commit[:2]}/{commit[2:]}").st_mtime_ns / 1e9
    except OSError:
        return None
