"""A change cut into pieces that can be recognised later, such as one added line.

An edit and a commit are cut in the same way, and matching.py finds the pieces of one in the other.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pygit2 import GitError, Object, Odb, Oid
from pygit2.enums import FileMode

from nicely.capture.partial_history import PartialHistory
from nicely.capture.snapshots import Version
from nicely.git import lines
from nicely.system import limits
from nicely.system.errors import Unavailable

_WORDS = re.compile(r"\w+")
_OPERATORS = re.compile(rb"[-+*/%<>=!&|^~]")
_NEIGHBOURS_SEARCHED = 50
_RENAMES_COMPARED = 10_000
OPAQUE = "opaque"


class Piece(NamedTuple):
    kind: Literal["added", "deleted", "replaced", "seam", "file"]
    """A `seam` is where lines were deleted. A `file` piece is a change that has no lines."""
    text: str
    """A line's words alone, which a formatter leaves as they are; or else its punctuation."""
    above: str = ""
    below: str = ""
    """These are the words of the nearest lines that have any."""
    number: int = 0
    """An added line's number. The pieces of one hunk's deletion share a negative one."""
    exact: bytes = b""

    @property
    def is_wordy(self) -> bool:
        return self.kind in ("seam", "file") or bool(_WORDS.match(self.text))


class Difference(NamedTuple):
    path: str
    old: Version | None
    new: Version | None


class Cut(NamedTuple):
    files: dict[str, list[Piece]]
    renamed: dict[str, str]
    """This maps a file's new path to its old one."""


class Cutter:
    """Cuts changes whose files are in the repository or among the snapshots."""

    def __init__(self, objects: PartialHistory, snapshots: Path) -> None:
        self._objects = objects
        self._stores = [Odb(str(snapshots)), objects.odb] if snapshots.is_dir() else [objects.odb]
        self._text = lru_cache(maxsize=16)(self._read)
        self.commit = lru_cache(maxsize=256)(self._commit)

    def version(self, commit: str | None, path: str) -> Version | None:
        try:
            return _version(commit and self._objects.entry(self._objects.tree(commit), path))
        except Unavailable:
            return None

    def differences(self, commit: str) -> list[Difference]:
        """Return the files that a commit has changed from its first parent."""
        changes = self._objects.own_changes(commit)
        return [Difference(path, _version(old), _version(new)) for path, old, new in changes]

    def parts_of_stash(self, stash: str) -> list[str]:
        """Return the commits that hold a stash's worktree, its index and its untracked files."""
        return [stash, *self._objects.parents(stash)[1:]] if self._objects.has(stash) else []

    def as_new(self, commit: str, path: str) -> list[Piece]:
        """Return the pieces of a commit's file, as if it had no past."""
        return self.cut([Difference(path, None, self.version(commit, path))]).files[path]

    def removed(self, commit: str) -> set[bytes]:
        """Return the lines that a commit takes away, those of deleted files included."""
        own = self.commit(commit).files
        deleted = (
            old for path, old, new in self.differences(commit) if old and not new and path in own
        )
        found = {line for old in deleted for line in (self._text(old) or b"").split(b"\n")}
        return found | {p.exact for pieces in own.values() for p in pieces if p.number < 0}

    def cut(self, differences: Iterable[Difference], *, patient: bool = True) -> Cut:
        changed = {each.path: each for each in differences if each.old != each.new}
        renamed = self._renames(list(changed.values()))
        files = {}
        for path, (_, old, new) in changed.items():
            if new is None:
                files[path] = [Piece("file", "deleted")]
            else:
                files[path] = [Piece("file", "created")] if old is None else []
                files[path] += self._pieces(
                    changed[renamed[path]].old if path in renamed else old, new, patient
                )
        return Cut(files, renamed)

    def _commit(self, commit: str) -> Cut:
        """Return a commit's own change. For a merge, that is what it has from no parent."""
        changed = self.differences(commit)
        others = [
            [Difference(path, self.version(parent, path), new) for path, _, new in changed]
            for parent in self._objects.parents(commit)[1:]
        ]
        same = {each.path for differences in others for each in differences if each.old == each.new}
        own = self.cut([each for each in changed if each.path not in same], patient=False)
        for differences in others:
            own = shared(
                own, self.cut([e for e in differences if e.path not in same], patient=False)
            )
        return own

    def _pieces(self, old: Version | None, new: Version, patient: bool) -> list[Piece]:
        found = [Piece("file", "mode")] if old and new.mode and old.mode != new.mode else []
        if old and new.id and old.id == new.id:
            return found
        before, after = self._text(old) if old else b"", self._text(new)
        if after is None or before is None:
            return [Piece("file", f"{OPAQUE} {new.id}")]
        if old and before == after:
            return [*found, Piece("file", "line ends")]
        return [*found, *_line_pieces(before, after, patient)]

    def _renames(self, changed: Sequence[Difference]) -> dict[str, str]:
        """Pair each new file with a deleted one that it shares half of its lines with."""
        gone = {each.path: each.old for each in changed if each.old and not each.new}
        come = {each.path: each.new for each in changed if each.new and not each.old}
        by_id = {version.id: path for path, version in gone.items() if version.id}
        found = {path: by_id[version.id] for path, version in come.items() if version.id in by_id}
        left = [path for path in come if path not in found]
        counted = cache(lambda version: Counter((self._text(version) or b"").split(b"\n")[:-1]))
        for path in left if 0 < len(left) * len(gone) <= _RENAMES_COMPARED else ():
            mine = counted(come[path])
            share, source = max(
                ((mine & counted(old)).total() / max(mine.total(), counted(old).total(), 1), name)
                for name, old in gone.items()
            )
            if share >= 0.5:
                found[path] = source
        return found

    def _read(self, version: Version) -> bytes | None:
        """Return a text file's content, or None for anything else and for what is not here."""
        if version.id and version.mode in (FileMode.BLOB, FileMode.BLOB_EXECUTABLE):
            id = Oid(hex=version.id)
            for store in self._stores:
                try:
                    if store.read_header(id)[1] > limits.SNAPSHOT_FILE:
                        break
                    data = store.read(id)[1]
                    return None if b"\0" in data[:8000] else lines.plain(data)
                except (KeyError, GitError):
                    continue
        return None


