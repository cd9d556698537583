"""Who wrote each line of a new commit: by the commits that it was made from, and by the ledger."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from nicely.capture.ledger import Ledger
from nicely.capture.lineage import Sources
from nicely.capture.made import Made
from nicely.capture.matching import match, share_a_neighbour
from nicely.capture.partial_history import PartialHistory
from nicely.capture.pieces import Cutter, Piece, operators
from nicely.capture.survivors import Survivors
from nicely.check import writers
from nicely.check.writers import Written
from nicely.receipts.types import Author

_BRANCH_SEARCHED = 50
_EQUAL_LINES = 20


@dataclass
class Credit:
    edited: dict[str, Written] = field(default_factory=dict)
    """What each session's recorded edits put into the commit, by the session's ID."""
    inherited: dict[Author, Written] = field(default_factory=dict)
    """What each writer of the commits that it was made from still has in it."""
    whole: bool = True
    """Whether that is all that the commit changes."""


class _Earlier(NamedTuple):
    """A piece of an earlier commit."""

    piece: Piece
    writers: list[Author]
    time: float


class Creditor:
    def __init__(
        self,
        objects: PartialHistory,
        cutter: Cutter,
        ledger: Ledger,
        known: Callable[[str], Mapping[Author, Written]],
        when: Callable[[str], Made],
        trunk: Callable[[], list[str]],
    ) -> None:
        """`known` gives the writers of an earlier commit, and `when` says when it was made."""
        self._objects, self._cutter, self._ledger = objects, cutter, ledger
        self._known, self._when, self._trunk = known, when, trunk
        self._branch, self._removed = lru_cache(1)(self._read_branch), cache(cutter.removed)
        self._has_edits = ledger.oldest() is not None

    def credit(self, made: Made, top: Path | None, sources: Sources, *, recorded: bool) -> Credit:
        """`recorded` says whether all of its sources have receipts. A copy then needs no ledger."""
        earlier = {
            commit: min(self._when(commit).latest, sources.brought.get(commit, math.inf))
            for commit in self._objects.commits(sorted({*sources.authored, *sources.brought}))
        }
        if self._has_edits and not (made.is_copy and recorded):
            survivors = Survivors(made, top, self._objects, self._cutter, self._ledger)
            return self._by_pieces(made.commit, earlier, survivors)
        if not any(map(self._known, earlier)):
            return Credit(whole=False)
        changes = (sorted(self._cutter.differences(commit)) for commit in (made.commit, *earlier))
        if len(earlier) == 1 and next(changes) == next(changes):
            return Credit(inherited=dict(self._known(*earlier)), whole=False)
        return self._by_pieces(made.commit, earlier, None)

    def _by_pieces(
        self, commit: str, sources: Mapping[str, float], survivors: Survivors | None
    ) -> Credit:
        credit, own, used = Credit(), self._cutter.commit(commit), set[int]()
        inheritable = self._pieces_of(sources)
        present = {
            path for path, pieces in own.files.items() if pieces != [Piece("file", "deleted")]
        }
        elsewhere = _by_text(inheritable[path] for path in inheritable.keys() - present)
        for path, pieces in own.files.items():
            if len(pieces) > 1:  # that a file is new says nothing once it has lines
                pieces = [piece for piece in pieces if piece != Piece("file", "created")]
            old_path = own.renamed.get(path, path)
            known = [e for name in {path, old_path} for e in inheritable.get(name, ())]
            known += _with_texts_of(pieces, elsewhere) if not known or old_path != path else ()
            explained, had_since = set[int](), dict[int, float]()
            for piece, position, _ in match(pieces, [each.piece for each in known]):
                source = known[position]
                for author in source.writers:
                    _add(credit.inherited.setdefault(author, {}), path, piece)
                    explained.add(piece.number)
                if source.piece.exact == piece.exact:
                    had_since[piece.number] = min(
                        source.time, had_since.get(piece.number, math.inf)
                    )
            unaltered = set(explained)
            for piece, edit in (
                survivors.in_file(path, old_path, pieces, explained) if survivors else ()
            ):
                # A line that a commit had before a shell command put it there was only fetched.
                if edit.typed or edit.made <= had_since.get(piece.number, math.inf):
                    _add(credit.edited.setdefault(edit.session, {}), path, piece)
                    explained.add(piece.number)
                    if piece.text != edit.piece.text or operators(piece.exact) == edit.piece.exact:
                        unaltered.add(piece.number)
                used.add(edit.id)
            credit.whole &= unaltered.issuperset(p.number for p in pieces if _needs_a_writer(p))
            for piece, author in (
                self._moved(commit, path, old_path, pieces, explained) if survivors else ()
            ):
                _add(credit.inherited.setdefault(author, {}), path, piece)
        for path, known in inheritable.items() if survivors else ():
            kept = {piece.text for piece in own.files.get(path, ()) if piece.kind == "added"}
            lost = {each.piece.text for each in known if each.piece.kind == "added"} - kept
            for edit in survivors.removing(path, lost) if survivors and lost else ():
                credit.edited.setdefault(edit.session, {}).setdefault(writers.name(path), set())
                used.add(edit.id)
        self._ledger.use(used, commit)
        return credit

    def _pieces_of(self, commits: Mapping[str, float]) -> dict[str, list[_Earlier]]:
        """Return the commits' pieces by path. Each commit comes with a time when it existed."""
        found: dict[str, list[_Earlier]] = {}
        for commit, time in commits.items():
            known = self._known(commit)
            for path, pieces in self._cutter.commit(commit).files.items():
                name = writers.name(path)
                here = {author: wrote[name] for author, wrote in known.items() if name in wrote}
                for piece in pieces:
                    named = [a for a in here if piece.kind != "added" or piece.number in here[a]]
                    found.setdefault(path, []).append(_Earlier(piece, named, time))
        return found

    def _moved(
        self, commit: str, path: str, old_path: str, pieces: Sequence[Piece], explained: set[int]
    ) -> Iterator[tuple[Piece, Author]]:
        """Yield the lines that an earlier commit of the branch added somewhere else.

        `git blame` loses track of such a line, as it does of a file renamed with many changes.
        """
        if old_path != path and self._branch(commit)[0]:
            pieces = self._cutter.as_new(commit, path)
        if unknown := [
            p for p in pieces if p.kind == "added" and p.is_wordy and p.number not in explained
        ]:
            by_text, removed = self._branch(commit)
            known = _with_texts_of(unknown, by_text)
            for piece, position, _ in match(unknown, [each.piece for each in known]):
                if piece.exact in removed or share_a_neighbour(piece, known[position].piece):
                    yield from ((piece, author) for author in known[position].writers)

    def _read_branch(self, commit: str) -> tuple[dict[str, list[_Earlier]], set[bytes]]:
        """Return the pieces of the commits below this one, and the lines since taken away."""
        branch = self._objects.range([commit], self._trunk(), _BRANCH_SEARCHED)
        known = _by_text(
            self._pieces_of(dict.fromkeys(filter(self._known, branch[:-1]), 0)).values()
        )
        return known, set().union(*map(self._removed, branch if known else ()))


def _by_text(files: Iterable[Sequence[_Earlier]]) -> dict[str, list[_Earlier]]:
    found: dict[str, list[_Earlier]] = {}
    for each in (each for pieces in files for each in pieces if each.piece.kind != "file"):
        found.setdefault(each.piece.text, []).append(each)
    return found


def _with_texts_of(
    pieces: Iterable[Piece], by_text: Mapping[str, list[_Earlier]]
) -> list[_Earlier]:
    texts = dict.fromkeys(piece.text for piece in pieces)
    return [each for text in texts for each in by_text.get(text, [])[-_EQUAL_LINES:]]


def _needs_a_writer(piece: Piece) -> bool:
    return piece.kind in ("seam", "file") or (piece.kind == "added" and bool(piece.text))


def _add(written: Written, path: str, piece: Piece) -> None:
    lines = written.setdefault(writers.name(path), set())
    if piece.kind == "added":
        lines.add(piece.number)
