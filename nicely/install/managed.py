"""Files that `adopt` keeps up to date until somebody edits them. A last line holds their hash."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

_MARK = "`nicely adopt` updates this file unless you edit it. It was {}."
_MARKED = re.compile(r"(?s)(.*\n)[^\n]*updates this file unless you edit it\. It was (\w+)\.[^\n]*")


def renewed(
    root: Path, texts: Mapping[str, str], notices: list[str], *, overwrite: bool
) -> dict[Path, bytes]:
    """Return those of the files that are new, or out of date and safe to write."""
    wanted, kept = {}, []
    for name, text in texts.items():
        file, mark = root / name, _MARK.format(_digest(text))
        if file.exists() and not overwrite:
            found = _MARKED.fullmatch(file.read_text("utf-8-sig", "replace").rstrip())
            if found and found[2] == _digest(text):
                continue
            if not found or found[2] != _digest(found[1]):
                kept.append(name)
                continue
        comment = f"<!-- {mark} -->" if file.suffix == ".md" else f"# {mark}"
        wanted[file] = f"{text}\n{comment}\n".encode()
    if kept:
        notices.append(
            f"Left out of date, as you may have edited them: {', '.join(kept)}. "
            "`nicely adopt --overwrite` writes them anew."
        )
    return wanted


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode()).hexdigest()[:12]
