"""Chains: a review covers only what no passing round has, and every round must still hold."""

import pytest

from nicely.gate.policy import FILE
from nicely.receipts.types import Link
from nicely.tests.rigs.gate import ALICE, BOB, CI, Repository, finding

A, B, C, OTHER = ({name: [f"{name} 1"]} for name in ("a", "b", "c", "other"))


def stack(size=3, **settings):
    """Rounds of one commit each, each reviewed on top of the last."""
    repo = Repository(**settings)
    repo.heads, repo.reviews = [], []
    for edits in (A, B, C)[:size]:
        repo.heads.append(repo.commit(edits))
        repo.reviews.append(repo.review())
    return repo


def spans(verdict):
    return [(round.base, round.head) for round in verdict.rounds]


def test_each_review_starts_at_the_round_below():
    repo = stack()
    (a, b, c), verdict = repo.heads, repo.verdict()
    assert [signed.receipt.start for signed in repo.reviews] == [repo.trunk, a, b]
    assert verdict.ok and spans(verdict) == [(repo.trunk, a), (a, b), (b, c)]
    assert (verdict.base, list(verdict.commits)) == (repo.trunk, [a, b, c])


def test_a_review_never_rests_on_a_blocked_an_unrecorded_or_a_waived_head():
    for spoil in ("blocked", "unrecorded", "waived"):
        repo = Repository()
        repo.commit(A, recorded=spoil != "unrecorded")
        repo.waive() if spoil == "waived" else repo.review(finds=[finding()] * (spoil == "blocked"))
        repo.commit(B)
        assert repo.review().receipt.chain == [], spoil


def test_a_fix_rests_on_the_round_below_the_one_that_was_blocked():
    repo = stack(1)
    repo.commit({"b": ["bug"]})
    repo.review(finds=[bug := finding()])
    assert repo.rules(repo.heads[0]) == []
    repo.commit(B)
    assert repo.review(resolves=[bug]).receipt.start == repo.heads[0]
    assert repo.rules() == []


def test_a_finding_on_a_lower_rounds_line_holds_that_round_too():
    repo = stack(1)
    repo.commit(B)
    repo.review(finds=[finding(path="a", line=1)])
    assert repo.rules(repo.heads[0]) == repo.rules() == ["finding-open"]


def test_revoking_a_lower_rounds_key_breaks_the_chain_and_one_review_mends_it():
    repo = Repository()
    repo.commit(A)
    repo.review(by=BOB)
    head = repo.commit(B)
    repo.review()
    repo.land({FILE: repo.policy(keys={"alice": ALICE})})
    assert [(p.rule, p.field) for p in repo.verdict(head).problems] == [("review-stale", "chain")]
    assert repo.review(head).receipt.chain == []
    assert repo.rules(head) == []


@pytest.mark.parametrize("lower", ["unreviewed", "other tree", "starts higher", "incomplete"])
def test_a_chain_that_a_review_merely_claims_does_not_count(lower):
    repo = Repository()
    a, b = repo.commit(A), repo.commit(B)
    if lower != "unreviewed":
        link = Link(head=a, tree=repo.history.tree(a))
        changed = {"other tree": {"tree": link.tree}, "starts higher": {"chain": [link]}}
        repo.review(changed=changed.get(lower, {"completed": False}))
    repo.commit(C)
    repo.review(changed={"chain": [Link(head=b, tree=repo.history.tree(b))]})
    assert repo.rules() == ["review-stale"]


def test_a_reviewer_differs_from_the_authors_below_but_not_from_those_above():
    repo = Repository()
    repo.commit(A, session="wrote-a")
    first = repo.review()
    repo.commit(B, session=first.receipt.session)
    repo.review(changed={"session": "wrote-a"})
    assert repo.rules() == ["reviewer-is-author"]
    assert repo.review().receipt.chain and repo.rules() == []


def test_merging_trunk_into_the_branch_ends_its_chain():
    repo = stack(1)
    repo.land(OTHER)
    repo.commit(OTHER, on=repo.heads[0], merging=[repo.trunk])
    assert repo.review().receipt.chain == []


