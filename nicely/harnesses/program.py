"""Finding a harness's executable and its version."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nicely.system.errors import Unavailable

_VERSION = re.compile(r"\b(\d+)\.(\d+)\.(\d+)(?:-[0-9A-Za-z.]*[0-9A-Za-z])?")
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Program:
    title: str
    command: str
    package: str
    minimum: tuple[int, int, int]
    outgrows_package: bool = False
    """It updates itself outside npm, so the installed package's version may not be what runs."""

    def path(self) -> str:
        found = shutil.which(self.command)
        if found is None:
            raise self._unusable("harness-missing", f"is not installed: no {self.command} on PATH")
        return os.path.abspath(found)

    def version(self) -> str:
        path = self.path()
        found = _VERSION.search(self._packaged(path) or self._reported(path))
        if found is None:
            raise self._unusable("harness-broken", "did not report its version")
        if not self.supports(found[0]):
            minimum = ".".join(map(str, self.minimum))
            raise self._unusable("harness-too-old", f"{found[0]} is older than {minimum}")
        return found[0]

    def supports(self, version: str) -> bool:
        found = _VERSION.search(version)
        return found is not None and tuple(map(int, found.groups())) >= self.minimum

    def _packaged(self, path: str) -> str | None:
        """The npm package's version, since starting Node to ask takes up to two seconds."""
        if self.outgrows_package:
            return None
        for folder in Path(path).resolve().parents[:2]:
            try:
                manifest = json.loads((folder / "package.json").read_bytes())
                if manifest["name"] == self.package:
                    return str(manifest["version"])
            except (OSError, ValueError, KeyError, TypeError):
                continue
        return None

    def _reported(self, path: str) -> str:
        try:
            done = subprocess.run(
                [path, "--version"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise self._unusable("harness-broken", f"could not be run: {error}") from error
        return done.stdout.decode(errors="replace") if done.returncode == 0 else ""

    def _unusable(self, code: str, why: str) -> Unavailable:
        return Unavailable(code, f"{self.title} {why}.", f"npm install -g {self.package}@latest")
