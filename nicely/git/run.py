"""Running the git program, in an environment that cannot change what it reports."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from nicely.system import secrets
from nicely.system.errors import Unavailable

_DROPPED = re.compile(r"GIT_(INDEX_FILE|DIR|WORK_TREE|PREFIX|.*_PATHSPECS)")
_FIXED = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_REPLACE_REF_BASE": "refs/nicely/none/",  # before 2.42, core.useReplaceRefs beats the above
    "GIT_GRAFT_FILE": f"{os.devnull}/none",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "C",  # a few decisions read git's messages
}


class GitFailed(Unavailable):
    def __init__(self, verb: str, stderr: bytes) -> None:
        self.stderr = stderr.decode(errors="replace")
        said = [line for line in self.stderr.splitlines() if line and not line.startswith("hint:")]
        super().__init__("git", secrets.redact(f"git {verb} failed: " + "\n".join(said[:12])))


def git(
    *args: str,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    detached: bool = False,
) -> bytes:
    """Return git's output. `detached` lets a short write finish even if we are killed."""
    inherited = {name: value for name, value in os.environ.items() if not _DROPPED.fullmatch(name)}
    if inherited.get("GIT_TRACE2_EVENT") == inherited.get("NICELY_JOURNAL", ""):
        del inherited["GIT_TRACE2_EVENT"]  # our own work is no part of the session around us
    try:
        child = subprocess.Popen(
            ["git", *args],
            cwd=cwd,
            env={**inherited, **_FIXED, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=detached,
        )
    except FileNotFoundError:
        if cwd and not cwd.is_dir():
            raise Unavailable("no-folder", f"The folder {cwd} no longer exists.") from None
        raise Unavailable("no-git", "git is not installed, or not on PATH.") from None
    with child:
        try:
            out, err = child.communicate(stdin)
        except BaseException:
            child.terminate()  # unlike a kill, this lets git remove its locks
            raise
    if child.returncode:
        verb = next((arg for arg in args if arg[0] != "-" and "=" not in arg), "")
        raise GitFailed(verb, err or out or f"it ended with code {child.returncode}".encode())
    return out


def unquoted(path: str) -> str:
    """Return a path that git may have printed in quotes, with escapes as in C."""
    if not path.startswith('"'):
        return path
    return os.fsdecode(
        os.fsencode(path[1:-1]).decode("unicode_escape", "replace").encode("latin-1", "replace")
    )
