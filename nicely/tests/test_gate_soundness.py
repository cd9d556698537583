"""A branch is denied if it would leave trunk with a policy under which nothing could pass."""

import pytest

from nicely.gate.policy import FILE
from nicely.system import limits
from nicely.tests.rigs.gate import ALICE, Repository

GUIDE = {"guide": ["Be kind."]}


def faults(repo, **target):
    return [p.field for p in repo.verdict(**target).problems if p.rule == "policy-invalid"]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"boundary": "f" * 40}, "boundary"),
        ({"context": ["absent"]}, "context"),
        ({"keys": {"alice": ALICE}, "distinct_keys": True}, "reviewers"),
        ({"paths": [{"match": ["a"], "owners": ["nobody"]}]}, "paths"),
        ({"no_such_setting": 1}, "policy"),
    ],
)
def test_an_edit_that_breaks_it_is_named(settings, field):
    repo = Repository()
    repo.commit({FILE: repo.policy(**settings)})
    assert faults(repo) == [field]


def test_so_is_losing_the_policy_its_boundary_or_a_context_document():
    repo = Repository(GUIDE, context=["guide"])
    for edits, field in (
        ({FILE: None}, "policy"),
        ({FILE: repo.policy()[1:]}, "boundary"),
        ({"guide": None}, "context"),
        ({"guide": ["x" * limits.CONTEXT_DOCUMENT]}, "context"),
    ):
        repo.commit(edits, on=repo.trunk)
        assert faults(repo) == [field]


def test_it_is_the_merge_with_trunk_that_must_be_sound():
    repo = Repository(GUIDE)
    head = repo.commit({FILE: repo.policy(context=["guide"])})
    assert faults(repo) == []
    repo.land({"guide": None})
    assert faults(repo, head=head) == ["context"]


def test_while_trunk_lacks_a_context_document_only_a_branch_that_mends_it_is_sound():
    repo = Repository(context=["guide"])
    repo.commit({"a": ["1"]})
    assert faults(repo) == ["context"]
    repo.commit(GUIDE)
    assert faults(repo) == []


def test_a_branch_does_not_answer_for_a_policy_that_it_leaves_alone():
    repo = Repository(GUIDE, context=["guide"], paths=[{"match": ["a"], "owners": ["gone"]}])
    repo.commit({"guide": ["Be brief."]})
    assert faults(repo, can_review=lambda harness: False) == []
    repo.commit({FILE: repo.policy()})
    assert faults(repo, can_review=lambda harness: False) == ["harnesses"]
