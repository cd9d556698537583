"""Which trunk commits landed a reviewed round, and which only look as if they had."""

import pytest

from nicely.gate import index, replay
from nicely.gate.accounts import Accounts
from nicely.gate.judge import Target, merged_for_testing
from nicely.tests.rigs.gate import ALICE, BOB, BUG, STRANGER, Repository, finding, written

A, B, OTHER = {"a": ["one"]}, {"b": ["bug"]}, {"other": ["trunk"]}


@pytest.fixture
def approved():
    repo = written()
    repo.review()
    return repo


@pytest.fixture
def stack():
    """Two rounds, of which the upper contains the lower."""
    repo = written()
    repo.review(repo.a)
    repo.review(repo.b)
    return repo


def problems(repo, head):
    return [(problem.rule, problem.field) for problem in repo.verdict(head).problems]


@pytest.mark.parametrize("style", ["merge", "squash", "rebase"])
def test_a_round_lands_on_a_trunk_that_has_moved_on(approved, style):
    other = approved.land(OTHER)
    if style == "rebase":
        commits = [approved.land(A), approved.land(B)]
    else:
        commits = [approved.land(A | B, *[approved.b] * (style == "merge"))]
    assert approved.verdict(history=approved.fresh_clone()).landed_from == [approved.b]
    assert approved.audit(other, *commits) == ["gap", *["landed"] * len(commits)]


def test_a_round_that_is_blocked_is_a_gap_when_it_lands():
    repo = written()
    repo.review(finds=[BUG])
    assert repo.audit(repo.land(A | B)) == ["gap"]
    assert not repo.verdict().ok


def test_the_same_lines_in_other_files_are_not_the_reviewed_change(approved):
    approved.land({"a": ["bug"], "b": ["one"]})
    assert not approved.verdict().ok
    assert not approved.verdict(history=approved.fresh_clone()).ok


def test_an_approval_lands_once():
    repo = Repository()
    repo.commit(B)
    repo.review()
    assert repo.audit(*map(repo.land, (B, {"b": None}, B))) == ["landed", "gap", "gap"]


def test_an_approval_does_not_land_on_a_trunk_that_lacks_its_base():
    repo = Repository()
    older, _ = repo.trunk, repo.land(OTHER)
    repo.commit(B)
    repo.review()
    repo.trunk = older
    assert repo.audit(repo.land(B)) == ["gap"]


def test_a_review_that_signs_another_tree_than_its_heads_lands_nothing():
    repo = written()
    repo.review(changed={"tree": repo.objects.write_tree(repo.files() | OTHER)})
    assert repo.audit(repo.land(A | B | OTHER, repo.b)) == ["gap"]


@pytest.mark.parametrize("style", ["fast-forward", "merge", "octopus"])
def test_a_review_that_leaves_a_commit_off_its_list_lands_nothing(style):
    repo = Repository()
    side = repo.commit(OTHER)
    repo.review()
    repo.commit(A, on=repo.trunk, recorded=False)
    head = repo.commit(B)
    repo.review(changed={"commits": [head]})
    if style == "fast-forward":
        repo.trunk = head
    elif style == "merge":
        repo.land(A | B, head)
    else:
        repo.land(A | B | OTHER, head, side)
    assert repo.audit(repo.trunk) == ["gap"]


def test_a_rebase_lands_no_more_commits_than_were_reviewed():
    repo = Repository({"old": ["text"]})
    repo.commit(B)
    repo.review()
    there, back = {"old": None, "new": ["text"]}, {"old": ["text"], "new": None}
    assert repo.audit(repo.land(there), repo.land(back | B)) == ["gap", "gap"]


def test_a_rebase_does_not_cover_a_commit_that_is_blocked_where_it_stands(approved):
    lower = approved.land(A)
    approved.review(finds=[finding("Late", "a")])
    approved.land(B)
    assert approved.audit(lower) == ["gap"]


