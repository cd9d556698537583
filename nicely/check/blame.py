"""`nicely blame`: the sessions that wrote each line of a file, where receipts say so."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nicely.check import log, writers
from nicely.check.log import Row
from nicely.check.snapshot import Snapshot
from nicely.check.writers import NOBODY, Labels
from nicely.gate.accounts import Account
from nicely.gate.case import Case
from nicely.gate.history import File
from nicely.gate.verdict import Verdict
from nicely.git import lines as diffs
from nicely.git.repo import ZERO, Repo
from nicely.git.run import GitFailed, unquoted
from nicely.receipts.lines import only
from nicely.receipts.types import RoundLines
from nicely.system.errors import UsageError

_BLAMED = re.compile(r"^([0-9a-f]{40}) (\d+) (\d+)[ \d]*\n((?:[^\t\n][^\n]*\n)*)\t([^\n]*)", re.M)
_FILE_NAME = re.compile(r"^filename (.*)$", re.M)
_REGULAR = 0o100644


class Line(NamedTuple):
    number: int
    text: str
    row: Row
    """Its commit."""
    authors: list[dict[str, str]]
    """Its writers if they are known, and else the commit's `untracked` sessions."""
    known: bool


class _Origin(NamedTuple):
    """Where a line stood in the commit that last changed it."""

    commit: str
    path: str
    number: int


def blame(repo: Repo, file: Path, ranges: Sequence[str]) -> list[Line]:
    whole = file.parent.resolve() / file.name
    blamed = list(_git_blame(repo, whole, ranges))
    frozen = log.local_snapshot(repo)
    found = log.accounted(frozen, {origin.commit for origin, _, _ in blamed} - {ZERO}, frozen.head)
    rows = {
        c: log.row(own, repo.objects.subject(c), account) for c, (own, account) in found.items()
    }
    rows[ZERO] = Row(ZERO, "", "uncommitted", [])
    path_now = os.path.relpath(whole, repo.work_tree())
    labels = cache(lambda commit, path: _labels(frozen, *found[commit], [path, path_now]))
    lines = []
    for origin, number, text in blamed:
        row = rows[origin.commit]
        known = labels(*origin[:2])[origin.number - 1 : origin.number] if row.editors else []
        wrote = dict.fromkeys(sorted((a.session, a.harness) for each in known for a in each))
        lines.append(Line(number, text, row, log.named(wrote) or row.untracked, bool(wrote)))
    return lines


def _git_blame(repo: Repo, file: Path, ranges: Sequence[str]) -> Iterator[tuple[_Origin, int, str]]:
    repo.work_tree()
    # Skipping revisions, as a repository may ask, would credit their lines to another commit.
    flags = [
        "--porcelain",
        "--no-ignore-revs-file",
        "--no-textconv",
        "--encoding=none",
        *(f"-L{each}" for each in ranges),
    ]
    try:
        listed = repo.run("blame", *flags, "--", str(file))
    except GitFailed as error:
        if "usage: git blame" in error.stderr:
            raise UsageError("usage", "-L takes START,END or :FUNCTION, as in git blame.") from None
        raise UsageError("no-such-file", error.message) from None
    paths: dict[str, str] = {}
    for commit, then, now, headers, text in _BLAMED.findall(listed):
        if named := headers and _FILE_NAME.search(headers):
            paths[commit] = unquoted(named[1])
        yield _Origin(commit, paths.get(commit, ""), int(then)), int(now), text.rstrip("\r")


def _labels(frozen: Snapshot, own: Case, account: Account, paths: Sequence[str]) -> Labels:
    """Return the writers of each line of a file as one commit has it, under the first path."""
    history, commit = frozen.history, own.round.head
    text = writers.text(history, history.file(history.tree(commit), paths[0]))
    stated = writers.stated(own.evidence.note(commit).authorships)
    labels = writers.labelled([NOBODY] * text.count(b"\n"), stated, paths[0])
    for verdict in account.verdicts if account.replayed else ():
        if reviewed := _as_reviewed(frozen, verdict, account, paths):
            carried = diffs.carry(*reviewed, text, NOBODY)
            labels = [mine or theirs for mine, theirs in zip(labels, carried, strict=True)]
    return labels


def _as_reviewed(
    frozen: Snapshot, verdict: Verdict, account: Account, paths: Sequence[str]
) -> tuple[Labels, bytes] | None:
    """Return a file's writers and text at the head of a landed round, whose commits may be gone."""
    history, round, review = frozen.history, verdict.round, verdict.review
    for signed in only(RoundLines, verdict.case.evidence.note(round.head).entries):
        said = signed.receipt
        path = next((path for path in paths if writers.name(path) in said.files), None)
        if path and review and said.key == review.receipt.key:
            id, objects = said.files[writers.name(path)], frozen.repo.objects
            if not objects.has(id) and round.diff and round.base and history.has(round.base):
                # Taking trunk's own changes out of what landed gives the reviewed files again.
                history.merge(*round.diff, history.tree(round.base))
            if objects.has(id):
                text = writers.text(history, File(id, _REGULAR))
                return writers.labelled([NOBODY] * text.count(b"\n"), said.writers, path), text
    return None
