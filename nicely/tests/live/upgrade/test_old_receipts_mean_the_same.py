"""Release 0.1 writes a repository, and then both releases judge it."""

import json
import re
import sys

import pytest

from nicely.tests.rigs.old_release import agreed, answer, stored, upgraded

FIX = "sed -i.old /BUG/d b; rm b.old; git commit -qam Fix --allow-empty"
EDIT_LINE = "sed -i.old 's/^{0}$/{1}/' lines; rm lines.old; git commit -qam 'Line {0}'"
LANDINGS = {
    "fast-forward": "git merge -q --ff-only {}",
    "squash": "git merge -q --squash {}; git commit -qm Landed",
    "rebase": "GIT_COMMITTER_NAME=Forge git cherry-pick HEAD..{}",
    "merge": "git merge -q --no-ff {}",
}
AFTER_A_BLOCK = {
    "follow-up": "change d",
    "amend": "git commit -q --amend -m Reworded",
    "rebase": "git pull -q --rebase origin main",
    "squash": "git reset -q --soft main; git commit -qm Squashed",
    "pick": "git switch -qc part main; git cherry-pick topic~1",
    "retyped": "git switch -qc twin main; git checkout topic -- .; git commit -qm Retyped",
}


def asked(clone, reviewer="", options="", code=0):
    """Review, and return the IDs of the findings and contests that the reviewer was asked about."""
    log = clone.path.parent / "asked.jsonl"
    clone.review(f"--log {log} {reviewer}", options, code)
    return {item["id"] for item in json.loads(log.read_text().splitlines()[-1])["open"]}


def fresh_clone(old, options=""):
    old.nicely("push")
    return old.clone("fresh", f"{options} -b {old.sh('git branch --show-current')}")


def test_the_rig_runs_each_release_where_it_says(old):
    where = f"{sys.executable} -P -c 'import nicely; print(nicely.__file__)'"
    assert "nicely-0.1-" in old.sh(where) and "nicely-0.1-" not in upgraded(old).sh(where)
    old.session("change a")
    upgraded(old).session("change b")
    assert [r.version for rev in ("HEAD~", "HEAD") for r in old.receipts(rev)] == [1, 2]


def test_a_round_fails_and_passes_for_the_same_reasons(old):
    sessions = {old.session("change a"), old.session("change b; git commit -q --amend -m Again")}
    assert agreed(old)["rules"] == {"review-missing"}
    old.review()
    before = stored(old)
    passed = agreed(old)
    assert (passed["code"], passed["authors"]) == (0, sessions)
    assert stored(old) == before
    fresh = fresh_clone(old, "--depth 1")
    assert answer(upgraded(fresh), "signoff") == passed
    old.sh("change c")
    assert "author-missing" in agreed(old)["rules"]


def test_a_passing_review_stands_until_it_is_made_again(old):
    old.session("change a")
    first, new = old.review().json["id"], upgraded(old)
    assert new.review("--run false").json["id"] == first
    new.review(options="--again")
    assert sorted(review.version for review in new.receipts(kind="review")) == [1, 2]
    new.finish()


@pytest.mark.parametrize("then", AFTER_A_BLOCK)
def test_a_blocker_stays_open_until_a_new_review_resolves_it(old, then):
    old.session("change a; change b 'a BUG'; change c")
    [finding] = old.review(code=1).json["findings"]
    if then == "rebase":
        old.on_trunk("change other")
    old.session(AFTER_A_BLOCK[then])
    fresh = fresh_clone(old, "--single-branch")
    blocked = agreed(old)
    assert blocked["open"] == {finding["id"]}
    assert answer(upgraded(fresh), "finish") == blocked

    new = upgraded(fresh)
    assert asked(new, code=1) == blocked["open"] == answer(new, "finish")["open"]
    new.session(FIX)
    assert asked(new) == blocked["open"]
    new.finish()


