"""`nicely review`: find the round, and hand it to the pipeline."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from nicely.check.fork_receipts import adopt_receipts
from nicely.check.snapshot import Question, Reading, Survey
from nicely.git.rounds import Judged
from nicely.receipts.types import Review
from nicely.review import filing, pipeline, report
from nicely.review.pipeline import Result, Subject
from nicely.review.reviewer import Order
from nicely.system import Progress
from nicely.system.errors import NicelyError, UsageError
from nicely.system.text import short

_EXIT_CODES = {"approved": 0, "dry-run": 0, "blocked": 1, "advisory": 1, "incomplete": 3}


@dataclass
class Reviewed:
    result: Result
    folder: Path | None
    notices: list[str] = field(default_factory=list)
    pull: int | None = None
    posted: str | None = None
    """The record's URL."""
    error: NicelyError | None = None

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else _EXIT_CODES[self.result.state]


def review(
    survey: Survey, first: Reading, order: Order, base: str | None, progress: Progress
) -> Reviewed:
    repo, head, pull = survey.repo, first.judged.head, first.pull
    notices = []
    if not order.dry_run:
        adopt_receipts(first)
    narrowed = None
    if base:
        survey.question, narrowed = _with_base(survey, first, base)
        if narrowed:
            notices.append(
                f"The gate would not have chosen {short(narrowed.round.base or '')} as the base."
            )
    if unrecorded := [p for p in first.judged.verdict.problems if p.rule == "author-missing"]:
        notices.append(
            f"Some commits are unrecorded. `{unrecorded[0].fix}` will need another review."
        )
        progress(notices[-1])
    if pull is None and repo.dirty():
        notices.append("Uncommitted changes are not part of this review.")

    def read() -> Reading:
        return survey.read(fetch=False, head=head, landed=not order.again)

    def places(made: Review) -> set[str]:
        return survey.completing(lambda: filing.places((now := read()).judged, now.rounds, made))

    name = f"pull request {pull.number}" if pull else repo.branch() or head
    description = pull.title_and_body if pull else None
    result = pipeline.review(
        repo, Subject(name, lambda: read().judged, places, narrowed, description), order, progress
    )
    return Reviewed(result, report.keep(repo, result), notices, pull.number if pull else None)


def _with_base(survey: Survey, natural: Reading, base: str) -> tuple[Question, Judged | None]:
    """The question by which the review is judged, and its range if that is not the gate's own."""
    plain, head = survey.question, natural.judged.head
    survey.question = replace(plain, base=base)
    try:
        named = survey.read(fetch=False, head=head, landed=False)
    except UsageError as error:
        if error.code != "base":
            raise
        start = survey.repo.objects.merge_base(head, survey.repo.resolve(base))
        if start is None:
            raise
        return plain, natural.rounds.at_base(head, start, natural.judged.terms)
    same = named.judged.round.base == natural.judged.round.base
    return survey.question, None if same or named.rounds.release else named.judged
