"""The gate's `History` in memory, so that thousands of histories can be judged in a minute."""

import hashlib
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cache

from nicely.gate.history import Change, File


def _id(*parts):
    return hashlib.sha1(repr(parts).encode()).hexdigest()


class Objects:
    """Commits, trees and files. A tree is a dictionary from a path to a tuple of lines."""

    def __init__(self):
        self.commits, self.trees, self.blobs, self.ancestors = {}, {}, {}, {}

    def write_tree(self, files):
        entries = {}
        for path, lines in sorted(files.items()):
            entries[path] = File(_id(tuple(lines)), 0o100644)
            self.blobs[entries[path].id] = tuple(lines)
        self.trees[id := _id(entries)] = entries
        return id

    def read_tree(self, tree):
        return {path: self.blobs[file.id] for path, file in self.trees[tree].items()}

    def commit(self, tree, parents, id=None):
        id = id or _id(tree, parents, len(self.commits))
        self.commits[id] = tree, list(parents), len(self.commits)
        self.ancestors[id] = frozenset([id]).union(*(self.ancestors[p] for p in parents))
        return id

    def merge(self, *trees):
        ancestor, ours, theirs = map(self.read_tree, trees)
        merged = {}
        for path in ours.keys() | theirs.keys():
            versions = [side.get(path) for side in (ancestor, ours, theirs)]
            if versions[1] == versions[2] or versions[0] == versions[2]:
                merged[path] = versions[1]
            elif versions[0] == versions[1]:
                merged[path] = versions[2]
            elif None in versions or (lines := _merge_lines(*versions)) is None:
                return None
            else:
                merged[path] = lines
        return self.write_tree({path: lines for path, lines in merged.items() if lines is not None})


@cache
def _merge_lines(ancestor, ours, theirs):
    """Merge as Git does: edits that overlap or touch are a conflict, unless they are the same."""
    edits = {
        (start, end, side[first:last])
        for side in (ours, theirs)
        for tag, start, end, first, last in SequenceMatcher(
            None, ancestor, side, False
        ).get_opcodes()
        if tag != "equal"
    }
    merged, done = [], None
    for start, end, lines in sorted(edits):
        if done is not None and start <= done:
            return None
        merged += [*ancestor[done or 0 : start], *lines]
        done = end
    return (*merged, *ancestor[done:])


class MemoryHistory:
    """With `tips`, it is a fresh clone: it has only what they reach, and the trees it merges."""

    def __init__(self, objects=None, notes=None, tips=None):
        self.objects = objects or Objects()
        self.notes = defaultdict(set) if notes is None else notes
        self.gone = defaultdict(set)
        self._present = None
        if tips is not None:
            commits = frozenset().union(*(self.objects.ancestors[tip] for tip in tips))
            self._present = {*commits, *(self.objects.commits[commit][0] for commit in commits)}

    def add(self, entries):
        for key, lines in entries.items():
            self.notes[key] |= lines

    def has(self, commit):
        return commit in self.objects.commits and (self._present is None or commit in self._present)

    def has_tree(self, tree):
        return tree in self.objects.trees and (self._present is None or tree in self._present)

    def _need(self, *ids):
        assert all(self.has(id) or self.has_tree(id) for id in ids), "this clone lacks an object"

    def parents(self, commit):
        self._need(commit)
        return self.objects.commits[commit][1]

    def tree(self, commit):
        self._need(commit)
        return self.objects.commits[commit][0]

    def range(self, tips, hidden, *, long=False):
        self._need(*tips, *hidden)
        reached, left_out = (
            frozenset().union(*(self.objects.ancestors[c] for c in ends)) for ends in (tips, hidden)
        )
        return sorted(reached - left_out, key=lambda commit: self.objects.commits[commit][2])

    def first_parents(self, tip, hidden, path=None):
        inside, line = set(self.range([tip], hidden)), []
        while tip in inside:
            parent = next(iter(self.parents(tip)), None)
            before = parent and path and self.file(self.tree(parent), path)
            if path is None or self.file(self.tree(tip), path) != before:
                line.append(tip)
            tip = parent
        return line

    def merge_base(self, one, other):
        self._need(one, other)
        common = self.objects.ancestors[one] & self.objects.ancestors[other]
        return max(common, key=lambda commit: self.objects.commits[commit][2], default=None)

    def file(self, tree, path):
        self._need(tree)
        return self.objects.trees[tree].get(path)

    def changes(self, old, new):
        self._need(old, new)
        old, new = self.objects.trees[old], self.objects.trees[new]
        paths = sorted(old.keys() | new.keys())
        return [Change(p, old.get(p), new.get(p)) for p in paths if old.get(p) != new.get(p)]

    def lines(self, files):
        for file in files:
            yield self._bytes(file).split(b"\n") if file else []

    def content(self, file, limit):
        return data if len(data := self._bytes(file)) <= limit else None

    def _bytes(self, file):
        return "".join(f"{line}\n" for line in self.objects.blobs[file.id]).encode()

    def merge(self, ancestor, ours, theirs):
        self._need(ancestor, ours, theirs)
        merged = self.objects.merge(ancestor, ours, theirs)
        if merged and self._present is not None:
            self._present.add(merged)
        return merged

    def prepare(self, keys):
        pass

    def note(self, key):
        return self.notes.get(key, frozenset())

    def removed(self, key):
        return self.gone.get(key, frozenset())
