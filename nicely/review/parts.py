"""Cutting a diff that is too large for one prompt into parts, and choosing those still to run."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from nicely.gate import chains, counting, filing
from nicely.gate.verdict import Verdict
from nicely.receipts.types import PartOf, Paths
from nicely.review.material import FilePatch
from nicely.system import limits

_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")
_ROOM_FOR_A_HEADING = 8 * limits.KIB


@dataclass(frozen=True)
class Part:
    """What one session is shown. Most reviews have a single part, which has no `place`."""

    diff: bytes
    paths: list[str] = field(default_factory=list)
    """The changed paths that it answers for."""
    place: PartOf | None = None
    asked: frozenset[str] | None = None
    """The open findings and contests that it must rule on. None means all."""


def cut(patches: Sequence[FilePatch]) -> list[Part]:
    """Return the fewest parts in this order. Only a file that fits in no part is itself cut."""
    groups: list[list[FilePatch]] = [[]]
    room = limits.PART
    for piece in (piece for patch in patches for piece in _pieces(patch)):
        if len(piece.text) > room and groups[-1]:
            groups.append([])
            room = limits.PART
        groups[-1].append(piece)
        room -= len(piece.text)
    return [
        Part(b"".join(p.text for p in group), sorted({path for p in group for path in p.paths}))
        for group in groups
    ]


def still_to_run(parts: Sequence[Part], fresh: Verdict, key: str, *, again: bool) -> list[Part]:
    """Return the parts that this key must have reviewed now, each with its place and its items."""
    if len(parts) == 1:
        return list(parts)
    diff = hashlib.sha256(b"".join(part.diff for part in parts)).hexdigest()
    assigned = _with_items(_answering_for_all(parts, fresh), fresh, diff)
    every = set(range(1, len(parts) + 1))
    done = _done_by_attempt(fresh, key, diff, len(parts))
    attempt, wanted = os.urandom(5).hex(), every
    if unfinished := [id for id, numbers in done.items() if numbers != every]:
        attempt = max(unfinished, key=lambda id: len(done[id]))
        wanted = every - done[attempt]
    elif done and not again and fresh.rounds[-1].is_complete:
        # All of it has been read, so only a part with something to rule on needs another session.
        ruling = {number for number, part in enumerate(assigned, 1) if part.asked}
        attempt, wanted = next(iter(done)), ruling or {len(parts)}
    return [
        replace(part, place=PartOf(attempt=attempt, diff=diff, number=number, of=len(parts)))
        for number, part in enumerate(assigned, 1)
        if number in wanted
    ]


def _done_by_attempt(fresh: Verdict, key: str, diff: str, of: int) -> dict[str, set[int]]:
    """Return the numbers of the sound parts of each earlier attempt at this very diff."""
    case, done = fresh.case, dict[str, set[int]]()
    start = fresh.round.chain[-1].head if fresh.round.chain else fresh.round.base
    for review in (signed.receipt for signed in case.reviews):
        place, is_here = review.part_of, (review.commit, review.start) == (fresh.round.head, start)
        is_same = place and is_here and (review.key, place.diff, place.of) == (key, diff, of)
        if place and is_same and counting.is_sound_part(case, review):
            done.setdefault(place.attempt, set()).add(place.number)
    return done


def _answering_for_all(parts: Sequence[Part], fresh: Verdict) -> list[Part]:
    """Give the first part the changed paths that no diff shows, such as those already read."""
    parts = [replace(part, paths=[*map(Paths.shown, part.paths)]) for part in parts]
    unshown = set(Paths.of(chains.next_paths(fresh.case)).listed)
    unshown.difference_update(*(part.paths for part in parts))
    return [replace(parts[0], paths=sorted({*parts[0].paths, *unshown})), *parts[1:]]


def _with_items(parts: Sequence[Part], fresh: Verdict, diff: str) -> list[Part]:
    """Give each open item to the part that has its file, or else what its raiser was shown."""

    def part_for(finding: str) -> int:
        tracked = fresh.findings.get(finding)
        if not (tracked and tracked.finding):
            return len(parts) - 1
        raiser, path = tracked.told_by.receipt, tracked.finding.path
        shown = set((raiser.circumstances and raiser.circumstances.part) or ())
        raised_in = raiser.part_of.number if raiser.part_of and raiser.part_of.diff == diff else 0
        fits = [
            (path in part.paths, number == raised_in, len(shown.intersection(part.paths)))
            for number, part in enumerate(parts, 1)
        ]
        return fits.index(max(fits))

    items = {id: part_for(id) for id in filing.askable(fresh)}
    items |= {contest.short_id: part_for(contest.finding) for contest in fresh.contests}
    return [
        replace(part, asked=frozenset(id for id, owner in items.items() if owner == n))
        for n, part in enumerate(parts)
    ]


def _pieces(patch: FilePatch) -> Iterator[FilePatch]:
    """Yield a file's patch in pieces that each fit in a part, and each say where they resume."""
    if len(patch.text) <= limits.PART:
        yield patch
        return
    most = limits.PART - _ROOM_FOR_A_HEADING
    title = patch.text[: _ROOM_FOR_A_HEADING // 2].partition(b"\n")[0]
    piece, size, number = list[bytes](), 0, 1
    for line in patch.text.removesuffix(b"\n").split(b"\n"):
        for row in _rows(line, most):
            if size + len(row) > most and piece:
                yield patch._replace(text=b"".join(piece))
                piece, size = [b"%b\n@@ continued at line %d @@\n" % (title, number)], 0
            piece.append(row)
            size += len(row)
        hunk = _HUNK.match(line)
        number = int(hunk[1]) if hunk else number + line.startswith((b"+", b" "))
    yield patch._replace(text=b"".join(piece))


def _rows(line: bytes, most: int) -> Iterator[bytes]:
    """Yield a line or, if it is too long for any part, its stretches with its sign before each."""
    if len(line) < most:
        yield line + b"\n"
        return
    text, step = line[1:].decode(errors="replace"), most // 5  # a character has up to four bytes
    for start in range(0, len(text), step):
        yield b"%b%b\n" % (line[:1], text[start : start + step].encode())