@pytest.mark.parametrize("then", ["true", AFTER_A_BLOCK["squash"]], ids=["as-it-was", "squash"])
def test_a_blocker_without_a_path_is_not_resolved_by_silence(old, then):
    old.session("change a; change b")
    old.review("--bare-block", code=1)
    old.session(then)
    blocked, new = agreed(old), upgraded(old)
    assert len(blocked["open"]) == 1
    assert asked(new, "--silent", "--again", code=1) == blocked["open"]
    assert asked(new, options="--again") == blocked["open"]
    new.finish()


def test_a_stack_is_held_where_the_old_review_was_filed(old):
    old.session("change a; git switch -qc upper; change b 'a BUG'")
    old.review(code=1)
    old.session("git switch -qc top; change c")
    finding = agreed(old)["open"]
    old.sh("git switch -q topic")
    assert agreed(old)["open"] == finding != set()

    new = upgraded(old)
    assert asked(new) == finding
    new.finish()
    for branch in ("upper", "top"):
        new.sh(f"git switch -q {branch}")
        assert answer(new, "finish")["open"] == finding


def test_an_old_ruling_on_the_lower_branch_does_not_free_the_upper(old):
    old.session("change a; git switch -qc upper; change b 'a BUG'")
    old.review(code=1)
    old.sh("git switch -q topic")
    old.review()
    assert agreed(old)["code"] == 0
    old.session("git switch -q upper; change c")
    assert "finding-open" in agreed(old)["rules"]


def test_an_old_finding_outlives_its_commit_and_a_new_one_does_not(old):
    new = upgraded(old)
    for clone, name, held in ((old, "one", True), (new, "two", False)):
        clone.session(f"git switch -qc {name} main; change {name}; change b '{name} BUG'")
        clone.review(code=1)
        clone.session("git reset -q --hard HEAD~")
        assert bool(answer(new, "finish")["open"]) == held


def test_a_branch_that_was_reviewed_again_is_under_the_new_rules(old):
    """Release 0.1 reopened a finding only if the whole tree went back to what was blocked."""
    old.session("change b 'a BUG'")
    [finding] = old.review(code=1).json["findings"]
    old.session(FIX)
    old.review()
    old.session("git revert --no-edit HEAD; change c")
    old.review("--approve")
    assert agreed(old)["code"] == 0
    assert asked(upgraded(old), options="--again", code=1) == {finding["id"]}


def test_a_contest_stays_open_until_a_new_review_rules_on_it(old):
    old.session("change b 'not really a BUG'")
    [finding] = old.review(code=1).json["findings"]
    old.nicely(f"contest {finding['id']} -m 'It is only a word.'")
    contested, new = agreed(old), upgraded(old)
    assert contested["rules"] == {"finding-open", "contest-open"}
    assert asked(new, "--approve") == contested["open"]
    new.finish()


def test_a_resolved_finding_stays_resolved_until_its_fix_is_undone(old):
    old.session("change a; change b 'a BUG'")
    [finding] = old.review(code=1).json["findings"]
    old.session("change c")
    old.review(code=1)
    old.session(FIX)
    old.review()
    assert agreed(old)["code"] == agreed(fresh_clone(old))["code"] == 0
    old.session("git switch -qc undone; git revert --no-edit HEAD")
    assert agreed(old)["open"] == {finding["id"]}
    old.session("git switch -q topic; change d")
    assert agreed(old)["rules"] == {"review-missing"}
    assert asked(upgraded(old)) == set()


@pytest.mark.parametrize("reviewed", [True, False])
def test_a_resolved_finding_stays_resolved_after_a_rebase(old, reviewed):
    old.session("change a; change b 'a BUG'")
    old.review(code=1)
    old.session(FIX)
    old.review()
    old.on_trunk("change other")
    old.session("git pull -q --rebase origin main")
    if reviewed:
        old.review()
    assert agreed(old)["open"] == set()
    assert agreed(fresh_clone(old, "--single-branch"))["open"] == set()


def test_an_old_fix_stands_when_a_later_commit_takes_part_of_it_back(old):
    old.session("change a; change b 'a BUG'")
    old.review(code=1)
    old.session(f"change a debug; {FIX}")
    old.review()
    old.session("git revert --no-edit HEAD~")
    old.review()
    assert agreed(old)["code"] == 0


