"""The gate's remedies as command lines that work from where the user stands."""

import shlex
import shutil
from collections.abc import Sequence

from nicely.check.snapshot import Snapshot
from nicely.gate import policy
from nicely.gate.verdict import Action, Problem, Remedy
from nicely.system.errors import Denied

_FIXED = {
    Action.ADOPT: "nicely adopt",
    Action.START_SESSION: "nicely author shell",
    Action.STASH: "git stash",
    Action.STAGE_AND_STASH: "git add -u && git stash",
    Action.UPDATE_SUBMODULES: "git stash && git submodule update --recursive",
    Action.EDIT_POLICY: policy.EDIT,
}


def command(remedy: Remedy, snapshot: Snapshot) -> str:
    question, pull = snapshot.question, snapshot.pull
    match remedy.action:
        case Action.REVIEW:
            return _aimed(f"nicely review {installed(remedy.harnesses)}", snapshot)
        case Action.CONTEST:
            return _checked_out(f'nicely contest {remedy.finding} -m "why"', snapshot)
        case Action.TAKE | Action.REBASE:
            return _aimed("nicely take", snapshot)
        case Action.MOVE_BOUNDARY:
            return f"nicely adopt --boundary {remedy.commit}"
        case Action.SYNC:
            return f"nicely sync --commit {remedy.commit}" if remedy.commit else "nicely sync"
        case Action.CHECK_AGAIN if question.published_only:
            return f"nicely signoff --pr {pull.number}" if pull else "nicely signoff"
        case Action.CHECK_AGAIN:
            return "nicely finish"
        case Action.RUN:
            return shlex.join(remedy.command)
    return _FIXED[remedy.action]


def denial(problem: Problem, snapshot: Snapshot) -> Denied:
    """Return the error for a command that cannot go on because of a problem."""
    return Denied(problem.rule, problem.message, command(problem.remedy, snapshot))


def as_json(problems: Sequence[Problem], snapshot: Snapshot) -> list[dict[str, str]]:
    fixes = {remedy: command(remedy, snapshot) for remedy in {p.remedy for p in problems}}
    return [
        {"rule": p.rule, "field": p.field, "commit": p.commit, "message": p.message}
        | {"fix": fixes[p.remedy]}
        | ({"id": p.id} if p.id else {})
        for p in problems
    ]


def installed(harnesses: Sequence[str]) -> str:
    """Return the first harness that can run on this machine, or else the first."""
    return next((name for name in harnesses if name == "shell" or shutil.which(name)), harnesses[0])


def _aimed(line: str, snapshot: Snapshot) -> str:
    """Point a command at the pull request, base or commit that was judged."""
    question, pull, release = snapshot.question, snapshot.pull, snapshot.fetched.release
    options = ["--pr", str(pull.number)] if pull else []
    if (base := release or question.base) and not (pull and release):
        options += ["--base", base]
    line = f"{line} {shlex.join(options)}".rstrip()
    return line if pull else _checked_out(line, snapshot)


def _checked_out(line: str, snapshot: Snapshot) -> str:
    """Put a switch to the judged commit before a command that works on HEAD."""
    named = snapshot.question.revision or snapshot.pull
    elsewhere = named and snapshot.head != snapshot.repo.find("HEAD")
    return f"git switch --detach {snapshot.head} && {line}" if elsewhere else line
