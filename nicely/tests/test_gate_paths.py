"""`[[paths]]`: exemptions, review counts and owners."""

import random
import subprocess

import pytest

from nicely.gate import pathspecs, policy
from nicely.gate.history import File
from nicely.gate.policy import FILE
from nicely.receipts import types
from nicely.system.errors import Unavailable
from nicely.tests.rigs.gate import ALICE, BOB, CI, Repository, finding

DOCS = {"match": ["docs/", "*.md"], "reviews": 0}
DB = {"match": ["db/"], "reviews": 2, "owners": ["bob"]}
TEXT, CODE, SCHEMA = {"docs/a": ["words"]}, {"src/a": ["code"]}, {"db/1": ["table"]}


def repository(*entries, **settings):
    return Repository({"src/old": ["old"]}, paths=entries or [DOCS, DB], **settings)


def test_exempt_paths_need_receipts_but_no_review_and_land_in_any_way():
    repo = repository()
    repo.commit(TEXT, recorded=False)
    assert repo.rules() == ["author-missing"]
    repo.record(head := repo.head)
    assert (repo.rules(), repo.verdict().claim) == ([], "exempt")
    landed = repo.land(TEXT, head), repo.land({"b.md": ["squashed"]})
    assert repo.audit(head, *landed, repo.land(CODE)) == ["exempt"] * 3 + ["gap"]


@pytest.mark.parametrize(
    "steps",
    [
        [TEXT | CODE],
        [TEXT | CODE, {"src/a": None}],
        [{"src/old": None, "docs/old": ["old"]}],
        [{"db/notes.md": ["words"]}],
        *([{path: ["words"]}] for path in ("AGENTS.md", "docs/claude.MD", "docs/.nicely.toml")),
        *([{path: ["words"]}] for path in (".github/workflows/a.md", ".claude/skills/x/y.md")),
    ],
    ids=lambda steps: " then ".join(",".join(edits) for edits in steps),
)
def test_these_are_not_exempt(steps):
    repo = repository()
    for edits in steps:
        repo.commit(edits)
    assert "review-missing" in repo.rules()


def test_neither_the_policy_nor_a_context_document_is_ever_exempt():
    everything = [{"match": ["."], "reviews": 0}]
    repo = Repository({"STYLE": ["tidy"]}, paths=everything, context=["STYLE"])
    for edits in ({"STYLE": ["loose"]}, {FILE: repo.policy()}):
        repo.commit(edits, on=repo.trunk)
        assert repo.rules() == ["review-missing"]


def test_a_branch_cannot_exempt_itself_nor_can_a_later_policy_cover_a_gap():
    repo = Repository()
    gap = repo.land(TEXT)
    repo.commit({FILE: repo.policy(paths=[DOCS])})
    repo.commit({"docs/b": ["words"]})
    assert repo.rules() == ["review-missing"]
    repo.land({FILE: repo.policy(paths=[DOCS])})
    assert repo.audit(gap) == ["gap"] and not repo.verdict(gap).ok


@pytest.mark.parametrize(("target", "rule"), [("b", None), ("../db/1", "owner-missing")])
def test_a_link_counts_for_its_target_too(target, rule):
    repo = repository()
    entries = repo.objects.trees[repo.history.tree(repo.commit({"docs/link": [target]}))]
    entries["docs/link"] = File(entries["docs/link"].id, 0o120000)
    content = repo.history.content
    repo.history.content = lambda file, limit: content(file, limit).removesuffix(b"\n")
    assert repo.rules()[-1:] == ([rule] if rule else [])


def test_an_open_finding_holds_an_exempt_branch():
    repo = repository()
    repo.commit(TEXT)
    repo.review(finds=[finding()])
    repo.commit({"docs/b": ["more"]})
    assert repo.rules() == ["finding-open"]


def test_reviews_must_be_by_different_sessions_and_one_by_an_owner():
    repo = repository()
    repo.commit(SCHEMA | CODE)
    first = repo.review()
    repo.review(changed={"session": first.receipt.session})
    assert repo.rules() == ["reviews-too-few", "owner-missing"]
    repo.review(by=BOB, changed={"completed": False})
    repo.review(by=CI)
    assert repo.rules() == ["owner-missing"]
    repo.review(by=BOB)
    assert repo.rules() == []
    assert repo.audit(repo.land(SCHEMA | CODE)) == ["landed"]


