"""`nicely review --pr N --post`: review, keep the result, and only then publish it."""

from dataclasses import replace

from nicely.check import sync
from nicely.check.grounds import Waived
from nicely.check.report import Report, check
from nicely.gate.policy import EDIT, FILE
from nicely.gate.standards import Policies
from nicely.pulls import inline
from nicely.pulls.records import bindings
from nicely.receipts import record
from nicely.receipts.record import Record
from nicely.receipts.types import digest
from nicely.review import pipeline, report
from nicely.review.result import Result
from nicely.review.reviewer import ReviewOptions
from nicely.store import signing
from nicely.system import Progress, home
from nicely.system.errors import Denied, NicelyError, Unavailable
from nicely.system.text import count
from nicely.ui import markdown


def review_and_post(first: Report, options: ReviewOptions, progress: Progress) -> Result:
    """Review the pull request of a report that was just made, and publish the result there."""
    host, question = first.snapshot.host, first.snapshot.question
    number = question.pull
    publisher, thread, latest = (
        _publisher(first),
        first.snapshot.fetched.thread,
        first.verdict.review,
    )
    assert number and thread
    owed = host.repo.state / "unposted" / f"{number}-{first.verdict.head}"
    on_record = {opened.review.id for _, opened in thread.records}
    retry = owed.exists() or (latest is not None and latest.id not in on_record)
    result = pipeline.review(first, replace(options, once=options.once or retry), progress)
    if result.state == "incomplete" and not result.verdict.open_findings:
        return result
    home.write(owed, b"")
    try:
        synced = sync.sync(host)
    except NicelyError as error:
        result = replace(result, error=error)
    else:
        if result.signed and result.signed.receipt.commit == first.verdict.head:
            result = _publish(first, result, publisher)
        # The receipts are out, so the statuses must follow them even if the record did not.
        others, left_green = sync.refresh(host, synced, progress, done=number)
        own, failure = sync.sign_off_again(host, question, progress, create=not result.error)
        result = replace(
            result,
            notices=[*result.notices, *others, *own],
            error=result.error or failure or left_green,
        )
    if result.error:
        result.error.fix = result.error.fix or f"nicely review --pr {number} --post"
    else:
        owed.unlink(missing_ok=True)
    return result


def post_waiver(report: Report, waived: Waived) -> str | None:
    """Put a waiver on its pull request, if the policy lets this user post. Return its URL."""
    pull, forge = report.snapshot.pull, report.snapshot.host.forge
    assert pull
    try:
        _publisher(report)
    except Denied:
        return None
    body = f"{record.waiver_marker(waived.id)}\n\n{markdown.waiver(waived)}"
    return forge.comment(pull.number, body).url


def _publisher(first: Report) -> str:
    """Return this user's identity on the forge, if trunk's policy lets them post."""
    host, frozen = first.snapshot.host, first.snapshot
    standards = Policies(frozen.history).in_force(frozen.target.trunk)
    if standards is None or not standards.policy.posting:
        raise Denied("posting-off", f"Posting needs `posting = true` in trunk's {FILE}.", EDIT)
    me = host.forge.whoami()
    if me.identity is None or me.identity not in standards.policy.publishers:
        message = (
            f'To post as {me.login}, `publishers` in trunk\'s {FILE} must list "{me.identity}".'
        )
        raise Denied("publisher-unlisted", message, EDIT)
    if signing.signer().key not in standards.policy.keys:
        raise Denied("reviewer-unauthorized", "Your key is not in trunk's policy.", "nicely trust")
    return me.identity


def _publish(first: Report, result: Result, publisher: str) -> Result:
    """Post the record, then the inline findings. The result says how far that got."""
    host, pull, signed = first.snapshot.host, first.snapshot.pull, result.signed
    assert pull and signed
    forge, said = host.forge, signed.receipt
    try:
        fresh = inline.unposted(
            result.answer.findings, forge.inline_comments(pull.number), forge.whoami()
        )
        now = check(host, first.snapshot.question)
        target_tip = now.snapshot.fetched.target_tip or now.snapshot.target.tip
        result = replace(result, posted=_post_record(first, now, result, publisher, target_tip))
        shown_from = host.repo.objects.merge_base(said.commit, target_tip) or said.base
        if inlines := inline.placed(host.repo.objects, shown_from, said.commit, fresh):
            found = count(len(inlines), "new finding")
            summary = f"nicely: {found} inline. The record has them all: {result.posted}"
            forge.review(pull, f"{record.review_marker(signed)}\n\n{summary}", inlines)
    except NicelyError as error:
        return replace(result, error=error)
    return result


def _post_record(
    first: Report, now: Report, result: Result, publisher: str, target_tip: str
) -> str:
    """Post the signed record unless it stands already, in whatever words. Return its URL."""
    signed, state, thread = result.signed, result.state, now.snapshot.fetched.thread
    assert signed and state != "dry-run" and state != "needless" and thread
    said, signer, bound, text = signed.receipt, signing.signer(), bindings(now), _text(result)
    if moved := bindings(first).differences(bound):
        message = f"Not posted: the pull request's {' and '.join(moved)} changed during the review."
        raise Unavailable("changed", message)
    new = Record(
        commit=said.commit,
        key=signer.key,
        bindings=bound.model_copy(update={"merge_base": said.base}),
        target_tip=target_tip,
        publisher=publisher,
        after=thread.barrier,
        nicely=said.nicely,
        completed=said.completed,
        mode="advisory" if result.flaws else "full",
        state=state,
        verdicts=record.verdicts(said),
        contests=[ruling.id for ruling in said.answer.rulings if ruling.kind == "contest"],
        text_digest=digest(text),
        review=signed.line.decode(),
    )
    incidental = {"target_tip": new.target_tip, "text_digest": new.text_digest}
    for comment, opened in thread.records:
        if opened.record.model_copy(update=incidental) == new:
            return comment.url
    body, forge = record.seal(new, text, signer), now.snapshot.host.forge
    if len(body) > forge.max_comment:
        message = f"The record has {len(body):,} characters; the forge takes {forge.max_comment:,}."
        fix = f"nicely review --pr {bound.pull} --post --again"
        raise Unavailable("too-large", f"{message} The review itself is kept and synced.", fix)
    return forge.comment(bound.pull, body).url


def _text(result: Result) -> str:
    signed, verdict = result.signed, result.verdict
    assert signed
    parts = [report.markdown(result)]
    if verdict.changes_policy:
        parts.append(f"**This pull request changes `{FILE}`, so it needs a person's review too.**")
    contests = [
        f"For {markdown.brief(tracked.finding)}, post this as a comment:\n\n"
        f"```text\n{record.contest_marker(signed, tracked.id)}\nYour reason.\n```"
        for tracked in verdict.open_findings
        if tracked.finding
    ]
    if contests:
        parts += ["<details><summary>Contest a finding</summary>", *contests, "</details>"]
    return "\n\n".join(parts)
