"""`nicely take` changes no commit, and keeps known authors, open findings and reviews."""

import pytest

REFS = "git for-each-ref refs/heads refs/tags; git status --porcelain; git reflog"


def taken(work, options=""):
    before = work.sh(REFS)
    found = work.nicely(f"take --json {options}").json["taken"]
    assert work.sh(REFS) == before
    return found


def passes(work):
    work.review()
    return {author["session"] for author in work.finish().json["authors"]}


@pytest.mark.parametrize("where", ["here", "on the forge"])
def test_a_rebase_outside_any_session(work, where):
    wrote = {work.session("change a"), work.session("change b")}
    work.nicely("push")
    work.on_trunk()
    if where == "here":
        work.sh("git pull -q --rebase origin main")
    else:
        work.clone("forge", "-b topic").sh("git rebase -q origin/main; git push -qf")
        work.sh("git fetch -q; git reset -q --hard origin/topic")
    assert len(taken(work)) == 2
    assert passes(work) > wrote


def test_a_squash_outside_any_session_keeps_the_open_finding(work):
    wrote = {work.session("change a BUG"), work.session("change b")}
    work.review(code=1)
    work.sh("git reset -q --soft main; git commit -qm Both")
    work.nicely("take")
    assert "finding-open" in work.finish(code=1).rules
    assert work.authors() > wrote


def test_an_update_branch_merge_is_the_only_commit_taken(work):
    first = work.session("change a")
    work.nicely("push")
    work.on_trunk()
    work.clone("forge", "-b topic").sh("git merge -q --no-edit origin/main; git push -q")
    work.sh("git pull -q")
    assert taken(work) == [work.sha()]
    assert first in passes(work)


def test_a_tag_a_lower_branch_and_a_review_all_stay_valid(work):
    work.sh("change a; git tag -am One v1; git switch -qc upper; change b")
    work.review()
    work.sh("echo staged >>a; git add a; echo unstaged >>b")
    assert taken(work) == [work.sha("HEAD~"), work.sha()]
    work.sh("git stash -q")
    assert work.finish().json["taken"] == [work.sha("v1^{}"), work.sha()]
    assert taken(work) == []
    work.nicely("push -- --follow-tags origin upper")
    work.clone("fresh", "-b upper").nicely("signoff")


@pytest.mark.parametrize("options", ["", "--offline"])
def test_it_works_on_a_detached_head_with_the_remote_out_of_reach(work, options):
    work.sh("git switch -q --detach; change a; mv ../remote.git ../away.git")
    assert taken(work, options) == [work.sha()]
    assert work.finish("--offline", code=1).rules == {"review-missing"}


def test_one_commit_of_trunk_is_taken_and_a_legacy_one_never_is(work):
    direct = work.on_trunk("change x")
    assert taken(work.clone("other"), f"--commit {direct}~") == [work.at("../other").sha("HEAD~")]
    work.at("../other").nicely("sync")
    work.sh("git switch -q main; git pull -q")
    assert taken(work, "--commit HEAD~") == []
    assert [row["taken"] for row in work.nicely("log -n 2 --json").json["commits"]] == [False, True]
    assert "legacy" in work.nicely("take --commit HEAD~3", code=1).stderr


def test_a_taken_commit_stays_taken_through_a_rewrite(work):
    work.sh("change a")
    taken(work)
    work.session("git commit -q --amend -m Other")
    assert work.finish(code=1).json["taken"] == [work.sha()]


def test_review_can_take_first(work):
    work.sh("change a")
    assert work.nicely("review --take --dry-run shell -- reviewer") and work.note() == []
    work.review(options="--take")
    assert work.finish().json["taken"] == [work.sha()]


@pytest.mark.parametrize(("made", "code"), [("here", 1), ("elsewhere", 0)])
def test_a_taker_counts_as_a_writer_only_of_what_its_own_clone_made(work, made, code):
    work.on_trunk(distinct_harness=True)
    writer = work if made == "here" else work.clone("bot")
    writer.sh("git pull -q origin main; change a; git push -q origin HEAD:topic")
    work.sh("git pull -q origin topic")
    work.review(options="--take", code=code)
    assert work.finish(code=code).json["taken"] == [work.sha()]


def test_a_branch_from_before_the_boundary_that_conflicts(work):
    work.sh("git switch -qC main main~1; change legacy.txt; git push -qf")
    work.sh("git switch -qc old main~1; change a mine; git switch -q main; change a theirs")
    work.nicely("adopt --reviewers shell")
    work.sh("git push -q; git switch -q old")
    before = work.sha()
    fix = work.nicely("take --json", code=1).json["error"]["fix"]
    assert work.sh("git status -sb; git rev-parse HEAD") == f"## old\n{before}"
    work.sh(f"{fix} || :")
    assert work.nicely("take --json", code=2).json["error"]["code"] == "under-way"
    work.sh("echo both >a; git add a; git rebase --continue")
    work.nicely("take")
    assert len(passes(work)) == 1
