"""A pull request's comments, sorted into records, rejected records and contests that count."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nicely.forges.base import Comment, Pull
from nicely.gate.case import Dispute
from nicely.gate.policy import Policy
from nicely.receipts import record
from nicely.receipts.record import Opened
from nicely.receipts.types import digest
from nicely.system import limits


@dataclass
class Thread:
    records: list[tuple[Comment, Opened]] = field(default_factory=list)
    """Signed by an enrolled key and posted, unedited, by a listed publisher. Oldest first."""
    rejected: list[tuple[Comment, str]] = field(default_factory=list)
    """From a listed publisher, yet edited or malformed."""
    ignored: list[tuple[Comment, str]] = field(default_factory=list)
    contests: list[Dispute] = field(default_factory=list)

    @property
    def barrier(self) -> int:
        """Only a record in a later comment than this one can approve."""
        return max((comment.id for comment, _ in self.rejected), default=0)

    def lines(self, key: str) -> set[bytes]:
        return {
            opened.review.line
            for _, opened in self.records
            if opened.review.receipt.belongs_on(key)
        }


def read(comments: Sequence[Comment], pull: Pull, repository: str, policy: Policy) -> Thread:
    thread = Thread()
    for comment in comments:
        if record.claims_to_be_one(comment.body):
            _sort_record(thread, comment, (repository, pull.number), policy)
        elif (contest := record.read_contest(comment.body)) and not comment.edited:
            review, head, finding, text = contest
            entitled = {pull.author.identity, *policy.publishers} - {None}
            known = {(o.review.id[:10], o.record.commit) for _, o in thread.records}
            if (
                comment.author.identity in entitled
                and head == pull.head
                and (review, head) in known
            ):
                id = digest([repository, pull.number, comment.id, comment.body])
                too_long = f"(Not shown: it is over {limits.show(limits.CONTEST)}.)"
                text = text if len(text) <= limits.CONTEST else too_long
                thread.contests.append(Dispute(id, finding, text, head))
    return thread


def _sort_record(thread: Thread, comment: Comment, place: tuple[str, int], policy: Policy) -> None:
    if comment.author.identity not in policy.publishers:
        thread.ignored.append((comment, "the policy does not list its publisher"))
        return
    try:
        if comment.edited:
            raise ValueError("it was edited")
        opened = record.unseal(comment.body)
        bound = opened.record.bindings
        if (
            bound.repository,
            bound.pull,
        ) != place or opened.record.publisher != comment.author.identity:
            raise ValueError("it was signed for another pull request or publisher")
        if opened.record.key not in policy.keys:
            raise ValueError("the policy does not list the key that signed it")
    except ValueError as error:
        thread.rejected.append((comment, str(error)))
    else:
        thread.records.append((comment, opened))
