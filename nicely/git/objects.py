"""Commits, trees and blobs, read from the object database alone.

Opened that way, pygit2 works with reftable, follows alternates, ignores grafts and replace refs,
and raises at a shallow edge where a normal walk would stop in silence.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import ParamSpec, Protocol, TypeVar

import pygit2
from pygit2 import Commit, Object, Oid, Tree
from pygit2.enums import FileMode, ObjectType, SortMode

from nicely.git.run import GitFailed
from nicely.system import limits
from nicely.system.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")
Change = tuple[str, Object | None, Object | None]
Edits = Mapping[str, tuple[Oid, int] | None]
"""Path to new (object, mode), or to None for a deletion."""

_ENTRY = re.compile(rb"[^\0]+\0.{20}", re.S)  # a mode, a name, and an object ID

pygit2.settings.cache_max_size(16 * limits.MIB)
# By default no large folder is cached, and each lookup in one would parse all of it again.
pygit2.settings.cache_object_limit(ObjectType.TREE, 8 * limits.MIB)
pygit2.settings.mwindow_size = 16 * limits.MIB
pygit2.settings.mwindow_mapped_limit = 64 * limits.MIB


class Unreadable(Unavailable):
    """An object is not here. That is never taken to mean that a receipt or commit is absent."""

    def __init__(self, cause: object) -> None:
        message = (
            f"Part of this repository is unreadable, as in a shallow or partial clone: {cause}"
        )
        super().__init__("unreadable", message, "git fsck")


def reading(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except KeyError as error:
            raise Unreadable(error) from None
        except pygit2.GitError as error:
            if "Unable to read" in str(error) or "not found" in str(error):
                raise Unreadable(error) from None
            raise Unavailable("git", f"Git's object store failed: {error}") from None

    return guarded


class Repository(Protocol):
    """What reading objects needs of the repository around them."""

    objects_dir: Path

    @property
    def shallow(self) -> bool: ...

    def run(self, *args: str) -> str: ...


class Objects:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self.odb = pygit2.Odb(str(repo.objects_dir))
        self.raw = pygit2.Repository()
        self.raw.set_odb(self.odb)
        self.lazy_fetch = True

    def has(self, sha: str) -> bool:
        return self.odb.exists(Oid(hex=sha))

    @reading
    def kind(self, id: str) -> int | None:
        """Return the type of that object, or None if it is not here."""
        return self.odb.read_header(Oid(hex=id))[0] if len(id) == 40 and self.has(id) else None

    @reading
    def commit(self, sha: str) -> Commit:
        found = self.raw[sha]
        if not isinstance(found, Commit):
            raise Unavailable("git", f"{sha} is not a commit.")
        return found

    @reading
    def tree(self, commit: str) -> Tree:
        return self.commit(commit).tree

    def tree_id(self, commit: str) -> str:
        return str(self.commit(commit).tree_id)

    def parents(self, commit: str) -> list[str]:
        return [str(parent) for parent in self.commit(commit).parent_ids]

    def parent(self, commit: str) -> str | None:
        return next(iter(self.parents(commit)), None)

    def subject(self, commit: str) -> str:
        if not self.has(commit):
            return ""
        return self.commit(commit).raw_message.decode(errors="replace").strip().partition("\n")[0]

    @reading
    def tree_named(self, id: str) -> Tree:
        return self.raw[id].peel(Tree)

    @reading
    def entry(self, tree: Tree, path: str) -> Object | None:
        """Return the file, link or submodule at that path."""
        try:
            found = tree[path]
        except KeyError:
            _at(tree, path)  # raises if it is not the path that is missing, but a folder's object
            return None
        return None if isinstance(found, Tree) else found

    @reading
    def size(self, blob: Oid) -> int:
        return int(self.odb.read_header(blob)[1])

    @reading
    def data(self, blob: Oid) -> bytes:
        return bytes(self.odb.read(blob)[1])

    def document(self, blob: Oid, limit: int) -> bytes | None:
        """Return a file's bytes, fetched if a partial clone lacks them. None if over the limit."""
        if self.lazy_fetch and not self.odb.exists(blob):
            with contextlib.suppress(GitFailed):
                self._repo.run("cat-file", "-e", str(blob))
        return self.data(blob) if self.size(blob) <= limit else None

    @reading
    def range(self, tips: list[str], hidden: list[str], most: int | None = None) -> list[str]:
        """Return what `tips` reach and `hidden` do not, parents first; or the newest `most`."""
        walker = self.raw.walk(None, SortMode.TOPOLOGICAL)
        for tip in tips:
            walker.push(Oid(hex=tip))
        for sha in hidden:
            walker.hide(Oid(hex=sha))
        return [str(commit.id) for commit in islice(walker, most)][::-1]

    @reading
    def merge_base(self, one: str, other: str) -> str | None:
        found = self.raw.merge_base(Oid(hex=one), Oid(hex=other))
        if found is None and self._repo.shallow:
            raise Unreadable("its history is cut short")
        return None if found is None else str(found)

    def reaches(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or (
            self.has(ancestor) and self.merge_base(commit, ancestor) == ancestor
        )

    @reading
    def changes(self, old: Tree | None, new: Tree | None) -> list[Change]:
        """Return the files that differ. Unlike libgit2's diff, this opens no equal subtree."""
        return list(_changes(old, new))

    def own_changes(self, commit: str) -> list[Change]:
        parent = self.parent(commit)
        return self.changes(self.tree(parent) if parent else None, self.tree(commit))

    @reading
    def write_blob(self, data: bytes) -> Oid:
        return self.raw.create_blob(data)

    @reading
    def edit(self, tree: Tree | None, edits: Edits) -> Tree:
        builder = self.raw.TreeBuilder(tree) if tree is not None else self.raw.TreeBuilder()
        here: dict[str, tuple[Oid, int] | None] = {}
        below: dict[str, dict[str, tuple[Oid, int] | None]] = {}
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            else:
                here[name] = entry
        for name, inner in below.items():
            old = builder.get(name)
            edited = self.edit(old if isinstance(old, Tree) else None, inner)
            here[name] = (edited.id, FileMode.TREE) if len(edited) else here.get(name)
        for name, entry in here.items():
            if entry:
                builder.insert(name, *entry)
            elif builder.get(name) is not None:
                builder.remove(name)
        return self.raw[builder.write()].peel(Tree)

    @reading
    def merge(self, ancestor: Tree, ours: Tree, theirs: Tree) -> Tree | None:
        """Return the three-way merge of trees, or None if it has conflicts."""
        if ancestor.id == ours.id:
            return theirs
        incoming = self.changes(ancestor, theirs)
        if all(_state(_at(ours, path)) == _state(old) for path, old, _ in incoming):
            return self.edit(ours, {path: _state(new) for path, _, new in incoming})
        index = self.raw.merge_trees(ancestor, ours, theirs)
        return None if index.conflicts else self.raw[index.write_tree(self.raw)].peel(Tree)

    def lines_of(self, id: Oid, mode: int) -> list[bytes]:
        """Return a file's lines. A submodule or a very large file is one line, its ID."""
        if mode != FileMode.COMMIT and self.size(id) <= 4 * limits.MIB:
            return self.data(id).split(b"\n")
        return [str(id).encode()]


def _state(entry: Object | None) -> tuple[Oid, int] | None:
    return None if entry is None else (entry.id, entry.filemode)


def _at(tree: Tree, path: str) -> Object | None:
    """Return the entry at that path, or the file that stands in its way."""
    entry: Object = tree
    for name in path.split("/"):
        if not isinstance(entry, Tree):
            break
        if name not in entry:
            return None
        entry = entry[name]
    return entry


def _differing(*trees: Tree | None) -> Iterator[dict[bytes | None, Object]]:
    """Yield each tree's entries that the other lacks. Making an object of every entry is slow."""
    stored = [_ENTRY.findall(tree.read_raw()) if tree is not None else [] for tree in trees]
    shared = set(stored[0]).intersection(stored[1])
    for tree, entries in zip(trees, stored, strict=True):
        own = (tree[n] for n, entry in enumerate(entries) if entry not in shared and tree)
        yield {entry.raw_name: entry for entry in own}


def _changes(old: Tree | None, new: Tree | None) -> Iterator[Change]:
    pending = [("", old, new)]
    while pending:
        prefix, old, new = pending.pop()
        before, after = _differing(old, new)
        for name in before.keys() | after.keys():
            one, other = before.get(name), after.get(name)
            if _state(one) == _state(other):
                continue
            path = prefix + (name or b"").decode(errors="surrogateescape")
            trees = [entry if isinstance(entry, Tree) else None for entry in (one, other)]
            files = [None if isinstance(entry, Tree) else entry for entry in (one, other)]
            if trees[0] is not None or trees[1] is not None:
                pending.append((f"{path}/", trees[0], trees[1]))
            if files[0] is not None or files[1] is not None:
                yield path, files[0], files[1]
