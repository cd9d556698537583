"""Which session wrote which line, as receipts state it: for one commit, and for a whole round."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice

from nicely.gate import changes
from nicely.gate.evidence import Evidence
from nicely.gate.history import Change, File, History
from nicely.git import lines as diffs
from nicely.receipts.types import Author, Authorship, Lines, RoundLines, Writer
from nicely.system import limits

Written = dict[str, set[int]]
"""The numbers of a session's lines, by path. A file in which it only deleted has none."""
Stated = Authorship | Writer
Labels = list[frozenset[Author]]
"""The writers of each line of a file."""

NOBODY: frozenset[Author] = frozenset()
# A receipt must stay within its limit, and reading one must not fill the memory.
_MOST_BYTES = limits.RECEIPT // 8
_RENAMES_TRIED = 20
_LAST_LINE = limits.SNAPSHOT_FILE


def name(path: str) -> str:
    """Return a path as a receipt has it, which is valid Unicode."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def as_ranges(written: Written) -> Lines:
    """Return the lines as a receipt lists them. Files that there is no room for are left out."""
    found, room = {}, _MOST_BYTES
    for path, numbers in sorted(written.items()):
        runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), _gap)]
        if (cost := len(ascii(path)) * 2 + 16 * len(runs) + 4) <= room:
            found[path], room = [[run[0], run[-1]] for run in runs], room - cost
    return found


def as_numbers(ranges: Sequence[list[int]]) -> set[int]:
    numbers, done = set[int](), 0
    for first, last in sorted(ranges):
        numbers.update(range(max(first, done + 1), (done := max(done, min(last, _LAST_LINE))) + 1))
    return numbers


def stated(authorships: Iterable[Authorship]) -> list[Stated]:
    """Return the sessions for which a commit's receipts list lines."""
    return [writer for each in authorships for writer in each.sessions if writer.lines]


def of_commit(authorships: Iterable[Authorship]) -> dict[Author, Written]:
    found: dict[Author, Written] = {}
    for writer in stated(authorships):
        written = found.setdefault(Author.named_by(writer), {})
        for path, ranges in (writer.lines or {}).items():
            written.setdefault(path, set()).update(as_numbers(ranges))
    return found


def labelled(labels: Labels, writers: Iterable[Stated], path: str) -> Labels:
    """Return the labels of a file, with the writers' lines put over them."""
    named: dict[int, frozenset[Author]] = {}
    for writer in writers:
        author = frozenset([Author.named_by(writer)])
        for number in as_numbers((writer.lines or {}).get(name(path), ())):
            named[number - 1] = named.get(number - 1, NOBODY) | author
    result = list(labels)
    for index, authors in named.items():
        result[index : index + 1] = [authors] if index < len(result) else []
    return result


def text(history: History, file: File | None) -> bytes:
    """Return a file's content. What has no lines to credit is empty."""
    is_file = file is not None and file.mode >> 15 and not file.mode & 0o60000
    return diffs.plain((file and is_file and history.content(file, limits.SNAPSHOT_FILE)) or b"")


def of_round(evidence: Evidence, commits: Sequence[str], key: str) -> RoundLines | None:
    """Return who wrote the lines of a round's last commit, which outlives the round's commits."""
    history = evidence.history
    writers = {commit: stated(evidence.note(commit).authorships) for commit in commits}
    if not any(writers.values()):
        return None
    versions: dict[tuple[str, File | None], Labels] = {}
    is_straight = all(len(history.parents(commit)) == 1 for commit in commits)
    for commit in commits:
        changed = changes.own_changes(history, commit)
        deleted = {c.old: c.path for c in changed if not c.new and (c.path, c.old) in versions}
        new = {
            (change.path, change.new): _labels(history, commit, change, deleted, versions, writers)
            for change in changed
            if change.new
        }
        for change in changed if is_straight else ():
            versions.pop((change.path, change.old), None)
        versions |= {version: labels for version, labels in new.items() if any(labels)}
    tree, files = history.tree(commits[-1]), dict[str, str]()
    written: dict[Author, Written] = {}
    for (path, file), labels in versions.items():
        if file and file == history.file(tree, path) and len(files) < limits.SNAPSHOT_FILES:
            files[name(path)] = file.id
            for number, authors in enumerate(labels, 1):
                for author in authors:
                    written.setdefault(author, {}).setdefault(name(path), set()).add(number)
    return RoundLines(
        commit=commits[-1], key=key, optional=True, files=files, writers=listed(written)
    )


def listed(written: Mapping[Author, Written | None]) -> list[Writer]:
    return [
        Writer(**vars(author), lines=as_ranges(lines) if lines else None)
        for author, lines in sorted(written.items(), key=lambda item: tuple(vars(item[0]).values()))
    ]


def _labels(
    history: History,
    commit: str,
    change: Change,
    deleted: Mapping[File | None, str],
    versions: Mapping[tuple[str, File | None], Labels],
    writers: Mapping[str, Sequence[Stated]],
) -> Labels:
    """Return the writers of one file that a commit changes, given those of earlier versions."""
    path = change.path
    earlier = [(path, history.file(history.tree(p), path)) for p in history.parents(commit)]
    if change.old is None:  # it may be a deleted file under a new name
        likely = [change.new] if change.new in deleted else islice(deleted, _RENAMES_TRIED)
        earlier += [(deleted[file], file) for file in likely]
    earlier = [version for version in earlier if version in versions]
    if not (earlier or any(name(path) in (writer.lines or ()) for writer in writers[commit])):
        return []
    new = text(history, change.new)
    carried = [diffs.carry(versions[v], text(history, v[1]), new, NOBODY) for v in earlier]
    if change.old is None:
        carried = [max(carried, key=lambda labels: sum(map(bool, labels)))] if carried else []
    labels = carried[0] if carried else [NOBODY] * new.count(b"\n")
    for other in carried[1:]:
        labels = [mine or theirs for mine, theirs in zip(labels, other, strict=True)]
    return labelled(labels, writers[commit], path)


def _gap(numbered: tuple[int, int]) -> int:
    return numbered[1] - numbered[0]
