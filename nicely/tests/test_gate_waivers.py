"""A waiver excuses just what it names, and only while its key is a maintainer's."""

import pytest

from nicely.gate.policy import FILE
from nicely.receipts import lines
from nicely.tests.rigs.gate import ALICE, BOB, BUG, CI, STRANGER, Repository, finding, written

A, B, OTHER = ({name: [f"{name} 1"]} for name in ("a", "b", "other"))


def test_a_waiver_of_head_excuses_its_reviews_and_receipts_and_no_other_head():
    repo = Repository(paths=[{"match": ["a"], "reviews": 2, "owners": ["bob"]}])
    repo.commit(A, recorded=False)
    repo.waive()
    assert (repo.rules(), repo.verdict().claim) == ([], "waived")
    repo.commit(B)
    assert {"author-missing", "review-missing"} <= set(repo.rules())
    repo.commit(A, on=repo.trunk, replaces=[repo.history.parents(repo.head)[0]])
    assert "review-missing" in repo.rules()


def test_it_never_excuses_a_finding_that_it_does_not_name():
    repo = written()
    repo.review(finds=[BUG, other := finding("Other")])
    repo.waive()
    repo.waive(BUG)
    assert [problem.id for problem in repo.verdict().problems] == [other.id]


def test_a_waiver_of_findings_excuses_no_review_and_follows_the_branch():
    repo = written()
    repo.review(finds=[BUG])
    repo.contest(BUG)
    repo.waive(BUG)
    assert repo.verdict().claim == "waived"
    repo.commit(OTHER)
    assert repo.rules() == ["review-missing"]
    assert repo.review().receipt.start == repo.b
    assert repo.verdict().claim == "waived"


def test_it_does_not_reach_another_branch_with_the_same_defect():
    repo = written()
    repo.review(finds=[BUG])
    repo.waive(BUG)
    repo.commit({"b": ["bug"], **OTHER}, on=repo.trunk)
    assert "finding-open" in repo.rules()


@pytest.mark.parametrize("key", [BOB, CI, STRANGER], ids=["reviewer", "review-only", "stranger"])
def test_only_a_maintainer_on_trunk_can_waive(key):
    repo = Repository()
    keys = {"new": key}
    repo.commit({FILE: repo.policy(keys=keys, maintainers=["new"])})
    repo.waive(by=key)
    assert repo.rules() == ["review-missing"]


def test_removing_the_key_revokes_it_on_open_branches_but_not_on_trunk():
    repo = Repository()
    repo.commit(A)
    repo.waive()
    landed = repo.land(A)
    blocked = repo.commit({"b": ["bug"]})
    repo.review(by=BOB, finds=[BUG])
    repo.waive(BUG)
    repo.land({FILE: repo.policy(maintainers=[])})
    assert (repo.rules(blocked), repo.audit(landed)) == (["finding-open"], ["waived"])


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "fast-forward"])
def test_a_waived_head_lands_and_is_shown_as_waived(style):
    repo = Repository()
    repo.commit(A, recorded=False)
    head = repo.commit(B, recorded=False)
    repo.waive()
    if style == "fast-forward":
        before, repo.trunk = repo.trunk, head
    else:
        before = repo.land(OTHER)
        for edits in (A, B) if style == "rebase" else (A | B,):
            repo.land(edits, *[head] * (style == "merge"))
    assert set(repo.audit(*repo.history.range([repo.trunk], [before]))) == {"waived"}
    assert repo.verdict(repo.trunk, repo.fresh_clone()).claim == "waived"


def test_a_waiver_that_is_not_needed_does_not_change_the_claim():
    repo = written()
    repo.waive()
    repo.review()
    assert repo.verdict().ok and not repo.verdict().waivers


def test_it_excuses_neither_a_removed_receipt_nor_a_later_contest_nor_a_broken_policy():
    repo = written()
    repo.remove(repo.review(finds=[optional := finding(required=False)]))
    repo.commit({FILE: ["nonsense"]})
    repo.waive()
    repo.contest(optional)
    assert repo.rules() == ["policy-invalid", "contest-open", "receipt-removed"]


def test_a_waiver_copied_from_another_commit_or_for_another_tree_means_nothing():
    repo = written()
    signed = repo.waive(head=repo.a)
    moved = signed.receipt.model_copy(update={"commit": repo.b})
    repo.history.add({repo.b: {signed.line, lines.sign(moved, ALICE).line}})
    assert repo.rules() == ["review-missing"]


def test_a_gap_is_waived_alone_by_a_maintainer_enrolled_since():
    repo = Repository(maintainers=[])
    first, second = repo.land(A), repo.land(B)
    repo.waive(head=second, gap=True, by=BOB)
    assert repo.audit(first, second) == ["gap", "gap"]
    repo.land({FILE: repo.policy(maintainers=["bob"])})
    repo.waive(head=second, gap=True, by=BOB)
    repo.land({FILE: repo.policy(maintainers=[])})
    assert repo.audit(first, second) == ["gap", "waived"]


def test_a_finding_that_was_waived_on_a_lower_round_lands_with_it():
    repo = written()
    repo.review(finds=[BUG])
    repo.waive(BUG)
    upper = repo.commit(OTHER)
    repo.review()
    repo.land(repo.files(repo.b), repo.b)
    assert repo.rules(upper) == []


def test_once_that_waiver_is_revoked_one_review_frees_the_upper_round():
    repo = written(maintainers=["bob"])
    repo.review(finds=[BUG])
    repo.review(finds=[BUG], by=BOB)
    repo.waive(BUG, by=BOB)
    upper = repo.commit(OTHER)
    repo.review()
    repo.land(repo.files(repo.b), repo.b)
    repo.land({FILE: repo.policy()})
    assert repo.rules(upper) == ["finding-open"]
    repo.review(upper)
    assert repo.rules(upper) == []


def test_a_waiver_of_findings_at_an_unreviewed_head_excuses_nothing_else():
    repo = written()
    repo.review(finds=[BUG])
    repo.commit(OTHER)
    repo.waive(BUG)
    assert repo.rules() == ["review-missing"]


def test_a_waiver_of_head_excuses_only_the_damaged_lines_that_it_saw():
    repo = written()
    repo.history.add({repo.a: {b"torn"}})
    repo.waive()
    assert repo.rules() == []
    repo.history.add({repo.a: {b"torn later"}})
    assert repo.rules() == ["receipt-damaged"]


def test_reverting_a_fix_that_came_before_the_waiver_brings_the_finding_back():
    repo = Repository()
    repo.commit({"b": ["bug", "fine"]})
    repo.review(finds=[BUG])
    repo.commit({"b": ["fine"]})
    repo.waive(BUG)
    repo.review()
    repo.land({"b": ["fine"]})
    repo.commit({"b": ["bug", "fine"]})
    assert repo.rules() == ["review-missing", "finding-open"]
