"""`nicely review --pr N --post`: review, keep the result, and only then publish it."""

from dataclasses import replace

from nicely import __version__
from nicely.check import sync
from nicely.check.snapshot import Host, Question, Reading, Survey
from nicely.flows.review import Reviewed, review
from nicely.gate.policy import EDIT, FILE
from nicely.pulls import inline
from nicely.pulls.records import bindings
from nicely.receipts import record
from nicely.receipts.record import Record
from nicely.receipts.types import digest
from nicely.review import report
from nicely.review.pipeline import Result
from nicely.review.reviewer import Order
from nicely.store import signing
from nicely.system import Progress, home
from nicely.system.errors import Denied, NicelyError, Unavailable
from nicely.system.text import count


def review_and_post(host: Host, number: int, order: Order, progress: Progress) -> Reviewed:
    survey = Survey(host, Question(pull=number))
    first = survey.read()
    publisher = _publisher(host, first)
    assert first.thread
    owed = host.repo.state / "unposted" / f"{number}-{first.judged.head}"
    latest = first.judged.verdict.review
    on_record = {opened.review.id for _, opened in first.thread.records}
    retry = owed.exists() or (latest is not None and latest.id not in on_record)
    reviewed = review(survey, first, replace(order, once=order.once or retry), None, progress)
    signed = reviewed.result.signed
    if signed is None or not (
        signed.receipt.completed or reviewed.result.judged.verdict.open_findings
    ):
        return reviewed
    home.write(owed, b"")
    try:
        synced = sync.exchange(host)
        try:
            _publish(survey, first, reviewed, publisher)
        except NicelyError as error:
            reviewed.error = error
        # The receipts are out, so the statuses must follow them even if the record did not.
        sync.refresh(host, synced, progress, done=number)
        reviewed.notices += synced.notices
        sync.sign_off_again(
            host, Question(pull=number), progress, reviewed.notices, create=not reviewed.error
        )
    except NicelyError as error:
        reviewed.error = reviewed.error or error
    if reviewed.error:
        reviewed.error.fix = reviewed.error.fix or f"nicely review --pr {number} --post"
    else:
        owed.unlink(missing_ok=True)
    return reviewed


def _publisher(host: Host, reading: Reading) -> str:
    terms = reading.rounds.terms.at(reading.rounds.trunk)
    if terms is None or not terms.policy.posting:
        raise Denied("posting-off", f"Posting needs `posting = true` in trunk's {FILE}.", EDIT)
    me = host.forge.whoami()
    if me.identity is None or me.identity not in terms.policy.publishers:
        message = (
            f'To post as {me.login}, `publishers` in trunk\'s {FILE} must list "{me.identity}".'
        )
        raise Denied("publisher-unlisted", message, EDIT)
    if signing.signer().key not in terms.policy.keys:
        raise Denied("reviewer-unauthorized", "Your key is not in trunk's policy.", "nicely trust")
    return me.identity


def _publish(survey: Survey, first: Reading, reviewed: Reviewed, publisher: str) -> None:
    host, result = survey.host, reviewed.result
    forge, signed, signer, state = host.forge, result.signed, signing.signer(), result.state
    assert signed and state != "dry-run" and first.pull
    said = signed.receipt
    fresh = inline.unposted(
        said.answer.findings, forge.inline_comments(first.pull.number), forge.whoami()
    )
    now = survey.read()
    assert now.pull
    bound = bindings(now, forge.repository)
    if moved := bindings(first, forge.repository).differences(bound):
        message = f"Not posted: the pull request's {' and '.join(moved)} changed during the review."
        raise Unavailable("changed", message)
    assert now.thread
    target_tip = now.target_tip or now.rounds.target
    text = _text(result)
    body = record.seal(
        Record(
            commit=said.commit,
            key=signer.key,
            bindings=bound,
            target_tip=_first_tip(now, signed.id, text) or target_tip,
            publisher=publisher,
            after=now.thread.barrier,
            nicely=__version__,
            completed=said.completed,
            mode="advisory" if result.flaws else "full",
            state=state,
            verdicts=record.verdicts(said),
            contests=[ruling.id for ruling in said.answer.rulings if ruling.kind == "contest"],
            text_digest=digest(text),
            review=signed.line.decode(),
        ),
        text,
        signer,
    )
    if len(body) > forge.max_comment:
        message = f"The record has {len(body):,} characters; the forge takes {forge.max_comment:,}."
        fix = f"nicely review --pr {now.pull.number} --post --again"
        raise Unavailable("too-large", f"{message} The review itself is kept and synced.", fix)
    reviewed.posted = url = forge.comment(now.pull.number, body).url
    objects = host.repo.objects
    shown_from = objects.merge_base(said.commit, target_tip) or said.base
    if inlines := inline.placed(objects, shown_from, said.commit, fresh):
        summary = (
            f"nicely: {count(len(inlines), 'new finding')} inline. The record has them all: {url}"
        )
        forge.review(now.pull, f"{record.review_marker(signed)}\n\n{summary}", inlines)


def _first_tip(reading: Reading, review: str, text: str) -> str | None:
    """A retry repeats the record that is there, even if an unrelated commit has reached trunk."""
    assert reading.thread
    earlier = (opened for _, opened in reading.thread.records if opened.review.id == review)
    return next(
        (o.record.target_tip for o in earlier if o.record.text_digest == digest(text)), None
    )


def _text(result: Result) -> str:
    signed, verdict = result.signed, result.judged.verdict
    assert signed
    parts = [report.markdown(result)]
    if result.judged.changes_policy:
        parts.append(f"**This pull request changes `{FILE}`, so it needs a person's review too.**")
    contests = [
        f"For {report.brief(story.finding)}, post this as a comment:\n\n"
        f"```text\n{record.contest_marker(signed, story.id)}\nYour reason.\n```"
        for story in verdict.open_findings
    ]
    if contests:
        parts += ["<details><summary>Contest a finding</summary>", *contests, "</details>"]
    return "\n\n".join(parts)
