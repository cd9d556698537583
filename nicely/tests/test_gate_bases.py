"""Where a round starts: the boundary, the adoption, settled commits and `--base`."""

import pytest

from nicely.gate.accounts import Accounts
from nicely.gate.evidence import Evidence
from nicely.gate.history import File
from nicely.gate.judge import Target
from nicely.gate.landings import Landings
from nicely.gate.policy import FILE
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Action
from nicely.system.errors import UsageError
from nicely.tests.rigs.gate import BUG, STRANGER, Repository, written

A, B, OTHER = {"a": ["one"]}, {"b": ["bug"]}, {"other": ["trunk"]}


@pytest.fixture
def unadopted():
    """Trunk is at the boundary and has no policy yet. `legacy` is the commit before it."""
    repo = Repository()
    repo.legacy = repo.trunk = repo.boundary
    repo.boundary = repo.land({"old": ["work"]})
    return repo


def remedies(repo, head=None, **target):
    return [problem.remedy.action for problem in repo.verdict(head, **target).problems]


def is_settled(repo, commit):
    trunk = Trunk(repo.history, repo.trunk, None)
    return Landings(trunk, Evidence(repo.history), "either").is_settled(commit)


def test_a_branch_cannot_bring_its_own_policy_once_trunk_has_had_one():
    repo = Repository()
    repo.land({FILE: None})
    repo.commit(A)
    assert remedies(repo) == [Action.ADOPT]
    repo.commit({FILE: repo.policy(keys={"stranger": STRANGER})})
    repo.review(by=STRANGER)
    assert repo.rules() == ["reviewer-unauthorized"]


def test_a_link_is_no_policy(unadopted):
    entries = unadopted.objects.trees[
        unadopted.history.tree(unadopted.land({FILE: unadopted.policy()}))
    ]
    entries[FILE] = File(entries[FILE].id, 0o120000)
    assert remedies(unadopted) == [Action.ADOPT]


@pytest.mark.parametrize(
    ("policy", "message"), [([], "no boundary"), ([f'boundary = "{"0" * 40}"'], "not on trunk")]
)
def test_a_policy_needs_a_boundary_that_exists(policy, message):
    repo = Repository()
    repo.land({FILE: policy})
    (problem,) = repo.verdict().problems
    assert problem.rule == "boundary" and message in problem.message


def test_what_lies_or_forks_before_the_boundary_has_no_round(unadopted):
    unadopted.land({FILE: unadopted.policy()})
    assert unadopted.verdict(unadopted.boundary).legacy
    assert is_settled(unadopted, unadopted.boundary) and not is_settled(unadopted, unadopted.legacy)
    assert remedies(unadopted, unadopted.commit(A, on=unadopted.legacy)) == [Action.REBASE]


def test_a_named_base_is_on_trunk_before_head_and_no_older_than_the_boundary(unadopted):
    repo = unadopted
    repo.land({FILE: repo.policy()})
    lower, _ = repo.commit(A), repo.commit(B)
    assert repo.verdict(base=repo.legacy).round.base == repo.boundary
    assert repo.rules(repo.trunk, base=repo.trunk) == ["boundary"]
    with pytest.raises(UsageError):
        repo.verdict(base=lower)


@pytest.mark.parametrize("lower_is_reviewed", [True, False])
def test_a_review_from_a_named_base_counts_only_if_a_passing_round_ends_there(lower_is_reviewed):
    repo = written()
    if lower_is_reviewed:
        repo.review(repo.a)
    repo.trunk = repo.a
    repo.review(base=repo.a)
    repo.trunk = repo.b
    assert repo.audit(repo.b) == ["reviewed" if lower_is_reviewed else "gap"]


@pytest.mark.parametrize(("extra", "state"), [({}, "adoption"), (OTHER, "gap")])
def test_a_merge_is_the_adoption_only_if_it_adds_nothing_of_its_own(unadopted, extra, state):
    policy = {FILE: unadopted.policy()}
    assert unadopted.audit(unadopted.land(policy | extra, unadopted.commit(policy))) == [state]


def test_editing_restoring_or_merging_in_the_policy_is_no_adoption():
    repo = Repository()
    adoption, policy = repo.trunk, {FILE: repo.policy()}
    old_branch = repo.commit(A, on=repo.boundary)
    merged_in = repo.commit(policy, on=old_branch, merging=[adoption])
    repo.land(A, merged_in)
    edited = repo.land({FILE: repo.policy(posting=True)})
    repo.land({FILE: None})
    restored = repo.land(policy)
    assert repo.audit(adoption, merged_in, edited, restored) == ["adoption", "gap", "gap", "gap"]


def test_moving_the_boundary_is_no_adoption():
    repo = Repository()
    repo.boundary = repo.land(OTHER)
    assert repo.audit(repo.land({FILE: repo.policy()})) == ["gap"]


def test_a_round_on_trunk_starts_after_the_last_round_that_passed():
    repo = written()
    adoption, repo.trunk = repo.trunk, repo.b
    assert repo.verdict().round.base == adoption
    repo.review(repo.a, finds=[BUG])
    assert repo.verdict().round.base == adoption
    repo.review(repo.a, resolves=[BUG])
    assert repo.verdict().round.base == repo.a


def test_a_branch_that_passed_above_a_gap_still_passes_but_settles_nothing():
    repo = Repository()
    adoption, _ = repo.trunk, repo.land(OTHER)
    head = repo.commit(A)
    repo.review()
    repo.trunk = head
    assert repo.rules() == []
    repo.land(B)
    assert repo.verdict().round.base == adoption


def test_a_review_made_on_trunk_cannot_start_above_a_gap():
    repo = Repository()
    gap = repo.land(OTHER)
    repo.trunk = repo.commit(A)
    repo.review(base=gap, changed={"base_named": False})
    assert repo.rules() == ["author-missing", "review-stale"]
    assert remedies(repo)[0] == Action.TAKE


def test_a_round_leaves_out_all_of_trunk_after_a_criss_cross_merge():
    repo = Repository()
    left, right = (repo.commit(edits, on=repo.trunk) for edits in (A, B))
    repo.trunk = repo.commit(B, on=left, merging=[right])
    head = repo.commit(A | OTHER, on=right, merging=[left])
    assert repo.verdict().round.commits == [head]


def test_editing_a_context_document_stales_a_branch_but_not_a_round_on_trunk():
    repo = Repository({"guide": ["old"]}, context=["guide"])
    branch = repo.commit(A)
    repo.review()
    earlier = repo.verdict().round.standards
    repo.trunk = repo.commit({"guide": ["new"]}, on=repo.trunk)
    assert repo.rules(branch) == ["review-stale"]
    assert repo.verdict().round.standards == earlier


def test_a_round_that_brings_a_missing_context_document_is_held_to_it():
    repo = Repository(context=["guide"])
    repo.trunk = repo.commit({"guide": ["new"]})
    assert repo.verdict().round.standards.missing == []


def test_the_log_tells_legacy_gaps_and_blocked_branches_from_reviewed_work():
    repo = Repository()
    gap = repo.land(OTHER)
    passed = repo.commit(A)
    repo.review()
    repo.trunk = passed
    blocked = repo.commit(B)
    repo.review(finds=[BUG])
    commits = [repo.boundary, gap, passed, blocked]
    found = Accounts(repo.history, blocked, Target(repo.trunk)).locate(commits, blocked)
    assert [found[commit].state for commit in commits] == [
        "legacy",
        "gap",
        "reviewed",
        "blocked",
    ]
