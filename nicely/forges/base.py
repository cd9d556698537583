"""These types say what every forge offers, in words that belong to none of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

Kind = Literal["github", "gitlab", "gitea"]
KINDS: tuple[Kind, ...] = get_args(Kind)
State = Literal["success", "failure", "other"]


@dataclass(frozen=True)
class Status:
    context: str
    state: State
    """`other` stands for any state but success and failure. It is published as pending."""
    description: str
    url: str | None = field(default=None, compare=False)
    """This leads to the details. A status is not published again for its sake."""


@dataclass(frozen=True)
class Job:
    """A CI job that gates a pull request in the place of a status."""

    id: int
    state: State


@dataclass(frozen=True)
class Actor:
    id: int | None
    """This is the account's ID. A deleted account has none, nor has a GitHub Bot: it is no user."""
    login: str
    app_id: int | None = None
    """This is set only for a GitHub Bot that acts through its App."""

    @property
    def identity(self) -> str | None:
        """Return `app:ID` or `user:ID`. An ID never changes, but a login can change hands."""
        if self.app_id is not None:
            return f"app:{self.app_id}"
        return None if self.id is None else f"user:{self.id}"


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    head_branch: str
    head_ref: str
    """This ref holds `head` in the base repository."""
    target: str
    title: str
    description: str
    author: Actor
    draft: bool
    fork: bool
    url: str
    fork_url: str | None = None
    """This is always on the forge's host. It is None in a listing, and if no fork exists."""

    @property
    def title_and_body(self) -> str:
        """Return the text that a reviewer is shown, which is the text that a record binds."""
        return f"{self.title}\n\n{self.description}"


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    author: Actor
    edited: bool
    url: str


@dataclass(frozen=True)
class Inline:
    path: str
    line: int
    """This is the line number on the new side of the diff."""
    old_line: int | None
    """This is set for a context line, which GitLab places by its number on both sides."""
    old_path: str
    body: str


@dataclass(frozen=True)
class PostedInline:
    body: str
    author: Actor


class Forge(Protocol):
    """A Forge is one repository on one forge. A failure raises `Unavailable`, never looks empty."""

    @property
    def kind(self) -> Kind: ...

    @property
    def repository(self) -> str:
        """Return `host/owner/name` in lower case, the same for an SSH and an HTTPS remote."""

    @property
    def max_comment(self) -> int:
        """Return the greatest length of a comment's body, in characters."""

    def status(self, sha: str, context: str) -> Status | None:
        """Return the latest status of that context."""

    def publish_status(
        self, sha: str, status: Status, branch: str | None, pull: int | None = None
    ) -> bool:
        """Publish the status and read it back. Return False if it was already the latest."""

    def gating_job(self, number: int) -> Job | None:
        """Return nicely's job in the pipeline that gates a merge request. Only GitLab has one."""

    def run_again(self, number: int, job: Job) -> None:
        """Start that job again, and confirm that it has a successor."""

    def pull(self, number: int) -> Pull: ...

    def pulls(self) -> list[Pull]:
        """Return every open pull request."""

    def comments(self, number: int) -> list[Comment]:
        """Return every comment, oldest first."""

    def comment(self, number: int, body: str) -> Comment:
        """Post a comment and read it back, or return an identical unedited one of ours."""

    def inline_comments(self, number: int) -> list[PostedInline]: ...

    def review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None:
        """Post one review on `pull.head` and read it back. Lines must lie in the diff's hunks."""

    def whoami(self) -> Actor: ...

    def is_required(self, branch: str, context: str) -> bool | None:
        """Return whether merging needs that status, or None if the token may not know."""