def test_a_landing_with_too_few_reviews_is_a_gap():
    repo = repository()
    repo.commit(SCHEMA)
    repo.review(by=BOB)
    assert repo.audit(repo.land(SCHEMA)) == ["gap"]


def test_each_round_of_a_chain_needs_what_its_own_paths_ask():
    repo = repository()
    for edits, keys in ((CODE, [ALICE]), (SCHEMA, [ALICE, BOB]), ({"src/b": ["more"]}, [ALICE])):
        repo.commit(edits)
        for key in keys:
            assert repo.rules() != []
            repo.review(by=key)
        assert repo.rules() == []
    assert [len(round.reviews) for round in repo.verdict().rounds] == [1, 2, 1]
    head = repo.head
    repo.land({FILE: repo.policy(paths=[{"match": ["src/a"], "owners": ["bob"]}])})
    assert repo.rules(head) == ["review-stale", "owner-missing"]


def test_a_path_that_no_review_lists_counts_for_every_round():
    repo = repository()
    repo.commit(CODE)
    repo.review()
    repo.commit(SCHEMA)
    honest, _ = repo.review(file=False)
    said = honest.receipt.circumstances
    repo.review(changed={"circumstances": said.model_copy(update={"changed": said.excluded})})
    assert repo.rules() != []


def test_with_distinct_keys_an_owner_reviews_beside_the_review_only_key():
    repo = repository({"match": ["db/"], "owners": ["alice"]}, distinct_keys=True)
    repo.commit(SCHEMA)
    repo.review(by=ALICE)
    assert repo.rules() != []
    repo.review(by=CI)
    assert repo.rules() == []


def test_a_policy_whose_owners_are_all_gone_can_still_be_mended():
    owned = [{"match": [FILE, "db/"], "owners": ["gone"]}]
    repo = repository(*owned)
    repo.commit(SCHEMA)
    assert "`gone` (not in [reviewers])" in repo.verdict().problems[-1].message
    repo.commit({FILE: repo.policy()}, on=repo.trunk)
    repo.review()
    assert repo.rules() == []


def test_a_policy_in_a_subfolder_gets_a_message():
    repo = Repository({f"src/{FILE}": ["carry_approval = true"]})
    repo.commit({"src/deep/a": ["code"]})
    assert f"src/{FILE} has no effect" in repo.verdict().notices[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[paths]\nmatch = ["a"]', "double brackets"),
        ('[[paths]]\nmatch = "a"', "paths.0.match: Input should be a valid list"),
        ('[[paths]]\nmatch = ["a"]\nowner = ["b"]', "did you mean `owners`"),
        ('[[paths]]\nmatch = ["a"]\ncarry_approval = true', "move it above the first table"),
        ('[[paths]]\nmatch = ["a"]\nreviews = 0\nowners = ["b"]', "`owners` needs a review"),
        ('[[paths]]\nmatch = ["a"]\nreviews = -1', "paths.0.reviews"),
        ("[[paths]]\nreviews = 0", "paths.0.match"),
        *(
            (f"[[paths]]\nmatch = ['{spec}']", repr(spec))
            for spec in ("/a", "!a", "a\\b", "*/", "")
        ),
    ],
)
def test_a_mistyped_entry_is_named(text, said):
    with pytest.raises(Unavailable) as caught:
        policy.parse(text.encode(), "here")
    assert said in caught.value.message


def test_pathspecs_match_what_git_matches(tmp_path):
    files = ["a", "a.md", "b/a", "b/a.md", "b/c/a", "bc/[a]", "bc/é", "B/x", "c/b/a.py"]
    chance = random.Random(1)
    parts = ["a", "b", "c", "/", "/", "*", "**", "?", "??", ".md", "[ab]", "[^a]", "[a]", "B", "./"]
    specs = {"".join(chance.choices(parts, k=chance.randint(1, 4))) for _ in range(300)}

    def git(*args, **options):
        return subprocess.check_output(["git", "-C", tmp_path, *args], text=True, **options)

    git("init", "-q")
    git("update-index", "--index-info", input="".join(f"100644 {'1' * 40}\t{f}\n" for f in files))
    matched = 0
    for spec in sorted({*specs, ".", "b", "b/", "bc/[a]"}):
        try:
            table = pathspecs.Table([(pathspecs.normal(spec), True)])
        except ValueError:
            continue
        ours = {file for file in files if any(table.matching(file))}
        assert ours == set(git("ls-files", "-z", "--", spec).split("\0")) - {""}, spec
        matched += bool(ours)
    assert matched > 30


