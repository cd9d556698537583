"""`carry_approval`: a head passes if replaying a passing branch on its base gives its very tree."""

import pytest

from nicely.gate.policy import FILE
from nicely.receipts.types import Link, Paths, Source
from nicely.tests.rigs.gate import ALICE, BOB, Repository, finding

A, B, C, OTHER = ({name: [f"{name} 1"]} for name in ("a", "b", "c", "other"))


def approved(carry=True, **settings):
    """A branch of two commits is approved, and then trunk moves on."""
    repo = Repository(carry_approval=carry, **settings)
    repo.commit(A)
    repo.source = repo.commit(B)
    repo.review(by=BOB)
    repo.land(OTHER)
    return repo


def replay(repo, *steps, on=None):
    """Make commits that have no receipts, as a forge or a person would."""
    repo.head = on or repo.trunk
    return [repo.commit(edits, recorded=False) for edits in steps]


def update_branch(repo):
    return [repo.commit(OTHER, on=repo.source, merging=[repo.trunk], recorded=False)]


REWRITES = {
    "rebase": lambda repo: replay(repo, A, B),
    "squash": lambda repo: replay(repo, A | B),
    "reorder": lambda repo: replay(repo, B, A),
    "empty commit": lambda repo: replay(repo, A, B, {}),
    "update branch": update_branch,
}


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("style", ["merge", "squash", "fast-forward"])
def test_a_replay_passes_and_is_covered_once_it_has_landed(rewrite, style):
    repo = approved()
    before, copies = repo.trunk, REWRITES[rewrite](repo)
    if rewrite == "update branch" and style == "fast-forward":
        repo.waive(head=before, gap=True)  # only a covered commit is believed to have been trunk
    verdict = repo.verdict(history=repo.fresh_clone(repo.head))
    assert (verdict.ok, verdict.carried_from, verdict.base) == (True, repo.source, before)
    if style == "fast-forward":
        repo.trunk = repo.head
    else:
        repo.land(A | B, *copies[-1:] * (style == "merge"))
    assert "gap" not in repo.audit(*repo.history.range([repo.trunk], [before]))
    assert repo.verdict(repo.trunk, repo.fresh_clone()).ok


@pytest.mark.parametrize("rewrite", REWRITES)
def test_without_the_setting_it_is_denied_and_the_denial_says_so(rewrite):
    repo = approved(carry=False)
    REWRITES[rewrite](repo)
    verdict = repo.verdict()
    assert verdict.problem("review-missing") and "carry_approval" in verdict.notices[0]


def test_a_merged_copy_is_a_gap_without_the_setting():
    repo = approved(carry=False)
    (update,) = update_branch(repo)
    assert repo.audit(repo.land(A | B, update), update) == ["landed", "gap"]


@pytest.mark.parametrize(
    "steps",
    [(A, B, C), (A, {"b": ["  b 1"]}), (A,), (A, B, C, {"c": None})],
    ids=["more", "indented", "less", "a detour"],
)
def test_anything_but_a_replay_is_denied_with_no_such_notice(steps):
    repo = approved()
    replay(repo, *steps)
    verdict = repo.verdict()
    assert verdict.problem("review-missing") and not verdict.notices


def test_a_branch_cannot_switch_it_on_for_itself():
    repo = Repository()
    policy = {FILE: repo.policy(carry_approval=True)}
    repo.commit(policy)
    repo.review()
    replay(repo, policy)
    assert "review-missing" in repo.rules()


def test_an_open_finding_still_holds_and_an_old_approval_does_not_outrank_it():
    repo = approved()
    replay(repo, A, B)
    repo.review(finds=[finding()])
    assert "finding-open" in repo.rules()
    replay(repo, A | B)
    assert not repo.verdict().ok


def test_a_revoked_key_or_a_waiver_is_not_carried():
    repo = approved()
    repo.land({FILE: repo.policy(keys={"alice": ALICE}, carry_approval=True)})
    repo.waive(head=repo.source)
    assert repo.rules(repo.source) == []
    replay(repo, A, B)
    assert "review-missing" in repo.rules()


