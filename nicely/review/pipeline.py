"""The one way in which a review happens: refuse early, take the lock, ask, validate, sign, file."""

from dataclasses import replace

from nicely import harnesses
from nicely.capture.journal import SHELL, Session
from nicely.check import fork_receipts, snapshot
from nicely.check.report import Report, check, check_again
from nicely.check.snapshot import Snapshot
from nicely.gate import replay, rules
from nicely.gate.changes import changed_lines, own_changes
from nicely.gate.policy import FILE
from nicely.gate.verdict import Action, Remedy
from nicely.receipts.types import digest
from nicely.review import admission, lock, material, parts, report, request, reviewer
from nicely.review.parts import Part
from nicely.review.process import Supervision
from nicely.review.request import Request
from nicely.review.result import Result, awaits_a_reviewer
from nicely.review.reviewer import ReviewOptions, Workplace
from nicely.review.runs import Runs
from nicely.store import signing
from nicely.system import Progress, limits
from nicely.system.errors import Denied, Unavailable, UsageError
from nicely.system.text import bytes_in_words, count, short
from nicely.ui import remedies


def review(first: Report, options: ReviewOptions, progress: Progress) -> Result:
    """Review the head of a report that was just made, unless no review is lacking."""
    notices, base_named = [*first.notices], False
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
    if not (options.command or options.harness == SHELL):
        harnesses.require_network()
    signer = signing.signer()
    who = admission.admit(first, options, signer.key)
    others = admission.others(first, options, signer.key, who)
    name = f"pull request {frozen.pull.number}" if frozen.pull else repo.branch() or frozen.head
    name = name if frozen.pull or not frozen.question.revision else frozen.head
    with lock.turn(repo, name, frozen.head, progress) as turn:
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
        with reviewer.workplace(repo, asked, symlinks=who.harness == SHELL) as place:
            due = _agreed_parts(fresh, asked, place, options, who, signer.key, progress)
            watch = Supervision(options.timeout, turn.superseded, progress, None)
            stand_ins = iter(()) if options.harness or options.model else others
            runs = Runs(fresh, asked, place, options, signer, who, stand_ins, watch, base_named)
            runs.all(due)
    after = check_again(frozen)
    reviewed, judged = fresh.verdict.round, after.verdict.round
    if (judged.base, judged.head) != (reviewed.base, reviewed.head):
        after = check_again(frozen, afresh=True)  # head passes as a landing, which is another round
    assert runs.last
    fix = runs.last.outcome.fix
    if runs.last.outage and not fix and (other := next(others, None)):
        fix = remedies.command(Remedy(Action.REVIEW, harnesses=(other.harness,)), frozen)
    return Result(
        after, runs.signed[-1], interrupted=runs.last.interrupted, fix=fix, paid=runs.signed
    )


def _agreed_parts(
    fresh: Report,
    asked: Request,
    place: Workplace,
    options: ReviewOptions,
    who: Session,
    key: str,
    progress: Progress,
) -> list[Part]:
    """Return the parts to run, after saying how large the review is and, if need be, asking."""
    shown = material.to_show(asked.material, place.material)
    size = shown.stat().st_size
    if who.harness == SHELL:  # it reads the diff from a file
        every = [Part(b"")]
    elif size <= limits.PART:
        every = [Part(shown.read_bytes())]
    elif size <= limits.PART * limits.REVIEW_PARTS:
        every = parts.cut(material.patches(asked.material, place.checkout, place.material))
    else:
        message = (
            f"The diff has {bytes_in_words(size)}, and one review covers at most "
            f"{bytes_in_words(limits.PART * limits.REVIEW_PARTS)}. Split the change, or leave "
            f"generated files out with `exclude` in trunk's {FILE}."
        )
        raise Unavailable("too-large", message)
    due = parts.still_to_run(every, fresh.verdict, key, again=options.again)
    facts = [count(len(asked.fields["commits"]), "commit"), f"{bytes_in_words(size)} of diff"]
    facts += [f"{len(every)} parts"] * (len(every) > 1)
    facts += [f"{len(due)} of them to run"] * (len(due) < len(every))
    span = f"{short(asked.fields['base'])}..{short(fresh.snapshot.head)} ({', '.join(facts)})"
    progress(f"Reviewing {span} with {who.harness}")
    cost = f"This review takes {len(due)} sessions of {who.harness}, one for each part."
    if len(due) > limits.PARTS_UNASKED and not (options.agree and options.agree(cost)):
        again = remedies.command(Remedy(Action.REVIEW, harnesses=(who.harness,)), fresh.snapshot)
        raise UsageError("large-review", f"{cost} None was run.", f"{again} --yes")
    return due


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
        return fresh, request.build(
            frozen.history, fresh.verdict, description, options.note, again=options.again
        )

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
