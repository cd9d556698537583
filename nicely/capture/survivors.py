"""Which of the ledger's edits have survived into one commit."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from nicely.capture.ledger import Edit, Ledger
from nicely.capture.made import Made
from nicely.capture.matching import match, share_a_neighbour
from nicely.capture.partial_history import PartialHistory
from nicely.capture.pieces import OPAQUE, Cutter, Piece

_LINES_OF_A_COPY = 3
"""Text from elsewhere counts as copied from this many lines on. Fewer may agree by chance."""
_COMMON = 20
"""A line that is in more files than this says nothing about where it came from."""
_WORDS_OF_A_LONG_LINE = 5
_NO_LINE = Piece("seam", "", number=-sys.maxsize)
"""Stands for a change that makes its session an author, but gives it no line."""


class Survivors:
    def __init__(
        self, made: Made, top: Path | None, objects: PartialHistory, cutter: Cutter, ledger: Ledger
    ) -> None:
        """`top` is the worktree that the commit was made in, if that still exists."""
        self._made, self._top, self._cutter, self._ledger = made, top, cutter, ledger
        self._is_below = cache(lambda c: objects.has(c) and objects.reaches(made.commit, c))

    def in_file(
        self, path: str, old_path: str, pieces: Sequence[Piece], inherited: set[int]
    ) -> list[tuple[Piece, Edit]]:
        """Return the edits that one file holds, each with its piece.

        `inherited` are the numbers of the pieces that the commit's sources explain.
        """
        names = dict.fromkeys([path, old_path])
        near = [edit for name in names for edit in self._open(name)]
        near += [
            e
            for name in self._former_names(pieces)
            if name not in names
            for e in self._vanished[name]
        ]
        found = _convincing(pieces, near)
        found += [(_NO_LINE, edit) for edit in _left_a_mark(pieces, near, found)]
        # Where there are no lines to compare, any edit to the file may be in it.
        opaque = near if _is_opaque(pieces) else [e for e in near if _is_opaque([e.piece])]
        found += [(piece._replace(kind="file"), edit) for edit in opaque for piece in pieces[:1]]
        certain = {piece.number for piece, edit in found if edit.typed} | inherited
        unsure = [piece for piece in pieces if piece.number not in certain]
        matched = {piece.number for piece, _ in found}
        far = list(self._copied(path, unsure, matched, {edit.id for edit in near}))
        return [*found, *_convincing(unsure, far)]

    def removing(self, path: str, texts: set[str]) -> list[Edit]:
        """Return the edits that took those lines, which a source had added, out of a file."""
        removals = (e for e in self._open(path) if e.piece.kind in ("deleted", "replaced"))
        return [edit for edit in removals if edit.piece.is_wordy and edit.piece.text in texts]

    def _open(self, path: str) -> list[Edit]:
        """Return a file's edits that awaited the commit, less removals that were undone."""
        here = (e for e in self._ledger.of_file(path) if self._made.worktree in (None, e.worktree))
        edits = [edit for edit in here if self._is_open(edit)]
        added = {edit.piece[1:4]: edit.made for edit in edits if edit.piece.kind == "added"}
        return [e for e in edits if e.piece.kind == "added" or added.get(e.piece[1:4], 0) <= e.made]

    def _is_open(self, edit: Edit) -> bool:
        """Return whether the edit was waiting to be committed when the commit was made."""
        made = self._made
        in_time = edit.made <= made.latest and (edit.gone is None or edit.gone >= made.earliest)
        return in_time and edit.used_by in (None, made.commit)

    def _former_names(self, pieces: Sequence[Piece]) -> Iterator[str]:
        """Yield the files that became this one in a way that Git does not see as a rename."""
        added = {piece.text: piece for piece in pieces if piece.kind == "added" and piece.is_wordy}
        kept, beside = Counter[str](), set[str]()
        for text, piece in added.items():
            places = self._vanished_lines.get(text, {})
            for name, earlier in places.items() if len(places) <= _COMMON else ():
                kept[name] += 1
                beside.update([name] if share_a_neighbour(piece, earlier) else ())
        for name, lines in kept.items():
            wrote = sum(edit.piece.is_wordy for edit in self._vanished[name])
            if name in beside or 2 * lines >= min(wrote, len(added)):
                yield name

    @cached_property
    def _vanished(self) -> dict[str, list[Edit]]:
        """The lines that await a commit in each file that no longer exists."""
        top, commit = self._top, self._made.commit
        return {
            name: [
                e
                for e in self._ledger.of_file(name)
                if e.piece.kind == "added" and self._is_open(e)
            ]
            for name in self._ledger.waiting_files(self._made.earliest)
            if not (os.path.lexists(top / name) if top else self._cutter.version(commit, name))
        }

    @cached_property
    def _vanished_lines(self) -> dict[str, dict[str, Piece]]:
        found: dict[str, dict[str, Piece]] = {}
        for name, edits in self._vanished.items():
            for edit in edits:
                found.setdefault(edit.piece.text, {})[name] = edit.piece
        return found

    def _copied(
        self, path: str, pieces: Sequence[Piece], matched: set[int], near: set[int]
    ) -> Iterator[Edit]:
        """Yield the edits to other files, worktrees and branches that these lines are a copy of."""
        numbers, latest = {piece[:4]: piece.number for piece in pieces}, self._made.latest
        hits: dict[tuple[str, str, str, bool], set[int]] = {}
        for edit in self._ledger.alike(pieces, _COMMON):
            if edit.id in near or edit.made > latest or edit.piece[:4] not in numbers:
                continue
            if (is_open := self._is_open(edit)) or not (
                edit.used_by and self._is_below(edit.used_by)
            ):
                origin = edit.session, edit.worktree, edit.path, is_open
                hits.setdefault(origin, set()).add(numbers[edit.piece[:4]])
        for (session, worktree, name, is_open), lines in hits.items():
            # A stash can carry even one line to the same file in another worktree.
            if len(lines) >= _LINES_OF_A_COPY or (is_open and name == path and lines - matched):
                for edit in self._ledger.of_file(name):
                    same = (edit.session, edit.worktree) == (session, worktree)
                    if same and edit.id not in near and edit.made <= latest:
                        yield edit


