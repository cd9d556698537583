"""`nicely take`: recreate unrecorded commits in a recorded session.

Each keeps its tree, message and Git author, so nothing can conflict and no file is touched.
"""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field

from pygit2.enums import ObjectType

from nicely.capture import journal, launcher, pending
from nicely.check import fork_receipts
from nicely.check.host import Host
from nicely.check.report import Report, check
from nicely.check.snapshot import Question
from nicely.gate.verdict import Action
from nicely.git.repo import ZERO, Repo
from nicely.git.run import GitFailed
from nicely.system.errors import Denied, UsageError
from nicely.system.text import short
from nicely.ui import remedies

_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD")


@dataclass
class Taken:
    recreated: dict[str, str] = field(default_factory=dict)
    rebased_onto: str | None = None
    branch: str | None = None
    next: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def take(repo: Repo, pull: int | None, base: str | None) -> Taken:
    if pull is None and any((repo.git_dir / name).exists() for name in _UNDER_WAY):
        raise UsageError("under-way", "Finish or abort the rebase or merge first.", "git status")
    host, question, taken = Host(repo), Question(base=base, pull=pull), Taken()
    report = check(host, question)
    obstacle = report.verdict.problem("boundary")
    if obstacle and obstacle.remedy.action is Action.REBASE:
        if pull:
            message = (
                f"{obstacle.message} Ask its author to rebase, or rebase it on a branch of yours."
            )
            fix = f"git switch -c pr-{pull} {report.verdict.head} && nicely take"
            raise Denied("boundary", message, fix)
        taken.rebased_onto = report.snapshot.target.trunk
        _rebase(repo, taken.rebased_onto)
        report = check(host, question, report.snapshot.fetched)
    for problem in report.verdict.problems:
        if (
            problem.rule in ("boundary", "author-missing")
            and problem.remedy.action is not Action.TAKE
        ):
            raise remedies.denial(problem, report.snapshot)
    fork_receipts.keep(report)
    missing = {p.commit for p in report.verdict.problems if p.rule == "author-missing"}
    if missing:
        taken.branch = f"pr-{pull}-{short(report.verdict.head)}" if pull else repo.branch()
        _recreate(repo, report, missing, taken)
    if missing or taken.rebased_onto:
        taken.next = _next_steps(host, report, taken, base)
    if missing and report.snapshot.pull and report.snapshot.pull.fork:
        taken.notices.append(
            "If the fork refuses your push, open a pull request of your own from "
            f"`nicely push -- {host.require_remote().name} {taken.branch}`."
        )
    return taken


def _recreate(repo: Repo, report: Report, missing: set[str], taken: Taken) -> None:
    committer, made, head = identity(repo), taken.recreated, report.verdict.head
    path = launcher.open_journal(repo, journal.SHELL)
    for commit in report.verdict.round.commits:
        parents = repo.objects.parents(commit)
        if commit in missing or made.keys() & parents:
            made[commit] = _copy(repo, commit, [made.get(p, p) for p in parents], committer)
    journal.append(path, *(f"rewrote {old} {new}\nnicely made {new}" for old, new in made.items()))
    pending.flush(repo)
    pending.discard(path)
    if report.snapshot.pull:
        ref = f"refs/heads/{taken.branch}"
        if ref in repo.refs(ref):
            raise UsageError(
                "taken", f"Already taken, as {taken.branch}.", f"git log {taken.branch}"
            )
        repo.run("update-ref", "-m", "nicely take", ref, made[head], ZERO)
    else:
        repo.run("update-ref", "-m", "nicely take", "HEAD", made[head], head)


def identity(repo: Repo) -> str:
    try:
        return repo.run("var", "GIT_COMMITTER_IDENT")
    except GitFailed:
        fix = "git config --global user.name NAME && git config --global user.email ADDRESS"
        raise UsageError("no-identity", "Git does not know who you are.", fix) from None


def _copy(repo: Repo, commit: str, parents: list[str], committer: str) -> str:
    old = repo.objects.commit(commit)
    headers, _, message = old.read_raw().partition(b"\n\n")
    author = re.search(rb"^author ?(.*?) ?<(.*)> (.*)$", headers, re.M)
    who, when, zone = committer.rsplit(" ", 2)
    # Within the same second the copy could have the original's ID, and hide that it was taken.
    stamp = f"{int(when) + (int(when) == old.commit_time)} {zone}"
    if author and repo.config.get("commit.gpgsign", "no").lower() in ("true", "yes", "on", "1", ""):
        name, email, date = map(os.fsdecode, author.groups())
        env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
        flags = [flag for parent in parents for flag in ("-p", parent)]
        env["GIT_COMMITTER_DATE"] = f"@{stamp}"
        encoding = ("-c", f"i18n.commitEncoding={old.message_encoding or 'UTF-8'}")
        tree = str(old.tree_id)
        return repo.run(*encoding, "commit-tree", "-S", *flags, tree, env=env, stdin=message)
    lines = [
        f"tree {old.tree_id}".encode(),
        *(f"parent {parent}".encode() for parent in parents),
        *re.findall(rb"^author .*$", headers, re.M),
        os.fsencode(f"committer {who} {stamp}"),
        *re.findall(rb"^encoding .*$", headers, re.M),
    ]
    return str(repo.objects.odb.write(ObjectType.COMMIT, b"\n".join(lines) + b"\n\n" + message))


def _rebase(repo: Repo, onto: str) -> None:
    identity(repo)
    if repo.dirty():
        raise Denied("worktree", "The rebase onto trunk needs a clean work tree.", "git stash")
    path = launcher.open_journal(repo, journal.SHELL)
    env = {**os.environ, **journal.environment(path)}
    argv = ["git", "rebase", "--no-autosquash", "--no-update-refs", onto]
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 0:
        pending.flush(repo)
    pending.discard(path)
    if done.returncode:
        if not any((repo.git_dir / name).exists() for name in _UNDER_WAY):
            raise GitFailed("rebase", done.stderr)
        repo.run("rebase", "--abort")
        message = (
            "Rebasing onto trunk conflicts, so nothing was changed. Rebase it yourself, settle the "
            "conflicts, and run `nicely take` again."
        )
        raise Denied("conflict", message, f"git rebase {onto}")


def _next_steps(host: Host, report: Report, taken: Taken, base: str | None) -> list[str]:
    if (pull := report.snapshot.pull) is None:
        return [f"nicely review --base {shlex.quote(base)}" if base else "nicely review"]
    remote, lease = host.require_remote().name, f"--force-with-lease={pull.head_branch}:{pull.head}"
    destination = pull.fork_url or remote
    push = ["git", "push", lease, destination, f"{taken.branch}:refs/heads/{pull.head_branch}"]
    publish = f"nicely sync --commit {taken.branch}"
    return [publish, shlex.join(push), f"nicely review --pr {pull.number}", "nicely sync"]
