"""The worktrees of a repository, by the names that Git keeps their own files under."""

import contextlib
import os
from pathlib import Path

from nicely.git.repo import Repo

MAIN = "."


def worktrees(repo: Repo) -> dict[str, Path]:
    """Return the top of each worktree that still exists."""
    found = {MAIN: top} if (top := main_top(repo)) else {}
    for pointer in repo.common_dir.glob("worktrees/*/gitdir"):
        with contextlib.suppress(OSError):
            named = pointer.parent / os.fsdecode(pointer.read_bytes().rstrip(b"\n"))
            found[pointer.parent.name] = named.resolve(strict=True).parent
    return found


def main_top(repo: Repo) -> Path | None:
    if repo.git_dir == repo.common_dir and repo.root:
        return repo.root
    if repo.common_dir.name == ".git":
        return repo.common_dir.resolve().parent
    configured = repo.config.get("core.worktree")  # as a submodule has
    return (repo.common_dir / configured).resolve() if configured else None


def git_dir(repo: Repo, name: str) -> Path:
    return repo.common_dir if name == MAIN else repo.common_dir / "worktrees" / name


def head(name: str) -> str:
    """Return the revision that means a worktree's HEAD from any other."""
    return "main-worktree/HEAD" if name == MAIN else f"worktrees/{name}/HEAD"
