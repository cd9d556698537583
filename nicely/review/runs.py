"""Running a review's sessions one after another, and signing and filing each answer at once."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from nicely import __version__
from nicely.capture.journal import Session
from nicely.check.report import Report, check_again
from nicely.check.spend import Spend
from nicely.gate import filing
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.signatures import Signer
from nicely.receipts.types import Cost, Paths, Review, digest
from nicely.review import answer, report, reviewer, unfiled
from nicely.review.parts import Part
from nicely.review.process import Supervision
from nicely.review.request import Request
from nicely.review.reviewer import ReviewerOutput, ReviewOptions, Workplace
from nicely.system import secrets
from nicely.system.errors import Unavailable
from nicely.system.text import one_line

_LEAST_BUDGET = 0.001


@dataclass
class Runs:
    """The sessions of one review. There are several if it has parts, or if a harness is down."""

    fresh: Report
    request: Request
    place: Workplace
    options: ReviewOptions
    signer: Signer
    who: Session
    others: Iterator[Session]
    """The harnesses that may stand in for one that fails."""
    watch: Supervision
    base_named: bool

    def __post_init__(self) -> None:
        self.signed: list[Signed[Review]] = []
        self.last: ReviewerOutput | None = None

    def all(self, parts: Sequence[Part]) -> None:
        """Review those parts, up to the first that fails. A later review resumes there."""
        for part in parts:
            if self.signed and (left := self._budget_left()) is not None and left < _LEAST_BUDGET:
                self.watch.progress("The budget is spent.")
                return
            if part.place:
                self.watch.progress(f"Part {part.place.number} of {part.place.of}")
            while not self._answered(part):
                pass
            if not self.signed[-1].receipt.completed or (self.last and self.last.interrupted):
                return

    def _answered(self, part: Part) -> bool:
        """Run one session. Return False if it met an outage and another harness can take over."""
        repo, request = self.fresh.snapshot.repo, self.request.narrowed_to(part.asked)
        if self.signed:  # each receipt names those before it
            self.fresh = check_again(self.fresh.snapshot, afresh=True)
        options = replace(self.options, budget_usd=self._budget_left())
        with unfiled.room(repo) as room:
            self.last = said = reviewer.ask(
                self.place, request, part, options, self.who, self.watch
            )
            if said.start:
                review, rejected = self._receipt(request, part, options, said)
                self.signed.append(lines.sign(review, self.signer))
                unfiled.file(repo, room, self.fresh.verdict, self.signed[-1], self.signer)
                report.keep_rejected(repo, self.signed[-1], rejected)
        cause = said.outcome.failure or "Check that no managed setting turns hooks off."
        if said.outage and (other := next(self.others, None)):
            self.watch.progress(f"{cause} Going on with {other.harness}.")
            self.who = other
            return False
        if said.start is None:
            message = f"{self.who.harness}'s start hook never fired, so there is no review. {cause}"
            raise Unavailable(
                "no-session", secrets.redact(message), said.outcome.fix or "nicely doctor"
            )
        return True

    def _budget_left(self) -> float | None:
        spent = Spend.on(signed.receipt for signed in self.signed).priced_usd
        return self.options.budget_usd and self.options.budget_usd - spent

    def _receipt(
        self, request: Request, part: Part, options: ReviewOptions, said: ReviewerOutput
    ) -> tuple[Review, str | None]:
        """Return the receipt for what a session said, and its text if that was rejected."""
        assert said.start
        frozen, outcome, budget = self.fresh.snapshot, said.outcome, options.budget_usd
        listing = ("ls-tree", "-rz", "--name-only", "--full-tree", frozen.head)
        names = cache(lambda: frozen.repo.run(*listing))
        # A password like "postgres" may be a part of the repository's paths, which must stay whole.
        redact = secrets.redactor(lambda secret: secret in names())
        checked = answer.check(outcome.answer or "", request.rubrics, request.open_items, redact)
        faults = [one_line(redact(outcome.failure))[:500]] if outcome.failure else checked.faults
        if budget is not None and (outcome.cost_usd or 0) > budget and not faults:
            faults = [f"It cost ${outcome.cost_usd:g}, over its budget of ${budget:g}."]
        published, description = frozen.fetched.published, request.fields["description"]
        circumstances = {
            "made_at": int(time.time()),
            "target": frozen.target.tip,
            "excluded": Paths.of(request.material.excluded),
            "unreadable": Paths.of(request.material.unreadable),
            "part": part.paths if part.place else None,
            "receipt_set": published.notes.tip if published else None,
        }
        review = filing.review_receipt(
            self.fresh.verdict,
            checked.answer,
            circumstances,
            key=self.signer.key,
            extra={"part_of": part.place.model_dump()} if part.place else None,
            base_named=self.base_named,
            session=said.start.session,
            harness=self.who.harness,
            harness_version=self.who.version,
            source=said.start.source,
            completed=not faults,
            shortfalls=faults,
            nicely=__version__,
            rubrics=request.rubrics,
            description_digest=None if description is None else digest(description),
            dropped=checked.dropped,
            cost=Cost(
                usd=outcome.cost_usd,
                input_tokens=outcome.input_tokens,
                output_tokens=outcome.output_tokens,
            ),
        )
        return review, redact(outcome.answer) if checked.faults and outcome.answer else None
