"""The diffs that a reviewer reads. No setting or attribute hides a change from them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nicely.check.history import GitHistory
from nicely.gate.history import File
from nicely.gate.replay import Diff
from nicely.git.checkout import ISOLATED
from nicely.git.run import git
from nicely.system import limits

DIFF, SINCE, FILES = "round.diff", "since-last-review.diff", "changed-files.txt"
BRANCH = "whole-branch.diff"
_DIFF_TREE = ("-c", "core.quotePath=false", "diff-tree", "-r", "--ignore-submodules=none")
_SUBMODULE = 0o160000
_CONTROL = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
_SAMPLE = 8000  # how much of a file Git looks at to call it binary


class FilePatch(NamedTuple):
    paths: Sequence[str]
    """Two for a rename."""
    text: bytes


@dataclass(frozen=True)
class Material:
    diff: Diff
    exclude: Sequence[str]
    """The policy's pathspecs."""
    excluded: list[str]
    """The changed paths that those leave out."""
    unreadable: dict[str, str]
    """The changed paths whose new content cannot be shown as text, each with what it is."""
    text: list[str]
    """The paths that hold text although Git would call them binary."""
    branch: Diff | None
    """The whole branch's diff, if the round is only the top of a chain."""
    seen: str | None
    """The tree that an earlier review has read, as it would be on today's base."""

    @property
    def trees(self) -> list[str]:
        diffs = filter(None, [self.diff, self.branch])
        return [*(tree for each in diffs for tree in each[:2]), *filter(None, [self.seen])]


def survey(
    history: GitHistory, diff: Diff, exclude: Sequence[str], branch: Diff | None, seen: str | None
) -> Material:
    """Sort the changed paths by whether, and how, a reviewer can be shown them."""
    changes, excluded = history.changes(diff.old, diff.new), set[str]()
    if exclude:
        names = ("--name-only", "-z", diff.old, diff.new, "--", *_pathspecs(exclude))
        shown = history.repo.run(*_DIFF_TREE, *names).split("\0")
        excluded = {change.path for change in changes}.difference(shown)
    changes = [change for change in changes if change.path not in excluded]
    history.fetch([file for change in changes for file in (change.old, change.new)])
    unreadable, text = {}, []
    for path, old, new in changes:
        if not (obstacle := _obstacle(history, new or old)):
            text.append(path)
        elif new:
            unreadable[path] = obstacle
    return Material(
        diff, exclude, sorted(excluded), dict(sorted(unreadable.items())), text, branch, seen
    )


def write(material: Material, checkout: Path, folder: Path) -> None:
    """Write the whole diff, every changed path whether excluded or not, and what is new."""
    old, new, paths = material.diff.old, material.diff.new, _pathspecs(material.exclude)
    with open(checkout / ".git/info/attributes", "a", encoding="ascii") as attributes:
        attributes.writelines(f"{_pattern(path)} diff\n" for path in material.text)

    def diff(name: str, *args: str) -> None:
        git(*_DIFF_TREE, f"--output={folder / name}", *args, cwd=checkout, env=ISOLATED)

    diff(DIFF, "-p", "-M", old, new, "--", *paths)
    diff(FILES, "--name-status", old, new)
    if material.branch:
        diff(BRANCH, "-p", "-M", material.branch.old, material.branch.new, "--", *paths)
    if material.seen:
        diff(SINCE, "-p", "-M", material.seen, "HEAD", "--", *paths)


def shows_only_news(material: Material, folder: Path) -> bool:
    """Return whether a prompt shows just what changed since the last review, as that is less."""
    return bool(material.seen) and (folder / SINCE).stat().st_size < (folder / DIFF).stat().st_size


def to_show(material: Material, folder: Path) -> Path:
    """Return the diff that is put into a prompt."""
    return folder / (SINCE if shows_only_news(material, folder) else DIFF)


def patches(material: Material, checkout: Path, folder: Path) -> list[FilePatch]:
    """Return that diff, file by file."""
    trees = material.diff[:2]
    if material.seen and shows_only_news(material, folder):
        trees = material.seen, "HEAD"
    listing = ("--name-status", "-z", "-M", *trees, "--", *_pathspecs(material.exclude))
    fields = iter(os.fsdecode(git(*_DIFF_TREE, *listing, cwd=checkout, env=ISOLATED)).split("\0"))
    texts = iter(re.split(rb"(?m)^(?=diff --git )", to_show(material, folder).read_bytes())[1:])
    found = [
        # Git shows a change of type as a deletion and an addition.
        FilePatch(
            [*islice(fields, 1 + (kind[0] == "R"))], b"".join(islice(texts, 1 + (kind == "T")))
        )
        for kind in filter(None, fields)
    ]
    return found + [FilePatch([], text) for text in texts]


def _obstacle(history: GitHistory, file: File | None) -> str | None:
    """Return what a file is, if it is not text that a diff can show."""
    if file is None or file.mode == _SUBMODULE:
        return "a submodule"
    if (data := history.content(file, limits.REVIEWED_FILE)) is None:
        return f"larger than {limits.show(limits.REVIEWED_FILE)}"
    if len(data) < 1024 and data.startswith(b"version https://git-lfs.github.com/spec/"):
        return "stored in Git LFS"
    sample = data[:_SAMPLE]
    controls = len(sample) - len(sample.translate(None, _CONTROL))
    # One stray NUL makes Git call a source file binary. A real binary is full of such bytes.
    return "binary" if b"\0" in sample and controls > max(3, len(sample) // 20) else None


def _pathspecs(exclude: Sequence[str]) -> list[str]:
    return [".", *(f":(exclude){pattern}" for pattern in exclude)]


def _pattern(path: str) -> str:
    """Return a pattern for an attributes file that matches this one path."""
    literal = re.sub(r"[*?\[\\]", r"\\\g<0>", path).encode(errors="surrogateescape")
    quoted = re.sub(rb"[^\w./-]", lambda byte: b"\\%03o" % byte[0][0], literal)
    return f'"/{quoted.decode()}"'
