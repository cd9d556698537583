"""The git commands that put other commits' changes into a worktree, and leave no reflog entry.

What they bring in is nobody's edit, and the next commit is made from those commits.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from nicely.git.reflog import Reflogs
from nicely.git.repo import Repo

_COMMAND = re.compile(r"\bgit\s+(?:-[Cc]\s+\S+\s+|--\S+\s+)*([a-z-]+)([^;&|)\n]*)")
_BRANCHING = frozenset({"-b", "-B", "-t", "--track", "--orphan"})
_MOST_NAMES = 20


class Import(NamedTuple):
    time: float
    worktree: str | None
    kind: Literal["squash", "files", "stash"]
    revisions: list[str]
    """As they were typed, until they are `resolved`."""


def in_command(command: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the verb and arguments of each git command in a shell command, as JSON quoted it."""
    for found in _COMMAND.finditer(command.replace("\\n", "\n")):
        yield found[1], [word.strip("\\\"'") for word in found[2].split()]


def of(verb: str, arguments: Sequence[str], time: float, worktree: str | None) -> Import | None:
    """Return what a git command brings in, if anything."""
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    flags = {word for word in arguments[:cut] if word.startswith("-")}
    sources = [flag.partition("=")[2] for flag in flags if flag.startswith("--source=")]
    names = [word.rpartition("..")[2] for word in arguments[:cut] if word not in flags] + sources
    if verb == "stash":
        # One that is popped is seen to go. One that is applied is named by its position.
        position = re.fullmatch(r"(?:stash@\{)?(\d{1,9})\}?", names[-1]) if names else None
        applies = names[:1] == ["apply"]
        return (
            Import(time, worktree, "stash", [position[1] if position else "0"]) if applies else None
        )
    if "--squash" in flags and verb in ("merge", "pull"):
        return Import(time, worktree, "squash", names if verb == "merge" else [])
    has_paths = len(names) > 1 or (bool(names) and cut < len(arguments))
    if verb in ("checkout", "reset") and has_paths and not _makes_a_branch(flags):
        return Import(time, worktree, "files", names[:1])
    if verb == "cherry-pick" or (verb == "restore" and (sources or {"-s", "--source"} & flags)):
        return Import(time, worktree, "files", names) if names else None
    return None


def resolved(brought: Import, repo: Repo, reflogs: Reflogs) -> Import:
    """Return the import with commits for its names. A branch may have been deleted by now."""
    names = [name for name in brought.revisions if not re.match(r"(HEAD|@)($|[~^@])", name)]
    found = (repo.find(name) or reflogs.last_tip(name) for name in names[:_MOST_NAMES])
    commits = [commit for commit in found if commit]
    return brought._replace(revisions=commits)


def _makes_a_branch(flags: set[str]) -> bool:
    return any(flag in _BRANCHING or re.fullmatch("-[a-z]+[bB]", flag) for flag in flags)
