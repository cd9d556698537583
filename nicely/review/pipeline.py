"""The one way in which a review happens: refuse early, take the lock, ask, validate, sign, file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from nicely import __version__, harnesses
from nicely.capture import launcher
from nicely.capture.journal import SHELL, Session
from nicely.gate import counting, rules
from nicely.gate.case import Case
from nicely.git.repo import Repo
from nicely.git.rounds import Judged
from nicely.harnesses.base import Start
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.signatures import Signer
from nicely.receipts.types import Cost, Review, digest
from nicely.review import answer, lock, request, reviewer
from nicely.review.process import Supervision
from nicely.review.request import Request
from nicely.review.reviewer import Heard, Order
from nicely.store import local, signing
from nicely.system import limits, secrets
from nicely.system.errors import Denied, Unavailable, UsageError
from nicely.system.text import count, one_line, short

_FOR_A_REVIEWER = {"finding-open", "contest-open", "receipt-damaged"}


@dataclass(frozen=True)
class Subject:
    name: str
    """The branch or pull request, which is what gets locked."""
    judge: Callable[[], Judged]
    """The gate's verdict on one fixed head, from the receipts as they are now."""
    places: Callable[[Review], set[str]]
    """Where in the notes a review of it belongs."""
    narrowed: Judged | None = None
    """The range that `--base` asked for, where the gate would have chosen another."""
    description: str | None = None


@dataclass(frozen=True)
class Result:
    judged: Judged
    request: Request
    signed: Signed[Review] | None = None
    """None for a dry run."""
    reused: bool = False
    fix: str | None = None

    @property
    def flaws(self) -> list[counting.Flaw]:
        return counting.flaws(self.judged.case, self.signed.receipt) if self.signed else []

    @property
    def state(self) -> Literal["approved", "blocked", "advisory", "incomplete", "dry-run"]:
        if self.signed is None:
            return "dry-run"
        if not self.signed.receipt.completed:
            return "incomplete"
        if self.flaws:
            return "advisory"
        return "blocked" if _awaits_a_reviewer(self.judged) else "approved"


def review(repo: Repo, subject: Subject, order: Order, progress: Callable[[str], None]) -> Result:
    judged = subject.judge()
    _refuse_round(subject.narrowed or judged)
    if order.dry_run:
        return Result(judged, _request(repo, subject, judged))
    if not order.again and _suffices(judged, subject, blocked_too=order.once):
        return Result(judged, _request(repo, subject, judged), judged.verdict.review, reused=True)
    signer = signing.signer()
    who = _admit(repo, judged.case, order, signer)
    known = {signed.id for signed in judged.case.reviews}
    with lock.turn(repo, subject.name, judged.head, progress) as turn:
        judged = subject.judge()
        asked, theirs = _request(repo, subject, judged), judged.verdict.review
        fresh = theirs is not None and theirs.id not in known
        if fresh and not order.again and _suffices(judged, subject, blocked_too=True):
            return Result(judged, asked, theirs, reused=True)
        round = (subject.narrowed or judged).round
        span = f"{short(round.base or '')}..{short(round.head)}"
        progress(f"Reviewing {span} ({count(len(round.commits), 'commit')}) with {who.harness}")
        heard = reviewer.ask(
            repo, asked, order, who, Supervision(order.timeout, turn.superseded, progress, None)
        )
        if heard.start is None:
            raise _no_session(who.harness, heard)
        signed = lines.sign(
            _receipt(subject, judged, asked, order, who, heard, heard.start, signer), signer
        )
        places = {round.head, round.commits[0]}
        try:
            places = subject.places(signed.receipt)
        finally:  # it has been paid for, whatever else goes wrong
            local.add(repo, {key: {signed.line} for key in places}, "Record a review")
        return Result(subject.judge(), asked, signed, fix=heard.outcome.fix)


def _request(repo: Repo, subject: Subject, judged: Judged) -> Request:
    return request.build(
        repo.objects, subject.narrowed or judged, judged.verdict, subject.description
    )


def _awaits_a_reviewer(judged: Judged) -> bool:
    return any(problem.rule in _FOR_A_REVIEWER for problem in judged.verdict.problems)


def _suffices(judged: Judged, subject: Subject, *, blocked_too: bool) -> bool:
    """Whether the review that head already has makes another one needless."""
    signed = judged.verdict.review
    if signed is None or counting.flaws(judged.case, signed.receipt) or judged.verdict.contests:
        return False
    if _awaits_a_reviewer(judged) and not blocked_too:
        return False
    if subject.narrowed and subject.narrowed.round.base != judged.round.base:
        return False
    seen = signed.receipt.description_digest
    return subject.description is None or seen in (None, digest(subject.description))


