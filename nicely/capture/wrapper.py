"""A `git` to lead a session's PATH, which keeps the ref trace from breaking `git branch`."""

import os
import re
import shlex
from pathlib import Path

from nicely.git.repo import Repo
from nicely.system import home


def environment(repo: Repo) -> dict[str, str]:
    folder = repo.state / "bin"
    if re.search(r"[:$`\\]", str(folder)):  # PATH and BASH_ENV cannot quote these
        return {}
    aliases = [
        f" | {found[1]}"
        for name, value in repo.config.items()
        if (found := re.fullmatch(r"alias\.([\w-]+)", name))
        and re.match(r"(branch|bundle|checkout|stash|switch|worktree)\b", value)
    ]
    script = Path(__file__).with_name("git.sh").read_text()
    _keep(folder / "git", script.replace("@ALIASES@", "".join(aliases)))
    # A login shell may set PATH afresh. Bash reads this file after it has.
    _keep(folder / "login", f"! shopt -q login_shell || PATH={shlex.quote(str(folder))}:$PATH\n")
    return {
        "PATH": os.pathsep.join([str(folder), *os.get_exec_path()]),
        "BASH_ENV": os.environ.get("BASH_ENV") or str(folder / "login"),
    }


def _keep(file: Path, text: str) -> None:
    if not (os.access(file, os.X_OK) and file.read_bytes() == os.fsencode(text)):
        home.write(file, os.fsencode(text))
        file.chmod(0o700)