@pytest.mark.parametrize(("amended", "rules"), [(False, []), (True, ["finding-open"])])
def test_every_clone_agrees_on_a_resolved_finding_of_an_exempt_branch(amended, rules):
    repo = repository()
    start, blocked = repo.trunk, repo.commit(TEXT)
    repo.review(finds=[bug := finding(path="docs/a", line=1)])
    fix = {"on": start, "replaces": [blocked]} if amended else {}
    repo.commit({"docs/a": ["better words"]}, **fix)
    repo.review(resolves=[bug])
    repo.commit({"docs/b": ["more"]})
    assert repo.rules() == repo.rules(history=repo.fresh_clone(repo.head)) == rules
    repo.review(resolves=[bug] * amended)
    assert repo.rules() == repo.rules(history=repo.fresh_clone(repo.head)) == []


@pytest.mark.parametrize(("fixed_first", "state"), [(False, "exempt"), (True, "gap")])
def test_an_exempt_landing_undoes_a_fix_only_if_the_fix_came_first(fixed_first, state):
    repo = repository()
    start = repo.land({"docs/a": ["words", "warning"]})
    repo.commit(CODE, on=repo.history.parents(start)[0])
    repo.review(finds=[bug := finding()])
    fixed = repo.commit({"docs/a": ["warning"]})
    if fixed_first:
        repo.review(fixed, resolves=[bug])
    landed = repo.land(TEXT)
    repo.review(fixed, resolves=[bug] * (not fixed_first))
    assert repo.audit(landed) == [state]


def test_an_owner_who_is_no_approver_adds_nothing_to_the_count():
    repo = repository({"match": ["db/"], "reviews": 2, "owners": ["alice"]}, distinct_keys=True)
    repo.commit(SCHEMA)
    repo.review(by=ALICE)
    repo.review(by=CI)
    assert repo.rules() == ["reviews-too-few"]


def test_a_round_whose_list_of_paths_was_cut_needs_what_the_whole_branch_does(monkeypatch):
    monkeypatch.setattr(types, "_MOST_PATHS", 1)
    repo = repository()
    repo.commit(SCHEMA)
    repo.review(), repo.review(by=BOB)
    repo.commit({"a": ["listed first"], "db/1": ["another table"]})
    repo.review()
    assert repo.rules() == ["reviews-too-few", "owner-missing"]


def test_a_lower_round_whose_list_was_cut_cannot_hide_a_path_that_a_higher_one_has(monkeypatch):
    monkeypatch.setattr(types, "_MOST_PATHS", 1)
    repo = Repository()
    repo.commit({"a": ["listed first"]} | SCHEMA)
    repo.review()
    head = repo.commit({"db/1": ["another table"]})
    repo.review(), repo.review(by=BOB)
    repo.land({FILE: repo.policy(paths=[DB])})
    assert "review-stale" in repo.rules(head)


def test_the_policy_needs_its_owner_while_that_key_is_there():
    repo = repository({"match": [FILE], "owners": ["bob"]})
    repo.commit({FILE: repo.policy()})
    repo.review()
    assert repo.rules() == ["owner-missing"]


def test_a_merge_that_drops_what_one_side_brought_from_trunk_is_not_exempt():
    repo = repository()
    words = repo.commit(TEXT)
    repo.commit(on=words, merging=[repo.land(CODE)])
    assert "review-missing" in repo.rules()


@pytest.mark.parametrize(
    ("carry", "own", "extra", "excused"),
    [
        (True, TEXT, {}, True),
        (False, TEXT, {}, False),
        (True, SCHEMA, {}, False),
        (True, TEXT, {"docs/b": ["slipped in"]}, False),
    ],
)
def test_an_update_from_trunk_needs_no_receipt_if_clean_exempt_and_carried(
    carry, own, extra, excused
):
    repo = repository(carry_approval=carry)
    tip = repo.commit(own)
    repo.commit(CODE | extra, on=tip, merging=[repo.land(CODE)], recorded=False)
    assert ("author-missing" not in repo.rules()) == excused


def test_a_merge_of_unreviewed_code_is_not_exempt_because_trunk_only_gained_words():
    repo = repository()
    unreviewed = repo.commit(CODE)
    repo.land(TEXT)
    assert repo.audit(repo.land(CODE, unreviewed)) == ["gap"]
