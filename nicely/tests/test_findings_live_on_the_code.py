"""A finding holds exactly the branches that have the code it is about, until that is mended."""

from nicely.tests.rigs.prepared import prepared
from nicely.tests.rigs.steps import fix_for, land, shown
from nicely.tests.rigs.variants import variants

MEND = "echo mended > bug.txt; git commit -qam Mend"


@prepared
def written(work):
    """Three commits, of which the middle one has the defect."""
    work.session("change first.txt; change bug.txt 'a BUG'; change last.txt")


@prepared
def blocked(work):
    work.session("change first.txt; change bug.txt 'a BUG'; change last.txt")
    work.review(code=1)


def assert_held_until_mended(work):
    """The reviewer is told of the finding, and the printed fix passes once the code is mended."""
    fix = fix_for(work.finish(code=1), "finding-open")
    (item,) = work.review(options="--dry-run --again").json["request"]["open"]
    assert "Marked: a BUG" in item["text"]
    work.session(MEND)
    work.nicely(fix, "--", "reviewer")
    work.finish()


@variants(
    "cut",
    {"branch": "git switch -qc part2 topic~1"},
    {
        "cherry-pick": "git switch -qc part2; git cherry-pick topic~1",
        "squash": "git switch -qc part2 topic~1; git reset -q --soft main; git commit -qm Both",
        "apply": "git switch -qc part2; git diff topic~2 topic~1 | git apply --index; "
        "git commit -qm Applied",
    },
)
def test_a_review_that_lacks_the_code_resolves_nothing(blocked, cut):
    blocked.sh("git switch -qc part1 topic~2")
    blocked.review("--approve")
    blocked.finish()
    blocked.session(cut)
    assert_held_until_mended(blocked)


@variants(
    "place",
    {"no path": "--path none", "an untouched file": "--path README"},
    {
        "a diff's prefix": "--path b/bug.txt",
        "a leading dot": "--path ./bug.txt",
        "no such file": "--path missing.txt",
        "no line": "--no-line",
    },
)
def test_a_vaguely_placed_finding_follows_a_cherry_pick(written, place):
    written.review(place, code=1)
    written.session("git switch -qc part main; git cherry-pick topic~1")
    assert_held_until_mended(written)


@variants(
    "undo",
    {"revert": "git revert --no-edit HEAD~1"},
    {
        "cherry-pick": "git cherry-pick HEAD~3",
        "retype": "change bug.txt 'a BUG'",
        "retype among other lines": "echo above > bug.txt; change bug.txt 'a BUG'",
        "drop the fix": "git rebase -q --onto HEAD~2 HEAD~1",
    },
)
def test_undoing_the_fix_reopens_the_finding(blocked, undo):
    blocked.session("git revert --no-edit HEAD~1; change more.txt")
    blocked.review()
    blocked.session(undo)
    assert_held_until_mended(blocked)


@variants("how", {"squash": "squash"}, {"merge": "merge", "rebase": "rebase"})
def test_reverting_a_landed_fix_brings_the_finding_back(blocked, how):
    blocked.session(MEND)
    blocked.review()
    land(blocked, "topic", how)
    blocked.session("git switch -qc regress; git revert --no-edit topic")
    assert "finding-open" in blocked.finish(code=1).rules


@variants(
    "look",
    {"log": "git log -1 other"},
    {"show": "git show other", "diff": "git diff main other", "nothing": "true"},
)
def test_a_glance_and_a_common_line_bring_no_author_and_no_finding(work, look):
    work.session("git switch -qc other; echo 'import os' > theirs.py; change theirs.py 'a BUG'")
    work.review(code=1)
    work.sh("git switch -q topic")
    me = work.session(f"{look}; echo 'import os' > mine.py; change mine.py 'print(os.sep)'")
    report = work.finish(code=1)
    assert report.rules == {"review-missing"}
    assert [author["session"] for author in report.json["authors"]] == [me]


@prepared
def two_keys(work):
    work.sh("git switch -q main")
    work.using(XDG_CONFIG_HOME=work.path.parent / "second").nicely("trust second")
    work.sh("git commit -qam Enrol; git push -q; git switch -qC topic")
    work.session("change bug.txt 'a BUG'")
    work.review(code=1)


@variants(
    "edit",
    {"a blank line": "echo >> bug.txt"},
    {
        "indentation": "echo '    a BUG' > bug.txt",
        "a carriage return": r"printf 'a BUG\r\n' > bug.txt",
        "no final newline": "printf 'a BUG' > bug.txt",
        "a blank line elsewhere": "echo >> README",
        "an empty file": "touch empty.txt",
        "an empty commit": "true",
    },
)
def test_whitespace_does_not_let_another_key_overrule(two_keys, edit):
    work = two_keys
    work.session(f"{edit}; git add -A; git commit -q --allow-empty -m Tidy")
    work.using(XDG_CONFIG_HOME=work.path.parent / "second").review("--approve", code=1)
    work.nicely(fix_for(work.finish(code=1), "finding-open"), "--", "reviewer", "--approve")
    unchanged = work.finish().json["resolved_unchanged"]
    assert list(unchanged.values()) == ["bug.txt:1: Marked: a BUG"]
    land(work, "topic", "squash")
    (round,) = work.nicely(f"audit --json --since {work.sha('HEAD~1')}").json["rounds"]
    assert round["resolved_unchanged"] == unchanged


def test_a_rebase_over_an_edit_of_its_file_does_not_let_another_key_overrule(two_keys):
    work = two_keys
    work.sh("git switch -q main; seq 9 > lines; git add .; git commit -qm Lines; git push -q")
    work.session("git switch -qC topic; change first.txt; change lines 'another BUG'")
    work.review(code=1)
    work.on_trunk("(echo 0; seq 9) > lines")
    work.session("git pull -q --rebase origin main")
    work.using(XDG_CONFIG_HOME=work.path.parent / "second").review("--approve", code=None)
    assert "finding-open" in work.finish(code=None).rules


def test_another_key_may_resolve_a_real_change(two_keys):
    two_keys.session(MEND)
    two_keys.using(XDG_CONFIG_HOME=two_keys.path.parent / "second").review()
    assert two_keys.finish().json["resolved_unchanged"] == {}


@variants("place", {"a line": ""}, {"no line": "--no-line", "no path": "--path none"})
def test_an_upheld_finding_stays_on_its_own_commit_with_its_text(work, place):
    work.session("change bug.txt 'a BUG'")
    work.review(place, code=1)
    work.session("change innocent.txt")
    work.review(code=1)
    work.session("git switch -qc innocent main; git cherry-pick topic")
    assert shown(work, "--silent")[1]["open"] == []
    work.finish()
    work.session("git switch -qc guilty main; git cherry-pick topic~1")
    assert "Marked: a BUG" in work.finish(code=1).text
