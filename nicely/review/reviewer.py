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
from nicely.review import answer, process, prompt
from nicely.review.request import DIFF, Request, write_diffs
from nicely.system import secrets

Person = Callable[[Request, Path], str]
"""Shows a person the request and the diff at that path, and returns their answer."""


@dataclass(frozen=True)
class Order:
    harness: str | None = None
    command: Sequence[str] = ()
    person: Person | None = None
    model: str | None = None
    budget_usd: float | None = None
    timeout: float = 1800
    again: bool = False
    dry_run: bool = False
    once: bool = False
    """Settle for any review of this head that counts, even one that blocks."""


@dataclass(frozen=True)
class Heard:
    start: Start | None
    outcome: Outcome


def ask(
    repo: Repo, request: Request, order: Order, who: Session, watch: process.Supervision
) -> Heard:
    """`who`'s ID and source serve for `shell` alone; a harness's come from its start hook."""
    fields = request.fields
    previous = fields["previous_head"]
    if previous == fields["head"] or not (previous and repo.objects.has(previous)):
        previous = None
    with checkout.scratch() as scratch:
        tree, material, private = scratch / "checkout", scratch / "material", scratch / "harness"
        material.mkdir()
        private.mkdir()
        compared = [fields["base"], *filter(None, [previous])]
        checkout.make(repo, tree, fields["head"], *compared, symlinks=who.harness == SHELL)
        write_diffs(request, tree, material, previous)
        if who.harness == SHELL:
            heard = Heard(Start(who.id, who.source), _shell(request, order, scratch, watch))
        else:
            heard = _harness(who.harness, request, order, scratch, watch)
        outcome = heard.outcome
        said = (text and text.replace(f"{tree}/", "") for text in (outcome.answer, outcome.failure))
        return replace(heard, outcome=replace(outcome, answer=next(said), failure=next(said)))


def environment() -> dict[str, str]:
    """For a reviewer or a check command: no forge token, signing key or outer session."""
    inherited = secrets.scrubbed_environment().items()
    return {name: value for name, value in inherited if not harnesses.INHERITED.match(name)}


def own_command(argv: Sequence[str]) -> list[str]:
    """`./tool` is the user's own copy, which the commit under review cannot replace."""
    local = os.sep in argv[0] and os.path.exists(argv[0])
    return [os.path.abspath(argv[0]) if local else argv[0], *argv[1:]]


def _shell(request: Request, order: Order, scratch: Path, watch: process.Supervision) -> Outcome:
    diff = scratch / "material" / DIFF
    if not order.command:
        assert order.person
        return Outcome(order.person(request, diff))
    command = Command(own_command(order.command), cwd=scratch / "checkout")
    stdin = json.dumps(request.fields | {"diff": str(diff)}) + "\n"
    done = process.run(command, environment(), stdin, scratch, watch)
    failed = f"The command exited with {done.exit_code}." if done.exit_code else None
    return Outcome(done.stdout, done.stopped or failed)


def _harness(
    name: str, request: Request, order: Order, scratch: Path, watch: process.Supervision
) -> Heard:
    harness, starts = harnesses.reviewer(name), scratch / "starts"
    assert harness, "the pipeline admits only a harness that can review"
    starts.touch()
    job = ReviewJob(
        journal.start_hook(name, starts),
        scratch / "checkout",
        scratch / "material",
        scratch / "harness",
        answer.schema(request.rubrics),
        order.model,
        order.budget_usd,
    )
    text = prompt.write(request, job.checkout, job.material)
    watch = replace(watch, describe=harness.progress)
    done = process.run(harness.review(job), environment(), text, scratch, watch)
    outcome = harness.outcome(job, done.stdout, done.stderr, done.exit_code)
    if done.stopped:
        outcome = replace(outcome, failure=done.stopped, fix=None)
    reported = [start for _, start in journal.starts(journal.text_of(starts.read_bytes()))]
    if len({start.session for start in reported} | {outcome.session} - {None}) > 1:
        outcome = replace(outcome, failure="The answer came from another session than was started.")
    return Heard(reported[0] if reported else None, outcome)
