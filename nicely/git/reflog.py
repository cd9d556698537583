"""The recent moves of each worktree's HEAD and of each recent branch."""

import contextlib
import re
from typing import NamedTuple

from nicely.git import worktrees
from nicely.git.repo import ZERO, Repo

_CREATES = re.compile(
    r"(commit( \(.*?\))?|am|revert):( |$)|cherry-pick:( (?!fast-forward$)|$)"
    r"|(rebase|pull)((?!: ).)* \((pick|squash|fixup|reword|edit|continue|merge)\):( |$)"
    r"|(merge|pull|rebase)((?!: ).)*: (Merge made by |In-index merge$)"
)
_STEP = re.compile(r"(?:rebase|pull)(?:(?!: ).)*? \((\w+)\)(?::|$)|(cherry-pick|am|reset):")
_ENTRY = re.compile(r"^(\S+)@\{(\d+)\} ([0-9a-f]{40}) ?(.*)$", re.M)
_BRANCHES = 100


class Move(NamedTuple):
    old: str
    new: str
    message: str
    second: int = 0

    @property
    def creates(self) -> bool:
        """Whether Git made the new commit in this move, and did not just find it."""
        return bool(_CREATES.match(self.message))

    @property
    def step(self) -> str | None:
        """The step of a rebase that this is, or else `cherry-pick`, `am` or `reset`."""
        found = _STEP.match(self.message)
        return found and (found[1] or found[2])


class Reflogs:
    def __init__(self, repo: Repo, most: int) -> None:
        """Read the newest entries. A branch's log outlives that of the worktree that moved it."""
        self._repo = repo
        self.worktrees = worktrees.worktrees(repo)
        newest = f"--sort=-committerdate --count={_BRANCHES} --format=%(refname) refs/heads"
        branches = repo.run("for-each-ref", *newest.split()).split()
        heads = {name: worktrees.head(name) for name in self.worktrees}
        logs = self._read([*heads.values(), *branches], most)
        self.heads = {name: logs.pop(ref, []) for name, ref in heads.items()}
        self.branches = logs

    def origin(self, worktree: str, start: int) -> str:
        """Return the tip that a rebase rewrites, given the position of its first move."""
        log = self.heads[worktree]
        end = next((m for m in log[start + 1 :] if m.step in ("finish", "abort", "start")), None)
        if end is None:
            for file in worktrees.git_dir(self._repo, worktree).glob("rebase-*/orig-head"):
                with contextlib.suppress(OSError):
                    return file.read_text().strip()
        elif end.step == "abort":
            return end.new
        else:  # `git rebase UPSTREAM BRANCH` starts from another commit than HEAD
            for move in self.branches.get(end.message.rpartition(" ")[2], ()):
                if move.new == end.new and move.step == "finish":
                    return move.old
        return log[start].old

    def last_tip(self, branch: str) -> str | None:
        """Return where a branch stood when HEAD last left it. That outlives the branch."""
        left = f"checkout: moving from {branch} to "
        moves = [m for log in self.heads.values() for m in log if m.message.startswith(left)]
        return max(reversed(moves), key=lambda move: move.second).old if moves else None

    def _read(self, refs: list[str], most: int) -> dict[str, list[Move]]:
        flags = f"-g -{most} --date=unix --no-show-signature --no-notes --encoding=none"
        flags += " --ignore-missing"
        listed = refs and self._repo.run("log", *flags.split(), "--format=%gD %H %gs", *refs, "--")
        logs: dict[str, list[Move]] = {}
        for ref, second, new, message in reversed(_ENTRY.findall(listed or "")):
            log = logs.setdefault(ref, [])
            log.append(Move(log[-1].new if log else ZERO, new, message, int(second)))
        return logs
