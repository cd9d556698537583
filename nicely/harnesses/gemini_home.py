"""Build a stand-in for Gemini CLI's home, made of links to the real one.

Gemini CLI has no flag for a hook, and reads a system settings file only if root owns it. Its home
is the one place left where a launch can add something without editing the user's files.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

VARIABLE = "GEMINI_CLI_HOME"

_ORIGIN = ".nicely-origin"
_LOGIN = (".env", "oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_STATE = ("settings.json", "trustedFolders.json", "installation_id", "state.json")
_SESSIONS = ("tmp", "history")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)


def real() -> Path:
    """Return the user's own Gemini CLI home, even inside a session that runs in a stand-in."""
    home = Path(os.environ.get(VARIABLE) or Path.home()).absolute()
    return (home / _ORIGIN).readlink() if (home / _ORIGIN).is_symlink() else home


def settings() -> dict[str, Any]:
    try:
        text = (real() / ".gemini/settings.json").read_text("utf-8")
        found = json.loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def fill(home: Path) -> None:
    """Fill `home` so that it works as the real one does, but has its own list of extensions."""
    (home / ".gemini").mkdir(parents=True)
    (home / _ORIGIN).symlink_to(real())
    theirs, ours = real() / ".gemini", home / ".gemini"
    for name in _SESSIONS:
        (theirs / name).mkdir(parents=True, exist_ok=True)
    (ours / "extensions").mkdir()
    _link(home, real(), [".agents", ".env"])
    _link(ours, theirs, [*_LOGIN, *_STATE, *os.listdir(theirs)])
    extensions = [entry.name for entry in (theirs / "extensions").glob("*")]
    _link(ours / "extensions", theirs / "extensions", extensions)


def _link(folder: Path, original: Path, names: list[str]) -> None:
    """Link each name to the original, even if absent: a first login then reaches the real home."""
    for name in names:
        if not os.path.lexists(folder / name):
            (folder / name).symlink_to(original / name)
