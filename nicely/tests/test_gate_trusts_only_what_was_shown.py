"""A pass rests on one counting review, which was shown the very change that lands."""

import pytest

from nicely.gate import index
from nicely.gate.accounts import Accounts
from nicely.gate.judge import Target
from nicely.receipts import lines
from nicely.receipts.types import Pointer
from nicely.tests.rigs.gate import ALICE, BOB, STRANGER, Repository, finding

BUG = finding(path="b", line=1)


@pytest.fixture
def repo():
    return Repository()


def push_to_trunk(repo, edits):
    repo.trunk = repo.commit(edits, on=repo.trunk, recorded=False)
    return repo.trunk


def is_a_gap(repo, commit):
    accounts = Accounts(repo.history, None, Target(repo.trunk))
    return accounts.locate([commit], None)[commit].state == "gap" and repo.rules(commit) != []


def test_a_strangers_review_cannot_lend_an_approval_to_another_change(repo):
    start, _ = repo.trunk, repo.commit({"a": ["one"]})
    approval = repo.review()
    other = repo.commit({"other": ["never reviewed"]}, on=start, recorded=False)
    claim = approval.receipt.circumstances.model_copy(update={"merged": repo.history.tree(other)})
    repo.add_review(approval, {"key": STRANGER.key, "circumstances": claim}, by=STRANGER)
    pointer = lines.sign(Pointer(commit=approval.receipt.commit, key=STRANGER.key), STRANGER)
    repo.history.add({index.commit_key(repo.history, other): {pointer.line}})
    assert repo.rules(other, queue=True) and repo.rules(other, checked_out=True)
    repo.trunk = other
    assert is_a_gap(repo, other)


def test_a_failed_review_cannot_vouch_for_what_the_approval_was_not_shown(repo):
    head = repo.commit({"x": ["on trunk too"], "y": ["new"]})
    push_to_trunk(repo, {"x": ["on trunk too"]})
    repo.review(head)
    push_to_trunk(repo, {"x": None})
    assert repo.rules(head) == ["review-stale"]
    repo.review(head, changed={"completed": False})
    assert is_a_gap(repo, push_to_trunk(repo, {"x": ["on trunk too"], "y": ["new"]}))


def test_a_fast_forward_cannot_land_what_the_reviewer_was_not_shown(repo):
    head = repo.commit({"x": ["on the other target too"], "y": ["new"]})
    push_to_trunk(repo, {"x": ["on the other target too"]})
    repo.review(head)
    repo.trunk = head
    assert is_a_gap(repo, head)


def test_another_key_cannot_overrule_the_same_commit_once_the_lower_branch_lands(repo):
    lower, upper = repo.commit({"a": ["one"]}), repo.commit({"b": ["bug"]})
    repo.review(finds=[BUG])
    repo.trunk = lower
    repo.review(upper, by=BOB, resolves=[BUG])
    (problem,) = repo.verdict(upper).problems
    assert "only the key `alice`" in problem.message


def test_todays_keys_judge_a_reviewed_head_on_trunk():
    repo = Repository(keys={"alice": ALICE})
    head = repo.commit({".nicely.toml": repo.policy(), "b": ["bug"]})
    repo.review()
    repo.trunk = head
    assert repo.rules() == []
    repo.review(by=BOB, finds=[BUG])
    assert repo.rules() == ["finding-open"]


def test_a_revoked_key_cannot_review_from_before_its_revocation(repo):
    repo.commit({".nicely.toml": repo.policy(keys={"alice": ALICE})})
    head = repo.commit({"b": ["new"]})
    repo.review(by=BOB)
    repo.trunk = head
    assert repo.rules() == ["reviewer-unauthorized"]


def test_a_block_inside_a_round_that_was_reviewed_on_trunk_holds_it(repo):
    flawed, repo.trunk = repo.commit({"b": ["bug"]}), repo.commit({"c": ["more"]})
    _, block = repo.review(flawed, by=BOB, finds=[BUG], file=False)
    repo.review()
    repo.history.add(block)
    assert repo.rules() == ["finding-open"] and is_a_gap(repo, flawed)


@pytest.mark.parametrize("squashed", [False, True])
def test_a_named_base_that_hides_a_commit_counts_in_no_way_of_landing(repo, squashed):
    repo.trunk, head = repo.commit({"u": ["hidden"]}, recorded=False), repo.commit({"a": ["one"]})
    repo.review(changed={"base_named": True})
    assert repo.rules(head) == ["review-stale"] and repo.rules(head, base=repo.trunk) == []
    repo.trunk = push_to_trunk(repo, {"a": ["one"]}) if squashed else head
    assert is_a_gap(repo, repo.trunk)


def test_a_review_that_never_saw_the_block_does_not_vouch_for_its_ruling(repo):
    repo.commit({"b": ["bug"]})
    _, block = repo.review(finds=[BUG], file=False)
    repo.history.add(block)
    repo.commit({"b": ["mended"]})
    repo.review(resolves=[BUG])
    repo.commit({"b": ["bug"]})
    for key, added in block.items():
        repo.history.notes[key] -= added
    repo.review()
    repo.history.add(block)
    assert repo.rules() == ["finding-open"]


def test_a_review_whose_base_is_no_commit_stops_no_check(repo):
    head = repo.commit({"a": ["one"]})
    base = repo.history.tree(head)
    repo.add_review(repo.review(), {"key": STRANGER.key, "base": base}, by=STRANGER)
    repo.trunk = head
    repo.trunk = repo.commit({"a": ["two"]})
    assert repo.verdict().round.base == head
