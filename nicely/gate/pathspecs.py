"""Git's plain pathspecs, matched without Git: a file, a folder, or a glob whose `*` spans `/`."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

T = TypeVar("T")
_WILDCARD = re.compile(r"[*?\[]")
_LONGEST = 1024


def normal(spec: str) -> str:
    """Return a pathspec in the form in which it is matched. Raise ValueError for a doubtful one."""
    parts = [part for part in spec.split("/") if part not in ("", ".")]
    if not 0 < len(spec) <= _LONGEST or spec != spec.strip() or not spec.isprintable():
        fault = "is empty, too long, or has a stray space or control character"
    elif spec.startswith("/") or ".." in parts:
        fault = "must be relative to the top of the repository, with no `/` in front and no `..`"
    elif spec.startswith((":", "!")) or "[:" in spec:
        fault = "uses magic, negation or a character class, which are not supported"
    elif "\\" in spec:
        fault = "has a backslash; write `/` between folders"
    elif spec.endswith("/") and _WILDCARD.search(spec):
        fault = "can match no file; end it with `/*`"
    else:
        return "/".join(parts) + "/" * (bool(parts) and spec.endswith("/"))
    raise ValueError(f"{spec[:80]!r} {fault}")


class Table(Generic[T]):
    """Values by pathspec. A lookup tries only the globs that start in one of the path's folders."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._literal: dict[str, list[T]] = {}
        self._globs: dict[str, list[tuple[str, str, T]]] = {}
        for spec, value in entries:
            self._literal.setdefault(spec, []).append(value)  # Git tries a glob literally too
            start, *rest = _WILDCARD.split(spec)
            if rest:
                # The text before any bracket, and that after the last, is certain to be literal.
                plain = [*_WILDCARD.split(spec.partition("[")[0]), rest[-1].rpartition("]")[2]]
                folder = start[: start.rfind("/") + 1]
                literal = max(start[len(folder) :], *plain[1:], key=len)
                self._globs.setdefault(folder, []).append((literal, spec, value))

    def matching(self, path: str, *, submodule: bool = False) -> Iterator[T]:
        folders = ["", *(path[: slash.end()] for slash in re.finditer("/", path))]
        names = [path, *folders, *(folder[:-1] for folder in folders[1:])]
        for name in [*names, *[f"{path}/"] * submodule]:
            yield from self._literal.get(name, ())
        for folder in folders:
            for literal, spec, value in self._globs.get(folder, ()):
                # Compiling a glob is slow, and a literal part of it rules out most paths.
                if literal in path and _fits(path, spec):
                    yield value


def _fits(path: str, glob: str) -> bool:
    """Git compares bytes, and takes `[^` as well as `[!` for negation."""
    return fnmatchcase(path.encode(errors="surrogateescape"), glob.replace("[^", "[!").encode())
