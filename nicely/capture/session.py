"""`nicely author`: run one session, then record every commit that it made."""

import contextlib
import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from nicely.capture import journal, launcher, pending
from nicely.capture.journal import Journal, Move, Session
from nicely.git.repo import Repo
from nicely.system.errors import NicelyError, Unavailable
from nicely.system.text import count


@dataclass
class Authored:
    exit_code: int
    sessions: list[Session] = field(default_factory=list)
    recorded: list[str] = field(default_factory=list)
    unrecorded: list[str] = field(default_factory=list)
    trouble: NicelyError | None = None


def author(repo: Repo, harness: str, args: Sequence[str]) -> Authored:
    started, before = int(time.time()), {*repo.refs("refs/heads").values(), repo.find("HEAD")}
    path = launcher.open_journal(repo, harness)
    try:
        result = Authored(launcher.run(launcher.command(repo, path, harness, args)))
    except NicelyError:
        pending.discard(path)
        raise
    try:
        head = repo.find("HEAD")
        pending.flush(repo)
        read = journal.read(path, repo.common_dir)
    except (OSError, NicelyError) as error:
        why = error.message if isinstance(error, NicelyError) else error.strerror
        message = f"Could not record this session: {why}. The next nicely command tries again."
        return Authored(3, trouble=Unavailable("unrecorded", message, "nicely sync"))
    result.sessions = list({session.id: session for session in read.sessions}.values())
    fix = None
    if read.claims or head not in before or any(isinstance(event, Move) for event in read.events):
        fix = _account(repo, read, result, head, set(filter(None, before)), started)
    pending.discard(path)
    if not result.sessions:
        message = (
            f"{harness}'s start hook never fired, so nothing was recorded. Run it without options "
            "that turn hooks off, such as --bare, and check that no managed setting does."
        )
        result.trouble = Unavailable("no-session", message, fix)
    elif result.unrecorded:
        message = (
            f"{count(len(result.unrecorded), 'commit')} appeared that no git command explains."
        )
        result.trouble = Unavailable("unrecorded", message, fix)
    if result.unrecorded:
        result.exit_code = 3
    return result


def _account(
    repo: Repo, read: Journal, result: Authored, head: str | None, before: set[str], started: int
) -> str | None:
    """Sort the session's new commits by whether they have a receipt. Returns the fix, if any."""
    from nicely.capture.partial_history import PartialHistory
    from nicely.store import local

    objects, notes = PartialHistory(repo), local.current(repo)
    claimed = objects.commits(claim.commit for claim in read.claims)
    result.recorded = [commit for commit in claimed if notes.blobs(commit)]
    moves = [event for event in read.events if isinstance(event, Move) and objects.has(event.new)]
    moved = {move.ref for move in moves}
    refs = repo.refs("refs/heads", "refs/remotes", "refs/nicely/remotes/*/trunk")
    tips = [sha for ref, sha in refs.items() if ref.startswith("refs/heads/") and ref in moved]
    pushed = {move.new for move in moves if move.message == "update by push"}
    arrived = [
        sha for ref, sha in refs.items() if not ref.startswith("refs/heads/") and sha not in pushed
    ]
    for move in moves:
        if move.message.startswith(("fetch", "pull")):
            arrived += objects.parents(move.new)[-1:] if move.creates else [move.new]
    with contextlib.suppress(OSError):  # a fetch from a URL moves no ref
        fetched = (repo.git_dir / "FETCH_HEAD").read_text(errors="replace")
        arrived += set(re.findall("^[0-9a-f]{40}", fetched, re.M)) - pushed
    new = objects.range([*tips, *filter(None, [head])], objects.commits([*before, *arrived]))
    if unnoted := [sha for sha in new if not notes.blobs(sha)]:
        pending.flush(repo)  # another session may have committed since
        notes = local.current(repo)
        result.unrecorded = [
            sha
            for sha in unnoted
            if not notes.blobs(sha)
            and (sha in claimed or objects.commit(sha).commit_time >= started)
        ]
    holders = {
        ref.removeprefix("refs/heads/"): None
        for sha in result.unrecorded
        if not (head and objects.reaches(head, sha))
        for ref, tip in refs.items()
        if ref.startswith("refs/heads/") and ref in moved and objects.reaches(tip, sha)
    }
    steps = [f"git switch {shlex.quote(branch)} && nicely take" for branch in holders]
    if head and any(objects.reaches(head, sha) for sha in result.unrecorded):
        steps.insert(0, "nicely take")
    return " && ".join(steps) or None
