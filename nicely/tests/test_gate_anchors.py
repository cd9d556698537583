"""Which commits a finding is anchored on, and which other branches it therefore holds."""

import pytest

from nicely.gate import filing
from nicely.receipts import lines
from nicely.receipts.types import Anchor
from nicely.tests.rigs.gate import ALICE, BOB, BUG, STRANGER, Repository, finding, written


def is_held(repo, head=None, **options):
    return "finding-open" in repo.rules(head, **options)


@pytest.mark.parametrize(
    ("path", "line", "positions"),
    [
        ("b", 1, [1]),
        ("b", None, [1, 2]),
        ("b", 9, [1, 2]),
        ("z", 1, [0, 1, 2]),
        (None, None, [0, 1, 2]),
    ],
)
def test_a_finding_is_anchored_on_its_line_or_else_its_file_or_else_the_round(
    path, line, positions
):
    repo, found = written(), finding(path=path, line=line)
    commits = [repo.a, repo.b, repo.commit({"b": ["bug", "more"]})]
    review = repo.review(finds=[found]).receipt
    assert review.anchor(found.id) == [commits[position] for position in positions]


@pytest.mark.parametrize("line", [1, None])
def test_an_anchor_follows_a_file_that_was_renamed(line):
    repo, found = written(), finding(path="c", line=line)
    renaming = repo.commit({"b": None, "c": ["bug"]})
    assert repo.review(finds=[found]).receipt.anchor(found.id) == [repo.b, renaming]


def test_a_merge_is_not_the_anchor_of_a_line_that_it_only_brought_along():
    repo = written()
    repo.commit({"c": ["three"]}, on=repo.a)
    repo.commit({"b": ["bug"]}, merging=[repo.b])
    assert repo.review(finds=[BUG]).receipt.anchor(BUG.id) == [repo.b]


def test_a_finding_holds_the_branches_that_contain_its_anchor_and_no_others():
    repo = written()
    repo.commit({"c": ["three"]})
    repo.review(finds=[BUG, finding(path="c")])
    sibling = repo.commit({"b": ["reworded"]}, on=repo.b)
    assert [tracked.id for tracked in repo.verdict(sibling).open_findings] == [BUG.id]
    assert not is_held(repo, repo.a)


def test_a_finding_that_was_filed_without_its_round_still_holds_its_anchor():
    repo = written()
    repo.commit({"c": ["three"]})
    review, _ = repo.review(finds=[BUG], file=False)
    repo.history.add(filing.bare_entries(review, ALICE))
    assert is_held(repo, repo.b) and not is_held(repo, repo.a)


def test_leaving_out_the_anchor_leaves_out_the_finding():
    repo = written()
    repo.review(finds=[BUG])
    repo.commit({"a": ["again"]}, on=repo.trunk, replaces=[repo.a], drops=[repo.b])
    assert not is_held(repo)


def test_leaving_out_a_whole_round_of_version_1_leaves_out_its_findings():
    repo = written()
    repo.review_in_version_1(finds=[BUG])
    repo.commit({"c": ["three"]}, on=repo.trunk, drops=[repo.a, repo.b])
    assert not is_held(repo)


def test_a_finding_on_a_squash_holds_the_commit_that_its_line_came_from():
    repo = written()
    repo.commit({"a": ["one"], "b": ["bug"]}, on=repo.trunk, replaces=[repo.a, repo.b])
    repo.review(finds=[BUG])
    assert is_held(repo, repo.commit({"b": ["reworded"]}, on=repo.b))
    assert not is_held(repo, repo.commit({"a": ["reworded"]}, on=repo.a))


@pytest.mark.parametrize(
    ("copied", "held"), [(["bug", "worse", "more"], True), (["bug"], False), (["worse"], False)]
)
def test_a_finding_holds_a_branch_that_makes_all_of_the_same_change(copied, held):
    repo = Repository()
    repo.commit({"b": ["bug", "worse"]})
    repo.review(finds=[BUG])
    repo.commit({"b": copied}, on=repo.trunk)
    assert is_held(repo) == held


@pytest.mark.parametrize("key", [ALICE, STRANGER], ids=["enrolled", "not enrolled"])
def test_a_block_holds_the_very_same_change_even_if_it_only_reorders_lines(key):
    repo = Repository({"b": ["check", "use"]})
    blocked = repo.commit({"b": ["use", "check"]})
    repo.review(finds=[BUG], by=key)
    repo.commit({"b": ["use", "check"]}, on=repo.trunk)
    assert is_held(repo) == (key is ALICE)
    assert repo.verdict().round.twins == [blocked] * (key is ALICE)


@pytest.mark.parametrize("key", [ALICE, STRANGER], ids=["enrolled", "not enrolled"])
def test_only_an_enrolled_key_can_say_that_a_commit_holds_blocked_code(key):
    repo = written()
    repo.review(finds=[BUG])
    other = repo.commit({"c": ["three"]}, on=repo.trunk)
    anchor = Anchor(commit=other, key=key.key, anchor=repo.b, first=repo.a, marks=[])
    repo.history.add({other: {lines.sign(anchor, key).line}})
    assert is_held(repo) == (key is ALICE)


def test_a_squash_of_a_blocked_round_is_held_and_told_what_an_earlier_review_found():
    repo = Repository({"b": ["check", "use"]})
    repo.commit({"b": ["use", "check"]})
    repo.review(finds=[found := finding(path="b")])
    repo.commit({"c": ["three"]})
    repo.review(upholds=[found])
    repo.commit(repo.files(), on=repo.trunk)
    assert [tracked.finding for tracked in repo.verdict().open_findings] == [found]


