"""`nicely push`: the receipts first, so that CI finds them; then the branch; then confirm both."""

import os
import shlex
import subprocess
from collections.abc import Sequence

from nicely.check import sync
from nicely.check.snapshot import Host
from nicely.check.sync import Synced
from nicely.git.remote import Remote
from nicely.git.repo import Repo
from nicely.system import Progress, secrets
from nicely.system.errors import Unavailable, UsageError

IN_PROGRESS = "NICELY_PUSHING"
"""Tells the pre-push hook that the receipts have gone already."""
_TAKE_A_VALUE = {"-o", "--push-option", "--receive-pack", "--exec", "--recurse-submodules"}
_NAME_THE_REFS = {"--all", "--branches", "--tags", "--mirror", "--delete", "-d"}


def push(repo: Repo, args: Sequence[str], progress: Progress) -> tuple[Synced, dict[str, str]]:
    options, named, specs = _parsed(args)
    if {"--dry-run", "-n"} & set(options):
        raise UsageError("usage", "`nicely push` has no dry run.", "git push --dry-run")
    branch = repo.branch()
    name = named or _usual_remote(repo, branch)
    host = Host(repo, Remote(repo, name) if name else None)
    remote = host.require_remote()
    if not specs and not _NAME_THE_REFS & set(options):
        options, specs = ["--set-upstream", *options], [_usual_spec(repo, branch, remote)]
    synced = sync.exchange(host)
    done = subprocess.run(
        # With --quiet, git would not list what it pushed, and nothing could be confirmed.
        ["git", "push", "--porcelain", *options, "--no-quiet", "--", remote.name, *specs],
        stdout=subprocess.PIPE,
        env={**os.environ, IN_PROGRESS: "1"},
    )
    rows = [
        (row[0], *row[1].rsplit(":", 1), row[2])
        for line in os.fsdecode(done.stdout).split("\n")
        if len(row := line.split("\t")) == 3 and ":" in row[1]
    ]
    sync.refresh(host, synced, progress)
    if done.returncode:
        refused = [row[1:] for row in rows if row[0] == "!"]
        reasons = " ".join(summary for *_, summary in refused)
        message = f"The receipts are published, but git push failed. {reasons}".strip()
        behind = len(refused) == 1 and reasons.startswith("[rejected]")
        fix = _after_refusal(remote, args, *refused[0][:2]) if behind else None
        raise Unavailable("push", message, fix and secrets.redact(fix))
    pushed = {
        to: repo.resolve(source)
        for flag, source, to, _ in rows
        if flag != "-" and to.startswith("refs/heads/")
    }
    shown = remote.fetch(list(pushed)).refs if pushed else {}
    for ref, sha in pushed.items():
        if ref not in shown or not repo.objects.reaches(shown[ref], sha):
            raise Unavailable("push", f"{remote.name} does not show {ref} at {sha}.", "nicely push")
    return synced, pushed


def _parsed(args: Sequence[str]) -> tuple[list[str], str | None, list[str]]:
    """The options, the remote and the refspecs."""
    options: list[str] = []
    words: list[str] = []
    for before, arg in zip(["", *args], args, strict=False):
        if arg != "--":
            (options if arg.startswith("-") or before in _TAKE_A_VALUE else words).append(arg)
    return options, next(iter(words), None), words[1:]


def _usual_remote(repo: Repo, branch: str | None) -> str | None:
    settings = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    return next((name for name in map(repo.config.get, settings) if name and name != "."), None)


def _usual_spec(repo: Repo, branch: str | None, remote: Remote) -> str:
    if branch is None:
        raise UsageError("detached", "HEAD is detached: name what to push.", "git switch -c BRANCH")
    upstream = repo.config.get(f"branch.{branch}.merge")
    tracks = upstream and repo.config.get(f"branch.{branch}.remote") == remote.name
    return (
        f"HEAD:{upstream}" if tracks and repo.config.get("push.default") == "upstream" else "HEAD"
    )


def _after_refusal(remote: Remote, args: Sequence[str], source: str, ref: str) -> str | None:
    """Force is the fix only if this branch once held all that the remote's does."""
    repo = remote.repo
    theirs = remote.fetch([ref]).refs.get(ref) if ref.startswith("refs/heads/") else None
    if theirs is None:
        return None
    here = f"refs/heads/{repo.branch()}"
    source = here if source == "HEAD" else source
    earlier = repo.run("rev-list", "--walk-reflogs", source, "--") if repo.refs(source) else ""
    name = ref.removeprefix("refs/heads/")
    if earlier and not repo.objects.range([theirs], earlier.split()):
        kept = [arg for arg in args if not arg.startswith("--force-with-lease")]
        return shlex.join(["nicely", "push", "--", f"--force-with-lease={name}:{theirs}", *kept])
    pull = ["nicely", "author", "shell", "--", "git", "pull", "--rebase", remote.name, name]
    return shlex.join(pull) if source == here else None
