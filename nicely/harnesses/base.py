"""These protocols say what nicely needs from a harness: to build commands and read output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from nicely.harnesses.program import Program


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """These variables are added to the environment that the caller prepared."""
    cwd: Path | None = None


@dataclass(frozen=True)
class Start:
    """A start hook reported this session. `source` is `startup` only for a fresh root session."""

    session: str
    source: str


@dataclass(frozen=True)
class Hooks:
    """These POSIX shell commands each get an event's payload on stdin."""

    start: str
    tools: Mapping[str, str] = field(default_factory=dict)
    """These are for `before` and `after` each tool that can write, and for a turn's `stop`."""
    ask: str | None = None
    """This stands in for `stop`. It may wait for a review, and then print what to do next."""


@dataclass(frozen=True)
class Signs:
    """These variables are what a harness leaves in the environment of its commands."""

    session: str
    """This one holds the session's ID."""
    markers: Sequence[str]
    """Each of these shows that the harness ran the command."""
    inherited: str
    """This pattern matches the others that must not reach a session which that command starts."""
    nameless: str | None = None
    """This is the marker to go by, where the session's ID is given to hooks only."""
    project: str | None = None
    """This one tells a hook where its session began. Without it, a clone that moves loses hooks."""
    version: tuple[str, str] | None = None
    """This is a variable, and a pattern that finds the three numbers of the version in it.

    An editor runs a copy of such a harness, which need not be the one on PATH.
    """


@dataclass(frozen=True)
class Events:
    """These are a harness's own names for the events that nicely hooks."""

    start: str
    before: str
    after: Sequence[str]
    stop: str
    writing_tools: str
    """This matches the tools that can change a file. No hook runs for the others."""
    waiting: Mapping[str, int]
    """These fields let a hook run for a day, so that it can wait for a review."""


@dataclass(frozen=True)
class AuthorJob:
    args: Sequence[str]
    """These are the user's own arguments to the harness."""
    hooks: Hooks
    env: Mapping[str, str]
    """Every shell command of the session must see these variables."""
    journal_folder: Path
    """This is the only folder that may be added to what a sandbox can write."""
    scratch: Path
    """This private folder starts empty and lives as long as the launch."""


@dataclass(frozen=True)
class ReviewJob:
    hook: str
    """This POSIX shell command must get each session start's payload on stdin."""
    checkout: Path
    """This holds head's files. They are untrusted: none may configure or instruct the harness."""
    material: Path
    """This holds files that the prompt refers to, such as the diff. The reviewer must read it."""
    scratch: Path
    schema: dict[str, Any]
    """This is the JSON schema of the answer."""
    model: str | None
    budget_usd: float | None


@dataclass(frozen=True)
class Outcome:
    """This is how a review ended. `answer` is unvalidated; `failure` says why it cannot count."""

    answer: str | None = None
    failure: str | None = None
    session: str | None = None
    """The output names this session. It must match the one that the start hook reported."""
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    fix: str | None = None


@dataclass(frozen=True)
class ProjectHooks:
    """Project hooks are declared in one repository, for sessions without the launcher."""

    path: str
    """This is the path of a JSON file or a plugin, relative to the work tree."""
    settings: dict[str, Any] | str
    """Settings are merged into that file, with lists appended. A plugin's text is all of it."""
    advice: str | None
    """This says what the user must do before the harness will run the hooks."""


class AuthorHarness(Protocol):
    """An author harness runs sessions whose commits nicely records. Every harness is one."""

    signs: Signs

    def version(self) -> str:
        """Return the installed version. Raise `Unavailable`, with a fix, if absent or too old."""

    def supports(self, version: str) -> bool: ...

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        """Return the start that a start hook's payload reports, or None if it names no session."""

    def author(self, job: AuthorJob) -> Command: ...

    def project_hooks(self, hooks: Hooks) -> ProjectHooks: ...

    def briefing(self, text: str) -> dict[str, Any]:
        """Return what a start hook prints to put that text before the agent."""

    def resume(self, args: Sequence[str], session: str, text: str) -> list[str] | None:
        """Return the arguments that go on with a session, if no stop hook could hold it."""


class ReviewerHarness(Protocol):
    """A reviewer harness can be isolated from the checkout that it reviews."""

    enforces_budget: bool
    program: Program
    key_variable: str | None
    """This variable holds the key with which the harness logs in where nobody is present."""
    reads_by_commands: bool
    """The harness has no tool that only reads files."""

    def version(self) -> str:
        """Return the installed version. Raise `Unavailable`, with a fix, if absent or too old."""

    def review(self, job: ReviewJob) -> Command:
        """Return the command for an isolated, fresh, read-only run, with its prompt on stdin."""

    def progress(self, line: str) -> str | None:
        """Return a few words for a person about one line of a running review's stdout."""

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome: ...


class Defaults:
    """A descriptor inherits these, and overrides those in which its harness differs."""

    enforces_budget = False
    key_variable: str | None = None
    reads_by_commands = False

    def briefing(self, text: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}

    def resume(self, args: Sequence[str], session: str, text: str) -> list[str] | None:
        return None