def _refuse_round(judged: Judged) -> None:
    for problem in judged.verdict.problems:
        if problem.rule == "boundary":
            raise Denied(problem.rule, problem.message, problem.fix)
    if len(judged.round.commits) > limits.REVIEW_COMMITS:
        raise Unavailable(
            "too-large", f"One review covers at most {limits.REVIEW_COMMITS:,} commits."
        )


def _admit(repo: Repo, case: Case, order: Order, signer: Signer) -> Session:
    """Who will review. Whatever could be known to void the review is refused before it costs."""
    name = order.harness or (SHELL if order.command else _installed(case))
    harness = None if name == SHELL else harnesses.reviewer(name)
    if name != SHELL and order.command:
        raise UsageError("usage", f"Only the `shell` reviewer takes a command; {name} does not.")
    if order.budget_usd is not None and not (harness and harness.enforces_budget):
        message = f"{name} cannot enforce --budget-usd. Limit it with --timeout, or use claude."
        raise UsageError("budget", message)
    if order.model and name == SHELL:
        raise UsageError("usage", "The `shell` reviewer takes no --model.")
    if name != SHELL and not harness:
        raise UsageError(
            "author-only", f"{name} cannot be isolated as a reviewer.", rules.review_fix(case)
        )
    for flaw in (
        *counting.reviewer_unauthorized(case, signer.key, name),
        *counting.reviewer_is_author(case, signer.key, None),
    ):
        fix = None if case.policy.distinct_keys else "nicely trust"
        raise Denied(
            flaw.rule, flaw.message, rules.review_fix(case) if flaw.field == "harness" else fix
        )
    if harness:
        return Session("", name, harness.version())
    if not (order.command or order.person):
        message = "With no command, `shell` asks a person, and that needs a terminal."
        raise UsageError("no-terminal", message, "nicely review shell -- COMMAND")
    wrote = {writer.session for writer in case.writers}
    around = launcher.shell_sessions(repo)
    worst = max(around, key=lambda session: (session.id in wrote, session.source != "startup"))
    return Session(worst.id, SHELL, __version__, worst.source)


def _installed(case: Case) -> str:
    refusals: list[Unavailable] = []
    for name in rules.reviewers(case):
        try:
            harness = harnesses.reviewer(name) if name in harnesses.NAMES else None
            if harness and harness.version():
                return name
        except Unavailable as error:
            refusals.append(error)
    if refusals and SHELL not in case.policy.harnesses:
        raise refusals[0]
    return SHELL


def _no_session(harness: str, heard: Heard) -> Unavailable:
    cause = heard.outcome.failure or "Check that no managed setting turns hooks off."
    message = secrets.redact(f"{harness}'s start hook never fired, so there is no review. {cause}")
    return Unavailable("no-session", message, heard.outcome.fix or "nicely doctor")


def _receipt(
    subject: Subject,
    judged: Judged,
    asked: Request,
    order: Order,
    who: Session,
    heard: Heard,
    start: Start,
    signer: Signer,
) -> Review:
    outcome, redact, case = heard.outcome, secrets.redactor(), judged.case
    checked = answer.check(outcome.answer or "", asked.rubrics, asked.open_items, redact)
    faults = [one_line(redact(outcome.failure))[:500]] if outcome.failure else checked.faults
    if order.budget_usd is not None and (outcome.cost_usd or 0) > order.budget_usd and not faults:
        faults = [f"It cost ${outcome.cost_usd:g}, over its budget of ${order.budget_usd:g}."]
    round = (subject.narrowed or judged).round
    assert round.base
    seen = {signed.id for signed in case.reviews} | {dispute.id for dispute in case.disputes}
    return Review(
        version=1,
        commit=round.head,
        key=signer.key,
        base=round.base,
        base_named=subject.narrowed is not None,
        tree=round.tree,
        commits=list(round.commits),
        session=start.session,
        harness=who.harness,
        harness_version=who.version,
        source=start.source,
        completed=not faults,
        shortfalls=[*faults, *asked.shortfalls],
        nicely=__version__,
        rubrics=asked.rubrics,
        rubrics_digest=round.rubrics_digest,
        context_digest=round.context_digest,
        description_digest=None if subject.description is None else digest(subject.description),
        answer=checked.answer,
        dropped=checked.dropped,
        cost=Cost(
            usd=outcome.cost_usd,
            input_tokens=outcome.input_tokens,
            output_tokens=outcome.output_tokens,
        ),
        saw=sorted(seen | {damaged.id for _, damaged in case.damaged}),
    )
