"""The snapshots that tool_hook.sh leaves in the clone: taking, reading and pruning them."""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nicely import harnesses
from nicely.git import worktrees
from nicely.git.repo import Repo
from nicely.git.run import unquoted
from nicely.system import home, limits

KINDS = ("before", "after", "stop")
_MODES = {"file": 0o100644, "program": 0o100755, "unread": 0}
_OBJECT_ID = re.compile("[0-9a-f]{40}")
_BACKLOG = 200
_LONGEST_HOOK_SECONDS = 600


class Version(NamedTuple):
    """A file at one moment. Its ID is empty if it was not read, like a link or a large file."""

    id: str
    mode: int


class Snapshot(NamedTuple):
    worktree: str
    files: dict[str, Version | None]
    """The files that a tool named, or else all that differ from HEAD. None means absent."""
    whole: bool
    head: str | None
    stashes: list[str]
    """Newest first, and then the one that a rebase or a merge has made by itself."""
    staged: dict[str, str]
    """The ID of each file that the index has otherwise than HEAD."""
    unmerged: list[str]
    written: list[str]
    """The unread files that have been written since the last whole snapshot."""


class Event(NamedTuple):
    """One run of the hook."""

    time: float
    kind: str
    """`before` or `after` a tool call, or `stop` at the end of a turn or of a launch."""
    harness: str
    session: str
    parent: str
    """The session that started this one as a subagent, where the harness tells them apart."""
    launch: str
    call: str
    background: bool
    command: str
    proposal: str
    snapshots: list[Snapshot]


class EventFile(NamedTuple):
    written: int
    """In nanoseconds. The clock is coarse, so the process ID breaks ties."""
    process: int
    path: str


def folder(repo: Repo) -> Path:
    return repo.state / "edits"


def script(repo: Repo) -> Path:
    return repo.state / "tool-hook"


def install(repo: Repo) -> None:
    """Put the hook into the clone. The package's own copy may lie in the work tree."""
    for name in ("events", "objects"):
        folder(repo).mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder(repo) / name).mkdir(exist_ok=True)
    tops = worktrees.worktrees(repo)
    outside = [
        place
        for place in os.get_exec_path()
        if os.path.isabs(place) and not any(Path(place).is_relative_to(t) for t in tops.values())
    ]
    text = Path(__file__).with_name("tool_hook.sh").read_text()
    for name, value in {
        "GIT": shutil.which("git", path=os.pathsep.join(outside)) or "",
        "MAIN_WORKTREE": tops.get(worktrees.MAIN, ""),
        "MOST_FILES": limits.SNAPSHOT_FILES,
        "LARGEST_FILE": limits.SNAPSHOT_FILE,
    }.items():
        text = text.replace(f"@{name}@", shlex.quote(str(value)))
    if not script(repo).exists() or script(repo).read_bytes() != os.fsencode(text):
        home.write(script(repo), os.fsencode(text))


def commands(repo: Repo, harness: str, launch: str = "") -> dict[str, str]:
    """Return the command for each kind of event. One that failed or spoke could block the agent.

    It names its script by the full path. It runs wherever the agent has gone, and a search from
    there could find a script that the agent had put in the work tree.
    """
    find = f"f={shlex.quote(str(script(repo)))}"
    if project := not launch and harnesses.get(harness).signs.project:  # the clone may move
        find += f'; [ -f "$f" ] || f=${project}/.git/nicely/{script(repo).name}'
    arguments = {kind: shlex.join([harness, kind, launch]) for kind in KINDS}
    return {
        kind: f'({find}; set -- "$f" {words}; . "$f") >/dev/null 2>&1; exit 0'
        for kind, words in arguments.items()
    }


def take(
    repo: Repo, kind: str, session: str, launch: str, where: str, command: str = ""
) -> Event | None:
    """Take a snapshot on behalf of a launch, as a harness's hook does around a shell command."""
    payload = {"session_id": session, "cwd": where, "command": command}
    with subprocess.Popen(
        ["/bin/sh", "-c", commands(repo, "shell", launch)[kind]],
        stdin=subprocess.PIPE,
        cwd=where if os.path.isdir(where) else repo.common_dir,
    ) as hook:
        hook.communicate(json.dumps(payload, ensure_ascii=False).encode(errors="surrogateescape"))
    return of_process(repo, hook.pid, launch)


def of_process(repo: Repo, process: int, launch: str) -> Event | None:
    """Return the event that a hook has just left, under the first free number from its ID."""
    files = []
    with contextlib.suppress(FileNotFoundError):
        for number in itertools.count(process):
            path = folder(repo) / "events" / str(number)
            files.append(EventFile(path.stat().st_mtime_ns, number, str(path)))
    events = (event for file in sorted(files, reverse=True) if (event := read(file)))
    return next((event for event in events if event.launch == launch), None)


