"""Running a reviewer in a process group of its own, which never outlives this process."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from nicely.harnesses.base import Command
from nicely.review.lock import SUPERSEDED
from nicely.system import limits
from nicely.system.errors import UsageError

# Its input ends before the second line only if we die, even by SIGKILL.
_WATCHDOG = 'read -r group || exit; read -r _ || { kill -s KILL -- "-$group"; rm -rf -- "$1"; }'
_HEARTBEAT_SECONDS = 30


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stdout: str
    stderr: str
    stopped: str | None
    """Why we ended it, if we did."""
    interrupted: bool


@dataclass(frozen=True)
class Supervision:
    timeout: float
    superseded: Callable[[], bool]
    progress: Callable[[str], None]
    describe: Callable[[str], str | None] | None
    """Puts a line of stdout into words. Without it, the command's stderr is its progress."""


def run(
    command: Command, env: Mapping[str, str], stdin: str, scratch: Path, watch: Supervision
) -> Finished:
    names = [scratch / name for name in ("stdin", "stdout", "stderr")]
    names[0].write_text(stdin, encoding="utf-8", errors="replace")
    quiet = subprocess.DEVNULL
    guard = ["/bin/sh", "-c", _WATCHDOG, "sh", str(scratch)]
    with (
        _interruptions() as interrupted,
        subprocess.Popen(
            guard, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        ) as watchdog,
    ):
        assert watchdog.stdin
        child = _start(command, env, names)
        os.write(watchdog.stdin.fileno(), b"%d\n" % child.pid)
        try:
            with open(names[1] if watch.describe else names[2], "rb") as told:
                stopped = _wait(child, names[1:], told, watch, interrupted)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            watchdog.communicate(b"\n")
    stdout, stderr = (
        name.read_text("utf-8", "replace") if name.stat().st_size <= limits.REVIEWER_OUTPUT else ""
        for name in names[1:]
    )
    return Finished(child.wait(), stdout, stderr, stopped, bool(interrupted))


def _start(
    command: Command, env: Mapping[str, str], streams: list[Path]
) -> "subprocess.Popen[bytes]":
    with (
        open(streams[0], "rb") as source,
        open(streams[1], "wb") as out,
        open(streams[2], "wb") as err,
    ):
        try:
            return subprocess.Popen(
                command.argv,
                cwd=command.cwd,
                env={**env, **command.env},
                stdin=source,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            message = f"Cannot run `{command.argv[0]}`: {error.strerror}."
            raise UsageError("cannot-run", message) from None


@contextlib.contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Collect signals, since an exception at the wrong moment would leave the reviewer running."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _wait(
    child: "subprocess.Popen[bytes]",
    outputs: list[Path],
    told: IO[bytes],
    watch: Supervision,
    interrupted: list[int],
) -> str | None:
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    started = spoke = time.monotonic()
    unfinished = b""
    while True:
        waiter.join(0.1)
        ended, now = not waiter.is_alive(), time.monotonic()
        if any(name.stat().st_size > limits.REVIEWER_OUTPUT for name in outputs):
            return f"It printed more than {limits.show(limits.REVIEWER_OUTPUT)}."
        *lines, unfinished = (unfinished + told.read()).split(b"\n")
        for line in (line.decode(errors="replace") for line in lines[-200:]):
            if words := watch.describe(line) if watch.describe else line:
                watch.progress(words)
                spoke = now
        if interrupted:
            return "It was interrupted."
        if ended:
            return None
        if watch.superseded():
            return SUPERSEDED
        if now - started > watch.timeout:
            return f"It timed out after {watch.timeout:g} seconds."
        if now - spoke > _HEARTBEAT_SECONDS:
            watch.progress(f"still reviewing after {now - started:.0f} s")
            spoke = now