def test_upholding_anchors_a_finding_afresh_and_takes_its_text_along():
    repo = written()
    repo.review(finds=[BUG])
    repo.commit({"c": ["three"]}, on=repo.trunk)
    copy = repo.commit({"b": ["bug"]})
    review = repo.review(upholds=[BUG]).receipt
    assert (review.anchor(BUG.id), review.upheld) == ([copy], [BUG])


def test_upholding_also_anchors_on_a_commit_that_reworded_the_blocked_line():
    repo = written()
    repo.review(finds=[BUG])
    reworded = repo.commit({"b": ["bug, reworded"]})
    assert repo.review(upholds=[BUG]).receipt.anchor(BUG.id) == [repo.b, reworded]


def test_upholding_without_some_old_commits_anchors_on_every_commit_to_the_file():
    repo, found = written(), finding(path="b")
    lost = repo.commit({"b": ["bug", "worse"]})
    repo.review(finds=[found])
    rewrite = repo.commit({"b": ["bug", "reworded"]}, on=repo.b, replaces=[lost])
    repo.history = repo.fresh_clone(rewrite)
    assert repo.review(upholds=[found]).receipt.anchor(found.id) == [repo.b, rewrite]


FIXES = {
    "removal": (["start", "bug"], ["start"]),
    "guard": (["start", "bug"], ["start", "bug", "guard"]),
    "one of two copies": (["start", "pay", "pay"], ["start", "pay"]),
    "a distant copy": (["pay", "start", "pay", "end"], ["pay", "start", "end"]),
    "order": (["use", "check"], ["check", "use"]),
    "indentation": (["if ok:", "pay"], ["if ok:", "    pay"]),
}


@pytest.mark.parametrize("place", [("b", 2), (None, None)], ids=["placed", "unplaced"])
@pytest.mark.parametrize(("blocked", "fixed"), FIXES.values(), ids=FIXES)
def test_reverting_a_fix_that_has_landed_brings_the_finding_back(blocked, fixed, place):
    repo = Repository()
    repo.commit({"b": blocked})
    repo.review(finds=[found := finding("Bug", *place)])
    repo.commit({"b": fixed})
    repo.review(resolves=[found])
    repo.land({"b": fixed})
    assert repo.rules() == []
    repo.commit({"b": blocked})
    assert is_held(repo)


def test_reverting_a_landed_fix_in_another_file_brings_the_finding_back():
    repo = Repository({"caller": ["call"]})
    repo.commit({"b": ["bug"]})
    repo.review(finds=[BUG])
    repo.commit({"caller": ["guard", "call"]})
    repo.review(resolves=[BUG])
    repo.land({"b": ["bug"], "caller": ["guard", "call"]})
    repo.commit({"caller": ["call"]})
    assert is_held(repo)


def test_undoing_only_the_part_of_a_commit_that_was_the_fix_brings_the_finding_back():
    repo = Repository()
    repo.commit({"b": ["bug", "fine"]})
    repo.review(finds=[BUG])
    repo.commit({"b": ["fine", "tidy"]})
    repo.review(resolves=[BUG])
    repo.land(repo.files())
    repo.commit({"b": ["bug", "fine", "tidy"]})
    assert is_held(repo)


def test_a_blocked_change_with_no_lines_holds_its_twin():
    repo = Repository()
    repo.commit({"empty": []})
    repo.commit({"other": []})
    repo.review(finds=[finding(path="empty")])
    repo.commit({"empty": [], "other": []}, on=repo.trunk)
    assert is_held(repo)


def test_any_key_resolves_a_finding_whose_commit_has_landed_and_been_fixed():
    repo = written()
    head = repo.commit({"c": ["three"]})
    repo.review(finds=[BUG])
    repo.trunk = repo.commit({"b": ["fixed"]}, on=repo.b)
    repo.review(head, by=BOB, resolves=[BUG])
    assert not is_held(repo, head)


def test_a_blocked_change_of_order_holds_a_branch_that_types_it_again():
    repo = Repository({"b": ["check", "use"]})
    repo.commit({"b": ["use", "check"]})
    repo.review(finds=[finding(path="b", line=1)])
    repo.commit({"b": ["use", "check"], "c": ["more"]}, on=repo.trunk)
    assert is_held(repo)


def test_any_key_resolves_a_finding_whose_code_has_landed_as_a_copy_and_been_fixed():
    repo = Repository({"b": ["guard", "end"]})
    first = repo.commit({"b": ["end"]})
    repo.review(finds=[found := finding(path="b")])
    copy = repo.commit({"b": ["end"]}, on=repo.trunk, replaces=[first])
    repo.trunk = repo.commit({"b": ["guard", "end"]})
    repo.commit(on=first, merging=[copy])
    repo.review(by=BOB, resolves=[found])
    assert not is_held(repo)


def test_a_line_that_the_approved_round_keeps_is_no_sign_of_undoing_a_fix():
    repo = Repository()
    shared = repo.commit({"a": ["clean"]})
    repo.commit({"a": ["clean", "bug"]})
    vague, exact = finding("Vague", "a"), finding("Exact", "a", 2)
    repo.review(finds=[vague, exact])
    repo.commit({"a": []}, on=shared)
    repo.commit({"a": ["clean"]})
    repo.review(resolves=[vague])
    assert repo.rules() == []