def test_a_review_that_failed_to_finish_does_not_uncover_a_rebased_commit(approved):
    approved.land(OTHER)
    rebased = [approved.land(A), approved.land(B)]
    approved.review(rebased[0], changed={"completed": False})
    assert approved.audit(*rebased) == ["landed", "landed"]


def test_an_approval_does_not_cover_undoing_its_change_and_landing_it_again(approved):
    commits = [approved.land(edits) for edits in (A | B, {"a": None, "b": None}, A | B)]
    assert approved.audit(*commits)[:2] == ["landed", "gap"]
    assert approved.rules()


def test_landing_does_not_free_a_reindented_copy_that_another_key_resolved():
    repo, reindented = Repository(), {"b": ["  bug"]}
    repo.commit(B)
    repo.review(finds=[BUG])
    repo.commit(reindented, on=repo.trunk)
    repo.review(resolves=[BUG], by=BOB)
    assert repo.rules()
    assert repo.audit(repo.land(reindented)) == ["gap"]


def test_a_rebase_that_drops_a_commit_which_trunk_has_is_still_found():
    repo = Repository()
    for edits in (A, B, OTHER):
        head = repo.commit(edits)
    repo.land(OTHER)
    repo.review(head)
    assert repo.audit(repo.land(A), repo.land(B)) == ["landed", "landed"]


def test_a_rebase_of_a_round_that_holds_a_merge_is_still_found():
    repo = written()
    repo.commit(OTHER, on=repo.a)
    repo.commit(B, merging=[repo.b])
    repo.review()
    assert repo.audit(*map(repo.land, (A, OTHER, B))) == ["landed"] * 3


def test_each_round_of_a_stack_keeps_the_commits_that_it_landed(stack):
    lower, upper = stack.land(A), stack.land(B)
    accounts = Accounts(stack.history, upper, Target(upper)).walk([upper, lower])
    assert [(a.commits, a.verdicts[0].head) for a in accounts] == [
        ([upper], stack.b),
        ([lower], stack.a),
    ]


def test_the_rest_of_a_stack_lands_as_a_squash():
    repo = written()
    repo.review(repo.a)
    head = repo.commit({"c": ["three"]})
    repo.review()
    repo.land(A)
    assert repo.rules(head) == []
    assert repo.audit(repo.land(B | {"c": ["three"]})) == ["landed"]


def test_the_rest_of_a_round_lands_long_after_trunk_took_a_part_of_it(approved):
    for edits in (A, OTHER, {"other": None}):
        approved.land(edits)
    assert approved.rules(approved.b) == []
    assert approved.audit(approved.land(B)) == ["landed"]


def test_a_squash_is_found_through_an_index_entry_of_version_1():
    repo = written()
    review = repo.review_in_version_1()
    key = index.commit_key(repo.history, repo.land(A | B))
    repo.history.add({key: {review.line}})
    assert repo.rules() == []


def test_an_old_approval_does_not_outrank_a_block_of_the_same_change():
    repo, reordered = Repository({"b": ["check", "use"]}), {"b": ["use", "check"]}
    repo.commit(reordered)
    repo.review()
    repo.land(OTHER)
    repo.commit(reordered)
    repo.review(finds=[BUG])
    repo.land(A)
    assert repo.audit(repo.land(reordered)) == ["gap"]


@pytest.mark.parametrize(
    ("finds", "extra", "state"), [([], {}, "landed"), ([BUG], {}, "gap"), ([], OTHER, "gap")]
)
def test_an_octopus_merge_lands_only_passing_rounds_and_nothing_else(finds, extra, state):
    repo = Repository()
    heads = [repo.commit(edits, on=repo.trunk) for edits in (A, B)]
    repo.review(heads[0])
    repo.review(heads[1], finds=finds)
    assert repo.audit(repo.land(A | B | extra, *heads)) == [state]


