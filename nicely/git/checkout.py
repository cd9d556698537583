"""A throwaway checkout of one commit, in a repository of its own.

It borrows the objects and nothing else: no remote, no credentials, no hooks, no notes. Filters and
the branch's attributes are off, so making it runs nothing and hides nothing from a diff.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nicely.git.remote import Remote
from nicely.git.repo import Repo
from nicely.git.run import git
from nicely.system import limits

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
}
_NO_ATTRIBUTES = "* !diff !filter !ident !text !eol !working-tree-encoding\n"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a private folder, whose subfolder `checkout` is for `make`."""
    folder = Path(tempfile.mkdtemp(prefix="nicely-")).resolve()
    try:
        yield folder
    finally:
        index, quiet = folder / "checkout/.git/index", subprocess.DEVNULL
        if index.is_file() and index.stat().st_size > limits.MIB:  # so many files take seconds
            argv = ["rm", "-rf", "--", str(folder)]
            subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        else:
            shutil.rmtree(folder, ignore_errors=True)


def make(repo: Repo, folder: Path, head: str, *also: str, symlinks: bool) -> None:
    """Check head out. `also` must be comparable there. Without `symlinks`, links become text."""
    if repo.partial and (remote := Remote.of(repo)):
        listed = repo.run("rev-list", "--objects", "--no-walk", "--missing=print", head, *also)
        if missing := [line[1:] for line in listed.split("\n") if line.startswith("?")]:
            remote.fetch_objects(missing)
    dot_git = folder / ".git"
    for inner in ("objects/info", "refs", "info"):
        (dot_git / inner).mkdir(parents=True)
    (dot_git / "objects/info/alternates").write_bytes(os.fsencode(repo.objects_dir) + b"\n")
    (dot_git / "info/attributes").write_text(_NO_ATTRIBUTES)
    (dot_git / "HEAD").write_text(f"{head}\n")
    (dot_git / "config").write_text(f"[core]\n\tsymlinks = {symlinks}\n[checkout]\n\tworkers = 0\n")
    git("read-tree", "--reset", "-u", head, cwd=folder, env=ISOLATED)
