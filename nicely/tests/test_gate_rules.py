"""The pure gate, rule by rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nicely.gate.rules import decide
from nicely.receipts.types import Author
from nicely.tests.rigs.cases import (
    ALICE,
    BOB,
    CI,
    FINDING,
    STRANGER,
    author,
    case,
    contest,
    filed,
    from_lines,
    review,
    sha,
)

BLOCKER = review(finds=[FINDING])


def rules(*receipts, **options):
    return [problem.rule for problem in decide(case(*receipts, **options)).problems]


def resolving(commits="ab", **fields):
    return review(commits, **{"resolves": [FINDING], "saw": [BLOCKER]} | fields)


@pytest.mark.parametrize(
    ("fields", "rule", "field"),
    [
        ({"base": sha("other")}, "review-stale", "base"),
        ({"tree": sha("other")}, "review-stale", "commits"),
        ({"commits": "b"}, "review-stale", "commits"),
        ({"rubrics_digest": "0" * 64}, "review-stale", "rubrics"),
        ({"context_digest": "0" * 64}, "review-stale", "context"),
        ({"completed": False}, "review-incomplete", "completed"),
        ({"shortfalls": ["A document is missing."]}, "review-incomplete", "context"),
        ({"rubrics": ["correctness", "tests"]}, "review-incomplete", "verdicts"),
        ({"source": "fork"}, "review-incomplete", "source"),
        ({"source": "resume"}, "review-incomplete", "source"),
        ({"session": "wrote-a"}, "reviewer-is-author", "reviewer"),
        ({"by": STRANGER}, "reviewer-unauthorized", "key"),
        ({"harness": "shell"}, "reviewer-unauthorized", "harness"),
    ],
)
def test_a_flawed_review_names_its_field_and_supersedes_nothing(fields, rule, field):
    flawed = review(**fields, saw=[review()])
    assert [(p.rule, p.field) for p in decide(case(flawed)).problems] == [(rule, field)]
    assert decide(case(flawed, review())).review == review()


def test_the_later_counting_review_is_the_one_reported():
    later = review(session="second", saw=[review()])
    assert decide(case(later, review())).review == later


def test_a_carried_author_cannot_review_even_if_its_own_receipt_is_gone():
    carried = [Author(session="reviewer", harness="claude", key=ALICE.key)]
    assert rules(author("b", replaces="x", carried=carried), review()) == ["reviewer-is-author"]


def test_an_author_whose_receipt_arrived_after_the_rewrite_is_still_an_author():
    chain = author("b", replaces="x"), author("x", replaces="y"), author("y", "reviewer")
    assert rules(*chain, review()) == ["reviewer-is-author"]


def test_taken_survives_later_rewrites():
    assert decide(case(author("b", replaces="x"), author("x", replaces="y"))).case.taken == [
        sha("b")
    ]


def test_distinct_keys_needs_a_review_only_key_that_wrote_nothing():
    assert rules(review(by=CI), distinct_keys=True) == []
    assert rules(review(by=BOB), distinct_keys=True) == ["reviewer-unauthorized"]
    assert rules(author("a", by=CI), review(by=CI), distinct_keys=True) == ["reviewer-is-author"]


def test_distinct_harness_needs_one_that_wrote_nothing():
    assert rules(review(harness="codex"), distinct_harness=True) == []
    denied = decide(case(review(harness="claude"), distinct_harness=True)).problems
    assert [(p.rule, p.fix) for p in denied] == [("reviewer-unauthorized", "nicely review codex")]


def test_silence_resolves_nothing():
    assert rules(BLOCKER, review(saw=[BLOCKER])) == ["finding-open"]


def test_a_ruling_counts_only_from_a_review_that_saw_the_finding():
    assert rules(BLOCKER, resolving()) == []
    assert rules(BLOCKER, resolving(saw=[])) == ["finding-open"]


@pytest.mark.parametrize(
    "fields",
    [
        {"completed": False},
        {"session": "wrote-a"},
        {"by": STRANGER},
        {"base": sha("a"), "base_named": True},
    ],
)
def test_only_a_counting_review_resolves(fields):
    assert rules(BLOCKER, resolving(**fields), review(saw=[BLOCKER])) == ["finding-open"]


def test_another_key_resolves_only_after_the_tree_has_changed():
    assert rules(BLOCKER, resolving(by=BOB)) == ["finding-open"]
    assert rules(BLOCKER, resolving("abc", by=BOB), commits="abc") == []


def test_an_empty_commit_is_no_change():
    same_tree = resolving("abc", by=BOB, tree=sha("tree b"))
    assert rules(BLOCKER, same_tree, commits="abc", tree="b") == ["finding-open"]


def test_undoing_the_fix_reopens_the_finding():
    last = review("abcd", tree=sha("tree b"))
    assert rules(BLOCKER, resolving("abc"), last, commits="abcd", tree="b") == ["finding-open"]


def test_a_rebase_keeps_a_ruling_unless_it_drops_the_fix():
    old = [*map(author, "abc"), BLOCKER, resolving("abc"), author("x", replaces="a"), review("xy")]
    assert rules(*old, author("y", replaces="bc"), commits="xy") == []
    assert rules(*old, author("y", replaces="b", drops="c"), commits="xy") == ["finding-open"]


def test_a_review_that_upholds_outweighs_one_that_it_did_not_see():
    assert rules(BLOCKER, resolving(), review(upholds=[FINDING], saw=[BLOCKER])) == ["finding-open"]


def test_findings_of_a_review_that_does_not_count_stay_open_unless_its_key_is_unknown():
    assert rules(review(finds=[FINDING], completed=False), review()) == ["finding-open"]
    assert rules(review(finds=[FINDING], by=STRANGER), review()) == []


def test_the_policy_sets_the_confidence_that_blocks():
    assert rules(BLOCKER, min_confidence=0.5) == ["finding-open"]
    assert rules(BLOCKER, min_confidence=0.6) == []


def test_a_contest_holds_the_gate_until_that_very_contest_is_ruled_on():
    mine, bobs = contest(), contest(by=BOB)
    assert rules(BLOCKER, mine, resolving(saw=[BLOCKER, mine])) == ["contest-open"]
    answered = resolving(upholds=[mine], saw=[BLOCKER, mine, bobs])
    assert rules(BLOCKER, mine, answered) == []
    assert rules(BLOCKER, mine, bobs, answered) == ["contest-open"]


def test_an_outsiders_contest_is_ignored():
    assert rules(review(), contest(by=STRANGER)) == []
    assert rules(review(), author("a", by=STRANGER), contest(by=STRANGER)) == ["contest-open"]


@st.composite
def passing_rounds(draw):
    """Rounds in which every receipt is needed, with or without a finding that was resolved."""
    commits = "abcde"[: draw(st.integers(2, 5))]
    signers = st.sampled_from([ALICE, BOB, STRANGER])
    needed = [author(commit, draw(st.sampled_from("xyz")), draw(signers)) for commit in commits]
    if draw(st.booleans()):
        return commits, [*needed, review(commits, by=draw(st.sampled_from([ALICE, BOB, CI])))], []
    blocker = review(commits[: draw(st.integers(1, len(commits)))], finds=[FINDING])
    return commits, [*needed, review(commits, resolves=[FINDING], saw=[blocker])], [blocker]


@settings(max_examples=300)
@given(passing_rounds(), st.data())
def test_no_pass_survives_the_loss_or_alteration_of_a_needed_receipt(drawn, data):
    commits, needed, rest = drawn
    notes = filed([*needed, *rest])
    assert decide(from_lines(notes, commits)).ok
    victim = data.draw(st.sampled_from(needed))
    line, commit = victim.line, victim.receipt.commit
    notes[commit].remove(line)
    at = data.draw(st.integers(0, len(line) - 1))
    match data.draw(st.sampled_from(["lose", "flip", "cut", "insert", "move"])):
        case "flip":
            notes[commit].append(
                line[:at] + bytes([line[at] ^ data.draw(st.integers(1, 255))]) + line[at + 1 :]
            )
        case "cut":
            notes[commit].append(line[:at] + line[at + 1 :])
        case "insert":
            notes[commit].append(line[:at] + b" " + line[at:])
        case "move":
            for other in notes:
                notes[other] += [] if victim.receipt.belongs_on(other) else [line]
    assert not decide(from_lines(notes, commits)).ok
