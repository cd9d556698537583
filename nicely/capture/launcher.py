"""Run a harness with a journal. No git hook is installed, and no Python runs in a commit."""

import importlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

from nicely import __version__, harnesses
from nicely.capture import journal, pending, plain_sessions, wrapper
from nicely.capture.journal import SHELL, Session
from nicely.git.repo import Repo
from nicely.git.run import git
from nicely.harnesses.base import AuthorJob, Command
from nicely.store import signing
from nicely.system.errors import UPGRADE, Unavailable, UsageError

OLDEST_GIT = (2, 39)
_FORWARDED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def shell_sessions(repo: Repo) -> list[Session]:
    """Return the sessions around us, which `shell` joins as a subagent would, or else a new one."""
    return plain_sessions.surrounding(repo) or [Session(str(uuid.uuid4()), SHELL, __version__)]


def open_journal(repo: Repo, harness: str) -> Path:
    version = __version__ if harness == SHELL else harnesses.get(harness).version()
    self_test(repo)
    header = [f"launch {version} {signing.signer().key}"]
    if harness == SHELL:
        header.append(f"session {' '.join(shell_sessions(repo)[0])}")
    squashed = repo.git_dir / "SQUASH_MSG"
    if squashed.exists() and (head := repo.find("HEAD")):
        sources = re.findall(r"^commit ([0-9a-f]{40})$", squashed.read_text(errors="replace"), re.M)
        header += [f"staged {source} {head}" for source in sources]
    path = repo.journals / f"{uuid.uuid4().hex}{journal.SUFFIX}"
    path.parent.mkdir(parents=True, exist_ok=True)
    journal.append(path, *header)
    return path


def command(repo: Repo, path: Path, harness: str, args: Sequence[str]) -> Command:
    env, search = journal.environment(path), wrapper.environment(repo)
    if harness == SHELL:
        return Command(list(args) or [os.environ.get("SHELL") or "/bin/sh"], env | search)
    scratch = pending.scratch(path)
    scratch.mkdir(mode=0o700, parents=True)
    job = AuthorJob(args, journal.start_hook(harness, path), env, path.parent, scratch)
    built = harnesses.get(harness).author(job)
    return Command(built.argv, env | search | built.env, built.cwd)


def run(launch: Command) -> int:
    """Run the command and return its exit code. It keeps our terminal, and gets our signals."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, _: FrameType | None) -> None:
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
        waiter.join()
        code = child.returncode
    except OSError as error:
        raise UsageError(
            "cannot-run", f"Cannot run `{launch.argv[0]}`: {error.strerror}."
        ) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code


def self_test(repo: Repo) -> str:
    """Return git's version. Once for each version, prove that we can still read its trace."""
    found = re.search(r"(\d+)\.(\d+)[\w.]*", git("--version").decode())
    if not found or (int(found[1]), int(found[2])) < OLDEST_GIT:
        raise Unavailable("old-git", "nicely needs git {}.{} or newer.".format(*OLDEST_GIT))
    passed = repo.state / f"traces-git-{found[0]}"
    if not passed.exists():
        with tempfile.TemporaryDirectory(prefix="nicely-") as name:
            folder, trace = Path(name), Path(name, "trace")
            env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
            git("init", "-q", "--template=", "--object-format=sha1", cwd=folder, env=env)
            who = "-c user.name=nicely -c user.email=nicely@invalid -c commit.gpgsign=false"
            traced = env | journal.environment(trace)
            git(*who.split(), "commit", "-qnm.", "--allow-empty", cwd=folder, env=traced)
            made = git("rev-parse", "HEAD", cwd=folder, env=env).decode().strip()
            claims = journal.read(trace, folder / ".git").claims if trace.exists() else []
        if [(claim.commit, claim.elsewhere) for claim in claims] != [(made, False)]:
            message = f"git {found[0]} traces refs in a form that this nicely cannot read."
            raise Unavailable("git-trace", message, UPGRADE)
        repo.state.mkdir(exist_ok=True)
        passed.touch()
    return found[0]


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
