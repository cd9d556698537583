"""How the lines of one version of a text file relate to those of another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from pygit2 import Patch
from pygit2.enums import DiffOption

T = TypeVar("T")
_AS_GIT_DOES = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC


class Hunk(NamedTuple):
    """Lines that others replace, counted from 0. Either side may be empty."""

    old: range
    new: range


def plain(data: bytes) -> bytes:
    """Return the text with one kind of line end, and with one after its last line."""
    text = data.replace(b"\r\n", b"\n")
    return text + b"\n" if text and not text.endswith(b"\n") else text


def hunks(old: bytes, new: bytes, *, patient: bool = False) -> list[Hunk]:
    """Return where two `plain` texts differ, as `git blame` sees it.

    A `patient` comparison would rather keep one unique line than many blank ones.
    """
    if not (old and new):
        return [Hunk(range(old.count(b"\n")), range(new.count(b"\n")))] if old or new else []
    flags = _AS_GIT_DOES | DiffOption.PATIENCE if patient else _AS_GIT_DOES
    patch = Patch.create_from(old, new, flag=flags, context_lines=0)
    return [
        Hunk(_span(hunk.old_start, hunk.old_lines), _span(hunk.new_start, hunk.new_lines))
        for hunk in patch.hunks
    ]


def carry(labels: Sequence[T], old: bytes, new: bytes, blank: T) -> list[T]:
    """Given a label for each old line, return one for each new line. Changed lines get `blank`."""

    def stretches() -> Iterator[Sequence[T]]:
        done = 0
        for hunk in hunks(plain(old), plain(new), patient=True):
            yield labels[done : hunk.old.start]
            yield [blank] * len(hunk.new)
            done = hunk.old.stop
        yield labels[done:]

    return [label for stretch in stretches() for label in stretch]


def _span(start: int, length: int) -> range:
    """A diff counts from 1, and places an empty side after the line that it names."""
    first = start - 1 if length else start
    return range(first, first + length)
