"""Find the session behind a command that no launcher started.

Environment variables only select among the sessions that a start hook has reported.
"""

import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from nicely import __version__, harnesses
from nicely.capture import journal
from nicely.capture.journal import SHELL, Session
from nicely.git.repo import Repo
from nicely.system import home
from nicely.system.errors import Unavailable

_VERSION_VARIABLES = ("AI_AGENT", "CODEX_VERSION")
_VARIABLES = tuple(dict.fromkeys((*harnesses.AGENT_MARKERS, *_VERSION_VARIABLES, journal.VARIABLE)))


def starts_file(repo: Repo) -> Path:
    return repo.journals / "hooks.starts"


def marks_in_shell() -> str:
    """Return a shell word that expands to the variables that `select` reads."""
    return "".join(f"${{{name}:+\t{name}=${name}}}" for name in _VARIABLES)


def select(repo: Repo, marks: str) -> list[Session]:
    """Return the sessions behind a commit that a git hook saw. An agent's is never a person's."""
    variables = dict(mark.partition("=")[::2] for mark in marks.split("\t")[1:])
    return reported(repo, variables) if variables else [_person(repo)]


def surrounding(repo: Repo) -> list[Session]:
    """Return the recorded sessions that this process runs in. Nested agents make several."""
    found = reported(repo, os.environ)
    if (launched := os.environ.get(journal.VARIABLE)) and os.path.isfile(launched):
        found = [*journal.read(Path(launched)).sessions[-1:], *found]
    return list({session.id: session for session in reversed(found)}.values())[::-1]


def reported(repo: Repo, variables: Mapping[str, str]) -> list[Session]:
    named = {
        (harness, variables.get(name)) for harness, name in harnesses.SESSION_VARIABLES.items()
    }
    ids = [session for _, session in named if session]
    if not ids or not starts_file(repo).exists():
        return []
    text = journal.text_of(starts_file(repo).read_bytes())
    relevant = "".join(f"{line}\n" for line in text.split("\n") if any(id in line for id in ids))
    sources = {(name, start.session): start.source for name, start in journal.starts(relevant)}
    return [
        Session(session, harness, version, sources[harness, session])
        for harness, session in sorted(sources.keys() & named)
        if (version := _version(harness, variables))
    ]


def _version(name: str, variables: Mapping[str, str]) -> str | None:
    """Return the harness's version, or None if it is too old.

    An editor runs a copy of its own, so the version in the session's variables comes first.
    """
    harness = harnesses.get(name)
    told = {
        "claude": re.search(r"claude-code_(\d+)-(\d+)-(\d+)", variables.get("AI_AGENT", "")),
        "codex": re.match(r"(\d+)\.(\d+)\.(\d+)", variables.get("CODEX_VERSION", "")),
    }.get(name)
    if told:
        return ".".join(told.groups()) if harness.supports(".".join(told.groups())) else None
    try:
        return harness.version()
    except Unavailable as error:
        return None if error.code == "harness-too-old" else "unknown"


def _person(repo: Repo) -> Session:
    """Return the one session that stands for all commits made by hand in this clone."""
    file = repo.state / "person"
    if not file.exists():
        home.write(file, str(uuid.uuid4()).encode(), replace=False)
    return Session(file.read_text(), SHELL, __version__)
