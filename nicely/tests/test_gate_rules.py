"""The gate in memory, rule by rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nicely.gate.verdict import Action, Remedy
from nicely.tests.rigs.gate import ALICE, BOB, BUG, CI, STRANGER, Repository, written

OTHER = "0" * 40


@pytest.fixture
def repo():
    return written()


@pytest.fixture
def blocked(repo):
    repo.blocker = repo.review(finds=[BUG])
    return repo


@pytest.mark.parametrize(
    ("changed", "rule", "field"),
    [
        ({"base": OTHER}, "review-stale", "base"),
        ({"tree": OTHER}, "review-stale", "commits"),
        ({"commits": "only head"}, "review-stale", "commits"),
        ({"rubrics_digest": "0" * 64}, "review-stale", "rubrics"),
        ({"context_digest": "0" * 64}, "review-stale", "context"),
        ({"completed": False}, "review-incomplete", "completed"),
        ({"shortfalls": ["A document is missing."]}, "review-incomplete", "context"),
        ({"rubrics": ["correctness", "tests"]}, "review-incomplete", "verdicts"),
        ({"rubrics": []}, "review-incomplete", "verdicts"),
        ({"excerpt_of": "0" * 64}, "review-incomplete", "excerpt"),
        ({"circumstances": "a part"}, "review-incomplete", "part"),
        ({"source": "fork"}, "review-incomplete", "source"),
        ({"source": "resume"}, "review-incomplete", "source"),
        ({"session": "wrote-a"}, "reviewer-is-author", "reviewer"),
        ({"key": STRANGER.key}, "reviewer-unauthorized", "key"),
        ({"harness": "shell"}, "reviewer-unauthorized", "harness"),
    ],
)
def test_a_flawed_review_names_its_field_and_supersedes_nothing(repo, changed, rule, field):
    good, entries = repo.review(file=False)
    special = {
        "commits": [repo.b],
        "circumstances": good.receipt.circumstances.model_copy(update={"part": ["a"]}),
    }
    changed = {name: special.get(name, value) for name, value in changed.items()}
    repo.add_review(good, changed | {"saw": [good.id]}, STRANGER if "key" in changed else ALICE)
    assert [(p.rule, p.field) for p in repo.verdict().problems] == [(rule, field)]
    assert not repo.verdict().counts
    repo.history.add(entries)
    assert repo.verdict().review == good and repo.verdict().ok


def test_every_commit_needs_an_author_and_head_a_review(repo):
    by_hand = repo.commit({"c": ["three"]}, recorded=False)
    problems = repo.verdict().problems
    assert [(p.rule, p.commit) for p in problems] == [
        ("author-missing", by_hand),
        ("review-missing", by_hand),
    ]


def test_the_later_counting_review_is_the_one_reported(repo):
    repo.review()
    later = repo.review()
    assert repo.verdict().review == later


def test_a_carried_author_cannot_review_even_if_its_own_receipt_is_gone(repo):
    repo.record(repo.b, carried=[{"session": "earlier", "harness": "claude", "key": ALICE.key}])
    repo.review(changed={"session": "earlier"})
    assert repo.rules() == ["reviewer-is-author"]


@pytest.mark.parametrize("link", ["replaces", "resembles"])
def test_an_author_whose_receipt_arrived_after_the_rewrite_is_still_an_author(repo, link):
    repo.commit({"a": ["again"]}, on=repo.trunk, replaces=[repo.b])
    repo.record(repo.b, **{link: [OTHER]})
    repo.review(changed={"session": "earlier"})
    assert repo.rules() == []
    repo.record(OTHER, session="earlier")
    assert repo.rules() == ["reviewer-is-author"]


def test_what_only_resembles_a_blocked_commit_has_its_authors_and_not_its_finding(blocked):
    blocked.commit({"b": ["other"]}, on=blocked.trunk, resembles=[blocked.a, blocked.b])
    assert "wrote-a" in {author.session for author in blocked.verdict().case.authors}
    assert blocked.rules() == ["review-missing"]


def test_a_commit_that_is_only_partly_recorded_edits_must_be_taken(repo):
    head = repo.commit({"c": ["three"]}, role="editor", partial=True, replaces=[OTHER])
    repo.review()
    assert (repo.rules(), repo.verdict().case.taken) == (["author-missing"], [])
    repo.record(head, session="taker", role="taker")
    assert (repo.rules(), repo.verdict().case.taken) == ([], [head])


@pytest.mark.parametrize("own_clone", [False, True])
def test_a_takers_key_and_harness_may_review_unless_it_may_have_written(own_clone):
    repo = Repository(distinct_keys=True, distinct_harness=True)
    carried = [{"session": "taker", "harness": "codex", "key": CI.key}] * own_clone
    repo.commit(
        {"a": ["one"]}, session="taker", by=CI, role="taker", harness="codex", carried=carried
    )
    repo.review(by=CI)
    assert repo.rules() == ["reviewer-is-author", "reviewer-unauthorized"] * own_clone


def test_taken_survives_later_rewrites(repo):
    repo.record(repo.b, replaces=[OTHER])
    head = repo.commit({"b": ["again"]}, on=repo.a, replaces=[repo.b])
    assert repo.verdict().case.taken == [head]


@pytest.mark.parametrize(
    ("reviewer", "author", "rules"),
    [(CI, ALICE, []), (BOB, ALICE, ["reviewer-unauthorized"]), (CI, CI, ["reviewer-is-author"])],
)
def test_distinct_keys_needs_a_review_only_key_that_wrote_nothing(reviewer, author, rules):
    repo = written(distinct_keys=True)
    repo.record(repo.a, by=author)
    repo.review(by=reviewer)
    assert repo.rules() == rules


def test_distinct_harness_needs_one_that_wrote_nothing():
    repo = written(distinct_harness=True)
    repo.review(changed={"harness": "claude"})
    (problem,) = repo.verdict().problems
    assert problem.rule == "reviewer-unauthorized"
    assert problem.remedy == Remedy(Action.REVIEW, harnesses=("codex", "claude"))
    repo.review()
    assert repo.rules() == []


def test_silence_resolves_nothing(blocked):
    blocked.review()
    assert blocked.rules() == ["finding-open"]


def test_a_ruling_counts_only_from_a_review_that_saw_the_finding(blocked):
    blocked.review(resolves=[BUG], changed={"saw": []})
    assert blocked.rules() == ["finding-open"]
    blocked.review(resolves=[BUG])
    assert blocked.rules() == []


@pytest.mark.parametrize("flaw", ["incomplete", "by an author", "by a stranger", "narrowed"])
def test_only_a_counting_review_resolves(blocked, flaw):
    changed = {
        "incomplete": {"completed": False},
        "by an author": {"session": "wrote-a"},
        "narrowed": {"base": blocked.a, "base_named": True},
    }.get(flaw)
    blocked.review(resolves=[BUG], by=ALICE if changed else STRANGER, changed=changed)
    blocked.review()
    assert blocked.rules() == ["finding-open"]


@pytest.mark.parametrize(
    ("edits", "rules"),
    [
        (None, ["finding-open"]),
        ({}, ["finding-open"]),
        ({"b": ["  b u g", ""]}, ["finding-open"]),
        ({"blank": ["", " "]}, ["finding-open"]),
        ({"b": ["mended"]}, []),
    ],
    ids=["no commit", "an empty commit", "whitespace", "a blank file", "a change"],
)
def test_another_key_resolves_only_after_the_code_has_changed(blocked, edits, rules):
    if edits is not None:
        blocked.commit(edits)
    blocked.review(resolves=[BUG], by=BOB)
    assert blocked.rules() == rules
    if rules:
        blocked.review(resolves=[BUG])
    verdict = blocked.verdict()
    assert verdict.ok and [t.id for t in verdict.resolved_unchanged] == [BUG.id] * len(rules)


FIXES = {
    "a line is back": (["x", "bug", "y", "z"], ["x", "y", "z"], ["x", "y", "z", "bug", "more"]),
    "a guard is gone": (["x", "y"], ["x", "y", "log", "guard"], ["first", "x", "y", "log"]),
    "the order is back": (["b", "a", "z"], ["a", "b", "z"], ["b", "a", "z", "more"]),
    "the indentation is back": (["if", "  b"], ["if", "b"], ["first", "if", "  b"]),
    "the file is back": (["}"], ["}", "}"], ["}"]),
}


@pytest.mark.parametrize("how", FIXES)
def test_a_ruling_lapses_when_the_fix_is_undone_and_only_then(repo, how):
    flawed, fixed, undone = FIXES[how]
    repo.commit({"b": flawed})
    repo.review(finds=[BUG])
    repo.commit({"b": fixed})
    repo.review(resolves=[BUG])
    kept = repo.commit({"b": ["above", *fixed], "a": ["two"]})
    assert repo.rules() == ["review-missing"]
    repo.review()
    repo.commit({"b": undone})
    assert repo.rules() == ["review-missing", "finding-open"]
    repo.review()
    for head, rules in ((kept, []), (repo.head, ["finding-open"])):
        assert repo.rules(head) == repo.rules(head, history=repo.fresh_clone(head)) == rules


def test_a_rebase_keeps_a_ruling_unless_it_drops_the_fix(blocked):
    repo = blocked
    fix = repo.commit({"b": ["mended"]})
    repo.review(resolves=[BUG])
    repo.trunk = repo.commit({"other": ["trunk"]}, on=repo.trunk)
    repo.commit({"a": ["one"], "b": ["mended"]}, replaces=[repo.a, repo.b, fix])
    assert repo.rules() == ["review-missing"]
    # A clone that never had the old commits cannot tell, so its reviewer is asked again.
    assert repo.rules(history=repo.fresh_clone(repo.head)) == ["review-missing", "finding-open"]
    repo.review()
    assert repo.rules(history=repo.fresh_clone(repo.head)) == []
    repo.commit({"b": ["bug, reworded"]}, on=repo.trunk, replaces=[repo.b], drops=[fix])
    assert repo.rules() == ["review-missing", "finding-open"]


def test_a_review_that_upholds_outweighs_one_that_it_did_not_see(blocked):
    _, upheld = blocked.review(upholds=[BUG], file=False)
    blocked.review(resolves=[BUG])
    assert blocked.rules() == []
    blocked.history.add(upheld)
    assert blocked.rules() == ["finding-open"]


def test_upholding_on_older_code_does_not_reopen_the_branch_that_fixed_it(blocked):
    fixed = blocked.commit({"b": ["mended"]})
    blocked.review(resolves=[BUG])
    blocked.review(blocked.b, upholds=[BUG])
    assert (blocked.rules(fixed), blocked.rules(blocked.b)) == ([], ["finding-open"])


def test_findings_of_a_review_that_does_not_count_stay_open_unless_its_key_is_unknown(repo):
    repo.review()
    repo.review(finds=[BUG], by=STRANGER)
    assert repo.rules() == []
    repo.review(finds=[BUG], changed={"completed": False})
    assert repo.rules() == ["finding-open"]


@pytest.mark.parametrize(("threshold", "rules"), [(0.5, ["finding-open"]), (0.6, [])])
def test_the_policy_sets_the_confidence_that_blocks(threshold, rules):
    repo = written(min_confidence=threshold)
    repo.review(finds=[BUG])
    assert repo.rules() == rules


def test_a_contest_holds_the_gate_until_that_very_contest_is_ruled_on(blocked):
    mine = blocked.contest(BUG)
    blocked.review(resolves=[BUG])
    assert blocked.rules() == ["contest-open"]
    blocked.review(upholds=[mine])
    assert blocked.rules() == []
    blocked.contest(BUG, by=BOB)
    assert blocked.rules() == ["contest-open"]


def test_an_outsiders_contest_is_ignored(repo):
    repo.review()
    repo.contest(BUG, by=STRANGER)
    assert repo.rules() == []
    repo.record(repo.a, by=STRANGER)
    assert repo.rules() == ["contest-open"]


@settings(max_examples=300)
@given(st.integers(1, 4), st.booleans(), st.data())
def test_no_pass_survives_the_loss_or_alteration_of_a_needed_receipt(commits, was_blocked, data):
    repo, needed = Repository(), []
    for number in range(commits):
        repo.commit({"b": [f"line {number}"]}, recorded=False)
        needed.append(repo.record(repo.head, by=data.draw(st.sampled_from([ALICE, STRANGER]))))
        if was_blocked and number == 0:
            repo.review(finds=[BUG])
    needed.append(repo.review(resolves=[BUG] * was_blocked))
    assert repo.rules() == []
    victim = data.draw(st.sampled_from(needed))
    line, note = victim.line, repo.history.notes[victim.receipt.commit]
    note.remove(line)
    at = data.draw(st.integers(0, len(line) - 1))
    match data.draw(st.sampled_from(["lose", "flip", "cut", "insert", "move"])):
        case "flip":
            note.add(
                line[:at] + bytes([line[at] ^ data.draw(st.integers(1, 255))]) + line[at + 1 :]
            )
        case "cut":
            note.add(line[:at] + line[at + 1 :])
        case "insert":
            note.add(line[:at] + b" " + line[at:])
        case "move":
            for other in repo.history.notes.values():
                other |= set() if other is note else {line}
    assert repo.rules() != []
