"""`author --until-finished` with `shell`, which is run again with the findings in a file."""

import json
import shlex
import subprocess

import pytest

from nicely.capture.stops import Reply, Stops
from nicely.harnesses.base import Hooks

FEEDBACK = 'cat "$NICELY_FEEDBACK" >>../told; echo run >>../runs'
FIX_IF_TOLD = (
    'if test -s "$NICELY_FEEDBACK"; then echo fine >a.txt; git commit -qam Fix; '
    "else change a.txt 'a BUG'; fi"
)


def loop(work, script, options="", reviewer="reviewer", code=0):
    line = f"author shell --until-finished --review-command {shlex.quote(reviewer)} {options}"
    return work.nicely(f"{line} -- sh -ec", f"{FEEDBACK}; {script}", code=code)


def runs(work):
    return len(work.sh("cat ../runs").split())


def reviews(work):
    return [r for c in work.sh("git rev-list main..").split() for r in work.receipts(c, "review")]


def test_a_finding_goes_back_as_data_and_its_fix_passes(work):
    ran = loop(work, FIX_IF_TOLD)
    (listed,) = [json.loads(line) for line in work.sh("grep '^{' ../told").splitlines()]
    assert (listed["place"], listed["title"]) == ("a.txt:1", "Marked: a BUG")
    assert (runs(work), len(reviews(work)), len(work.authors())) == (2, 2, 1)
    assert ran.stdout == "" and "Finished" in ran.stderr


def test_it_ends_at_the_limit_without_asking_for_a_fix_that_nobody_would_review(work):
    ran = loop(work, "change a.txt BUG", "--max-reviews 2", code=1)
    assert (runs(work), len(reviews(work))) == (2, 2) and "limit of 2 reviews" in ran.stderr


def test_it_ends_when_nothing_changes(work):
    ran = loop(work, "test -e a.txt || change a.txt BUG", code=1)
    assert (runs(work), len(reviews(work))) == (2, 1) and "finding-open" in ran.stderr


def test_a_contest_is_put_to_the_next_reviewer(work):
    contest = "nicely contest $(grep -o '[0-9a-f]\\{10\\}\"' ../told | tr -d '\"') -m Wrong"
    lenient = "sh -c 'test -s $0/told && exec reviewer --approve; exec reviewer' " + str(
        work.path.parent
    )
    loop(work, f"if test -e a.txt; then {contest}; else change a.txt BUG; fi", reviewer=lenient)
    assert [r.kind for review in reviews(work) for r in review.answer.rulings].count("contest") == 1


def test_open_findings_are_handed_over_at_launch(work):
    work.session("change a.txt BUG")
    work.review(code=1)
    loop(work, FIX_IF_TOLD)
    assert runs(work) == 1


def test_uncommitted_work_is_pointed_out_once_and_never_committed(work):
    work.sh("echo mine >before; sleep 0.05")
    ran = loop(work, "test -e a.txt || change a.txt; echo more >>README; touch new", code=1)
    told = work.sh("cat ../told")
    assert '"README"' in told and '"new"' in told and "before" not in told
    assert runs(work) == 2 and "worktree" in ran.stderr
    assert work.sh("git rev-list --count main..") == "1"


def test_a_stop_with_no_new_commit_pays_for_nothing(work):
    work.session("change a.txt")
    assert "review-missing" in loop(work, "true", code=1).stderr
    assert reviews(work) == []


def test_paths_that_need_two_reviews_get_them(work):
    work.on_trunk(paths=[{"match": ["a.txt"], "reviews": 2}])
    loop(work, "change a.txt")
    assert len(reviews(work)) == 2


def test_a_failing_agent_or_reviewer_is_never_a_pass(work):
    loop(work, "exit 7", code=1)
    assert "exited with 1" in loop(work, "change a.txt", reviewer="false", code=3).stderr
    work.review()
    loop(work, "exit 7", code=7)


def test_what_would_refuse_every_review_is_said_before_the_agent_starts(work):
    assert "not in trunk's policy" in loop(work.as_user("new"), "true", code=1).stderr
    assert "--budget-usd" in loop(work, "true", "--budget-usd 1", code=2).stderr
    assert not (work.path / "../runs").exists()
    assert "--until-finished" in work.nicely("author --reviewer codex shell", code=2).stderr


def test_a_stop_hook_waits_for_its_answer_and_not_for_a_launcher_that_is_gone(tmp_path):
    with Stops(tmp_path / "a folder") as stops:
        ask = ["sh", "-c", stops.added_to(Hooks("", {"stop": "true"}), None).ask]
        answered = subprocess.Popen(ask, stdout=subprocess.PIPE)
        stops.answer(next(stops.waiting(30)), Reply("Fix $(this)\nplease."))
        assert json.load(answered.stdout) == {"decision": "block", "reason": "Fix $(this)\nplease."}
        left = subprocess.Popen(ask, stdout=subprocess.PIPE)
        next(stops.waiting(30))
    late = subprocess.Popen(ask, stdout=subprocess.PIPE)
    for hook in (answered, left, late):
        assert hook.communicate(timeout=30)[0] == b"" and hook.returncode == 0


@pytest.mark.parametrize(
    "script",
    [
        "git switch -qc other main; change b BUG; git switch -q topic",
        "git switch -qc other main; change b BUG; git switch -q main",
        "git worktree add -q ../tree -b other main; cd ../tree; change b BUG",
    ],
)
def test_commits_that_the_agent_leaves_on_another_branch_are_reviewed_and_must_pass(work, script):
    work.session("change a.txt")
    work.review()
    ran = loop(work, f"git rev-parse -q --verify other >/dev/null || {{ {script}; }}", code=1)
    assert "finding-open" in ran.stderr and '"other"' in work.sh("cat ../told")
    assert "1 review" in ran.stderr


def test_a_backup_of_the_agents_own_branch_is_not_paid_for(work):
    loop(work, "change a.txt; git branch backup; git commit -q --amend -m Better")
    assert work.receipts("backup", "review") == []


def test_a_fix_that_was_committed_before_the_launch_is_reviewed(work):
    work.session("change a.txt BUG")
    work.review(code=1)
    work.session("echo fine >a.txt; git commit -qam Fix")
    loop(work, "true")
    assert runs(work) == 1
