"""Lines of the notes that are damaged, removed, copied or that arrive during a check."""

from nicely.gate import rules
from nicely.gate.evidence import Evidence
from nicely.receipts.lines import INDEX
from nicely.tests.rigs.gate import BUG, answer, finding, written


def test_a_damaged_line_denies_until_a_review_that_counts_has_seen_it():
    repo = written()
    repo.review()
    repo.history.add({repo.a: {b"not a receipt"}})
    assert repo.rules() == ["receipt-damaged"]
    repo.review(changed={"completed": False})
    assert repo.rules() == ["receipt-damaged"]
    repo.review()
    assert repo.rules() == []


def test_a_removed_receipt_denies_even_on_a_commit_that_a_rewrite_left_out():
    repo = written()
    repo.remove(repo.review(finds=[BUG]))
    assert repo.rules() == ["review-missing", "receipt-removed"]
    repo.commit({"a": ["again"]}, on=repo.trunk, replaces=[repo.a], drops=[repo.b])
    assert repo.rules() == ["review-missing", "receipt-removed"]


def test_a_landing_whose_review_was_removed_says_so():
    repo = written()
    review = repo.review()
    repo.land({"a": ["one"], "b": ["bug"]})
    repo.remove(review)
    assert repo.rules() == ["receipt-removed"]


def test_removing_the_index_does_not_hide_a_finding():
    repo = written()
    repo.review(finds=[BUG])
    for key in [key for key in repo.history.notes if key.startswith(INDEX)]:
        repo.history.gone[key] = repo.history.notes.pop(key)
    repo.commit({"b": ["bug"]}, on=repo.trunk)
    assert repo.rules() == ["review-missing", "finding-open"]


def test_a_receipt_copied_to_another_commit_means_nothing_there_or_when_it_is_removed():
    repo = written()
    copied = repo.record(repo.a)
    unrecorded = repo.commit({"c": ["three"]}, recorded=False)
    repo.review()
    repo.history.add({unrecorded: {copied.line}})
    assert repo.rules() == ["author-missing"]
    repo.remove(copied, unrecorded)
    assert repo.rules() == ["author-missing"]


def test_a_version_1_copy_reviews_neither_its_own_head_nor_the_commit_that_it_is_on():
    repo = written()
    repo.review_in_version_1()
    repo.history.add({repo.a: repo.history.notes.pop(repo.b)})
    repo.record(repo.b)
    assert repo.rules(repo.a) == repo.rules(repo.b) == ["review-missing"]
    assert Evidence(repo.history).reviews_at(repo.a) == []


def test_an_excerpt_holds_the_code_without_a_text_until_its_review_is_published():
    repo = written()
    review, entries = repo.review(finds=[BUG], file=False)
    repo.add_review(review, {"excerpt_of": review.id, "answer": answer()})
    repo.commit({"c": ["three"]})
    assert [(t.id, t.finding) for t in repo.verdict().open_findings] == [(BUG.id, None)]
    repo.history.add(entries)
    (tracked,) = repo.verdict().open_findings
    assert (tracked.finding, tracked.blocked_by) == (BUG, [review])


def test_two_excerpts_of_one_review_each_hold_their_finding():
    repo = written()
    one, other = finding(path="a"), finding(path="b")
    review, _ = repo.review(finds=[one, other], file=False)
    for bug in (one, other):  # each push tells of the code that it publishes
        anchors = {bug.id: review.receipt.anchors[bug.id]}
        repo.add_review(review, {"excerpt_of": review.id, "answer": answer(), "anchors": anchors})
    repo.commit({"c": ["three"]})
    assert sorted(t.id for t in repo.verdict().open_findings) == sorted([one.id, other.id])


def test_a_check_is_void_if_its_head_its_receipts_or_its_policy_change():
    repo = written()
    repo.review()
    before = repo.verdict()
    assert rules.changed(before, repo.verdict()) is None
    assert rules.changed(before, repo.verdict(repo.a)).field == "head"
    repo.review(finds=[finding(required=False)])
    assert rules.changed(before, repo.verdict()).field == "receipt_set"
    before = repo.verdict()
    repo.land({".nicely.toml": repo.policy(harnesses=["claude"])})
    assert rules.changed(before, repo.verdict(repo.b)).field == "round"


def test_uncommitted_changes_deny_a_round_that_passes():
    repo = written()
    repo.review()
    assert repo.rules(dirty=["a"]) == ["worktree"]
