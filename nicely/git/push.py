"""Running `git push`, and learning what a push sends."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nicely.git.repo import Repo

_TAKE_A_VALUE = {"-o", "--push-option", "--receive-pack", "--exec", "--recurse-submodules"}


class PushArguments(NamedTuple):
    options: list[str]
    remote: str | None
    refspecs: list[str]

    @property
    def dry_run(self) -> bool:
        return not {"--dry-run", "-n"}.isdisjoint(self.options)


class PushedRef(NamedTuple):
    flag: str
    """As git gives it: `!` for a ref that was refused, `-` for one that was deleted."""
    source: str
    destination: str
    summary: str


def parse(args: Sequence[str]) -> PushArguments:
    options: list[str] = []
    words: list[str] = []
    for before, arg in zip(["", *args], args, strict=False):
        if arg != "--":
            (options if arg.startswith("-") or before in _TAKE_A_VALUE else words).append(arg)
    return PushArguments(options, next(iter(words), None), words[1:])


def run(
    args: PushArguments, env: Mapping[str, str], *, quiet: bool = False
) -> tuple[int, list[PushedRef]]:
    """Push as the user would, with their terminal and hooks. Returns git's exit code and report."""
    where = [*filter(None, [args.remote]), *args.refspecs]
    done = subprocess.run(
        # With --quiet, git would not list what it pushed.
        ["git", "push", "--porcelain", *args.options, "--no-quiet", "--", *where],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if quiet else None,
        env={**os.environ, **env},
    )
    rows = (line.split("\t") for line in os.fsdecode(done.stdout).split("\n"))
    refs = [(row[0], *row[1].rsplit(":", 1), row[2]) for row in rows if row[2:] and ":" in row[1]]
    return done.returncode, [PushedRef(*ref) for ref in refs]


def would_send(repo: Repo, args: PushArguments) -> dict[str, str]:
    """Return the commit that this push would put at each ref, by asking git for a dry run."""
    harmless = ["--dry-run", "--no-verify", "--no-signed", "--recurse-submodules=no"]
    _, refs = run(args._replace(options=[*args.options, *harmless]), {}, quiet=True)
    sent = (ref for ref in refs if ref.flag not in "!-")
    return {ref.destination: sha for ref in sent if (sha := repo.find(ref.source))}


def running_above() -> PushArguments | None:
    """Return the arguments of the `git push` whose hook started this process, if one did.

    Git names the refs on the hook's input, but that belongs to the user's other hooks too.
    """
    import psutil

    for parent in psutil.Process().parents():
        try:
            argv = parent.cmdline()
        except psutil.Error:
            continue
        if argv and os.path.basename(argv[0]) == "git" and "push" in argv:
            return parse(argv[argv.index("push") + 1 :])
    return None