def test_a_taken_commit_is_still_reported_as_taken(old):
    old.sh("change a")
    old.nicely("take")
    old.review()
    assert agreed(old)["taken"] == [old.sha()]


@pytest.mark.parametrize("how", LANDINGS)
def test_landings_are_accounted_for_in_the_same_way(old, how):
    """A mended round lands on a trunk that may have moved, and then a blocked round lands."""
    old.session("git switch -q main; seq 9 >lines; git add .; git commit -qm Lines")
    old.review()
    old.sh("git push -q")
    old.session(f"git switch -qC topic; {EDIT_LINE.format(1, 'one')}; change b; change b 'a BUG'")
    old.review(code=1)
    old.session(FIX)
    old.review()
    old.nicely("push")
    old.sh("git switch -q main")
    if how != "fast-forward":
        old.sh(EDIT_LINE.format(5, "five"))
    old.sh(f"{LANDINGS[how].format('topic')}; git push -q")
    landed = agreed(old)
    assert landed["code"] == 0
    assert answer(upgraded(old.clone("first", "--single-branch")), "signoff") == landed

    good = old.sha()
    old.session("git switch -qc bad; change c 'a BUG'")
    old.review(code=1)
    old.nicely("push")
    old.sh(f"git switch -q main; {LANDINGS[how].format('bad')}; git push -q")
    audit = agreed(old.clone("second", "--single-branch"), "audit")
    assert old.sha() in audit["gaps"] and good not in audit["gaps"] and audit["rounds"]
    assert answer(upgraded(old), "audit") == audit


def test_a_new_round_starts_where_an_old_one_ended_without_a_remote(old):
    old.session("git switch -q main; git remote remove origin; change a")
    old.review()
    settled = old.sha()
    old.session("change b")
    assert agreed(old)["base"] == settled
    upgraded(old).review()
    assert len(answer(upgraded(old), "audit")["rounds"]) == 2


@pytest.mark.parametrize(
    ("line", "landing", "code"), [("fine", "", 0), ("a BUG", "", 1), ("fine", "squash", 0)]
)
def test_a_bundle_gives_the_same_answer_with_no_notes(old, line, landing, code):
    old.session(f"change a; change b '{line}'; git commit -q --amend -m Again")
    old.review(code=code)
    if landing:
        old.sh(f"git switch -q main; change other; {LANDINGS[landing].format('topic')}")
    old.sh("git push -q origin HEAD")
    old.nicely("export ../round")
    other = old.clone("other", f"-b {old.sh('git branch --show-current')}").as_user("other")
    assert agreed(other, "finish --offline --bundle ../round")["code"] == code


def records(clone, number):
    ran = clone.nicely(f"records {number} --json", code=None)
    report = ran.json
    return ran.code, report["review_safe"], report["records"], report["rejected"]


def test_a_posted_record_holds_and_is_not_posted_twice(old_team):
    team, number = old_team, old_team.propose()
    team.post(number)
    before, new = records(team.work, number), upgraded(team.work)
    assert before[:2] == (0, True)
    assert records(upgraded(team.ci()), number) == before
    team.post(number, clone=new)
    assert (len(team.records(number)), len(team.asked)) == (1, 1)


def test_a_contest_in_a_comment_is_put_to_a_new_review(old_team):
    team, number = old_team, old_team.propose("change a.txt BUG")
    team.post(number, code=1)
    [marker] = re.findall(r"<!-- nicely:contest .* -->", team.records(number)[0]["body"])
    team.repo.comment(team.bob, number, f"{marker}\nIt is only a word.")
    contested, new = agreed(team.ci(), f"signoff --pr {number}"), upgraded(team.work)
    assert contested["rules"] == {"finding-open", "contest-open"}
    assert records(team.work, number) == records(new, number)

    team.post(number, code=1, clone=new)
    assert {item["id"] for item in team.asked[-1]["open"]} == contested["open"]
    assert team.inlines(number) == [("a.txt", 1)]
    team.post(number, "--approve", "--again", clone=new)
    assert records(new, number)[0] == 0 and team.states()[-1] == "success"
