"""A pseudo-terminal in which a test types into a harness's interactive interface."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time

_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
_REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
_PATIENCE_SECONDS = 40


class Terminal:
    def __init__(self, argv, cwd, env):
        self._keyboard, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))
        self._shown = b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, argv)],
            cwd=cwd,
            env=env,
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._keyboard)

    @property
    def screen(self):
        """All that was shown since the last line was typed, without any spacing."""
        return "".join(_ESCAPE.sub("", self._shown.decode(errors="replace")).split())

    def until(self, condition, patience=_PATIENCE_SECONDS):
        deadline = time.monotonic() + patience
        while not condition():
            ended = self.process.poll() is not None
            self._read(0.1)
            assert condition() or not (ended or time.monotonic() > deadline), self.screen[-2000:]

    def expect(self, text, patience=_PATIENCE_SECONDS):
        self.until(lambda: "".join(text.split()) in self.screen, patience)

    def enter(self, line):
        """Slowly, since a harness takes a quick Enter for part of a paste."""
        self._read(1)
        self._shown = b""
        os.write(self._keyboard, line.encode())
        self._read(1)
        os.write(self._keyboard, b"\r")

    def wait(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def _read(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._keyboard], [], [], left)[0]:
                try:
                    data = os.read(self._keyboard, 65536)
                except OSError:
                    return
                self._shown += data
                for query, reply in _REPLIES.items():
                    if query in data:
                        os.write(self._keyboard, reply)
