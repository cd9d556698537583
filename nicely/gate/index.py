"""The keys under which the notes list reviews, apart from the commits that they are about.

An entry only says where to look. What it leads to is verified like any other receipt.
"""

import hashlib
from collections import Counter

from nicely.gate.changes import versions
from nicely.gate.history import History
from nicely.receipts.lines import INDEX
from nicely.receipts.types import digest

_MOST_EMPTY_COMMITS = 10


def change_key(history: History, old: str, new: str) -> str | None:
    """Return the key for the net lines between two trees, which a clean merge keeps."""
    changes = history.changes(old, new)
    net: Counter[bytes] = Counter()
    for _, before, after in versions(history, changes):
        net.update(after)
        net.subtract(before)
    parts = [b"%d %b" % (number, line) for line, number in net.items() if number]
    parts = parts or [change.path.encode(errors="surrogateescape") for change in changes]
    return INDEX + hashlib.sha256(b"\n".join(sorted(parts))).hexdigest()[:40] if parts else None


def commit_key(history: History, commit: str) -> str | None:
    """Return the key for what a commit changes. An empty one is known by the change below it."""
    for depth in range(_MOST_EMPTY_COMMITS):
        if not (parents := history.parents(commit)):
            break
        if key := change_key(history, history.tree(parents[0]), history.tree(commit)):
            return _key(key, depth) if depth else key
        commit = parents[0]
    return None


def twin_key(start: str, tree: str) -> str | None:
    """Return the key for the blocking reviews that go from exactly these files to those."""
    return None if start == tree else _key(start, tree)


def blockers_key(first: str) -> str:
    """Return the key for the blocking reviews of the rounds that begin with this commit."""
    return _key("blockers", first)


def mark_key(mark: str) -> str:
    """Return the key for the anchors whose first mark this is. A mark is a digest already.

    A check looks up every changed line. The fixed first digit keeps those lookups within a
    sixteenth of the index's folders.
    """
    return INDEX + f"0{mark * 4}"[:40]


def _key(*parts: object) -> str:
    return INDEX + digest(parts)[:40]
