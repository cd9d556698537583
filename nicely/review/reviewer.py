"""Getting an answer from a harness, a command or a person, on a throwaway checkout of head."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from nicely import harnesses
from nicely.capture import journal
from nicely.capture.journal import SHELL, Session
from nicely.git import checkout
from nicely.git.repo import Repo
from nicely.harnesses.base import Command, Outcome, ReviewJob, Start
from nicely.review import answer, material, process, prompt
from nicely.review.parts import Part
from nicely.review.request import Request

Person = Callable[[Request, Path], str]
"""Shows a person the request and the diff at that path, and returns their answer."""


@dataclass(frozen=True)
class ReviewOptions:
    harness: str | None = None
    command: Sequence[str] = ()
    person: Person | None = None
    model: str | None = None
    budget_usd: float | None = None
    timeout: float = 1800
    again: bool = False
    dry_run: bool = False
    base: str | None = None
    once: bool = False
    """Whether to settle for any review of this head that counts, even one that blocks."""
    take: bool = False
    any_description: bool = False
    """Whether a review will do that saw an earlier description of the pull request."""
    note: str | None = None
    agree: Callable[[str], bool] | None = None
    """Says whether to pay for a review of that size. Without it, a large one is refused."""


@dataclass(frozen=True)
class ReviewerOutput:
    start: Start | None
    outcome: Outcome
    interrupted: bool = False
    outage: bool = False
    """Whether the harness itself failed, so that another one may do better."""


@dataclass(frozen=True)
class Workplace:
    """A throwaway folder with head's files and the diffs. All the sessions of a review share it."""

    folder: Path

    @property
    def checkout(self) -> Path:
        return self.folder / "checkout"

    @property
    def material(self) -> Path:
        return self.folder / "material"


@contextmanager
def workplace(repo: Repo, request: Request, *, symlinks: bool) -> Iterator[Workplace]:
    with checkout.scratch() as scratch:
        place, compared = Workplace(scratch), request.material.trees
        place.material.mkdir()
        checkout.make(repo, place.checkout, request.fields["head"], *compared, symlinks=symlinks)
        material.write(request.material, place.checkout, place.material)
        yield place


def ask(
    place: Workplace,
    request: Request,
    part: Part,
    options: ReviewOptions,
    who: Session,
    watch: process.Supervision,
) -> ReviewerOutput:
    """Run the reviewer. A harness's session comes from its start hook, and `shell`'s from `who`."""
    if who.harness == SHELL:
        output = _shell(Start(who.id, who.source), request, options, place, watch)
    else:
        # No session may find what the one before it has left.
        with tempfile.TemporaryDirectory(dir=place.folder, ignore_cleanup_errors=True) as own:
            output = _harness(who.harness, request, part, options, place, Path(own), watch)
    outcome, top = output.outcome, f"{place.checkout}/"
    said, failure = (text and text.replace(top, "") for text in (outcome.answer, outcome.failure))
    return replace(output, outcome=replace(outcome, answer=said, failure=failure))


def _own_command(argv: Sequence[str]) -> list[str]:
    """Make `./tool` mean the user's own copy, which the commit under review cannot replace."""
    local = os.sep in argv[0] and os.path.exists(argv[0])
    return [os.path.abspath(argv[0]) if local else argv[0], *argv[1:]]


def _shell(
    start: Start,
    request: Request,
    options: ReviewOptions,
    place: Workplace,
    watch: process.Supervision,
) -> ReviewerOutput:
    if not options.command:
        assert options.person
        return ReviewerOutput(
            start, Outcome(options.person(request, place.material / material.DIFF))
        )
    command = Command(_own_command(options.command), cwd=place.checkout)
    names = {"diff": material.DIFF, "since_diff": material.SINCE, "branch_diff": material.BRANCH}
    files = {field: place.material / name for field, name in names.items()}
    paths = {field: str(file) if file.exists() else None for field, file in files.items()}
    stdin = json.dumps(request.fields | paths) + "\n"
    done = process.run(command, harnesses.environment_for_others(), stdin, place.folder, watch)
    failed = f"The command exited with {done.exit_code}." if done.exit_code else None
    return ReviewerOutput(start, Outcome(done.stdout, done.stopped or failed), done.interrupted)


def _harness(
    name: str,
    request: Request,
    part: Part,
    options: ReviewOptions,
    place: Workplace,
    own: Path,
    watch: process.Supervision,
) -> ReviewerOutput:
    harness, starts = harnesses.reviewer(name), place.folder / "starts"
    assert harness, "the pipeline admits only a harness that can review"
    starts.write_bytes(b"")
    job = ReviewJob(
        journal.start_hook(name, starts),
        place.checkout,
        place.material,
        own,
        answer.schema(request.rubrics, request.open_items),
        options.model,
        options.budget_usd,
    )
    text = prompt.write(request, part, job, harness.reads_by_commands)
    watch = replace(watch, describe=harness.progress)
    env = harnesses.environment_for_others()
    done = process.run(harness.review(job), env, text, place.folder, watch)
    outcome = harness.outcome(job, done.stdout, done.stderr, done.exit_code)
    reported = [start for _, start in journal.starts(starts.read_bytes())]
    outage = bool(outcome.failure or not reported) and not (done.stopped or done.interrupted)
    if done.stopped:
        outcome = replace(outcome, failure=done.stopped, fix=None)
    if len({start.session for start in reported} | {outcome.session} - {None}) > 1:
        outcome = replace(outcome, failure="The answer came from another session than was started.")
    return ReviewerOutput(reported[0] if reported else None, outcome, done.interrupted, outage)
