"""Run a harness with a journal. No git hook is installed, and no Python runs in a commit."""

import contextlib
import fcntl
import importlib
import os
import re
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from nicely import __version__, harnesses
from nicely.capture import identity, journal, pending, snapshots
from nicely.capture.flush import flush
from nicely.capture.journal import SHELL
from nicely.git.repo import Repo
from nicely.git.run import git
from nicely.harnesses.base import AuthorJob, Command, Hooks
from nicely.store import signing
from nicely.system.errors import Unavailable, UsageError

OLDEST_GIT = (2, 39)
_FORWARDED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_ENDING = (signal.SIGTERM, signal.SIGHUP, *_FROM_THE_KEYBOARD)


class Ended(NamedTuple):
    code: int
    signalled: bool
    """Whether somebody asked it to end, whatever code it then gave."""


@contextlib.contextmanager
def launched(repo: Repo, harness: str) -> Iterator[Path]:
    """Give a new journal. Until the block and its children have ended, they hold a lock on it."""
    version = __version__ if harness == SHELL else harnesses.get(harness).version()
    git_version()
    header = [f"launch {version} {signing.signer().key}", f"folder {repo.root or repo.git_dir}"]
    if harness == SHELL:
        header.append(f"session {' '.join(identity.of_shell(repo))}")
    if head := repo.find("HEAD"):
        header.append(f"head {head}")
        with contextlib.suppress(FileNotFoundError):
            squashed = (repo.git_dir / "SQUASH_MSG").read_text(errors="replace")
            sources = re.findall(r"^commit ([0-9a-f]{40})$", squashed, re.M)
            header += [f"staged {source} {head}" for source in sources]
    path = repo.journals / f"{uuid.uuid4().hex}{journal.SUFFIX}"
    path.parent.mkdir(parents=True, exist_ok=True)
    journal.append(path)
    with open(path, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock.fileno(), True)
        journal.append(path, *header)
        yield path


def own_git(repo: Repo, *args: str) -> subprocess.CompletedProcess[bytes]:
    """Run a git command that makes commits for the user, as a recorded `shell` session."""
    with launched(repo, SHELL) as path:
        done = subprocess.run(
            ["git", *args],
            cwd=repo.root,
            env={**os.environ, **repo.located_by, **journal.environment(path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode == 0:
            flush(repo)
        pending.discard(path)
    return done


def hooks(repo: Repo, path: Path, harness: str) -> Hooks | None:
    """Return the hooks that record a launch. `shell` has none."""
    if harness == SHELL:
        return None
    return Hooks(journal.start_hook(harness, path), snapshots.commands(repo, harness, path.stem))


def command(path: Path, harness: str, args: Sequence[str], hooks: Hooks | None) -> Command:
    env = journal.environment(path)
    if hooks is None:
        return Command(list(args) or [os.environ.get("SHELL") or "/bin/sh"], env)
    scratch = pending.scratch(path)
    scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    built = harnesses.get(harness).author(AuthorJob(args, hooks, env, path.parent, scratch))
    return Command(built.argv, env | built.env, built.cwd)


def pass_on_trace(repo: Repo, path: Path) -> None:
    """Give Git's events to the file that the user's own settings send them to, if there is one."""
    theirs = os.environ.get("GIT_TRACE2_EVENT") or repo.config.get("trace2.eventtarget", "")
    if not os.path.isabs(theirs) or theirs == os.environ.get(journal.VARIABLE):
        return
    target = Path(theirs, path.stem) if os.path.isdir(theirs) else Path(theirs)
    with contextlib.suppress(OSError), open(path, "rb") as source, open(target, "ab") as sink:
        sink.writelines(line for line in source if line.startswith(b'{"event"'))


def run(launch: Command, serve: Callable[[], None] | None) -> Ended:
    """Run the command, and `serve` over and over meanwhile. It gets our terminal and signals."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []
    received: list[int] = []

    def forward(number: int, _: FrameType | None) -> None:
        received.append(number)
        if child is None:
            early.append(number)
        elif number in _FORWARDED or not _in_foreground():  # a terminal signals the child itself
            child.send_signal(number)

    numbers = [
        n for n in (*_FORWARDED, *_FROM_THE_KEYBOARD) if signal.getsignal(n) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        env = {**os.environ, **launch.env}
        child = subprocess.Popen(launch.argv, env=env, cwd=launch.cwd, close_fds=False)
        for number in early:
            child.send_signal(number)
        waiter = threading.Thread(target=child.wait)
        waiter.start()
        waiter.join(0.1)
        if waiter.is_alive():  # load the recorder meanwhile, so that the session ends sooner
            importlib.import_module("nicely.capture.recorder")
        try:
            while serve and waiter.is_alive():
                serve()
        except KeyboardInterrupt:  # the signal came while `serve` had our handlers set aside
            child.terminate()
            received.append(signal.SIGINT)
        waiter.join()
        code = child.returncode
    except OSError as error:
        raise UsageError(
            "cannot-run", f"Cannot run `{launch.argv[0]}`: {error.strerror}."
        ) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return Ended(code if code >= 0 else 128 - code, not set(received).isdisjoint(_ENDING))


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Inside `run`, have a signal to end interrupt this process, as it does any other command."""
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def git_version() -> str:
    """Return git's version, unless it is too old."""
    found = re.search(r"(\d+)\.(\d+)[\w.]*", git("--version").decode())
    if not found or (int(found[1]), int(found[2])) < OLDEST_GIT:
        raise Unavailable("old-git", "nicely needs git {}.{} or newer.".format(*OLDEST_GIT))
    return found[0]


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