@pytest.mark.parametrize(
    ("path", "raised", "state"),
    [("a", "before", "gap"), ("a", "after", "landed"), (None, "before", "landed")],
)
def test_another_branchs_finding_uncovers_a_landing_only_if_it_was_known_and_about_it_alone(
    approved, path, raised, state
):
    sibling = approved.commit({"c": ["three"]}, on=approved.a)
    if raised == "before":
        approved.review(sibling, finds=[finding(path=path)])
    squash = approved.land(A | B)
    if raised == "after":
        approved.review(sibling, finds=[finding(path=path)])
    assert approved.audit(squash) == [state]


def test_landing_does_not_shed_a_finding_that_the_reviewer_was_asked_about():
    repo, found = written(), finding()
    repo.commit({"blank": [""]})
    repo.review(finds=[found])
    repo.review(repo.b, resolves=[found], by=BOB)
    assert repo.rules(repo.b) == ["finding-open"]
    assert repo.audit(repo.land(A | B)) == ["gap"]


def test_a_landing_stays_covered_when_its_key_is_withdrawn(approved):
    squash = approved.land(A | B)
    approved.land({".nicely.toml": approved.policy({"bob": BOB})})
    assert approved.audit(squash) == ["landed"]


def test_a_key_enrolled_after_a_landing_passes_the_check_but_not_the_audit():
    repo = written()
    repo.review(by=STRANGER)
    squash = repo.land(A | B)
    repo.land({".nicely.toml": repo.policy({"new": STRANGER})})
    assert (repo.rules(squash), repo.audit(squash)) == ([], ["gap"])


def test_a_reviewer_sees_only_what_merging_would_change_and_approves_no_more():
    repo = written()
    repo.land(A)
    diff = replay.reviewers_diff(repo.verdict(repo.b).case)
    assert [change.path for change in repo.history.changes(diff.old, diff.new)] == ["b"]
    repo.review(repo.b)
    repo.land({"a": None})
    assert problems(repo, repo.b) == [("review-stale", "target")]
    assert repo.audit(repo.land(A | B)) == ["gap"]


@pytest.mark.parametrize("steps", [[B], [A | B, {"a": None, "b": None}]], ids=["a part", "undone"])
def test_a_review_is_stale_once_trunk_has_gained_or_undone_the_change(approved, steps):
    for edits in steps:
        approved.land(edits)
    assert problems(approved, approved.b) == [("review-stale", "target")]


def test_the_top_of_a_stack_is_stale_once_it_has_landed_and_been_reverted(stack):
    for edits in (A, B, {"b": None}):
        stack.land(edits)
    assert problems(stack, stack.b) == [("review-stale", "target")]


def test_a_review_of_version_1_is_not_stale_for_what_trunk_did_since():
    repo = written()
    repo.review_in_version_1()
    repo.land(A | B)
    repo.land({"a": None, "b": None})
    assert repo.rules(repo.b) == []


@pytest.mark.parametrize("lower_is_reviewed", [True, False])
def test_every_step_of_a_merge_queue_must_land_a_passing_round(approved, lower_is_reviewed):
    lower = approved.commit(OTHER, on=approved.trunk)
    if lower_is_reviewed:
        approved.review()
    approved.commit(OTHER, on=approved.trunk, merging=[lower], recorded=False)
    approved.commit(A | B, merging=[approved.b], recorded=False)
    assert approved.rules(queue=True) == ([] if lower_is_reviewed else ["review-missing"])


def test_a_key_that_one_step_of_a_queue_enrols_cannot_approve_the_next():
    repo = written()
    repo.review(by=STRANGER)
    enrolling = {".nicely.toml": repo.policy({"alice": ALICE, "new": STRANGER})}
    repo.commit(enrolling, on=repo.trunk)
    repo.review()
    repo.commit(enrolling, on=repo.trunk, recorded=False)
    assert repo.verdict(queue=True).ok and repo.verdict(queue=True).changes_policy
    repo.commit(A | B, recorded=False)
    assert repo.rules(queue=True) == ["reviewer-unauthorized"]


def test_a_squash_on_a_clones_own_trunk_passes_and_the_next_round_starts_there(approved):
    squash = approved.commit(A | B, on=approved.trunk, recorded=False)
    assert approved.verdict(checked_out=True).ok and not approved.verdict().ok
    approved.commit(OTHER)
    assert approved.verdict(checked_out=True).round.base == squash


