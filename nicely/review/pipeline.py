"""The one way in which a review happens: refuse early, take the lock, ask, validate, sign, file."""

import time
from collections.abc import Sequence
from dataclasses import replace

from nicely import __version__
from nicely.capture.journal import Session
from nicely.check import fork_receipts, snapshot
from nicely.check.report import Report, check, check_again
from nicely.check.snapshot import Snapshot
from nicely.gate import filing
from nicely.gate.changes import changed_lines, own_changes
from nicely.gate.judge import judge_part
from nicely.gate.verdict import Action, Verdict
from nicely.receipts import lines
from nicely.receipts.types import Cost, Paths, Review, digest
from nicely.review import admission, answer, lock, report, request, reviewer, unfiled
from nicely.review.process import Supervision
from nicely.review.request import Request
from nicely.review.result import Result, awaits_a_reviewer
from nicely.review.reviewer import ReviewerOutput, ReviewOptions
from nicely.store import signing
from nicely.system import Progress, limits, secrets
from nicely.system.errors import Unavailable, UsageError
from nicely.system.text import count, one_line, plain, short
from nicely.ui import remedies

_MOST_PATHS_SIGNED = 1000


def review(first: Report, options: ReviewOptions, progress: Progress) -> Result:
    """Review the head of a report that was just made, unless it has a review that suffices."""
    pull, notices, narrowed = first.snapshot.pull, [], None
    if not options.dry_run:
        fork_receipts.keep(first)
    if options.base:
        first, narrowed = _with_base(first, options.base)
    if narrowed:
        notices.append(f"The gate would not have chosen {short(narrowed)} as the base.")
    if options.take and not options.dry_run and first.verdict.problem("author-missing"):
        from nicely.capture.take import take_unrecorded

        progress(f"Took {count(len(take_unrecorded(first)), 'commit')}")
        first = check_again(first.snapshot)
    if unrecorded := first.verdict.problem("author-missing"):
        fix = remedies.command(unrecorded.remedy, first.snapshot)
        notices.append(f"Some commits are unrecorded, so the round also needs `{fix}`.")
        progress(notices[-1])
    if pull is None and first.snapshot.repo.dirty():
        notices.append("Uncommitted changes are not part of this review.")
    result = replace(_review(first, narrowed, options, progress), notices=notices)
    return replace(result, folder=report.keep(result))


def _review(
    first: Report, narrowed: str | None, options: ReviewOptions, progress: Progress
) -> Result:
    frozen, repo = first.snapshot, first.snapshot.repo
    if obstacle := first.verdict.problem("boundary"):
        raise remedies.denial(obstacle, frozen)
    if options.dry_run:
        return Result(first, request=_prepare(frozen, narrowed)[2].fields)
    reusable = not options.again and narrowed in (None, first.verdict.round.base)
    if reusable and _suffices(first, blocked_too=options.once):
        return Result(first, first.verdict.review, reused=True)
    signer = signing.signer()
    who = admission.admit(first, options, signer.key)
    name = f"pull request {frozen.pull.number}" if frozen.pull else repo.branch() or frozen.head
    with lock.turn(repo, name, frozen.head, progress) as turn, unfiled.room(repo) as room:
        whole, shown, asked = _prepare(frozen, narrowed)
        theirs, known = whole.verdict.review, {signed.id for signed in first.verdict.case.reviews}
        if reusable and theirs and theirs.id not in known and _suffices(whole, blocked_too=True):
            return Result(whole, theirs, reused=True)  # another process has just reviewed it
        for problem in whole.verdict.problems:
            if problem.rule == "finding-open" and problem.remedy.action is Action.SYNC:
                raise remedies.denial(problem, frozen)  # no reviewer here can be shown it
        span = f"{short(shown.round.base or '')}..{short(frozen.head)}"
        progress(
            f"Reviewing {span} ({count(len(shown.round.commits), 'commit')}) with {who.harness}"
        )
        watch = Supervision(options.timeout, turn.superseded, progress, None)
        output = reviewer.ask(repo, asked, options, who, watch)
        receipt = _receipt(whole, shown, asked, options, who, output, signer.key)
        signed = lines.sign(receipt, signer)
        unfiled.file(repo, room, whole.verdict, signed, signer)
    after = check_again(frozen)
    if (after.verdict.round.base, after.verdict.round.head) != (
        whole.verdict.round.base,
        frozen.head,
    ):
        after = check_again(frozen, afresh=True)  # head passes as a landing, which is another round
    return Result(after, signed, interrupted=output.interrupted, fix=output.outcome.fix)