def _convincing(pieces: Sequence[Piece], edits: Sequence[Edit]) -> list[tuple[Piece, Edit]]:
    """Match them, but leave out a session whose lines are all gone except by chance."""
    matches = match(pieces, [edit.piece for edit in edits]) if edits else []
    solid = {edits[found.earlier].session for found in matches if found.solid}
    unproven = {e.session for e in edits if e.piece.kind == "added" and e.piece.is_wordy} - solid
    pairs = ((found.piece, edits[found.earlier]) for found in matches)
    return [(piece, edit) for piece, edit in pairs if edit.session not in unproven]


def _left_a_mark(
    pieces: Sequence[Piece], edits: Sequence[Edit], found: Sequence[tuple[Piece, Edit]]
) -> Iterator[Edit]:
    """Yield the edits of other sessions that shaped the added lines without leaving one whole."""
    named = {edit.session for _, edit in found}
    others = [edit for edit in edits if edit.session not in named]
    added = (
        [piece for piece in pieces if piece.kind == "added" and piece.is_wordy] if others else []
    )
    adjacent = {"\n".join(pair) for p in added for pair in ((p.above, p.text), (p.text, p.below))}
    beside = {side: piece for piece in added for side in ((1, piece.above), (-1, piece.below))}
    own = {(edit.session, edit.piece.text) for edit in others if edit.piece.kind == "added"}
    deleting = {
        (e.session, e.made)
        for e in others
        if e.piece.kind == "deleted" and e.piece.is_wordy and (e.session, e.piece.text) not in own
    }
    old_words: dict[float, set[str]] = {}
    for edit in (edit for edit in others if edit.piece.kind == "replaced"):
        old_words.setdefault(edit.made, set()).update(edit.piece.text.split())
    for edit in others:
        piece = edit.piece
        # It deleted somebody else's new line from among the others.
        if (
            piece.kind == "seam"
            and piece.text in adjacent
            and (edit.session, edit.made) in deleting
        ):
            yield edit
        # Somebody has changed a word or so of its line, and left the words that it brought.
        now = beside.get((1, piece.above)) or beside.get((-1, piece.below))
        if piece.kind == "added" and now:
            wrote, kept = set(piece.text.split()), set(now.text.split())
            brought = wrote - old_words.get(edit.made, set())
            if (
                len(wrote & kept) >= _WORDS_OF_A_LONG_LINE
                and _mostly(wrote, kept)
                and _mostly(brought, kept)
            ):
                yield edit


def _mostly(words: set[str], kept: set[str]) -> bool:
    return 4 * len(words & kept) >= 3 * len(words) > 0


def _is_opaque(pieces: Iterable[Piece]) -> bool:
    return any(piece.kind == "file" and piece.text.startswith(OPAQUE) for piece in pieces)
