"""`nicely author`: run one session, then record its edits and every commit that it made."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from nicely.capture import journal, launcher, pending, snapshots
from nicely.capture.flush import flush
from nicely.capture.journal import Session
from nicely.capture.running import Launch
from nicely.capture.stops import Attendant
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


def author(
    repo: Repo, harness: str, args: Sequence[str], attendant: Attendant | None = None
) -> Authored:
    started, before = int(time.time()), _tips(repo)
    snapshots.install(repo)
    with launcher.launched(repo, harness) as path:
        try:
            launch = Launch(repo, path, harness, args)
            result = Authored(launch.run_attended(attendant) if attendant else launch.run())
        except NicelyError:
            if not attendant:  # or else an earlier run may have made commits
                pending.discard(path)
            raise
        try:
            if not (repo.root or repo.git_dir).is_dir():  # the session removed its own worktree
                os.chdir(repo.common_dir)
                repo = Repo.open(repo.common_dir)
            from nicely.capture import unexplained

            after = _tips(repo)
            flush(repo, snapshots_too=True)
            read = journal.read(path)
            result.sessions = list({session.id: session for session in read.sessions}.values())
            result.recorded = list(read.recorded)
            result.unrecorded, fix = unexplained.find(repo, before, after, started)
        except (OSError, NicelyError) as error:
            why = error.message if isinstance(error, NicelyError) else error.strerror
            message = f"Could not record this session: {why}. The next nicely command tries again."
            return Authored(3, trouble=Unavailable("unrecorded", message, "nicely sync"))
        launcher.pass_on_trace(repo, path)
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


def _tips(repo: Repo) -> dict[str, str]:
    """Return where each branch stands, and HEAD."""
    head = repo.find("HEAD")
    return repo.refs("refs/heads") | ({"HEAD": head} if head else {})
