"""The one way in which a review happens: refuse early, take the lock, ask, validate, sign, file."""

import time
from dataclasses import replace
from functools import cache

from nicely import __version__
from nicely.capture.journal import Session
from nicely.check import fork_receipts, snapshot
from nicely.check.report import Report, check, check_again
from nicely.check.snapshot import Snapshot
from nicely.gate import filing, replay, rules
from nicely.gate.changes import changed_lines, own_changes
from nicely.gate.verdict import Action
from nicely.receipts import lines
from nicely.receipts.types import Cost, Paths, Review, digest
from nicely.review import admission, answer, lock, report, request, reviewer, unfiled
from nicely.review.process import Supervision
from nicely.review.request import Request
from nicely.review.result import Result, awaits_a_reviewer
from nicely.review.reviewer import ReviewerOutput, ReviewOptions
from nicely.store import signing
from nicely.system import Progress, limits, secrets
from nicely.system.errors import Denied, Unavailable, UsageError
from nicely.system.text import count, one_line, short
from nicely.ui import remedies


def review(first: Report, options: ReviewOptions, progress: Progress) -> Result:
    """Review the head of a report that was just made, unless no review is lacking."""
    pull, notices, base_named = first.snapshot.pull, [*first.notices], False
    if not options.dry_run:
        fork_receipts.keep(first)
    if options.base:
        first, base_named = _with_base(first, options.base)
    if base_named:
        notices.append(
            f"The gate would not have chosen {short(first.verdict.base or '')} as the base."
        )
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
    result = replace(_review(first, base_named, options, progress), notices=notices)
    return replace(result, folder=report.keep(result))


def _review(first: Report, base_named: bool, options: ReviewOptions, progress: Progress) -> Result:
    frozen, repo = first.snapshot, first.snapshot.repo
    if obstacle := first.verdict.problem("boundary", "policy-invalid"):
        raise remedies.denial(obstacle, frozen)
    if options.dry_run:
        return Result(first, request=_prepare(frozen, options)[1].fields)
    if not options.again and _suffices(first, options, blocked_too=options.once):
        return Result(first, first.verdict.review if first.verdict.counts else None, reused=True)
    signer = signing.signer()
    who = admission.admit(first, options, signer.key)
    name = f"pull request {frozen.pull.number}" if frozen.pull else repo.branch() or frozen.head
    name = name if frozen.pull or not frozen.question.revision else frozen.head
    with lock.turn(repo, name, frozen.head, progress) as turn, unfiled.room(repo) as room:
        fresh, asked = _prepare(frozen, options)
        theirs, known = fresh.verdict.review, {signed.id for signed in first.verdict.case.reviews}
        is_new = not options.again and theirs and theirs.id not in known
        if is_new and fresh.verdict.counts and _suffices(fresh, options, blocked_too=True):
            return Result(fresh, theirs, reused=True)  # another process has just reviewed it
        for problem in fresh.verdict.problems:
            if problem.rule == "finding-open" and problem.remedy.action is Action.SYNC:
                raise remedies.denial(problem, frozen)  # no reviewer here can be shown it
        if _is_on_trunk_already(fresh) and not (options.again or awaits_a_reviewer(fresh.verdict)):
            message = (
                "Trunk has all of this change already, so a review here would be shown nothing."
            )
            raise Denied(
                "nothing-to-merge", f"{message} Its commit there may be a gap.", "nicely audit"
            )
        span = f"{short(asked.fields['base'])}..{short(frozen.head)}"
        size = count(len(asked.fields["commits"]), "commit")
        progress(f"Reviewing {span} ({size}) with {who.harness}")
        watch = Supervision(options.timeout, turn.superseded, progress, None)
        output = reviewer.ask(repo, asked, options, who, watch)
        receipt = _receipt(fresh, base_named, asked, options, who, output, signer.key)
        signed = lines.sign(receipt, signer)
        unfiled.file(repo, room, fresh.verdict, signed, signer)
    after = check_again(frozen)
    reviewed, judged = fresh.verdict.round, after.verdict.round
    if (judged.base, judged.head) != (reviewed.base, reviewed.head):
        after = check_again(frozen, afresh=True)  # head passes as a landing, which is another round
    return Result(after, signed, interrupted=output.interrupted, fix=output.outcome.fix)


