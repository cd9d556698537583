"""Put a `git` wrapper first on a session's PATH, so the ref trace does not break `git branch`."""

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
    _write_if_changed(folder / "git", script.replace("@ALIASES@", "".join(aliases)))
    # A login shell may set PATH afresh. Bash reads this file after it has.
    login = f"! shopt -q login_shell || PATH={shlex.quote(str(folder))}:$PATH\n"
    _write_if_changed(folder / "login", login)
    return {
        "PATH": os.pathsep.join([str(folder), *os.get_exec_path()]),
        "BASH_ENV": os.environ.get("BASH_ENV") or str(folder / "login"),
    }


def _write_if_changed(file: Path, text: str) -> None:
    if not (os.access(file, os.X_OK) and file.read_bytes() == os.fsencode(text)):
        home.write(file, os.fsencode(text))
        file.chmod(0o700)
