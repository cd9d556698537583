"""What nicely needs from a harness. A harness builds command lines and reads output, no more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    """Added to the environment that the caller prepared."""
    cwd: Path | None = None


@dataclass(frozen=True)
class Start:
    """What a start hook reported. `source` is `startup` only for a fresh root session."""

    session: str
    source: str


@dataclass(frozen=True)
class AuthorJob:
    args: Sequence[str]
    """The user's own arguments."""
    hook: str
    """A POSIX shell command that must get each session start's payload on stdin."""
    env: Mapping[str, str]
    """Variables that every shell command of the session must see."""
    journal_folder: Path
    """The only folder that a sandbox may be widened by."""
    scratch: Path
    """An empty private folder that lives as long as the launch."""


@dataclass(frozen=True)
class ReviewJob:
    hook: str
    checkout: Path
    """Head's files. Hostile: nothing in it may configure or instruct the harness."""
    material: Path
    """A folder of files that the prompt refers to, such as the diff. The reviewer must read it."""
    scratch: Path
    schema: dict[str, Any]
    """The answer's JSON schema."""
    model: str | None
    budget_usd: float | None


@dataclass(frozen=True)
class Outcome:
    """How a review run ended. `answer` is unvalidated text; `failure` says why it cannot count."""

    answer: str | None = None
    failure: str | None = None
    session: str | None = None
    """The session that the output names, to be matched with what the start hook reported."""
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    fix: str | None = None


@dataclass(frozen=True)
class ProjectHook:
    """How to declare a start hook for one repository, for sessions that no launcher starts."""

    path: str
    """A JSON file, relative to the work tree."""
    settings: dict[str, Any]
    """To be merged into that file, with lists appended."""
    advice: str | None
    """What the user must do before the harness runs the hook."""


class AuthorHarness(Protocol):
    """An author harness runs sessions whose commits nicely records. Every harness is one."""

    def version(self) -> str:
        """Return the installed version. Raise `Unavailable`, with a fix, if absent or too old."""

    def supports(self, version: str) -> bool: ...

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        """Read a start hook's payload. None if it is not this harness's own."""

    def author(self, job: AuthorJob) -> Command: ...

    def project_hook(self, hook: str) -> ProjectHook | None:
        """None where its commands are not told their session, so only the launcher can serve."""


class ReviewerHarness(Protocol):
    """A reviewer harness can be isolated from the checkout that it reviews."""

    enforces_budget: bool

    def version(self) -> str:
        """Return the installed version. Raise `Unavailable`, with a fix, if absent or too old."""

    def review(self, job: ReviewJob) -> Command:
        """An isolated, fresh, read-only run that takes its prompt on stdin."""

    def progress(self, line: str) -> str | None:
        """A few words for a person about one line of a running review's stdout."""

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome: ...