def _with_base(natural: Report, base: str) -> tuple[Report, bool]:
    """Return the report for that base, and whether the gate would have chosen another."""
    frozen = natural.snapshot
    try:
        named = check(frozen.host, replace(frozen.question, base=base), head=frozen.head)
    except UsageError as error:
        lower = frozen.history.merge_base(frozen.head, frozen.repo.resolve(base))
        if error.code != "base" or lower is None:
            raise
        resting = replace(frozen, question=replace(frozen.question, lower=lower))
        if not check_again(resting, afresh=True).verdict.round.chain:
            message = (
                f"A review from {short(lower)} could not count, so none was run. A review starts "
                "on trunk, or at the head of a round that passes."
            )
            fix = remedies.command(rules.another_review(natural.verdict.case), frozen)
            raise Denied("review-stale", message, fix) from None
        return check_again(resting), False
    return named, not (named.snapshot.fetched.release or named.verdict.base == natural.verdict.base)


def _prepare(earlier: Snapshot, options: ReviewOptions) -> tuple[Report, Request]:
    """Return the fresh report on head, and the request."""
    if options.again and not earlier.question.lower:
        earlier = replace(earlier, question=replace(earlier.question, lower=earlier.head))

    def prepared() -> tuple[Report, Request]:
        fresh = check_again(earlier, afresh=True)
        frozen, commits = fresh.snapshot, fresh.verdict.round.commits
        if obstacle := fresh.verdict.problem("boundary"):
            raise remedies.denial(obstacle, frozen)
        if len(commits) > limits.REVIEW_COMMITS:
            message = f"One review covers at most {limits.REVIEW_COMMITS:,} commits."
            raise Unavailable("too-large", message)
        if frozen.repo.partial:  # anchors need these files, so fetch them before anything is spent
            files = [change for sha in commits for change in own_changes(frozen.history, sha)]
            changed_lines(frozen.history, files)
        description = frozen.pull.title_and_body if frozen.pull else None
        return fresh, request.build(frozen.history, fresh.verdict, description, again=options.again)

    return snapshot.with_whole_clone(earlier.host, earlier.question, prepared)


def _is_on_trunk_already(fresh: Report) -> bool:
    diff = replay.reviewers_diff(fresh.verdict.case)
    return diff.old == diff.new and bool(fresh.verdict.case.changes)


def _suffices(now: Report, options: ReviewOptions, *, blocked_too: bool) -> bool:
    """Return whether what head already has makes another review needless."""
    verdict, pull = now.verdict, now.snapshot.pull
    if verdict.contests:
        return False
    if awaits_a_reviewer(verdict):
        if not (blocked_too and verdict.counts):
            return False
    elif verdict.problem(*rules.REVIEW_RULES):
        return False
    own = verdict.review if verdict.counts and not verdict.carried_onto else None
    seen = own.receipt.description_digest if own else None
    return pull is None or options.any_description or seen in (None, digest(pull.title_and_body))


def _receipt(
    fresh: Report,
    base_named: bool,
    asked: Request,
    options: ReviewOptions,
    who: Session,
    output: ReviewerOutput,
    key: str,
) -> Review:
    repo, head = fresh.snapshot.repo, fresh.snapshot.head
    names = cache(lambda: repo.run("ls-tree", "-rz", "--name-only", "--full-tree", head))
    # A password like "postgres" is also a part of the repository's paths, which must stay whole.
    redact = secrets.redactor(lambda secret: secret in names())
    outcome, description = output.outcome, asked.fields["description"]
    if output.start is None:
        cause = outcome.failure or "Check that no managed setting turns hooks off."
        message = redact(f"{who.harness}'s start hook never fired, so there is no review. {cause}")
        raise Unavailable("no-session", message, outcome.fix or "nicely doctor")
    checked = answer.check(outcome.answer or "", asked.rubrics, asked.open_items, redact)
    faults = [one_line(redact(outcome.failure))[:500]] if outcome.failure else checked.faults
    budget = options.budget_usd
    if budget is not None and (outcome.cost_usd or 0) > budget and not faults:
        faults = [f"It cost ${outcome.cost_usd:g}, over its budget of ${budget:g}."]
    published = fresh.snapshot.fetched.published
    circumstances = {
        "made_at": int(time.time()),
        "target": fresh.snapshot.target.tip,
        "excluded": Paths.of(asked.material.excluded),
        "unreadable": Paths.of(asked.material.unreadable),
        "part": None,
        "receipt_set": published.notes.tip if published else None,
    }
    return filing.review_receipt(
        fresh.verdict,
        checked.answer,
        circumstances,
        key=key,
        base_named=base_named,
        session=output.start.session,
        harness=who.harness,
        harness_version=who.version,
        source=output.start.source,
        completed=not faults,
        shortfalls=faults,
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
