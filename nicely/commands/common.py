"""What the commands share: options, help examples, and opening the repository."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.system.errors import UsageError

if TYPE_CHECKING:
    from nicely.git.repo import Repo

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Base = Annotated[
    str | None,
    typer.Option(metavar="REV", help="A trunk commit to start the round at, or a release branch."),
]
BundleFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also read these exported receipts.")
]
PullNumber = Annotated[
    int | None, typer.Option("--pr", metavar="N", min=1, help="A pull request's number.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Fetch nothing. The result is advisory.")]
Reviewer = Annotated[
    str | None, typer.Argument(metavar="[HARNESS]", help="By default, one that the policy allows.")
]
Take = Annotated[bool, typer.Option("--take", help="First take the round's unrecorded commits.")]
Model = Annotated[str | None, typer.Option(metavar="M", help="The model that the harness uses.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="N", min=0.001, max=1e6, help="The most that one review may cost."),
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", min=0.1, help="End a review after this long.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Agree to a review of many parts without asking.")]
TrailingCommand = Annotated[
    list[str] | None, typer.Argument(metavar="[-- COMMAND]", show_default=False)
]


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)


def opened() -> "Repo":
    """Return the repository, after filing what its sessions and reviews have left waiting."""
    from nicely.capture import snapshots
    from nicely.git.repo import Repo

    repo = Repo.open()
    if any(repo.journals.glob("*")) or snapshots.are_due(repo):
        from nicely.capture.flush import flush

        flush(repo)
    if any(repo.unfiled.glob("*")):
        from nicely.review import unfiled

        unfiled.file_leftovers(repo)
    return repo


def after_dashes() -> list[str] | None:
    """Return the words after `--`, which the parser mixes with the other arguments."""
    return sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else None


def reviewer_and_command(
    harness: str | None, command: list[str] | None
) -> tuple[str | None, list[str]]:
    """Return both. In `review -- COMMAND` the parser takes the first word for the harness."""
    words = [*filter(None, [harness]), *(command or [])]
    return (None, words) if words and words == after_dashes() else (harness, command or [])


def agreement(yes: bool, *, may_ask: bool) -> Callable[[str], bool]:
    """Return what agrees to a large review, or not."""

    def agree(cost: str) -> bool:
        return yes or (may_ask and sys.stdin.isatty() and typer.confirm(f"{cost} Go on?", err=True))

    return agree


def save(file: Path, data: bytes) -> None:
    """Write a file that the user named."""
    try:
        file.write_bytes(data)
    except OSError as error:
        raise UsageError("cannot-write", f"Cannot write {file}: {error.strerror}.") from None