def are_due(repo: Repo, however_few: bool = False) -> bool:
    """Return whether snapshots have piled up, or a commit may have taken up recorded edits."""
    if not os.access(folder(repo), os.W_OK):  # there are none, or this runs in a sandbox
        return False
    waiting = len(listed(repo))
    if waiting > (0 if however_few else _BACKLOG):
        return True
    try:
        return (folder(repo) / "watching").read_text() != head_logs(repo)
    except FileNotFoundError:
        return waiting > 0


def head_logs(repo: Repo) -> str:
    """Return a text that changes whenever a commit is made in any worktree."""
    places = [repo.common_dir, *sorted(repo.common_dir.glob("worktrees/*"))]
    files = (place / name for place in places for name in ("logs/HEAD", "reftable/tables.list"))
    return repr([(found.st_mtime_ns, found.st_size) for found in _stats(files)])


def watch(repo: Repo, logs: str | None) -> None:
    """Have the next command record if the logs are no longer these. None ends that."""
    file = folder(repo) / "watching"
    file.write_text(logs) if logs else file.unlink(missing_ok=True)


def listed(repo: Repo) -> list[EventFile]:
    """Return the files of the events, oldest first."""
    found = []
    with contextlib.suppress(FileNotFoundError), os.scandir(folder(repo) / "events") as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError, ValueError):
                found.append(EventFile(entry.stat().st_mtime_ns, int(entry.name), entry.path))
    return sorted(found)


def read(file: EventFile) -> Event | None:
    """Return the event, or None if its hook has not finished."""
    try:
        with open(file.path, "rb") as opened:
            text = os.fsdecode(opened.read())
    except FileNotFoundError:
        return None
    if not text.endswith("\nend\n"):
        return None
    header, *bodies = text.removesuffix("\nend\n").split("\nworktree ")
    said = defaultdict[str, str](str)
    for name, _, value in (line.partition(" ") for line in header.split("\n")):
        said[name] += value
    return Event(
        file.written / 1e9,
        kind=said["event"],
        harness=said["harness"],
        session=said["session"],
        parent=said["parent"],
        launch=said["launch"],
        call=said["call"],
        background=bool(said["background"]),
        command=said["command"],
        proposal=said["proposal"],
        snapshots=[snapshot for body in bodies if (snapshot := _snapshot(body))],
    )


def prune(repo: Repo, done: Collection[EventFile], needed: Collection[str], began: float) -> None:
    """Delete the events that are recorded, and the contents that no later one can need."""
    for file in done:
        Path(file.path).unlink(missing_ok=True)
    for file in (left := listed(repo)):
        if time.time() - file.written / 1e9 > _LONGEST_HOOK_SECONDS:
            Path(file.path).unlink(missing_ok=True)
    # A hook that finds its content stored already renews that file's time.
    before = min([began, *(file.written / 1e9 - _LONGEST_HOOK_SECONDS for file in left)])
    for stored in folder(repo).glob("objects/*/*"):
        with contextlib.suppress(FileNotFoundError):
            if stored.parent.name + stored.name not in needed and stored.stat().st_mtime < before:
                stored.unlink()


def size(repo: Repo) -> int:
    return sum(found.st_size for found in _stats(filter(Path.is_file, folder(repo).rglob("*"))))


def _stats(files: Iterable[Path]) -> Iterable[os.stat_result]:
    for file in files:
        with contextlib.suppress(OSError):
            yield file.stat()


@lru_cache(maxsize=4)
def _snapshot(body: str) -> Snapshot | None:
    """Parse one worktree's part of an event. Most are the same as the one before."""
    worktree, *rest = body.split("\n")
    pairs = [line.partition(" ")[::2] for line in rest]
    said = {name: value for name, value in pairs if name in ("head", "named")}
    if not said.keys() & {"head", "named"}:
        return None  # `git status` failed
    ids = (value for name, value in pairs if name == "id")
    files: dict[str, Version | None] = {}
    for kind, quoted in pairs:
        path = unquoted(quoted).removeprefix("./")
        if kind == "absent":
            files[path] = None
        elif kind in _MODES:
            id = next(ids, "") if _MODES[kind] else ""
            files[path] = Version(_object_id(id), _MODES[kind])
    return Snapshot(
        worktree,
        files,
        whole="head" in said,
        head=_object_id(said.get("head", "")) or None,
        stashes=[value for name, value in pairs if name == "stash" and _object_id(value)],
        staged={unquoted(v[41:]): _object_id(v[:40]) for name, v in pairs if name == "staged"},
        unmerged=[unquoted(value) for name, value in pairs if name == "unmerged"],
        written=[v for name, v in pairs if name == "written" and (files.get(v) or ("",))[0] == ""],
    )


def _object_id(text: str) -> str:
    return text if _OBJECT_ID.fullmatch(text) else ""
