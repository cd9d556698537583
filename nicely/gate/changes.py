"""What a change is made of: its lines, and what merging it does."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from nicely.gate.history import Change, History, reaches
from nicely.receipts.types import digest


class Line(NamedTuple):
    """A line that a change adds or removes, without its whitespace."""

    added: bool
    path: str
    text: bytes

    @property
    def mark(self) -> str:
        named = b"%d%b\0%b" % (self.added, self.path.encode(errors="surrogateescape"), self.text)
        return hashlib.sha256(named).hexdigest()[:10]

    @property
    def opposite(self) -> "Line":
        return self._replace(added=not self.added)


def file_mark(path: str) -> str:
    """Return the mark that every change to a file has."""
    return Line(True, path, b"").mark


def bare(line: bytes) -> bytes:
    return b"".join(line.split())


def versions(
    history: History, changes: Sequence[Change]
) -> Iterator[tuple[Change, list[bytes], list[bytes]]]:
    """Yield each change with the file's lines before and after it."""
    files = history.lines([file for change in changes for file in (change.old, change.new)])
    return zip(changes, files, files, strict=True)


def changed_lines(history: History, changes: Sequence[Change]) -> set[Line]:
    """Return the lines of which a file has more, or fewer, after the change than before."""
    found = set()
    for change, before, after in versions(history, changes):
        exact = Counter(after)
        exact.subtract(Counter(before))
        net: Counter[bytes] = Counter()
        for line, number in exact.items():
            if number:
                net[bare(line)] += number
        found |= {Line(n > 0, change.path, text) for text, n in net.items() if n and text}
    return found


def new_pairs(history: History, changes: Sequence[Change]) -> set[Line]:
    """Return the neighbouring lines that a change brings together, each pair as one added line.

    Pairs show what single lines cannot: order, indentation, and a second copy of a line.
    """
    found = set()
    for change, before, after in versions(history, changes):
        was, now = (Counter(pairwise([b"", *map(bytes.rstrip, x), b""])) for x in (before, after))
        found |= {Line(True, change.path, b"\n".join(pair)) for pair in now - was if any(pair)}
    return found


def own_changes(history: History, commit: str) -> list[Change]:
    """Return what a commit changes. For a merge, that is the files that no parent has so."""
    tree = history.tree(commit)
    first, *others = [history.tree(parent) for parent in history.parents(commit)] or [tree]
    return [
        change
        for change in history.changes(first, tree)
        if all(history.file(other, change.path) != change.new for other in others)
    ]


def code_digests(history: History, old: str, new: str) -> list[str]:
    """Return two digests of a change. If either is the same for another, no code has changed.

    The first ignores whitespace, even where lines are broken anew. The second covers only the
    changed lines and their neighbours, so it also survives a rebase.
    """
    files, edits = [], []
    for change, before, after in versions(history, sorted(history.changes(old, new))):
        was, now = ([text for text in map(bare, lines) if text] for lines in (before, after))
        modes = [file and file.mode for file in (change.old, change.new)]
        if b"".join(was) != b"".join(now) or (change.old and modes[0] != modes[1]):
            contents = (hashlib.sha256(b"".join(lines)).hexdigest() for lines in (was, now))
            files.append([change.path, modes, *contents])
            pairs = Counter(pairwise([b"", *now, b""]))
            pairs.subtract(pairwise([b"", *was, b""]))
            edits.append([change.path, modes, repr(sorted(p for p in pairs.items() if p[1]))])
    return [digest(files), digest(edits)]


def changes_nothing(digests: Sequence[str]) -> bool:
    """Return whether these are the `code_digests` of a change with no code in it."""
    return digest([]) in digests


def merge_bases(history: History, commits: Sequence[str]) -> list[str]:
    """Return the newest commits outside a range that its commits stand on."""
    inside = set(commits)
    below = sorted({p for commit in commits for p in history.parents(commit) if p not in inside})
    return [
        one
        for one in below
        if not any(other != one and reaches(history, other, one) for other in below)
    ]


def common_tree(history: History, bases: Sequence[str]) -> str:
    """Return the tree that Git merges against: the merge base's, or a merge of all of them."""
    tree = history.tree(bases[0])
    for other in bases[1:]:
        if below := merge_bases(history, history.range([other], bases[:1])):
            tree = history.merge(common_tree(history, below), tree, history.tree(other)) or tree
    return tree


def merged_tree(history: History, ours: str, theirs: str) -> str | None:
    """Return what merging one commit into another gives, or None if that needs a person."""
    if not (commits := history.range([theirs], [ours])):
        return history.tree(ours)
    if not (bases := merge_bases(history, commits)):
        return None
    return history.merge(common_tree(history, bases), history.tree(ours), history.tree(theirs))


def is_clean_merge(history: History, commit: str) -> bool:
    parents = history.parents(commit)
    return len(parents) == 2 and merged_tree(history, *parents) == history.tree(commit)


def goes_back(history: History, fix: Sequence[Change], since: Sequence[Change]) -> bool:
    """Return whether the changes made since a fix undo any part of it.

    They do if a file is again what it was before the fix, if a line or a pair of neighbouring
    lines that the fix took away is back, or if a line that it added is deleted and not replaced.
    """
    if {(c.path, c.old) for c in fix} & {(c.path, c.new) for c in since}:
        return True
    taken_away: set[object] = set()
    added: set[object] = set()
    for _, before, after in versions(history, fix if since else ()):
        taken_away |= (_pieces(before) - _pieces(after)).keys()
        added |= (_pieces(after) - _pieces(before)).keys()
    return any(
        not taken_away.isdisjoint(_pieces(after) - _pieces(before))
        or not added.isdisjoint(map(bare, _deleted(before, after)))
        for _, before, after in versions(history, since if fix else ())
    )


def _pieces(lines: Iterable[bytes]) -> Counter[object]:
    """Count a file's lines and its pairs of lines. The pairs show order and indentation."""
    telling = [line.rstrip() for line in lines if line.translate(None, b" \t\r()[]{},;")]
    return Counter([*map(bare, telling), *pairwise(telling)])


def _deleted(before: Sequence[bytes], after: Collection[bytes]) -> Iterator[bytes]:
    """Yield the lines that are gone, where the lines around them have become neighbours."""
    old, new = ([b"\n", *filter(bytes.strip, lines), b"\n"] for lines in (before, after))
    neighbours = set(pairwise(new))
    gone = Counter(old) - Counter(new)
    runs = [list(run) for _, run in groupby(old, gone.__contains__)]
    for above, run, below in zip(runs[::2], runs[1::2], runs[2::2], strict=False):
        if (above[-1], below[0]) in neighbours:
            yield from run
