"""What blocks a round, and which rulings answer it."""

import pytest

from nicely.gate.case import TrackedContest
from nicely.receipts.types import RubricVerdict, Ruling
from nicely.tests.rigs.gate import BOB, BUG, CI, Repository, answer, finding, written

UNREVIEWED_AND_HELD = ["review-missing", "finding-open"]


@pytest.fixture
def blocked():
    repo = written()
    repo.blocker = repo.review(finds=[BUG])
    return repo


def test_an_optional_finding_does_not_block():
    repo = written()
    repo.review(finds=[finding(required=False)])
    assert repo.rules() == []


@pytest.mark.parametrize(("finds", "title"), [([], "Blocked on correctness"), ([BUG], "b:1: Bug")])
def test_a_verdict_that_blocks_is_a_finding_unless_one_explains_it(finds, title):
    repo, said = written(), answer(finds)
    verdicts = [RubricVerdict(rubric="correctness", verdict="block"), *said.verdicts[1:]]
    repo.review(said=said.model_copy(update={"verdicts": verdicts}))
    assert [tracked.title for tracked in repo.verdict().open_findings] == [title]


def test_silence_resolves_nothing_even_where_the_blocking_review_is_missing(blocked):
    blocked.commit({"c": ["three"]})
    blocked.review()
    blocked.history.notes[blocked.b].remove(blocked.blocker.line)
    assert blocked.rules() == ["finding-open"]


def test_a_ruling_that_stands_resolves_nothing_even_if_it_is_labelled_a_contests(blocked):
    ruling = Ruling(id=BUG.id, kind="contest", ruling="stands", reason="")
    blocked.review(said=answer().model_copy(update={"rulings": [ruling]}))
    assert blocked.rules() == ["finding-open"]


def test_a_ruling_on_a_commit_that_a_rewrite_left_out_does_not_count(blocked):
    empty = blocked.commit()
    blocked.review(resolves=[BUG])
    blocked.commit({"b": ["bug"]}, on=blocked.a, replaces=[blocked.b], drops=[empty])
    assert blocked.rules() == UNREVIEWED_AND_HELD


def test_a_ruling_must_have_contained_the_code_that_the_finding_is_about(blocked):
    blocked.review(blocked.a, resolves=[BUG], changed={"saw": [blocked.blocker.id]})
    blocked.commit({"b": ["bug, reworded"]})
    assert blocked.rules() == UNREVIEWED_AND_HELD


@pytest.mark.parametrize("where", ["a later commit", "the same change elsewhere"])
def test_a_ruling_does_not_answer_a_block_of_newer_code(blocked, where):
    blocked.commit({"b": ["mended"]})
    blocked.review(resolves=[BUG])
    head = blocked.commit({"c": ["three"]})
    if where == "the same change elsewhere":
        blocked.commit(blocked.files(), on=blocked.trunk)
    blocked.review(finds=[BUG])
    assert "finding-open" in blocked.rules(head)


def test_heads_review_does_not_vouch_for_a_ruling_that_came_after_it():
    repo = written()
    fix = repo.commit({"b": ["mended"]})
    repo.commit({"b": ["bug", "more"]})
    repo.review()
    repo.review(repo.b, finds=[BUG])
    repo.review(fix, resolves=[BUG])
    assert repo.rules() == ["finding-open"]


def test_a_new_review_is_asked_what_this_clone_cannot_tell_is_still_fixed(blocked):
    fix = blocked.commit({"b": ["mended"]})
    blocked.review(resolves=[BUG])
    blocked.commit({"b": ["mended"]}, on=blocked.trunk, replaces=[blocked.a, blocked.b, fix])
    blocked.review()
    clone = blocked.fresh_clone(blocked.head)
    assert blocked.rules(history=clone) == []
    assert blocked.rules(history=clone, afresh=True) == ["finding-open"]


def test_rewording_a_fix_does_not_undo_it(blocked):
    blocked.commit({"b": ["bug", "guard", "end"]})
    blocked.review(resolves=[BUG])
    blocked.commit({"b": ["bug", "better guard", "end"]})
    assert blocked.rules() == ["review-missing"]


def test_what_trunk_did_and_undid_is_no_part_of_a_fix(blocked):
    mended = {"a": ["one"], "b": ["mended"]}
    blocked.land({"other": ["trunk"]})
    fix = blocked.commit(mended, replaces=[blocked.a, blocked.b])
    blocked.review(resolves=[BUG])
    blocked.land({"other": None})
    blocked.commit(mended, replaces=[fix])
    assert blocked.rules() == ["review-missing"]


def test_a_rebase_is_no_change_of_code_that_lets_another_key_resolve():
    repo = Repository({"b": ["top", "middle", "bottom"]})
    old = repo.commit({"b": ["bug", "top", "middle", "bottom"]})
    repo.review(finds=[BUG])
    repo.land({"b": ["top", "middle", "moved on"]})
    repo.commit({"b": ["bug", "top", "middle", "moved on"]}, replaces=[old])
    repo.review(resolves=[BUG], by=BOB)
    assert repo.rules() == ["finding-open"]


def test_a_block_by_a_key_that_cannot_approve_is_answered_by_one_that_can():
    repo = written(distinct_keys=True)
    repo.review(finds=[BUG], by=BOB)
    repo.review(resolves=[BUG], by=CI)
    assert repo.rules() == []


def test_in_version_1_a_ruling_must_see_the_block_have_its_key_and_not_be_undone():
    repo = written()
    repo.review_in_version_1(finds=[BUG])
    repo.review_in_version_1(resolves=[BUG], by=BOB)
    assert repo.rules() == ["finding-open"]
    repo.commit({"b": ["mended"]})
    repo.review_in_version_1(resolves=[BUG], changed={"saw": []})
    assert repo.rules() == ["finding-open"]
    repo.review_in_version_1(resolves=[BUG])
    assert repo.rules() == []
    repo.commit({"b": ["bug"]})
    repo.review_in_version_1()
    assert repo.rules() == ["finding-open"]


def test_a_contest_follows_its_finding_when_the_contested_head_is_left_out(blocked):
    later = blocked.commit({"c": ["three"]})
    blocked.contest(BUG)
    blocked.commit({"b": ["bug"]}, on=blocked.a, replaces=[blocked.b], drops=[later])
    assert blocked.rules() == [*UNREVIEWED_AND_HELD, "contest-open"]


def test_a_ruling_on_a_contest_counts_only_from_a_review_that_saw_it():
    repo = written()
    repo.review(upholds=[repo.contest(BUG)], changed={"saw": []})
    assert repo.rules() == ["contest-open"]


def test_a_contest_by_comment_holds_the_gate_too():
    repo = written()
    repo.review()
    comment = TrackedContest("0" * 64, BUG.id, "No.", repo.head)
    assert repo.rules(contests=[comment]) == ["contest-open"]
