"""The commits that appeared during a launch and have no receipt, with the way to record them."""

import contextlib
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from nicely.capture import made
from nicely.capture.flush import flush
from nicely.capture.partial_history import PartialHistory
from nicely.git.reflog import Reflogs
from nicely.git.repo import Repo
from nicely.store import local

_REFLOG_ENTRIES = 2000


class Unexplained(NamedTuple):
    commits: list[str]
    fix: str | None


def find(
    repo: Repo, before: Mapping[str, str], after: Mapping[str, str], since: int
) -> Unexplained:
    """`before` and `after` say where HEAD and each branch stood at the launch and stand now."""
    objects = PartialHistory(repo)
    moved = {ref: tip for ref, tip in after.items() if before.get(ref) != tip}
    new = objects.range(objects.commits(moved.values()), objects.commits(before.values()))
    new = [commit for commit in new if objects.commit(commit).commit_time >= since]
    notes = local.current(repo)
    if new := [commit for commit in new if not notes.blobs(commit)]:
        flush(repo)  # another session may have committed since
        notes = local.current(repo)
    if not (new := [commit for commit in new if not notes.blobs(commit)]):
        return Unexplained([], None)
    reflogs, head = Reflogs(repo, _REFLOG_ENTRIES), after.get("HEAD")
    logged = made.logged(repo, reflogs)
    not_fetched = set(objects.range(new, objects.commits(_fetched(repo, reflogs))))
    on_head = {commit for commit in new if head and objects.reaches(head, commit)}
    # An ordinary commit on another branch is somebody's work in another worktree.
    found = [c for c in new if (c in on_head if c in logged else c in not_fetched)]
    steps = ["nicely take"] if on_head.intersection(found) else []
    for ref, tip in moved.items():
        if any(commit not in on_head and objects.reaches(tip, commit) for commit in found):
            steps.append(
                f"git switch {shlex.quote(ref.removeprefix('refs/heads/'))} && nicely take"
            )
    return Unexplained(found, " && ".join(steps) or None)


def _fetched(repo: Repo, reflogs: Reflogs) -> list[str]:
    """Return the tips that came from other repositories."""
    tips = list(repo.refs("refs/remotes", "refs/nicely/remotes/*/trunk").values())
    for log in (*reflogs.heads.values(), *reflogs.branches.values()):
        for move in log:
            if move.message.startswith(("fetch", "pull")) and repo.objects.has(move.new):
                tips += repo.objects.parents(move.new)[1:] if move.creates else [move.new]
    with contextlib.suppress(OSError):  # a fetch from a URL moves no ref
        listed = (repo.git_dir / "FETCH_HEAD").read_text(errors="replace")
        tips += re.findall("^[0-9a-f]{40}", listed, re.M)
    return tips