def test_only_a_clean_unrecorded_merge_into_the_target_stands_for_its_branch():
    repo = written()
    trunk = repo.land(OTHER)

    def real_head(edits, on, merged, recorded=False):
        merge = repo.commit(edits, on=on, merging=[merged], recorded=recorded)
        return merged_for_testing(repo.history, merge, Target(trunk))

    assert real_head(A | B, trunk, repo.b) == repo.b
    assert real_head(A | B, trunk, repo.b, recorded=True) is None
    assert real_head(A | B | {"extra": ["line"]}, trunk, repo.b) is None
    assert real_head(OTHER, repo.b, trunk) is None


def test_a_rebase_is_found_where_two_merged_lines_share_a_change():
    repo = Repository()
    part = repo.commit({"a": ["1"]})
    repo.commit({"a": ["1"], "b": ["2"]}, on=repo.trunk)
    repo.commit(merging=[part])
    repo.review()
    assert repo.audit(repo.land({"a": ["1"]}), repo.land({"b": ["2"]})) == ["landed"] * 2


def test_a_rebase_keeps_a_commit_and_its_revert_that_a_merge_stood_between():
    repo = Repository()
    draft = repo.commit({"a": ["draft"]})
    repo.commit({"t": ["trunk"]}, on=draft, merging=[repo.land({"t": ["trunk"]})])
    repo.commit({"a": None})
    repo.commit({"b": ["2"]})
    repo.review()
    steps = [repo.land(edits) for edits in ({"a": ["draft"]}, {"a": None}, {"b": ["2"]})]
    assert repo.audit(*steps) == ["landed"] * 3


@pytest.mark.parametrize(("made", "state"), [("later", "reviewed"), ("elsewhere", "gap")])
def test_a_late_review_goes_by_the_keys_of_its_time_on_trunk(made, state):
    repo = Repository()
    gap = repo.trunk = repo.commit(A)
    enrolled = repo.land({".nicely.toml": repo.policy({"new": STRANGER})})
    signed, entries = repo.review(gap, by=STRANGER, file=False)
    if made == "elsewhere":
        repo.trunk = gap
    repo.history.add(entries)
    assert (signed.receipt.circumstances.target, repo.audit(gap)) == (enrolled, [state])


def test_an_octopus_merge_looks_past_a_review_that_does_not_count():
    repo = Repository()
    heads = [repo.commit(edits, on=repo.trunk) for edits in (A, B)]
    repo.review(heads[0])
    sound = repo.review(heads[1])
    repo.add_review(sound, {"commits": ["0" * 40, heads[1]]})
    assert repo.audit(repo.land(A | B, *heads)) == ["landed"]


def test_an_octopus_merge_needs_a_review_even_of_a_head_whose_change_it_drops():
    repo = Repository()
    heads = [repo.commit(edits, on=repo.trunk) for edits in (A, B)]
    repo.review(heads[0])
    assert repo.audit(repo.land(A, *heads)) == ["gap"]


def test_an_octopus_merge_does_not_bring_back_what_was_reverted():
    repo = Repository()
    heads = [repo.commit(edits, on=repo.trunk) for edits in (A, B)]
    for head in heads:
        repo.review(head)
    repo.land(A), repo.land({"a": None})
    assert repo.audit(repo.land(A | B, *heads)) == ["gap"]


def test_a_rebase_is_found_after_it_left_out_a_commit_that_trunk_had_copied_and_mended():
    repo = Repository()
    repo.commit({"a": ["fine", "bug"]})
    repo.commit({"b": ["fine", "draft"]})
    head = repo.commit({"a": ["fine"], "b": ["fine"]})
    repo.land({"a": ["fine", "bug"]}), repo.land({"a": ["fine"]})
    repo.review(head)
    steps = repo.land({"b": ["fine", "draft"]}), repo.land({"b": ["fine"]})
    assert repo.audit(*steps) == ["landed"] * 2
