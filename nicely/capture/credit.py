"""Who wrote each line of a new commit: by the commits that it was made from, and by the ledger."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from nicely.capture.ledger import Edit, Ledger
from nicely.capture.lineage import Sources
from nicely.capture.made import Made
from nicely.capture.matching import Match, match
from nicely.capture.partial_history import PartialHistory
from nicely.capture.pieces import OPAQUE, Cutter, Piece
from nicely.capture.sources import Tracer
from nicely.check import writers
from nicely.check.writers import Written
from nicely.receipts.types import Author

_BRANCH_SEARCHED = 50
_LINES_OF_A_COPY = 3
"""Text from elsewhere counts as copied from this many lines on. Fewer may agree by chance."""


@dataclass
class Credit:
    edited: dict[str, Written] = field(default_factory=dict)
    """What each session's recorded edits put into the commit, by the session's ID."""
    inherited: dict[Author, Written] = field(default_factory=dict)
    """What each writer of the commits that it was made from still has in it."""
    whole: bool = True
    """Whether that is all that the commit changes."""


class _Inherited(NamedTuple):
    piece: Piece
    writers: list[Author]
    time: float


class Creditor:
    def __init__(
        self,
        objects: PartialHistory,
        cutter: Cutter,
        ledger: Ledger,
        worktrees: Mapping[str, Path],
        known: Callable[[str], Mapping[Author, Written]],
        when: Callable[[str], Made],
        tracer: Tracer,
    ) -> None:
        """`known` gives the writers of an earlier commit, and `when` says when it was made."""
        self._objects, self._cutter, self._ledger = objects, cutter, ledger
        self._worktrees, self._known, self._when = worktrees, known, when
        self._vanished = lru_cache(maxsize=1)(self._read_vanished)
        self._tracer, self._branch = tracer, lru_cache(maxsize=1)(self._read_branch)
        self._has_edits = ledger.oldest() is not None

    def credit(self, made: Made, sources: Sources, *, recorded: bool) -> Credit:
        """`recorded` says whether all of its sources have receipts, and so need no ledger."""
        earlier = self._objects.commits(sorted(sources.authored | sources.brought))
        only_inherits = not self._has_edits or (made.is_copy and recorded)
        if only_inherits and not any(map(self._known, earlier)):
            return Credit(whole=False)
        if only_inherits and len(earlier) == 1 and self._has_same_files(made.commit, earlier[0]):
            return Credit(inherited=dict(self._known(earlier[0])), whole=False)
        credit, own, used = Credit(), self._cutter.commit(made.commit), set[int]()
        inheritable = self._inheritable(earlier)
        moved = [each for path in inheritable.keys() - own.files for each in inheritable[path]]
        for path, pieces in own.files.items():
            if len(pieces) > 1:  # that a file is new says nothing once it has lines
                pieces = [piece for piece in pieces if piece != Piece("file", "created")]
            known = inheritable.get(path) or []
            known = [*known, *moved] if not known or path in own.renamed else known
            explained, brought = set[int](), dict[int, float]()
            for piece, position, _ in match(pieces, [each.piece for each in known]):
                source = known[position]
                for author in source.writers:
                    _add(credit.inherited.setdefault(author, {}), path, piece)
                    explained.add(piece.number)
                if source.piece.exact == piece.exact:
                    brought[piece.number] = min(source.time, brought.get(piece.number, math.inf))
            found = [] if only_inherits else self._edits(made, path, own.renamed, pieces, explained)
            for piece, edit in found:
                # A line that a commit had before a shell command put it there was only fetched.
                if edit.typed or edit.made <= brought.get(piece.number, math.inf):
                    _add(credit.edited.setdefault(edit.session, {}), path, piece)
                    explained.add(piece.number)
                used.add(edit.id)
            if not only_inherits:
                every = self._cutter.as_new(made.commit, path) if path in own.renamed else pieces
                for piece, author in self._moved(made, every, explained):
                    _add(credit.inherited.setdefault(author, {}), path, piece)
            credit.whole &= explained.issuperset(p.number for p in pieces if _needs_a_writer(p))
        self._ledger.use(used, made.commit)
        return credit

    def _has_same_files(self, commit: str, source: str) -> bool:
        return sorted(self._cutter.differences(commit)) == sorted(self._cutter.differences(source))

    def _inheritable(self, commits: Iterable[str]) -> dict[str, list[_Inherited]]:
        found: dict[str, list[_Inherited]] = {}
        for commit in commits:
            known, time = self._known(commit), self._when(commit).latest
            for path, pieces in self._cutter.commit(commit).files.items():
                here = {
                    a: lines for a, w in known.items() if (lines := writers.of(w, path)) is not None
                }
                for piece in pieces:
                    wrote = [a for a in here if piece.kind != "added" or piece.number in here[a]]
                    found.setdefault(path, []).append(_Inherited(piece, wrote, time))
        return found

    def _edits(
        self,
        made: Made,
        path: str,
        renamed: Mapping[str, str],
        pieces: Sequence[Piece],
        inherited: set[int],
    ) -> list[tuple[Piece, Edit]]:
        """Return the recorded edits that one file of a commit holds, each with its piece."""
        near = [
            edit
            for name in dict.fromkeys([path, renamed.get(path, path)])
            for edit in self._ledger.of_file(name)
            if _is_open(edit, made) and made.worktree in (None, edit.worktree)
        ]
        near += self._under_former_names(made, pieces, renamed.get(path))
        found = _convincing(match(pieces, [edit.piece for edit in near]), near)
        if not found and (_is_opaque(pieces) or _is_opaque(edit.piece for edit in near)):
            # It has no lines to compare, or a filter has turned them into something else.
            return [(piece._replace(kind="file"), edit) for edit in near for piece in pieces[:1]]
        typed = {piece.number for piece, edit in found if edit.typed} | inherited
        unsure = [piece for piece in pieces if piece.number not in typed]
        matched = {piece.number for piece, _ in found}
        far = list(self._copied(made, path, unsure, matched, {edit.id for edit in near}))
        return [*found, *_convincing(match(unsure, [edit.piece for edit in far]), far)]

    def _under_former_names(
        self, made: Made, pieces: Sequence[Piece], known: str | None
    ) -> Iterator[Edit]:
        """Yield the edits to files that became this one in a way that Git does not see."""
        added = {piece.text: piece for piece in pieces if piece.kind == "added" and piece.is_wordy}
        for name, edits in self._vanished(made).items():
            wordy = [edit.piece for edit in edits if edit.piece.is_wordy]
            kept = [piece for piece in wordy if piece.text in added]
            mostly = kept and len(kept) >= min(len(wordy), len(added)) - len(kept)
            if name != known and (
                mostly or any(_has_a_neighbour_of(added[p.text], p) for p in kept)
            ):
                yield from edits

    def _read_vanished(self, made: Made) -> dict[str, list[Edit]]:
        """Return the lines that await a commit in each file that no longer exists."""
        top = self._worktrees.get(made.worktree or "")
        return {
            name: [
                e
                for e in self._ledger.of_file(name)
                if e.piece.kind == "added" and _is_open(e, made)
            ]
            for name in self._ledger.waiting_files(made.earliest)
            if not (os.path.lexists(top / name) if top else self._cutter.version(made.commit, name))
        }

    def _moved(
        self, made: Made, pieces: Sequence[Piece], explained: set[int]
    ) -> Iterator[tuple[Piece, Author]]:
        """Yield the lines that an earlier commit of the branch added somewhere else.

        `git blame` loses track of such a line, as it does of a file renamed with many changes.
        """
        unknown = [
            p for p in pieces if p.kind == "added" and p.is_wordy and p.number not in explained
        ]
        known, removed = self._branch(made) if unknown else ([], set())
        for piece, position, _ in match(unknown, [each.piece for each in known]):
            earlier = known[position]
            if piece.exact in removed or _has_a_neighbour_of(piece, earlier.piece):
                yield from ((piece, author) for author in earlier.writers)

    def _read_branch(self, made: Made) -> tuple[list[_Inherited], set[bytes]]:
        """Return the lines that the commits below this one added, and those since taken away."""
        branch = self._objects.range([made.commit], self._tracer.trunk, _BRANCH_SEARCHED)
        written = self._inheritable(filter(self._known, branch[:-1])).values()
        known = [each for lines in written for each in lines if each.piece.kind == "added"]
        return known, set().union(*map(self._cutter.removed, branch if known else ()))

    def _copied(
        self, made: Made, path: str, pieces: Sequence[Piece], matched: set[int], near: set[int]
    ) -> Iterator[Edit]:
        """Yield the edits to other files, worktrees and branches that these lines are a copy of."""
        numbers = {piece[:4]: piece.number for piece in pieces}
        landed = cache(
            lambda commit: self._objects.has(commit) and self._objects.reaches(made.commit, commit)
        )
        hits: dict[tuple[str, str, str, bool], set[int]] = {}
        for edit in self._ledger.alike(pieces):
            is_open = _is_open(edit, made)
            if edit.id in near or edit.made > made.latest or edit.piece[:4] not in numbers:
                continue
            if is_open or not (edit.used_by and landed(edit.used_by)):
                origin = edit.session, edit.worktree, edit.path, is_open
                hits.setdefault(origin, set()).add(numbers[edit.piece[:4]])
        for (session, worktree, name, is_open), lines in hits.items():
            # A stash can carry even one line to the same file in another worktree.
            if len(lines) >= _LINES_OF_A_COPY or (is_open and name == path and lines - matched):
                for edit in self._ledger.of_file(name):
                    same = (edit.session, edit.worktree) == (session, worktree)
                    if same and edit.id not in near and edit.made <= made.latest:
                        yield edit


def _is_open(edit: Edit, made: Made) -> bool:
    """Return whether the edit was waiting to be committed when that commit was made."""
    in_time = edit.made <= made.latest and (edit.gone is None or edit.gone >= made.earliest)
    return in_time and edit.used_by in (None, made.commit)


def _convincing(matches: Sequence[Match], edits: Sequence[Edit]) -> list[tuple[Piece, Edit]]:
    """Leave out a session whose only matches could be chance, unless it wrote nothing more."""
    solid = {edits[found.earlier].session for found in matches if found.solid}
    wordy = {e.session for e in edits if e.piece.kind == "added" and e.piece.is_wordy}
    pairs = ((found.piece, edits[found.earlier]) for found in matches)
    return [
        (piece, edit) for piece, edit in pairs if edit.session in solid or edit.session not in wordy
    ]


def _has_a_neighbour_of(one: Piece, other: Piece) -> bool:
    return not {one.above, one.below}.isdisjoint({other.above, other.below} - {""})


def _is_opaque(pieces: Iterable[Piece]) -> bool:
    return any(piece.kind == "file" and piece.text.startswith(OPAQUE) for piece in pieces)


def _needs_a_writer(piece: Piece) -> bool:
    return piece.kind in ("seam", "file") or (piece.kind == "added" and bool(piece.text))


def _add(written: Written, path: str, piece: Piece) -> None:
    lines = written.setdefault(writers.name(path), set())
    if piece.kind == "added":
        lines.add(piece.number)
