"""`nicely signoff`: the gate on published receipts alone, with its result published in turn."""

import json
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from nicely.check import fork_receipts, statuses
from nicely.check.report import Outcome
from nicely.check.snapshot import CONTEXT, Host, Question, Reading, Survey
from nicely.forges import ci
from nicely.forges.base import State, Status
from nicely.gate import rules
from nicely.gate.verdict import CLAIM, Problem
from nicely.git import checkout
from nicely.store import local
from nicely.store.notes import Notes
from nicely.system import Progress, home, secrets
from nicely.system.errors import NicelyError, Unavailable, UsageError

WITH_CHECK = "with a check command"


def from_ci(host: Host, question: Question) -> tuple[Question, str | None]:
    """The question that this CI job is asking, and its branch. Explicit options win."""
    event = None if question.pull else ci.event()
    if event is None or (question.revision and question.revision != event.head):
        return question, None
    pull = event.pull if host.location and not event.queue else None
    target = event.target or event.branch
    return replace(
        question, revision=event.head, pull=pull, target=target, queue=event.queue
    ), event.branch


def signoff(
    host: Host,
    question: Question,
    progress: Progress,
    check: Sequence[str] = (),
    branch: str | None = None,
    *,
    refresh: bool = False,
    only_standing: bool = False,
) -> Outcome:
    """A `refresh` stands in for CI's run, so it cannot vouch for a check command that CI ran."""
    board = statuses.board(host)
    survey = Survey(host, replace(question, published_only=True))
    latest = _read(survey)
    for _ in range(2):
        first = latest
        outcome = Outcome(first, _with_working_fixes(host, first))
        if first.judged.verdict.legacy:
            break
        standing = board.read(first.judged.head, first.context) if refresh else None
        if only_standing and standing is None:
            break
        if refresh and standing is None:  # CI may not have reached head yet; trunk shows its way
            standing = board.read(first.rounds.trunk, CONTEXT)
        checked = standing is not None and WITH_CHECK in standing.description
        if checked and outcome.ok:
            outcome.notices.append(
                "The status comes from a signoff with a check command: run that again."
            )
            break
        if check and outcome.ok:
            outcome.problems += _run_check(host, first.judged.head, check, progress)
        latest = _publish(survey, board, outcome, checked or bool(check), branch)
        # A review that arrived during a denial starts no other run, so this one starts over.
        overtaken = latest.judged.verdict.ok and not first.judged.verdict.ok
        if outcome.error or not overtaken or latest.judged.head != first.judged.head:
            break
    if outcome.ok and first.pull and first.pull.fork and fork_receipts.unkept(first):
        outcome.notices.append(
            "Some receipts are only in the fork. To keep them, run this before merging: "
            f"nicely take --pr {first.pull.number} && nicely sync"
        )
    return outcome


def _read(survey: Survey) -> Reading:
    reading, question = survey.read(), survey.question
    merged = None if question.revision or question.pull else _synthetic_merge(reading)
    return survey.read(fetch=False, head=merged) if merged else reading


def _publish(
    survey: Survey, board: statuses.Board, outcome: Outcome, checked: bool, branch: str | None
) -> Reading:
    """Look again, publish, and look once more. Returns the last reading."""
    first = outcome.reading
    head, branch = first.judged.head, first.pull.head_branch if first.pull else branch

    def publish() -> None:
        status = _status(outcome, checked)
        outcome.status = None
        posted = board.publish(head, status, first.receipt_set, branch)
        outcome.status = {**vars(status), "where": board.where, "posted": posted}

    def look_again() -> Reading:
        later = _read(survey)
        now = later.judged
        change = rules.changed((head, now.head), first.judged.verdict, now.verdict, fix)
        if change and all(problem.rule != change.rule for problem in outcome.problems):
            outcome.problems.append(change)
        return later

    fix = f"nicely signoff --pr {first.pull.number}" if first.pull else "nicely signoff"
    latest = look_again()
    passed = outcome.ok
    try:
        publish()
        latest = look_again()
        if passed and not outcome.ok:
            publish()
    except (Exception, KeyboardInterrupt) as error:
        outcome.error = error if isinstance(error, Unavailable) else _cut_short(error, fix)
        try:
            if passed:
                publish()
        except NicelyError:
            outcome.notices.append(f"Whatever status stands is unconfirmed. Run again: {fix}")
        kept = survey.repo.state / "signoffs" / f"{head}.json"
        home.write(kept, json.dumps(outcome.as_json(), indent=2).encode())
        outcome.notices.append(f"The result is kept in {kept}.")
    return latest


def _cut_short(error: BaseException, fix: str) -> Unavailable:
    why = "it was interrupted" if isinstance(error, KeyboardInterrupt) else repr(error)
    return Unavailable("interrupted", secrets.redact(f"The signoff was cut short: {why}."), fix)


def _status(outcome: Outcome, checked: bool) -> Status:
    reading, pull = outcome.reading, outcome.reading.pull
    broken = list(dict.fromkeys(problem.rule for problem in outcome.problems))
    if outcome.ok:
        text = f"Reviewed by {CLAIM}"
    elif not broken:
        text = "Could not confirm the result"
    elif "author-missing" in broken and pull and (pull.fork or pull.author.id is None):
        text = "Waiting for a maintainer to take these commits"
    else:
        text = "Denied: " + ", ".join(broken[:2]) + (", ..." if broken[2:] else "")
    text += f", {WITH_CHECK}" if checked else ""
    state: State = "success" if outcome.ok else "failure"
    return Status(reading.context, state, f"{text}; receipt set {reading.receipt_set or 'none'}")


def _synthetic_merge(reading: Reading) -> str | None:
    """The real head, where CI has checked out its own merge of it into trunk."""
    rounds, head = reading.rounds, reading.judged.head
    objects = rounds.repo.objects
    parents = objects.parents(head)
    if len(parents) != 2 or rounds.evidence.note(head).entries or rounds.repo.branch():
        return None
    on_trunk = [objects.reaches(rounds.target, parent) for parent in parents]
    return parents[1] if on_trunk == [True, False] and objects.is_clean_merge(head) else None


def _with_working_fixes(host: Host, reading: Reading) -> list[Problem]:
    """Where a receipt only needs publishing, that is the fix."""
    problems, case = reading.judged.verdict.problems, reading.judged.case
    if not problems:
        return []
    own = Notes(host.repo.objects, host.repo.refs(local.HELD).get(local.HELD))
    published = reading.rounds.evidence
    if any(own.lines(commit) - published.lines(commit) for commit in case.round.commits):
        hint = " This clone has receipts that are not published."
        return [replace(p, message=p.message + hint, fix="nicely sync") for p in problems]
    return list(problems)


def _run_check(host: Host, head: str, argv: Sequence[str], progress: Progress) -> list[Problem]:
    from nicely.review import reviewer

    progress(f"Running {shlex.join(argv)}")
    with checkout.scratch() as scratch:
        folder = scratch / "checkout"
        checkout.make(host.repo, folder, head, symlinks=True)
        try:
            code = subprocess.call(
                argv,
                cwd=folder,
                env=reviewer.environment(),
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
            )
        except OSError as error:
            raise UsageError("cannot-run", f"Cannot run `{argv[0]}`: {error.strerror}.") from None
    message = f"The check command exited with {code}."
    return [Problem("check", "check", head, message, shlex.join(argv))] if code else []
