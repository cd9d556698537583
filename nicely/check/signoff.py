"""`nicely signoff`: the gate on published receipts alone, with its result published in turn."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from nicely import harnesses
from nicely.check import advice, fork_receipts, snapshot, statuses
from nicely.check.host import Host
from nicely.check.report import PublishedStatus, Report, report_on
from nicely.check.snapshot import CONTEXT, Question
from nicely.check.statuses import StatusSink
from nicely.forges import ci
from nicely.forges.base import Status
from nicely.gate import rules
from nicely.gate.judge import merged_for_testing
from nicely.gate.verdict import Action, Problem, Remedy
from nicely.git import checkout
from nicely.system import Progress, secrets
from nicely.system.errors import NicelyError, Unavailable, UsageError


def from_ci(host: Host, question: Question) -> tuple[Question, str | None]:
    """Return the question that this CI job asks, and its branch. Explicit options win."""
    event = None if question.pull else ci.event()
    if event is None or event.woken or (question.revision and question.revision != event.head):
        return question, None
    pull = event.pull if host.location and not event.queue else None
    target = event.target or event.branch
    asked = replace(question, revision=event.head, pull=pull, target=target, queue=event.queue)
    return asked, event.branch


def woken_for() -> str | None:
    """Return the head for which another workflow woke this CI job, if one did."""
    event = ci.event()
    return event.head if event and event.woken else None


def open_pulls(host: Host, head: str | None) -> list[Question]:
    """Return a question for each open pull request, or only for those with that head."""
    pulls = (pull for pull in host.open_pulls if head in (None, pull.head))
    return [Question(pull=number) for number in sorted(pull.number for pull in pulls)]


def signoff(
    host: Host,
    question: Question,
    progress: Progress,
    command: Sequence[str] = (),
    branch: str | None = None,
    *,
    refresh: bool = False,
    only_standing: bool = False,
    publish: bool = True,
    keep_green: bool = False,
) -> Report:
    """Check, and publish the result. `command` must also pass, in a checkout of head.

    A `refresh` stands in for CI's run, so it cannot vouch for a command that CI ran. With
    `keep_green`, a success that stands is not posted again only to name a later receipt set.
    """
    sink = statuses.sink(host, question.pull) if publish else statuses.Nowhere()
    question = replace(question, published_only=True)
    latest = _check(host, question, None)
    for _ in range(2):
        first = latest
        report, frozen = advice.with_working_remedies(first), first.snapshot
        if report.verdict.legacy:
            break
        standing = sink.read(frozen.head, frozen.context)
        if only_standing and standing is None:
            break
        report = _unless_rewound(report, standing)
        report = _unless_a_twin_is_denied(report) if publish else report
        if keep_green and report.ok and statuses.says_the_same(standing, report):
            return report
        if refresh and standing is None:  # CI may not have reached head yet; trunk shows its way
            standing = sink.read(frozen.target.trunk, CONTEXT)
        checked = refresh and standing is not None and statuses.ran_a_command(standing)
        if checked and report.ok:
            return report.noting(
                "The status comes from a signoff with a check command: run that again."
            )
        if command and report.ok:
            report = report.with_problems(_run(host, frozen.head, command, progress))
        report, latest = _publish(sink, report, first, checked or bool(command), branch)
        # A review that arrived during a denial starts no other run, so this one starts over.
        overtaken = latest.ok and not first.ok and latest.snapshot.head == frozen.head
        if report.error or not overtaken:
            break
    report = report if publish else replace(report, status=None)
    if report.ok and frozen.pull and fork_receipts.are_only_in_the_fork(report):
        return report.noting(
            "Some receipts are only in the fork. To keep them, run this before merging: "
            f"nicely take --pr {frozen.pull.number} && nicely sync"
        )
    return report


def _unless_rewound(report: Report, standing: Status | None) -> Report:
    """Keep a status red if the receipts that made it so have been force-pushed away."""
    frozen = report.snapshot
    named = statuses.named_set(standing) if standing and standing.state == "failure" else None
    if named is None or frozen.history.notes.follows(named):
        return report
    message = (
        f"The standing status rests on the receipt set {named[:12]}, which a forced push removed. "
        "Restore it from a clone that has it. If none has, commit again and review the new head."
    )
    removed = Problem("receipt-removed", "receipt_set", frozen.head, message, Remedy(Action.SYNC))
    # The new status names that same set, or the next run would pass.
    report = replace(report, snapshot=replace(frozen, receipt_set=named))
    return report.with_problems([removed, *report.verdict.problems])


def _unless_a_twin_is_denied(report: Report) -> Report:
    """A status is on a commit, so it also answers for each pull request with that head."""
    frozen, host = report.snapshot, report.snapshot.host
    may_be_proposed = frozen.pull or not frozen.repo.objects.reaches(frozen.target.tip, frozen.head)
    if not (report.ok and host.location and may_be_proposed):
        return report
    for twin in host.open_pulls:
        if twin.head != frozen.head or twin.number == frozen.question.pull:
            continue
        theirs = _check(host, replace(frozen.question, pull=twin.number), None)
        held = theirs.verdict.problem("finding-open") or theirs.verdict.problem("contest-open")
        if held and theirs.snapshot.context == frozen.context:
            message = f"Pull request {twin.number} has the same head. There: {held.message}"
            remedy = Remedy(Action.RUN, command=("nicely", "signoff", "--pr", str(twin.number)))
            return report.with_problems(
                [Problem(held.rule, held.field, frozen.head, message, remedy)]
            )
    return report


def _check(host: Host, question: Question, earlier: Report | None) -> Report:
    """Fetch and judge. If nothing has moved since the earlier report, that is the answer."""

    def judged() -> Report:
        fetched = snapshot.fetch(host, question)
        frozen = snapshot.freeze(host, question, fetched)
        if not (question.revision or question.pull):
            real_head = merged_for_testing(frozen.history, frozen.head, frozen.target)
            if real_head and not host.repo.branch():
                frozen = snapshot.freeze(host, question, fetched, real_head)
        if earlier and frozen.inputs == earlier.snapshot.inputs:
            return earlier
        return report_on(frozen)

    return snapshot.with_whole_clone(host, question, judged)


def _publish(
    sink: StatusSink, report: Report, first: Report, checked: bool, branch: str | None
) -> tuple[Report, Report]:
    """Look again, publish, and look once more. Returns the outcome, and the last look."""
    frozen, latest = first.snapshot, first
    branch = frozen.pull.head_branch if frozen.pull else branch

    def publish() -> None:
        nonlocal report
        report, status = replace(report, status=None), statuses.describe(report, checked)
        posted = sink.publish(frozen.head, status, report.snapshot.receipt_set, branch)
        report = replace(
            report,
            status=PublishedStatus(
                status.context, status.state, status.description, sink.where, posted
            ),
        )

    def look_again() -> None:
        nonlocal report, latest
        latest = _check(frozen.host, frozen.question, latest)
        change = rules.changed(first.verdict, latest.verdict)
        if change and not report.verdict.problem(change.rule):
            report = report.with_problems([*report.verdict.problems, change])

    look_again()
    passed = report.ok
    try:
        publish()
        look_again()
        if passed and not report.ok:
            publish()
    except (Exception, KeyboardInterrupt) as error:
        again = f"nicely signoff --pr {frozen.pull.number}" if frozen.pull else "nicely signoff"
        report = replace(
            report, error=error if isinstance(error, Unavailable) else _cut_short(error, again)
        )
        try:
            if passed:
                publish()
        except NicelyError:
            report = report.noting(f"Whatever status stands is unconfirmed. Run again: {again}")
    return report, latest


def _cut_short(error: BaseException, fix: str) -> Unavailable:
    why = "it was interrupted" if isinstance(error, KeyboardInterrupt) else repr(error)
    return Unavailable("interrupted", secrets.redact(f"The signoff was cut short: {why}."), fix)


def _run(host: Host, head: str, command: Sequence[str], progress: Progress) -> list[Problem]:
    progress(f"Running {shlex.join(command)}")
    with checkout.scratch() as scratch:
        folder = scratch / "checkout"
        checkout.make(host.repo, folder, head, symlinks=True)
        env = harnesses.environment_for_others()
        try:
            code = subprocess.call(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr
            )
        except OSError as error:
            raise UsageError(
                "cannot-run", f"Cannot run `{command[0]}`: {error.strerror}."
            ) from None
    message, remedy = (
        f"The check command exited with {code}.",
        Remedy(Action.RUN, command=tuple(command)),
    )
    return [Problem("check", "check", head, message, remedy)] if code else []
