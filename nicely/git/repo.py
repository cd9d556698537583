"""A repository, through the git CLI. Importing this does not load pygit2."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nicely.git.run import GitFailed, git
from nicely.system.errors import Unavailable, UsageError

if TYPE_CHECKING:
    from nicely.git.objects import Objects

ZERO = "0" * 40
_LOCK = re.compile(r"Unable to create '([^\n]*\.lock)': File exists")
OUR_REFS = ("refs/nicely/", "refs/notes/nicely-")
_RACES = re.compile(
    "File exists|but expected|already exists|unable to resolve|cannot lock references"
    "|incorrect old value"
)
_STALE_SECONDS = 3.0


@dataclass(eq=False)
class Repo:
    root: Path | None
    """The top of the work tree; None in a bare repository."""
    git_dir: Path
    common_dir: Path
    objects_dir: Path
    located_by: dict[str, str]

    @classmethod
    def open(cls, where: Path | None = None) -> "Repo":
        given = {
            name: os.path.abspath(os.environ[name])
            for name in ("GIT_DIR", "GIT_WORK_TREE")
            if name in os.environ and where is None
        }
        query = "--git-dir --git-common-dir --git-path objects --show-object-format"
        query += " --is-inside-work-tree --path-format=relative --show-cdup"
        try:
            out = git("rev-parse", "--path-format=absolute", *query.split(), cwd=where, env=given)
        except GitFailed as error:
            if "not a git repository" not in error.stderr:
                raise
            message = "This folder is not in a Git repository. Change to one, or start one."
            raise UsageError("no-repository", message, "git init") from None
        git_dir, common, objects, hash_name, inside, *up = os.fsdecode(out).split("\n")
        if hash_name != "sha1":
            message = f"This repository uses {hash_name} object IDs; nicely supports only SHA-1."
            raise Unavailable("sha256", message)
        root = ((where or Path.cwd()) / up[0]).resolve() if inside == "true" else None
        return cls(root, Path(git_dir), Path(common), Path(objects), given)

    def run(
        self,
        *args: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        detached: bool = False,
    ) -> str:
        env = {**self.located_by, **(env or {})}
        cwd = self.root or self.git_dir
        return os.fsdecode(git(*args, cwd=cwd, env=env, stdin=stdin, detached=detached)).rstrip(
            "\n"
        )

    @cached_property
    def objects(self) -> "Objects":
        from nicely.git.objects import Objects

        return Objects(self)

    @cached_property
    def config(self) -> dict[str, str]:
        """The last value of each setting."""
        return dict(self._settings)

    @cached_property
    def _settings(self) -> list[tuple[str, str]]:
        return self._read_settings({})

    def settings(self, env: Mapping[str, str]) -> list[tuple[str, str]]:
        """Return every value of every setting, in order, as git sees them with those variables."""
        return self._read_settings(env) if env else self._settings

    def _read_settings(self, env: Mapping[str, str]) -> list[tuple[str, str]]:
        entries = (
            entry.partition("\n") for entry in self.run("config", "-lz", env=env).split("\0")
        )
        return [
            (name, value if has_value else "true") for name, has_value, value in entries if name
        ]

    def forget_settings(self) -> None:
        """Read them again next time, as the environment has changed."""
        for name in ("config", "_settings"):
            vars(self).pop(name, None)

    def is_on(self, setting: str) -> bool:
        return self.config.get(setting, "").lower() not in ("", "0", "false", "no", "off")

    @property
    def state(self) -> Path:
        """nicely's own folder, shared by all linked worktrees."""
        return self.common_dir / "nicely"

    @property
    def journals(self) -> Path:
        """The folder in which sessions note what they do, until that becomes receipts."""
        return self.state / "journals"

    @property
    def unfiled(self) -> Path:
        """The folder for reviews that are signed but not yet in the notes."""
        return self.state / "unfiled"

    @property
    def shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    @property
    def partial(self) -> bool:
        return any(
            name == "extensions.partialclone" or (name.endswith(".promisor") and self.is_on(name))
            for name in self.config
        )

    def work_tree(self) -> Path:
        if self.root is None:
            raise UsageError("no-work-tree", "This command must be run inside a work tree.")
        return self.root

    def refs(self, *patterns: str) -> dict[str, str]:
        listed = self.run("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def find(self, revision: str) -> str | None:
        try:
            return self.run(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except GitFailed:
            return None

    def resolve(self, revision: str) -> str:
        if sha := self.find(revision):
            return sha
        if revision == "HEAD":
            fix = 'git commit --allow-empty -m "Start the project"'
            raise UsageError("no-commits", "This branch has no commits yet.", fix)
        raise UsageError("no-such-commit", f"`{revision}` names no commit in this repository.")

    def head(self) -> tuple[str, str | None]:
        """Return HEAD's commit, and its branch unless it is detached."""
        try:
            commit, ref = self.run(
                "rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD", "--"
            ).split()[:2]
        except GitFailed:
            return self.resolve("HEAD"), self.branch()  # which explains what is wrong
        return commit, ref.removeprefix("refs/heads/") if ref != "HEAD" else None

    def branch(self) -> str | None:
        return self.run("branch", "--show-current") or None

    def dirty(self) -> list[str]:
        """Return the tracked files with uncommitted changes."""
        if self.root is None:
            return []
        flags = "--porcelain -z --untracked-files=no --no-renames --ignore-submodules=dirty"
        entries = [entry for entry in self.run("status", *flags.split()).split("\0") if entry]
        head = self.find("HEAD") if entries else None
        return [
            entry[3:]
            for entry in entries
            if not (head and entry.startswith(" M") and self._is_as_committed(head, entry[3:]))
        ]

    def _is_as_committed(self, head: str, path: str) -> bool:
        """Git calls a file modified for ever if it was committed with CRLF under `text`."""
        file, objects = self.work_tree() / path, self.objects
        entry = objects.entry(objects.tree(head), path)
        if (
            entry is None
            or file.is_symlink()
            or not file.is_file()
            or not objects.has(str(entry.id))
        ):
            return False
        status = file.stat()
        same_mode = bool(status.st_mode & 0o100) == bool(entry.filemode & 0o100)
        same_size = status.st_size == objects.size(entry.id)
        return same_mode and same_size and file.read_bytes() == objects.data(entry.id)

    def swap(self, updates: Mapping[str, tuple[str, str | None]]) -> bool:
        """Move refs of ours to `new`, all or none, if each is still at `old`: {ref: (new, old)}."""
        script = "".join(
            f"update {ref} {new} {old or ZERO}\n" for ref, (new, old) in updates.items()
        )
        try:
            hookless = ("-c", f"core.hooksPath={os.devnull}")
            self.run(*hookless, "update-ref", "--stdin", stdin=script.encode(), detached=True)
        except GitFailed as error:
            if not self.contended(error):
                raise
            return False
        return True

    def contended(self, error: GitFailed) -> bool:
        """Return whether git lost a race for a ref, and clear locks that a killed git left."""
        ours = tuple(f"{self.common_dir.resolve()}/{prefix}" for prefix in OUR_REFS)
        if any(os.path.realpath(lock).startswith(ours) for lock in _LOCK.findall(error.stderr)):
            for lock in self.common_dir.glob("refs/n*/**/*.lock"):
                if str(lock.resolve()).startswith(ours):
                    _clear_if_stale(lock)
        return bool(_RACES.search(error.stderr))


def _clear_if_stale(lock: Path) -> None:
    """Remove a lock that stays the same for a while. On a busy ref, one follows another."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        deadline = min(made, time.time()) + _STALE_SECONDS
        while lock.stat().st_mtime == made:
            if time.time() > deadline:
                lock.unlink()
            time.sleep(0.02)
