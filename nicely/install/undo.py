"""Edit the user's files, and remember each edit so that every byte can be put back."""

import codecs
import contextlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from nicely.git.repo import Repo
from nicely.system import home


class _FileEdit(BaseModel):
    """This records one edited file. Its contents are kept as Latin-1, one character a byte."""

    before: str | None
    after: str | None = None
    folders: list[str] = []
    """These folders were made for the file, innermost first."""
    lines: list[str] = []
    settings: list[dict[str, Any]] = []


_EDITS = TypeAdapter(dict[str, _FileEdit])


class Undo:
    def __init__(self, repo: Repo) -> None:
        self._file, self._common_dir = repo.state / "hooks-undo.json", repo.common_dir
        self._edits = _EDITS.validate_json(self._file.read_bytes() if self._file.exists() else "{}")

    def write(
        self,
        file: Path,
        data: bytes,
        line: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        """Write the file. `line` or `settings` is our addition, to remove if others edit it too."""
        with self.changing(file) as edit:
            edit.lines += [line] if line else []
            edit.settings += [settings] if settings else []
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    @contextmanager
    def changing(self, file: Path) -> Iterator[_FileEdit]:
        missing = (folder for folder in file.parents if not folder.exists())
        new = [os.path.relpath(folder, self._common_dir) for folder in missing]
        name = os.path.relpath(file, self._common_dir)
        now = _content(file)
        edit = self._edits.setdefault(name, _FileEdit(before=now, after=now, folders=new))
        edit.before = _undone(now, edit)
        yield edit
        edit.after = _content(file)
        home.write(self._file, _EDITS.dump_json(self._edits))

    def files(self) -> list[Path]:
        """Return the files that still hold something of ours."""
        files = {Path(os.path.normpath(self._common_dir / n)): e for n, e in self._edits.items()}
        return [f for f, edit in files.items() if _undone(now := _content(f), edit) != now]

    def all(self) -> list[str]:
        restored = []
        for name, edit in reversed(self._edits.items()):
            file = Path(os.path.normpath(self._common_dir / name))
            now = _content(file)
            if (wanted := _undone(now, edit)) != now:
                file.unlink() if wanted is None else file.write_bytes(wanted.encode("latin-1"))
                restored.append(str(file))
            with contextlib.suppress(OSError):
                for folder in edit.folders:
                    (self._common_dir / folder).rmdir()
        self._file.unlink(missing_ok=True)
        return restored


def styled(settings: object, like: bytes) -> bytes:
    """Return JSON with the indent, line ends and byte order mark of the file that it replaces."""
    indent = re.search(rb'\n([ \t]+)"', like)
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    lines = f"{text}\n".replace("\n", "\r\n" if b"\r\n" in like else "\n")
    mark = codecs.BOM_UTF8 if like.startswith(codecs.BOM_UTF8) else b""
    return mark + lines.encode(errors="backslashreplace")


def _content(file: Path) -> str | None:
    return file.read_bytes().decode("latin-1") if file.exists() else None


def _undone(text: str | None, edit: _FileEdit) -> str | None:
    """Return the earlier text or, if someone has edited it since, theirs without our additions."""
    if text == edit.after:
        return edit.before
    if text is None:
        return None
    for line in edit.lines:
        text = text.replace(line, "", 1)
    for ours in edit.settings:
        with contextlib.suppress(ValueError):
            data = text.encode("latin-1")
            theirs = json.loads(data)
            if (left := _minus(theirs, ours)) != theirs:
                text = styled(left, data).decode("latin-1")
    return text


def _minus(theirs: Any, ours: Any) -> Any:
    if isinstance(theirs, list) and isinstance(ours, list):
        return [item for item in theirs if item not in ours]
    if isinstance(theirs, dict) and isinstance(ours, dict):
        left = {
            name: _minus(value, ours[name]) if name in ours else value
            for name, value in theirs.items()
        }
        return {
            name: value for name, value in left.items() if name not in ours or value not in ([], {})
        }
    return theirs
