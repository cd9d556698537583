"""What every forge offers, in words that belong to none of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

Kind = Literal["github", "gitlab", "gitea"]
KINDS: tuple[Kind, ...] = get_args(Kind)
State = Literal["success", "failure", "other"]


@dataclass(frozen=True)
class Status:
    context: str
    state: State
    """`other` is any state that is neither; it is published as pending."""
    description: str


@dataclass(frozen=True)
class Actor:
    id: int | None
    """The account's ID. None for a deleted account and for a GitHub Bot, which is no user."""
    login: str
    app_id: int | None = None
    """Set only for a GitHub Bot that acts through its App."""

    @property
    def identity(self) -> str | None:
        """From immutable IDs alone: a login can be given up and taken by someone else."""
        if self.app_id is not None:
            return f"app:{self.app_id}"
        return None if self.id is None else f"user:{self.id}"


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    head_branch: str
    head_ref: str
    """The ref that holds `head` in the base repository."""
    target: str
    title: str
    description: str
    author: Actor
    draft: bool
    fork: bool
    url: str
    fork_url: str | None = None
    """Always on the forge's own host. None if there is no fork or it is gone, and in a listing."""

    @property
    def title_and_body(self) -> str:
        """What a reviewer is shown of it, and so what a record binds."""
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
    """On the new side."""
    old_line: int | None
    """Set for a context line, which GitLab places by both sides."""
    old_path: str
    body: str


@dataclass(frozen=True)
class PostedInline:
    body: str
    author: Actor


class Forge(Protocol):
    """One repository on one forge. Every failure is `Unavailable`, never an empty answer."""

    @property
    def kind(self) -> Kind: ...

    @property
    def repository(self) -> str:
        """`host/owner/name` in lower case, the same for an SSH and an HTTPS remote."""

    @property
    def max_comment(self) -> int:
        """The longest body, in characters."""

    def status(self, sha: str, context: str) -> Status | None:
        """The latest status of that context."""

    def publish_status(self, sha: str, status: Status, branch: str | None) -> bool:
        """False if it already stood. True only once it has been read back."""

    def pull(self, number: int) -> Pull: ...

    def pulls(self) -> list[Pull]:
        """Every open pull request."""

    def comments(self, number: int) -> list[Comment]:
        """Every comment, oldest first."""

    def comment(self, number: int, body: str) -> Comment:
        """Post and read back, or adopt an identical unedited comment of ours."""

    def inline_comments(self, number: int) -> list[PostedInline]: ...

    def review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None:
        """Post one review on `pull.head` and read it back. Lines must lie in the diff's hunks."""

    def whoami(self) -> Actor: ...

    def is_required(self, branch: str, context: str) -> bool | None:
        """Whether merging needs that status. None if the token may not know."""
