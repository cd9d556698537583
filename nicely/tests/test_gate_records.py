"""Which comments on a pull request are believed as records or contests."""

import pytest

from nicely.gate import records
from nicely.gate.policy import FILE
from nicely.receipts import record
from nicely.receipts.types import digest
from nicely.tests.rigs.gate import ALICE, BUG, STRANGER, written

PUBLISHER, SECOND_PUBLISHER, AUTHOR, OUTSIDER = (f"user:{number}" for number in range(4))


class Pull:
    """A pull request whose head passes the gate, and its comments."""

    def __init__(self, posting=True):
        self.repo = written(posting=posting, publishers=[PUBLISHER, SECOND_PUBLISHER])
        self.review, self.comments, self.description = self.repo.review(), [], "First words"

    def bindings(self):
        return record.Bindings(
            repository="team/project",
            pull=1,
            head=self.repo.head,
            target="main",
            merge_base=self.repo.trunk,
            policy_digest="0" * 64,
            rubrics_digest=None,
            context_digest=None,
            description_digest=digest(self.description),
        )

    def sealed(self, review=None, by=ALICE, **changed):
        review = review or self.review
        fields = {
            "commit": review.receipt.commit,
            "key": by.key,
            "bindings": self.bindings(),
            "target_tip": self.repo.trunk,
            "publisher": PUBLISHER,
            "after": 0,
            "nicely": "1",
            "completed": True,
            "mode": "full",
            "state": "approved",
            "verdicts": record.verdicts(review.receipt),
            "contests": [],
            "text_digest": digest("Text"),
            "review": review.line.decode(),
        }
        return record.seal(record.Record(**fields | changed), "Text", by)

    def post(self, body, author=PUBLISHER, edited=False):
        self.comments.append(records.Posted(len(self.comments) + 1, body, author, edited, "url"))

    def thread(self):
        about = records.PullRequest("team/project", 1, self.repo.head, AUTHOR)
        return records.read_thread(self.comments, about, self.repo.verdict().case.policy)

    def objections(self):
        return "\n".join(records.objections(self.repo.verdict(), self.thread(), self.bindings()))


@pytest.fixture
def pull():
    return Pull()


@pytest.mark.parametrize(
    ("signed", "posted", "reason"),
    [
        ({"publisher": OUTSIDER}, {"author": OUTSIDER}, "does not list its publisher"),
        ({}, {"edited": True}, "it was edited"),
        ({}, {"author": SECOND_PUBLISHER}, "signed for another"),
        ({"by": STRANGER}, {}, "does not list the key"),
    ],
)
def test_a_record_needs_a_listed_publisher_an_enrolled_key_and_no_edit(
    pull, signed, posted, reason
):
    pull.post(pull.sealed(**signed), **posted)
    assert "No listed publisher has posted" in pull.objections() and reason in pull.objections()


def test_a_record_approves_only_the_pull_request_as_it_stood(pull):
    pull.post(pull.sealed())
    assert pull.objections() == ""
    pull.description = "Other words"
    assert "description changed" in pull.objections()


def test_a_record_does_not_make_up_for_the_gate_or_the_policy():
    pull = Pull(posting=False)
    pull.repo.commit({FILE: pull.repo.policy(posting=True)}, recorded=False)
    pull.post(pull.sealed(pull.repo.review()))
    for reason in ("author-missing", f"changes {FILE}", "Posting is off"):
        assert reason in pull.objections()


def test_a_record_of_a_review_that_does_not_count_approves_nothing(pull):
    pull.post(pull.sealed(pull.repo.review(changed={"session": "wrote-a"})))
    assert "does not count" in pull.objections()


def test_a_rejected_record_bars_every_record_that_was_posted_or_signed_before_it(pull):
    pull.post(pull.sealed(after=2))
    pull.post(pull.sealed(), edited=True)
    assert "barred" in pull.objections()
    pull.post(pull.sealed())
    assert "barred" in pull.objections()
    pull.post(pull.sealed(after=2))
    assert pull.objections() == ""


def test_a_publishers_block_stands_until_its_own_later_review_approves(pull):
    blocker = pull.repo.review(finds=[BUG])
    later = pull.repo.review(resolves=[BUG])
    pull.post(pull.sealed(blocker, state="blocked"))
    pull.post(pull.sealed(later, publisher=SECOND_PUBLISHER), SECOND_PUBLISHER)
    pull.post(pull.sealed(later, mode="advisory"))
    pull.post(pull.sealed())  # an approval from before the block, posted late
    assert f"The latest record by {PUBLISHER} blocks" in pull.objections()
    pull.post(pull.sealed(later))
    assert pull.objections() == ""


def test_a_record_that_was_blocked_only_by_another_reviews_finding_is_no_block(pull):
    pull.post(pull.sealed(state="blocked"))
    assert pull.objections() == ""


@pytest.mark.parametrize("flaw", [None, "an outsider", "edited", "no such record", "an old head"])
def test_a_contest_is_an_insiders_unedited_reply_to_a_record_of_head(pull, flaw):
    if flaw != "no such record":
        pull.post(pull.sealed())
    body = f"{record.contest_marker(pull.review, BUG.id)}\nNo."
    pull.post(body, OUTSIDER if flaw == "an outsider" else AUTHOR, edited=flaw == "edited")
    if flaw == "an old head":
        pull.repo.commit({"c": ["three"]})
    assert [contest.text for contest in pull.thread().contests] == ([] if flaw else ["No."])
