"""Getting an answer from a harness, a command or a person, on a throwaway checkout of head."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nicely import harnesses
from nicely.capture import journal
from nicely.capture.journal import SHELL, Session
from nicely.git import checkout
from nicely.git.repo import Repo
from nicely.harnesses.base import Command, Outcome, ReviewJob, Start
from nicely.review import answer, material, process, prompt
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


@dataclass(frozen=True)
class ReviewerOutput:
    start: Start | None
    outcome: Outcome
    interrupted: bool = False


def ask(
    repo: Repo, request: Request, options: ReviewOptions, who: Session, watch: process.Supervision
) -> ReviewerOutput:
    """Run the reviewer. A harness's session comes from its start hook, and `shell`'s from `who`."""
    with checkout.scratch() as scratch:
        tree, files = scratch / "checkout", scratch / "material"
        files.mkdir()
        (scratch / "harness").mkdir()
        head, compared = request.fields["head"], request.material.trees
        checkout.make(repo, tree, head, *compared, symlinks=who.harness == SHELL)
        material.write(request.material, tree, files)
        if who.harness == SHELL:
            output = _shell(Start(who.id, who.source), request, options, scratch, watch)
        else:
            output = _harness(who.harness, request, options, scratch, watch)
        outcome = output.outcome
        said = (text and text.replace(f"{tree}/", "") for text in (outcome.answer, outcome.failure))
        return replace(output, outcome=replace(outcome, answer=next(said), failure=next(said)))


def _own_command(argv: Sequence[str]) -> list[str]:
    """Make `./tool` mean the user's own copy, which the commit under review cannot replace."""
    local = os.sep in argv[0] and os.path.exists(argv[0])
    return [os.path.abspath(argv[0]) if local else argv[0], *argv[1:]]


def _shell(
    start: Start,
    request: Request,
    options: ReviewOptions,
    scratch: Path,
    watch: process.Supervision,
) -> ReviewerOutput:
    diff = scratch / "material" / material.DIFF
    if not options.command:
        assert options.person
        return ReviewerOutput(start, Outcome(options.person(request, diff)))
    command = Command(_own_command(options.command), cwd=scratch / "checkout")
    names = {"diff": material.DIFF, "since_diff": material.SINCE, "branch_diff": material.BRANCH}
    files = {field: diff.with_name(name) for field, name in names.items()}
    paths = {field: str(file) if file.exists() else None for field, file in files.items()}
    stdin = json.dumps(request.fields | paths) + "\n"
    done = process.run(command, harnesses.environment_for_others(), stdin, scratch, watch)
    failed = f"The command exited with {done.exit_code}." if done.exit_code else None
    return ReviewerOutput(start, Outcome(done.stdout, done.stopped or failed), done.interrupted)


def _harness(
    name: str, request: Request, options: ReviewOptions, scratch: Path, watch: process.Supervision
) -> ReviewerOutput:
    harness, starts = harnesses.reviewer(name), scratch / "starts"
    assert harness, "the pipeline admits only a harness that can review"
    starts.touch()
    job = ReviewJob(
        journal.start_hook(name, starts),
        scratch / "checkout",
        scratch / "material",
        scratch / "harness",
        answer.schema(request.rubrics),
        options.model,
        options.budget_usd,
    )
    text = prompt.write(request, job.checkout, job.material)
    watch = replace(watch, describe=harness.progress)
    done = process.run(
        harness.review(job), harnesses.environment_for_others(), text, scratch, watch
    )
    outcome = harness.outcome(job, done.stdout, done.stderr, done.exit_code)
    if done.stopped:
        outcome = replace(outcome, failure=done.stopped, fix=None)
    reported = [start for _, start in journal.starts(starts.read_bytes())]
    if len({start.session for start in reported} | {outcome.session} - {None}) > 1:
        outcome = replace(outcome, failure="The answer came from another session than was started.")
    return ReviewerOutput(reported[0] if reported else None, outcome, done.interrupted)
