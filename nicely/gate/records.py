"""What a pull request's comments prove: its posted records, and its contests by comment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nicely.gate import chains
from nicely.gate.case import TrackedContest
from nicely.gate.policy import FILE, Policy
from nicely.gate.verdict import Verdict
from nicely.receipts import record
from nicely.receipts.record import Bindings, Opened
from nicely.receipts.types import digest
from nicely.system import limits
from nicely.system.text import short


class Posted(NamedTuple):
    """A comment, as the forge vouches for it."""

    id: int
    body: str
    author: str | None
    edited: bool
    url: str


class PullRequest(NamedTuple):
    repository: str
    number: int
    head: str
    author: str | None


@dataclass(frozen=True)
class Thread:
    records: Sequence[tuple[Posted, Opened]] = ()
    """Signed by an enrolled key and posted, unedited, by a listed publisher. Oldest first."""
    rejected: Sequence[tuple[Posted, str]] = ()
    """From a listed publisher, yet edited or malformed. Each comes with the reason."""
    ignored: Sequence[tuple[Posted, str]] = ()
    contests: Sequence[TrackedContest] = ()

    @property
    def barrier(self) -> int:
        """Only a record in a later comment than this one can approve."""
        return max((comment.id for comment, _ in self.rejected), default=0)

    def note(self, commit: str) -> set[bytes]:
        """Return the reviews of a commit that the records carry."""
        reviews = (opened.review for _, opened in self.records)
        return {signed.line for signed in reviews if signed.receipt.belongs_on(commit)}


def read_thread(comments: Sequence[Posted], pull: PullRequest, policy: Policy) -> Thread:
    records: list[tuple[Posted, Opened]] = []
    rejected, ignored, contests = [], [], []
    for comment in comments:
        if record.claims_to_be_one(comment.body):
            if comment.author not in policy.publishers:
                ignored.append((comment, "the policy does not list its publisher"))
                continue
            try:
                records.append((comment, _verified(comment, pull, policy)))
            except ValueError as error:
                rejected.append((comment, str(error)))
        elif (contest := record.read_contest(comment.body)) and not comment.edited:
            review, head, finding, text = contest
            entitled = comment.author in {pull.author, *policy.publishers} - {None}
            known = {(opened.review.id[:10], opened.record.commit) for _, opened in records}
            if entitled and head == pull.head and (review, head) in known:
                id = digest([pull.repository, pull.number, comment.id, comment.body])
                if len(text) > limits.CONTEST:
                    text = f"(Not shown: it is over {limits.show(limits.CONTEST)}.)"
                contests.append(TrackedContest(id, finding, text, head))
    return Thread(records, rejected, ignored, contests)


def objections(verdict: Verdict, thread: Thread, now: Bindings | None) -> list[str]:
    """Return every reason why a pull request is not review-safe. `now` is None with no round."""
    reasons = [f"{p.rule}: {short(p.commit)}: {p.message}" for p in verdict.problems]
    if verdict.changes_policy:
        reasons.append(f"The pull request changes {FILE}, which needs a person's review.")
    if not verdict.case.policy.posting:
        reasons.append(f"Posting is off in trunk's {FILE}.")
    return reasons + (_record_objections(verdict, thread, now) if now else [])


def _verified(comment: Posted, pull: PullRequest, policy: Policy) -> Opened:
    """Return the record in a listed publisher's comment, or raise ValueError with the reason."""
    if comment.edited:
        raise ValueError("it was edited")
    opened = record.unseal(comment.body)
    bound = opened.record.bindings
    signed_for = bound.repository, bound.pull, opened.record.publisher
    if signed_for != (pull.repository, pull.number, comment.author):
        raise ValueError("it was signed for another pull request or publisher")
    if opened.record.key not in policy.keys:
        raise ValueError("the policy does not list the key that signed it")
    return opened


def _record_objections(verdict: Verdict, thread: Thread, now: Bindings) -> list[str]:
    if verdict.exempt or any(signed.receipt.waives != "findings" for signed in verdict.waivers):
        return []  # no review is needed, so there is none to post
    now = now.model_copy(update={"head": verdict.round.head})  # a carried approval's own head
    at_head = [(c, opened) for c, opened in thread.records if opened.record.commit == now.head]
    if not at_head:
        passed_over = [*thread.rejected, *thread.ignored][-5:]
        others = [f"A record was passed over, as {why}: {c.url}" for c, why in passed_over]
        return [f"No listed publisher has posted a record for {short(now.head)}.", *others]
    counted = [(c, opened) for c, opened in at_head if opened.record.mode == "full"]
    superseded = {(o.record.publisher, id) for _, o in counted for id in o.review.receipt.saw}
    latest = {
        opened.record.publisher: (comment, opened)
        for comment, opened in counted
        if (opened.record.publisher, opened.review.id) not in superseded
    }
    reasons = [
        f"The latest record by {publisher} blocks: {comment.url}"
        for publisher, (comment, opened) in latest.items()
        if _blocks(opened) and not _is_waived(verdict, opened)
    ]
    faults = [_fault(verdict, thread, now, *entry) for entry in latest.values() or at_head[-1:]]
    return reasons + (list(filter(None, faults)) if all(faults) else [])


def _blocks(opened: Opened) -> bool:
    """Return whether a record blocks by its own words, and not by another review's finding."""
    posted, answer = opened.record, opened.review.receipt.answer
    upholds = any((r.kind, r.ruling) == ("finding", "stands") for r in answer.rulings)
    objects = upholds or any(finding.required for finding in answer.findings)
    return "block" in posted.verdicts.values() or (posted.state == "blocked" and objects)


def _is_waived(verdict: Verdict, opened: Opened) -> bool:
    """Return whether a maintainer has waived every finding with which a record blocks."""
    raised = [
        t for t in verdict.findings.values() if opened.review.id in {s.id for s in t.blocked_by}
    ]
    return bool(raised) and all(tracked.waived_by for tracked in raised)


def _fault(
    verdict: Verdict, thread: Thread, now: Bindings, comment: Posted, opened: Opened
) -> str | None:
    """Return why this record is no approval of the pull request as it stands, if it is not."""
    # The gate judges the base. It judges a pull request into any unlisted branch against trunk.
    bound, same = opened.record.bindings, {"merge_base": now.merge_base}
    if not any(map(verdict.case.policy.lists_branch, (bound.target, now.target))):
        same["target"] = now.target
    if moved := bound.model_copy(update=same).differences(now):
        return f"The {' and '.join(moved)} changed after the record {comment.url}"
    if comment.id < thread.barrier or opened.record.after < thread.barrier:
        barring, why = thread.rejected[-1]
        return f"Older approvals are barred by a record that is rejected, as {why}: {barring.url}"
    if flaws := chains.flaws(verdict.case, opened.review.receipt):
        return f"The review in {comment.url} does not count. {flaws[0].message}"
    return None