def land(repo, head, edits, style):
    if style == "fast-forward":
        repo.trunk = head
    return repo.trunk if style == "fast-forward" else repo.land(edits, *[head] * (style == "merge"))


@pytest.mark.parametrize("style", ["merge", "squash", "fast-forward"])
def test_a_stack_lands_in_order_with_no_more_reviews(style):
    repo, landed = stack(), []
    for number, (head, edits) in enumerate(zip(repo.heads, (A, B, C), strict=True)):
        if style != "fast-forward":
            repo.land({"other": [str(number)]})
        for upper in repo.heads[number:]:
            assert repo.rules(upper, history=repo.fresh_clone(upper)) == []
        landed.append(land(repo, head, edits, style))
        verdict = repo.verdict(repo.trunk, repo.fresh_clone())
        assert verdict.ok and verdict.round.head == head
    assert "gap" not in repo.audit(*landed)


@pytest.mark.parametrize("style", ["merge", "squash", "rebase"])
def test_a_whole_chain_lands_at_once(style):
    repo = stack()
    repo.land(OTHER)
    if style == "rebase":
        landed = [repo.land(edits) for edits in (A, B, C)]
    else:
        landed = [land(repo, repo.heads[-1], A | B | C, style)]
    assert set(repo.audit(*landed)) == {"landed"}
    assert repo.verdict(repo.trunk, repo.fresh_clone()).ok


def test_an_upper_round_does_not_land_without_those_below_it():
    repo = stack(2)
    assert repo.audit(repo.land(B)) == ["gap"]


def test_a_whole_review_does_not_vouch_for_the_rest_once_a_part_has_landed():
    repo = stack(1)
    head = repo.commit({"a": None, **B})  # the review never sees that this deletes a file
    repo.review(again=True)
    repo.land(A, repo.heads[0])
    assert repo.rules(head) == ["review-stale"]


def test_with_distinct_keys_every_round_needs_the_review_only_key():
    repo = Repository(distinct_keys=True)
    for edits in (A, B):
        repo.commit(edits)
        repo.review(by=CI)
    assert len(repo.verdict().rounds) == 2 and repo.rules() == []


@pytest.mark.parametrize("rebased", [False, True])
def test_an_upper_round_does_not_bring_back_a_lower_one_that_was_reverted(rebased):
    repo = stack(2, carry_approval=True)
    repo.land(A)
    repo.land({"a": None})
    head = repo.commit(A | B, on=repo.trunk) if rebased else repo.heads[1]
    assert repo.rules(head) == ["review-missing" if rebased else "review-stale"]


@pytest.mark.parametrize(("edits", "state"), [({"c": ["draft"]}, "landed"), (B, "gap")])
def test_a_rebase_may_make_again_the_commits_that_a_lower_round_took_back(edits, state):
    repo = Repository()
    repo.commit(edits)
    repo.commit(A | {"c": None})
    repo.review()
    repo.commit(OTHER)
    repo.review()
    repo.land(repo.files(repo.history.parents(repo.head)[0]))
    steps = [repo.land(edits) for edits in ({"c": ["draft"]}, {"c": None}, OTHER)]
    assert repo.audit(*steps) == [state, state, "landed"]


def test_a_lower_round_still_needs_its_author_receipts():
    repo = stack(2)
    repo.history.notes[repo.heads[0]] = {repo.reviews[0].line}
    assert repo.rules() == ["author-missing"]


def test_a_review_rests_only_on_the_round_that_was_named():
    repo = stack(2)
    repo.commit(C)
    chain = repo.verdict(afresh=True, lower=repo.heads[0]).round.chain
    assert [link.head for link in chain] == repo.heads[:1]


def test_a_follow_up_that_undoes_what_trunk_has_gained_too_is_not_shown_alone():
    repo = stack(1)
    repo.commit({"a": None} | B)
    head = repo.head
    repo.land(A | OTHER)
    assert repo.review(head).receipt.chain == []