def shared(one: Cut, other: Cut) -> Cut:
    """Return those pieces of a change that another change to the same result also has."""

    def identity(piece: Piece) -> object:
        return piece.number if piece.kind == "added" else (piece.kind == "file", piece.text)

    files = {}
    for path in one.files.keys() & other.files.keys():
        theirs = set(map(identity, other.files[path]))
        if kept := [piece for piece in one.files[path] if identity(piece) in theirs]:
            files[path] = kept
    return Cut(files, one.renamed)


def without(one: Cut, other: Cut) -> Cut:
    """Return a change less the pieces that another has, to the letter, in the same files."""
    files = dict(one.files)
    for path in files.keys() & other.files.keys():
        theirs = {(piece.kind == "added", piece.text, piece.exact) for piece in other.files[path]}
        files[path] = [p for p in files[path] if (p.kind == "added", p.text, p.exact) not in theirs]
    return Cut({path: pieces for path, pieces in files.items() if pieces}, one.renamed)


def operators(line: bytes) -> bytes:
    """Return the signs in a line that carry meaning, which no formatter changes."""
    return b"".join(_OPERATORS.findall(line))


def words(text: str) -> str:
    return " ".join(_WORDS.findall(text.casefold()))


def _version(entry: Object | str | None) -> Version | None:
    return Version(str(entry.id), int(entry.filemode)) if isinstance(entry, Object) else None


class _Side:
    """One version of a file. Its lines are put into words only where that is asked for."""

    def __init__(self, data: bytes) -> None:
        self._lines = data.split(b"\n")[:-1]
        self._words = cache(lambda index: words(self._lines[index].decode(errors="replace")))

    def nearest(self, index: int, step: int) -> str:
        """Return the words of the first line that has any, from that one on in one direction."""
        end = max(-1, min(len(self._lines), index + step * _NEIGHBOURS_SEARCHED))
        return next(filter(None, map(self._words, range(index, end, step))), "")

    def piece(
        self, kind: Literal["added", "deleted", "replaced"], index: int, number: int
    ) -> Piece:
        line = self._lines[index]
        text = self._words(index) or b"".join(line.split()).decode(errors="replace")
        above, below = self.nearest(index - 1, -1), self.nearest(index + 1, 1)
        return Piece(kind, text, above, below, number, line)


def _line_pieces(before: bytes, after: bytes, patient: bool) -> Iterator[Piece]:
    old, new = _Side(before), _Side(after)
    for count, hunk in enumerate(lines.hunks(before, after, patient=patient), 1):
        yield from (new.piece("added", index, index + 1) for index in hunk.new)
        for index in hunk.old:
            yield old.piece("replaced" if hunk.new else "deleted", index, -count)
        if not hunk.new:
            around = new.nearest(hunk.new.start - 1, -1), new.nearest(hunk.new.start, 1)
            yield Piece("seam", "\n".join(around), number=-count)