def test_a_revert_of_a_later_round_does_not_pass_as_part_of_a_replay():
    repo = approved()
    repo.land(A | B)
    later = repo.commit(C)
    repo.review()
    repo.trunk = later
    assert repo.audit(repo.land({"c": None})) == ["gap"]


def test_a_follow_up_rests_on_a_carried_head_until_the_setting_is_withdrawn():
    repo = approved()
    *_, copy = replay(repo, A, B)
    head = repo.commit(C)
    assert repo.review().receipt.start == copy
    verdict = repo.verdict(history=repo.fresh_clone(head))
    assert (verdict.ok, verdict.carried_from) == (True, repo.source)
    assert f"wrote-{repo.source[:8]}" in {author.session for author in verdict.case.authors}
    repo.land({FILE: repo.policy()})
    assert "review-stale" in repo.rules(head)


def test_a_stack_is_rebased_and_squashed_in_order_with_no_more_reviews():
    repo, rounds = Repository(carry_approval=True), [A, B, C]
    for edits in rounds:
        repo.commit(edits)
        repo.review()
    for number, edits in enumerate(rounds):
        repo.land({"other": [str(number)]})
        for copy in replay(repo, *rounds[number:]):
            assert repo.rules(copy, history=repo.fresh_clone(copy)) == []
        assert repo.verdict(repo.land(edits), repo.fresh_clone()).ok


def test_the_log_still_calls_a_commit_carried_once_a_follow_up_rests_on_it():
    repo = approved()
    copies = replay(repo, A, B)
    repo.commit(C)
    repo.review()
    repo.trunk = repo.head
    assert repo.audit(*copies, repo.head) == ["carried", "carried", "reviewed"]


@pytest.mark.parametrize(("beside", "passes"), [({}, True), (C, False)], ids=["replay", "more"])
def test_a_finding_that_was_waived_on_a_rewrite_passes_only_as_it_will_land(beside, passes):
    repo = Repository(carry_approval=True)
    blocked = repo.commit(A)
    repo.review(finds=[bug := finding(path="a", line=1)])
    repo.land(OTHER)
    waived = repo.commit(A | beside, replaces=[blocked])
    repo.waive(bug)
    repo.commit(A, on=repo.trunk, replaces=[waived])
    assert repo.verdict().ok == passes
    assert repo.audit(repo.land(A)) == ["waived" if passes else "gap"]


def test_a_carried_link_needs_all_the_reviews_that_its_paths_ask_today():
    repo = approved()
    replay(repo, A, B)
    head = repo.commit(C)
    repo.review()
    repo.land({FILE: repo.policy(carry_approval=True, paths=[{"match": ["a"], "reviews": 2}])})
    assert "review-stale" in repo.rules(head)


def test_a_link_that_is_carried_from_its_own_review_vouches_for_nothing():
    repo = Repository(carry_approval=True)
    lower, head = repo.commit(A), repo.commit(B)
    trees = [repo.history.tree(commit) for commit in (lower, head)]
    own = {"base": repo.trunk, "commits": [lower, head], "changed": Paths.of("ab")}
    link = Link(head=lower, tree=trees[0], carried_from=Source(head=head, tree=trees[1], **own))
    repo.review(changed={"chain": [link]})
    assert repo.rules()[-1] == "review-stale"


def test_a_ruling_on_a_copy_still_counts_once_that_has_landed_as_a_squash():
    repo = Repository(carry_approval=True, paths=[{"match": ["a"], "reviews": 2}])
    source = repo.commit(A)
    repo.review(), repo.review()
    repo.commit(B)
    repo.review(again=True, finds=[bug := finding()])
    repo.commit(A, on=repo.trunk, replaces=[source])
    repo.review(resolves=[bug])
    assert repo.verdict().carried_from == source
    repo.commit(A, on=repo.trunk, recorded=False)
    assert repo.verdict(checked_out=True).ok
