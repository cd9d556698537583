"""`nicely leave`: take out of one clone all that nicely put there. The remote is never touched."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from nicely.capture import pending
from nicely.git.remote import Remote
from nicely.git.repo import OUR_REFS, Repo
from nicely.install import hooks
from nicely.install.undo import Undo
from nicely.review import lock
from nicely.store import exchange, local
from nicely.store.notes import Notes
from nicely.system import home
from nicely.system.errors import Unavailable


@dataclass(frozen=True)
class Traces:
    """What nicely has in a clone."""

    files: list[Path]
    """The files to which `hooks install` added something."""
    settings: list[str]
    refs: list[str]
    folder: Path | None
    unpublished: int
    """How many receipts the remote was never seen to hold."""

    def __bool__(self) -> bool:
        return bool(self.files or self.settings or self.refs or self.folder)


def traces(repo: Repo) -> Traces:
    if pending.under_way(repo) or lock.running_heads(repo):
        message = "A recorded session or a review is running in this clone. End it first."
        raise Unavailable("busy", message)
    unpublished = _unpublished(repo) if _refs(repo) else 0
    names = repo.run("config", "--local", "--list", "--name-only").split("\n")
    return Traces(
        Undo(repo).files(),
        sorted({name for name in names if name.startswith(("nicely.", "hook.nicely-"))}),
        _refs(repo),
        repo.state if repo.state.exists() else None,
        unpublished,
    )


def leave(repo: Repo, found: Traces) -> Path | None:
    """Remove them. If any receipt is unpublished, first save them all, and return that file."""
    saved = None
    if found.unpublished:
        name = (repo.root or repo.git_dir).name
        saved = home.path("left") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.bundle"
        saved.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        local.current(repo)
        repo.run("bundle", "create", "--quiet", str(saved), local.SESSIONS)
    hooks.uninstall(repo)
    for name in (name for name in found.settings if name.startswith("nicely.")):
        repo.run("config", "--local", "--unset-all", name)
    script = "".join(f"delete {ref}\n" for ref in _refs(repo))
    repo.run("update-ref", "--no-deref", "--stdin", stdin=script.encode(errors="surrogateescape"))
    if repo.state.exists():
        shutil.rmtree(repo.state)
    return saved


def _refs(repo: Repo) -> list[str]:
    return [ref for ref in repo.refs("refs/nicely", "refs/notes") if ref.startswith(OUR_REFS)]


def _unpublished(repo: Repo) -> int:
    """Count the lines that the remote lacked when it was last fetched, removed ones too."""
    remote = Remote.for_receipts(repo)
    theirs = exchange.remembered(remote).notes if remote else Notes(repo.objects, None)
    return len(set[bytes]().union(*local.current(repo).beyond(theirs).values()))
