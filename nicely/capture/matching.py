"""Finding the pieces of earlier changes to a file among the pieces of a later one."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from nicely.capture.pieces import Piece

_TELLING_WORDS = 3
_MOST_SEARCHED = 10**9  # characters, for the lines of one file


class Match(NamedTuple):
    piece: Piece
    """A piece of the later change."""
    earlier: int
    """The position of the piece that it comes from."""
    solid: bool
    """False where two unrelated changes could well agree, as on a blank line."""


# From the best evidence to the least. A line without words says nothing unless a neighbour agrees.
_KEYS: Sequence[Callable[[Piece], tuple[str, ...] | None]] = (
    lambda piece: (piece.text, piece.above, piece.below),
    lambda piece: (piece.text, piece.above),
    lambda piece: (piece.text, piece.below),
    lambda piece: (piece.text,) if piece.is_wordy else None,
)
_SIDES = {"replaced": "deleted"}


def match(pieces: Sequence[Piece], earlier: Sequence[Piece]) -> list[Match]:
    """Return where each earlier piece has gone. One piece may come from several."""
    found: list[Match] = []
    left, unused = list(pieces), dict(enumerate(earlier))
    for key in _KEYS:
        table: dict[object, list[int]] = {}
        for position, piece in unused.items() if left else ():
            if named := key(piece):
                table.setdefault((_SIDES.get(piece.kind, piece.kind), named), []).append(position)
        waiting, left = left, []
        for piece in waiting:
            positions = table.get((_SIDES.get(piece.kind, piece.kind), key(piece)))
            if not positions:
                left.append(piece)
                continue
            telling = piece.is_wordy or key is _KEYS[0]
            # Among many equal lines, a few of the earlier ones stand for the rest.
            for position in positions if positions[0] in unused else positions[-1:]:
                both_rewrote = piece.kind == earlier[position].kind == "replaced"
                found.append(Match(piece, position, telling and not both_rewrote))
                unused.pop(position, None)
    return [*found, *_rewrapped(pieces, unused, {piece.number for piece in left})]


def share_a_neighbour(one: Piece, other: Piece) -> bool:
    return not {one.above, one.below}.isdisjoint({other.above, other.below} - {""})


def _rewrapped(
    pieces: Sequence[Piece], unused: dict[int, Piece], unmatched: set[int]
) -> Iterator[Match]:
    """Yield the matches of lines whose words are all there, but broken into lines anew."""
    wanted = {at: p for at, p in unused.items() if p.kind == "added" and p.is_wordy}
    added = {piece.number: piece for piece in pieces if piece.kind == "added"} if wanted else {}
    wordy = [piece for piece in added.values() if piece.is_wordy]
    parts, starts, ends, length = [], [], [], 0
    for before, piece in zip([None, *wordy], wordy, strict=False):
        joined = before and (before.text, before.below) == (piece.above, piece.text)
        lead = "" if joined else f"{before.below if before else ''} \n {piece.above} "
        parts.append(f"{lead}{piece.text} ")
        starts.append(length + len(lead))
        length += len(parts[-1])
        ends.append(length - 1)
    stream, whole = "".join(parts) + f"{wordy[-1].below} " if wordy else "", {p.text for p in wordy}
    vocabulary = set(stream.split())
    possible = [(at, old) for at, old in wanted.items() if vocabulary.issuperset(old.text.split())]
    for position, old in possible[: _MOST_SEARCHED // (len(stream) + 1)] if wordy else ():
        telling = old.text.count(" ") + 1 >= _TELLING_WORDS or old.text in whole
        for above, below in ((old.above, ""), ("", old.below), ("", "")):
            lead = f" {above} " if above else " "
            at = stream.find(f"{lead}{old.text} {below} ".rstrip() + " ")
            if at < 0 or not (above or below or telling):
                continue
            start, end = at + len(lead), at + len(lead) + len(old.text)
            covered = wordy[bisect_right(ends, start) : bisect_left(starts, end)]
            for piece in covered:
                yield Match(piece, position, True)
                # The brackets that a formatter puts on lines of their own go with the line.
                for number in (piece.number - 1, piece.number + 1):
                    if number in unmatched and number in added and not added[number].is_wordy:
                        yield Match(added[number], position, False)
            if covered:
                break
