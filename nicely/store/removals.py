"""Finding the receipts that a notes history once held and that a later commit took out."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice

from pygit2 import Oid
from pygit2.enums import ObjectType

from nicely.git.objects import Unreadable
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.store.notes import UNPUBLISHED, Notes, key_of, receipts_among
from nicely.system import cores

Former = Callable[[str], Iterable[str]]
"""Gives a key's earlier blobs. Every receipt that was ever removed is in one of them."""

_MOST_LOCAL_MERGES = 100
# Git would stop in silence at a shallow edge, and fetch what a partial clone lacks one by one.
_WHOLE_OR_FAIL = {"GIT_SHALLOW_FILE": f"{os.devnull}/none", "GIT_NO_LAZY_FETCH": "1"}


@lru_cache(maxsize=4)
def scan(repo: Repo, tip: str | None, *since: str) -> dict[str, set[str]]:
    """Return the notes that were changed or deleted by the commits after `since`, up to `tip`."""
    former: dict[str, set[str]] = {}
    if tip is None:
        return former

    def changes(commits: Sequence[str]) -> str:
        flags = "--stdin -r -m -z --no-renames --no-commit-id --diff-filter=MDT"
        listed = "".join(f"{commit}\n" for commit in commits).encode()
        return repo.run("diff-tree", *flags.split(), stdin=listed, env=_WHOLE_OR_FAIL)

    try:
        commits = commits_after(repo, tip, since)
        fields = "".join(cores.spread(changes, commits, least=1000)).split("\0")
    except GitFailed as error:
        raise Unreadable(error.message) from None
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, _, old_blob, *_ = change.split(" ")
        if (key := key_of(path)) and old_mode != ":160000":
            former.setdefault(key, set()).add(old_blob)
    return former


def commits_after(repo: Repo, tip: str, since: Sequence[str]) -> list[str]:
    """Return the commits that any of `since` lacks. Raises `GitFailed` unless all are here."""
    spans = [[tip, f"^{commit}"] for commit in since] or [[tip]]
    listed = (
        repo.run("rev-list", "--min-parents=1", *span, "--", env=_WHOLE_OR_FAIL) for span in spans
    )
    return list(dict.fromkeys(commit for each in listed for commit in each.split()))


def since_sets(repo: Repo, tip: str | None, sets: Sequence[str]) -> Former:
    """Search a whole history from those receipt sets on."""
    found = scan(repo, tip, *known_sets(repo, sets))
    return lambda key: found.get(key, ())


def known_sets(repo: Repo, sets: Sequence[str]) -> list[str]:
    """Return the receipt sets from which a search may start. If one is unknown, none may serve."""
    known = all(repo.objects.kind(commit) == ObjectType.COMMIT for commit in sets)
    return sorted(set(sets)) if known else []


def lines_in(notes: Notes, blobs: Iterable[str]) -> set[bytes]:
    return {line for blob in blobs for line in notes.read(Oid(hex=blob))}


def _is_restored(whole: Notes, other: Notes) -> bool:
    """Return whether `whole` is only a local merge of histories that `other` now follows."""
    pending = [*filter(None, [whole.tip])]
    for commit in islice(pending, _MOST_LOCAL_MERGES):
        if not other.follows(commit):
            if whole.objects.commit(commit).committer.email != UNPUBLISHED:
                return False
            pending += whole.objects.parents(commit)
    return len(pending) <= _MOST_LOCAL_MERGES


def absorb(repo: Repo, whole: Notes, other: Notes) -> Notes:
    """Return `whole` with every receipt that `other` holds or ever held.

    Only the commits that `whole` lacks are searched, so a ref that moves by this function alone
    remembers how far the search has come.
    """
    if other.tip is None or whole.follows(other.tip):
        return whole
    merged = whole.union(other, keep_history=not _is_restored(whole, other))
    former = scan(repo, other.tip, *filter(None, [whole.tip]))
    gone = {key: lines_in(merged, former[key]) - merged.unlimited(key) for key in former}
    lost = {key: found for key, lines in gone.items() if (found := receipts_among(lines, key))}
    return merged.adding(lost, "Restore removed receipts")
