"""The clone's private record of who made which edit, kept until long after it is committed.

Holding it open is the lock on recording, and what is written counts only if all of that succeeds.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nicely.capture.pieces import Piece, operators
from nicely.system import limits
from nicely.system.errors import Unavailable

_WAIT_SECONDS = 120
_TABLES = """
    create table if not exists edits (
        session text, worktree text, path blob, typed int, made real, gone real, shelved int,
        used_by text, kind text, text text, above text, below text, signs blob, place int);
    create index if not exists by_path on edits (path);
    create index if not exists by_place on edits (place) where place is not null;
    create index if not exists waiting on edits (gone, path) where used_by is null;
    create index if not exists by_age on edits (made);
    create table if not exists facts (kind text, name text, value text, made real,
        primary key (kind, name)) without rowid;
"""
_COLUMNS = (
    "rowid, session, worktree, path, typed, made, gone, used_by, kind, text, above, below, 0, signs"
)


class Edit(NamedTuple):
    id: int
    session: str
    worktree: str
    path: str
    typed: bool
    """Whether an edit tool made it. A shell command may only have fetched it from elsewhere."""
    made: float
    gone: float | None
    """When its file was first seen to be clean again, unless a stash could explain that."""
    used_by: str | None
    """The commit that it went into."""
    piece: Piece
    """Of its exact text, only the operators are kept."""


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute
        self._run_many = database.executemany

    def fact(self, kind: str, name: str = "") -> str | None:
        query = "select value from facts where kind = ? and name = ?"
        return next((row[0] for row in self._run(query, (kind, name))), None)

    def facts(self, kind: str) -> dict[str, str]:
        return dict(self._run("select name, value from facts where kind = ?", (kind,)))

    def keep(self, kind: str, values: dict[str, str]) -> None:
        rows = [(kind, name, value, time.time()) for name, value in values.items()]
        self._run_many("insert or replace into facts values (?, ?, ?, ?)", rows)

    def forget(self, kind: str) -> None:
        self._run("delete from facts where kind = ?", (kind,))

    def add(
        self,
        session: str,
        worktree: str,
        path: str,
        pieces: Iterable[Piece],
        typed: bool,
        at: float,
    ) -> None:
        about = session, worktree, os.fsencode(path), typed, at
        rows = [(*about, *piece[:4], operators(piece.exact), _place(piece)) for piece in pieces]
        self._run_many("insert into edits values (?,?,?,?,?, null,0,null, ?,?,?,?,?,?)", rows)

    def follow_rename(self, worktree: str, old: str, new: str) -> None:
        self._run(
            "insert into edits select session, worktree, ?, typed, made, gone, shelved, used_by,"
            " kind, text, above, below, signs, place from edits"
            " where path = ? and worktree = ? and kind != 'file' and gone is null",
            (os.fsencode(new), os.fsencode(old), worktree),
        )

    def settle(self, worktree: str, path: str, gone: float | None) -> None:
        """Note that a file is clean again. With None, its edits may only have been set aside."""
        self._run(
            "update edits set gone = ?, shelved = ?"
            " where path = ? and worktree = ? and gone is null and not shelved",
            (gone, gone is None, os.fsencode(path), worktree),
        )

    def use(self, edits: Collection[int], commit: str) -> None:
        self._run_many("update edits set used_by = ? where rowid = ?", [(commit, e) for e in edits])

    def of_file(self, path: str) -> list[Edit]:
        return self._edits("path = ? order by rowid", [os.fsencode(path)])

    def alike(self, pieces: Iterable[Piece], most: int) -> list[Edit]:
        """Return the newest edits, to any file, that added each line between the same two."""
        places = {place for piece in pieces if (place := _place(piece)) is not None}
        return [
            e
            for at in places
            for e in self._edits("place = ? order by rowid desc limit ?", [at, most])
        ]

    def waiting_files(self, since: float) -> list[str]:
        """Return the files with edits that were neither committed nor discarded by then."""
        query = (
            "select distinct path from edits where used_by is null and (gone is null or gone >= ?)"
        )
        return [os.fsdecode(path) for (path,) in self._run(query, (since,))]

    def oldest(self) -> float | None:
        """Return when the oldest edit that is kept was made."""
        oldest: float | None = self._run("select min(made) from edits").fetchone()[0]
        return oldest

    def prune(self) -> None:
        expired = time.time() - limits.EDIT_DAYS * 24 * 3600
        self._run("delete from facts where made < ?", (expired,))
        self._run("delete from edits where made < ?", (expired,))
        (excess,) = self._run("select count(*) - ? from edits", (limits.EDITED_LINES,)).fetchone()
        if excess > 0:  # what still awaits a commit is the last to go
            order = "order by used_by is null and gone is null, rowid limit ?"
            self._run(
                f"delete from edits where rowid in (select rowid from edits {order})", (excess,)
            )

    def _edits(self, condition: str, values: Sequence[Any]) -> list[Edit]:
        rows = self._run(f"select {_COLUMNS} from edits where {condition}", values)
        return [
            Edit(id, session, worktree, os.fsdecode(path), typed, made, gone, used, Piece(*piece))
            for id, session, worktree, path, typed, made, gone, used, *piece in rows
        ]


@contextmanager
def opened(folder: Path) -> Iterator[Ledger]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = folder / "ledger.sqlite"
    try:
        with closing(sqlite3.connect(file, _WAIT_SECONDS, isolation_level=None)) as database:
            database.executescript(f"pragma auto_vacuum = full; begin immediate; {_TABLES}")
            yield Ledger(database)
            database.execute("commit")
    except sqlite3.Error as error:
        damaged = error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        fix = f"mv {file} {file}.damaged" if damaged else None
        raise Unavailable(
            "edits", f"Cannot use the record of edits, {file}: {error}.", fix
        ) from None


def _place(piece: Piece) -> int | None:
    if piece.kind != "added" or not piece.is_wordy:
        return None
    named = f"{piece.above}\n{piece.text}\n{piece.below}".encode()
    return int.from_bytes(hashlib.blake2b(named, digest_size=7).digest())
