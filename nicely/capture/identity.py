"""Which session is behind a command: a launched one, a plain agent, or a person.

Environment variables only select among the sessions that a start hook has reported.
"""

import os
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from nicely import __version__, harnesses
from nicely.capture import journal
from nicely.capture.journal import SHELL, WORD, Session
from nicely.git.repo import Repo
from nicely.system import home
from nicely.system.errors import Unavailable

_UNKNOWN = "unknown"


def starts_file(repo: Repo) -> Path:
    return repo.journals / "hooks.starts"


def marks_in_shell() -> str:
    """Return a shell word that expands to the variables that `select` reads."""
    versions = (each.version[0] for each in harnesses.signs().values() if each.version)
    names = dict.fromkeys((*harnesses.agent_markers(), *versions, journal.VARIABLE))
    return "".join(f"${{{name}:+\t{name}=${name}}}" for name in names)


def select(repo: Repo, marks: str) -> list[Session]:
    """Return the sessions behind a commit that a git hook saw. An agent's is never a person's."""
    variables = _variables(marks)
    return reported(repo, variables) if variables else [person(repo)]


def nameless(marks: str, found: Sequence[Session]) -> list[str]:
    """Return the harnesses behind such a commit whose variables name no session that was found.

    Gemini CLI's never do, and a Copilot subagent's hold an ID of its own.
    """
    variables, known = _variables(marks), {session.harness for session in found}
    return [
        name
        for name, signs in harnesses.signs().items()
        if name not in known and (signs.session in variables or signs.nameless in variables)
    ]


def surrounding(repo: Repo) -> list[Session]:
    """Return the recorded sessions that this process runs in. Nested agents make several."""
    found = reported(repo, os.environ)
    if (launched := os.environ.get(journal.VARIABLE)) and os.path.isfile(launched):
        found = [*journal.read(Path(launched)).sessions[-1:], *found]
    return list({session.id: session for session in reversed(found)}.values())[::-1]


def unrecorded_agent(around: Sequence[Session]) -> Session | None:
    """Return the agent that this process runs in, if it is none of those recorded sessions."""
    ids, names = {each.id for each in around}, {each.harness for each in around}
    for name, signs in harnesses.signs().items():
        if (id := os.environ.get(signs.session)) and id not in ids:
            return Session(id if WORD.fullmatch(id) else _UNKNOWN, name, _UNKNOWN, _UNKNOWN)
    for name, signs in harnesses.signs().items():
        if signs.nameless and os.environ.get(signs.nameless) and name not in names:
            return Session(_UNKNOWN, name, _UNKNOWN, _UNKNOWN)
    if not around and any(map(os.environ.get, harnesses.agent_markers())):
        return Session(_UNKNOWN, SHELL, __version__, _UNKNOWN)
    return None


def of_shell(repo: Repo) -> Session:
    """Return the session that `shell` stands for. It joins one around it, as a subagent would."""
    around = surrounding(repo)
    return unrecorded_agent(around) or next(iter(around), None) or fresh()


def fresh() -> Session:
    return Session(str(uuid.uuid4()), SHELL, __version__)


def taker_of_own_commit(repo: Repo, taker: Session) -> Session:
    """Return who takes a commit that was made in this clone: a session, or else its user."""
    around = surrounding(repo)
    return taker if around or unrecorded_agent(around) else person(repo)


def version(harness: str) -> str:
    """Return the version of a harness that no launcher started, as far as that can be told."""
    return __version__ if harness not in harnesses.NAMES else _version(harness, {}) or _UNKNOWN


def reported(repo: Repo, variables: Mapping[str, str]) -> list[Session]:
    named = {(name, variables.get(signs.session)) for name, signs in harnesses.signs().items()}
    ids = [session for _, session in named if session]
    if not ids or not starts_file(repo).exists():
        return []
    lines = starts_file(repo).read_bytes().splitlines(keepends=True)
    relevant = b"".join(line for line in lines if any(os.fsencode(id) in line for id in ids))
    sources = {(name, start.session): start.source for name, start in journal.starts(relevant)}
    return [
        Session(session, harness, version, sources[harness, session])
        for harness, session in sorted(sources.keys() & named)
        if (version := _version(harness, variables))
    ]


def _variables(marks: str) -> dict[str, str]:
    return dict(mark.partition("=")[::2] for mark in marks.split("\t")[1:])


def _version(name: str, variables: Mapping[str, str]) -> str | None:
    """Return the harness's version, or None if it is too old.

    An editor runs a copy of its own, so the version in the session's variables comes first.
    """
    harness = harnesses.get(name)
    sign = harness.signs.version
    if sign and (told := re.search(sign[1], variables.get(sign[0], ""))):
        return ".".join(told.groups()) if harness.supports(".".join(told.groups())) else None
    try:
        return harness.version()
    except Unavailable as error:
        return None if error.code == "harness-too-old" else _UNKNOWN


def person(repo: Repo) -> Session:
    """Return the one session that stands for all commits made by hand in this clone."""
    file = repo.state / "person"
    if not file.exists():
        home.write(file, str(uuid.uuid4()).encode(), replace=False)
    return Session(file.read_text(), SHELL, __version__)
