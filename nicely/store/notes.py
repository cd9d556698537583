"""One frozen commit of a notes ref, as a map from key to a set of lines.

A key is a commit's ID, or an entry of the index. Stock git reshapes the fan-out on each of
its own edits, so a note is read at every depth.
"""

import io
import re
from collections.abc import Iterable, Mapping, Set
from functools import cached_property

from pygit2 import Blob, Commit, Oid, Signature, Tree
from pygit2.enums import FileMode

from nicely.git.objects import Objects, reading
from nicely.receipts import lines
from nicely.receipts.lines import INDEX, Signed
from nicely.receipts.types import Signoff
from nicely.system import limits
from nicely.system.errors import Unavailable

UNPUBLISHED = "unpublished@nicely.invalid"
"""The committer of what is written here. exchange.py publishes it in the user's own name."""
_KEY = re.compile(f"(?:{INDEX})?[0-9a-f]{{40}}")


def key_of(path: str) -> str | None:
    key = path.replace("/", "")
    return key if _KEY.fullmatch(key) else None


def receipts_among(found: Iterable[bytes], key: str) -> set[bytes]:
    """Return the lines that must never be lost from that key's note: the valid receipts."""
    kinds: lines.Kinds = {**lines.EVIDENCE, "signoff": Signoff}

    def belongs(line: bytes) -> bool:
        try:
            entry = lines.read(line, kinds)
        except Unavailable:  # well signed, and of a newer version
            return True
        return isinstance(entry, Signed) and (
            key.startswith(INDEX) or entry.receipt.belongs_on(key)
        )

    return {line for line in found if line.startswith(b'{"receipt":') and belongs(line)}


class Notes:
    @reading
    def __init__(self, objects: Objects, tip: str | None) -> None:
        """A ref that was pointed at anything but a commit is as good as deleted."""
        self.objects = objects
        self.tip = tip if tip and isinstance(objects.raw[tip], Commit) else None
        self._folders: dict[str, Tree | None] = {}

    @cached_property
    def tree(self) -> Tree | None:
        return self.objects.tree(self.tip) if self.tip else None

    @reading
    def follows(self, earlier: str) -> bool:
        """Return whether that commit is in this history, as far as a shallow clone can tell."""
        if self.tip in (None, earlier) or not self.objects.has(earlier):
            return self.tip == earlier
        other = Notes(self.objects, earlier).tip
        return other is not None and str(self.objects.raw.merge_base(self.tip, other)) == other

    def prepare(self, keys: Iterable[str]) -> None:
        """Get ready to read those notes. Where all are here, there is nothing to do."""

    def lines(self, key: str) -> set[bytes]:
        """Return a note's lines. Only one of nothing but valid receipts may pass the limit."""
        found: set[bytes] = set()
        for blob in self.blobs(key).values():
            note = self.objects.data(blob)
            if len(note) > limits.NOTE or note.count(b"\n") > limits.NOTE_LINES:
                each = (line.strip() for line in io.BytesIO(note))
                if not all(receipts_among([line], key) for line in each):
                    raise _too_large(key)
            found |= lines.split(note)
        return found

    @reading
    def blobs(self, key: str) -> dict[str, Oid]:
        """Return each path at which the key has a note."""
        found: dict[str, Oid] = {}
        folder, prefix, rest = self.tree, "", key
        while folder is not None and rest:
            if rest in folder and isinstance(entry := folder[rest], Blob):
                found[prefix + rest] = entry.id
            name, rest = rest[:2], rest[2:]
            if name not in folder:
                break
            prefix += f"{name}/"
            if prefix not in self._folders:
                inner = folder[name]
                self._folders[prefix] = inner if isinstance(inner, Tree) else None
            folder = self._folders[prefix]
        return found

    def unlimited(self, key: str) -> set[bytes]:
        return {line for blob in self.blobs(key).values() for line in self.read(blob)}

    def read(self, blob: Oid) -> set[bytes]:
        return lines.split(self.objects.data(blob))

    def beyond(self, other: "Notes") -> dict[str, set[bytes]]:
        """Return the lines that these notes have and the other's lack, by key."""
        found: dict[str, set[bytes]] = {}
        for path, _, entry in self.objects.changes(other.tree, self.tree):
            if isinstance(entry, Blob) and (key := key_of(path)):
                found.setdefault(key, set()).update(self.read(entry.id) - other.unlimited(key))
        return {key: added for key, added in found.items() if added}

    def adding(self, additions: Mapping[str, Set[bytes]], message: str) -> "Notes":
        """Return these notes with more lines, or this very object if it has them all."""
        tree = self._edited(additions)
        return self if tree is None else self._commit(tree, [self.tip], message)

    def union(self, other: "Notes", *, keep_history: bool = True) -> "Notes":
        """Return a commit that follows both. If one follows the other already, that is it.

        Without `keep_history`, the other will do if it has every line.
        """
        if other.tip is None or self.follows(other.tip):
            return self
        if self.tip is None or other.follows(self.tip):
            return other
        if (tree := other._edited(self.beyond(other))) is None and not keep_history:
            return other
        return self._commit(
            tree or self.objects.tree(other.tip), [other.tip, self.tip], "Merge receipts"
        )

    def _edited(self, additions: Mapping[str, Set[bytes]]) -> Tree | None:
        edits: dict[str, tuple[Oid, int] | None] = {}
        for key, added in additions.items():
            before = self.unlimited(key)
            note = lines.join(before | added)
            oversized = len(note) > limits.NOTE or note.count(b"\n") > limits.NOTE_LINES
            if oversized:
                note = lines.join(receipts_among(before | added, key))
            elif added <= before and added:
                continue
            edits.update(dict.fromkeys(self.blobs(key)))
            if note:
                cut = len(key) - 38
                path = "/".join([*re.findall("..", key[:cut]), key[cut:]])
                edits[path] = self.objects.write_blob(note), FileMode.BLOB
        tree = self.objects.edit(self.tree, edits) if edits else None
        return None if tree is None or (self.tree is not None and tree.id == self.tree.id) else tree

    @reading
    def _commit(self, tree: Tree, parents: list[str | None], message: str) -> "Notes":
        who = Signature("nicely", UNPUBLISHED)
        ids = [Oid(hex=parent) for parent in parents if parent]
        made = self.objects.raw.create_commit(None, who, who, f"{message}\n", tree.id, ids)
        return Notes(self.objects, str(made))


def _too_large(key: str) -> Unavailable:
    message = (
        f"The note on {key} is over the limit of {limits.show(limits.NOTE)} "
        f"in {limits.NOTE_LINES:,} lines. Trimming it keeps every valid receipt."
    )
    return Unavailable("too-large", message, f"nicely sync --trim {key}")
