"""Find a harness's executable and its version."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nicely.system.errors import Unavailable

_VERSION = re.compile(r"\b(\d+)\.(\d+)\.(\d+)(?:-[0-9A-Za-z.]*[0-9A-Za-z])?")
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Program:
    title: str
    command: str
    package: str
    minimum: tuple[int, int, int]
    updates_itself: bool = False
    """The program updates itself outside npm, so its package's version may not be what runs."""

    def path(self) -> str:
        found = shutil.which(self.command)
        if found is None:
            raise self._unusable("harness-missing", f"is not installed: no {self.command} on PATH")
        return os.path.abspath(found)

    def version(self) -> str:
        path = self.path()
        found = _VERSION.search(self._package_version(path) or self._version_output(path))
        if found is None:
            raise self._unusable("harness-broken", "did not report its version")
        if not self.supports(found[0]):
            minimum = ".".join(map(str, self.minimum))
            raise self._unusable("harness-too-old", f"{found[0]} is older than {minimum}")
        return found[0]

    def supports(self, version: str) -> bool:
        found = _VERSION.search(version)
        return found is not None and tuple(map(int, found.groups())) >= self.minimum

    def _package_version(self, path: str) -> str | None:
        """Return the npm package's version. Starting Node to ask takes up to two seconds."""
        if self.updates_itself:
            return None
        for folder in Path(path).resolve().parents[:2]:
            try:
                manifest = json.loads((folder / "package.json").read_bytes())
                if manifest["name"] == self.package:
                    return str(manifest["version"])
            except (OSError, ValueError, KeyError, TypeError):
                continue
        return None

    def _version_output(self, path: str) -> str:
        try:
            done = subprocess.run(
                [path, "--version"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise self._unusable("harness-broken", f"could not be run: {error}") from error
        return done.stdout.decode(errors="replace") if done.returncode == 0 else ""

    def _unusable(self, code: str, why: str) -> Unavailable:
        return Unavailable(code, f"{self.title} {why}.", f"npm install -g {self.package}@latest")