def _with_base(natural: Report, base: str) -> tuple[Report, str | None]:
    """Return the report by which the review is judged, and its base if that is not the gate's."""
    frozen = natural.snapshot
    question = replace(frozen.question, base=base)
    try:
        named = check(frozen.host, question, head=frozen.head)
    except UsageError as error:
        start = frozen.history.merge_base(frozen.head, frozen.repo.resolve(base))
        if error.code != "base" or start is None:
            raise
        return natural, start
    same = named.snapshot.fetched.release or named.verdict.round.base == natural.verdict.round.base
    return named, None if same else named.verdict.round.base


def _prepare(earlier: Snapshot, narrowed: str | None) -> tuple[Report, Verdict, Request]:
    """Return the fresh report on head, the verdict on the range to review, and the request."""

    def prepared() -> tuple[Report, Verdict, Request]:
        whole = check_again(earlier, afresh=True)
        frozen, shown = whole.snapshot, whole.verdict
        if narrowed:
            shown = judge_part(frozen.history, frozen.head, frozen.target, narrowed)
        if obstacle := shown.problem("boundary"):
            raise remedies.denial(obstacle, frozen)
        if len(shown.round.commits) > limits.REVIEW_COMMITS:
            message = f"One review covers at most {limits.REVIEW_COMMITS:,} commits."
            raise Unavailable("too-large", message)
        if frozen.repo.partial:  # anchors need these files, so fetch them before anything is spent
            files = [c for sha in shown.round.commits for c in own_changes(frozen.history, sha)]
            changed_lines(frozen.history, files)
        description = frozen.pull.title_and_body if frozen.pull else None
        return whole, shown, request.build(frozen.history, whole.verdict, shown, description)

    return snapshot.with_whole_clone(earlier.host, earlier.question, prepared)


def _suffices(now: Report, *, blocked_too: bool) -> bool:
    """Return whether the review that head already has makes another one needless."""
    verdict, pull = now.verdict, now.snapshot.pull
    if not (verdict.review and verdict.counts) or verdict.contests:
        return False
    if awaits_a_reviewer(verdict) and not blocked_too:
        return False
    seen = verdict.review.receipt.description_digest
    return pull is None or seen in (None, digest(pull.title_and_body))


def _receipt(
    whole: Report,
    shown: Verdict,
    asked: Request,
    options: ReviewOptions,
    who: Session,
    output: ReviewerOutput,
    key: str,
) -> Review:
    outcome, redact, description = output.outcome, secrets.redactor(), asked.fields["description"]
    if output.start is None:
        cause = outcome.failure or "Check that no managed setting turns hooks off."
        message = redact(f"{who.harness}'s start hook never fired, so there is no review. {cause}")
        raise Unavailable("no-session", message, outcome.fix or "nicely doctor")
    checked = answer.check(outcome.answer or "", asked.rubrics, asked.open_items, redact)
    faults = [one_line(redact(outcome.failure))[:500]] if outcome.failure else checked.faults
    budget = options.budget_usd
    if budget is not None and (outcome.cost_usd or 0) > budget and not faults:
        faults = [f"It cost ${outcome.cost_usd:g}, over its budget of ${budget:g}."]
    published = whole.snapshot.fetched.published
    circumstances = {
        "made_at": int(time.time()),
        "target": whole.snapshot.target.tip,
        "excluded": _paths(asked.material.excluded),
        "unreadable": _paths(list(asked.material.unreadable)),
        "part": None,
        "receipt_set": published.notes.tip if published else None,
    }
    return filing.review_receipt(
        whole.verdict,
        shown.case,
        asked.material.diff,
        checked.answer,
        circumstances,
        key=key,
        session=output.start.session,
        harness=who.harness,
        harness_version=who.version,
        source=output.start.source,
        completed=not faults,
        shortfalls=[*faults, *asked.shortfalls],
        nicely=__version__,
        rubrics=asked.rubrics,
        description_digest=None if description is None else digest(description),
        dropped=checked.dropped,
        cost=Cost(
            usd=outcome.cost_usd,
            input_tokens=outcome.input_tokens,
            output_tokens=outcome.output_tokens,
        ),
    )


def _paths(paths: Sequence[str]) -> Paths:
    return Paths(
        listed=[plain(path)[:300] for path in paths[:_MOST_PATHS_SIGNED]], total=len(paths)
    )
