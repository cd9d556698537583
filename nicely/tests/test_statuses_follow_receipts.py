"""The status on a forge says what the published receipts say, or nicely says that it cannot."""

import json
from pathlib import Path

from nicely.tests.rigs.project import adopted
from nicely.tests.rigs.team import CONTEXT

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]


def test_a_later_review_turns_the_status_green_and_a_blocker_turns_it_red(team):
    work, number = team.work, team.propose()
    assert team.states() == []
    job = team.ci(pull=number, head=work.sha())
    denied = job.nicely("signoff --json", code=1).json
    assert [p["fix"] for p in denied["problems"]] == [f"nicely review shell --pr {number}"]

    work.review()
    assert "is now success" in work.nicely("sync").text
    assert team.repo.statuses(work.sha())[-1]["description"].endswith(team.receipt_set())
    assert job.nicely("signoff --json").json["status"]["posted"] is False

    work.review("--bare-block", "--again", code=1)
    assert "is now failure" in work.nicely("sync").text
    assert team.states() == ["failure", "success", "failure"]


def test_a_blocker_on_a_replaced_head_reaches_a_head_that_its_clone_never_saw(team):
    number = team.propose()
    slow = team.clone("-b topic")
    slow.review("--bare-block", code=1)
    team.amend(number, "echo more >>a.txt; git commit -qa --amend --no-edit")
    team.post(number)

    slow.nicely("sync")
    assert team.states() == ["success", "failure"]


def test_a_review_that_arrives_during_a_denial_is_not_left_red(team):
    work, number = team.work, team.propose()
    work.review()
    job = team.ci()
    team.world.fault("post status", before=lambda: work.nicely("sync"))
    job.nicely(f"signoff --pr {number}")
    assert team.states() == ["failure", "success"]


def test_a_failed_fetch_leaves_no_success(team):
    world, work = team.world, team.work
    team.propose(reviewed=True)
    for earlier in (0, 1, 2):  # for the commit, for its pull request, and before publishing
        world.fault("fetch", status=500, skip=earlier)
        assert work.nicely("signoff --json", code=3).json["error"]["code"] == "fetch"
    assert team.states() == []

    world.fault("fetch", status=500, skip=3)
    work.nicely("signoff", code=3)
    assert team.states() == ["success", "failure"]


def test_a_forge_that_misbehaves_never_gives_a_false_published(team):
    world, work = team.world, team.work
    team.propose(reviewed=True)
    for status in (500, 429, 403):
        world.fault("post status", status=status, times=99)
        report = work.nicely("signoff --json", code=3).json
        assert (report["ok"], report["status"], team.states()) == (False, None, [])
        world.reset()
    assert "read-only token" in report["error"]["message"]
    kept = json.loads(Path(work.path, f".git/nicely/signoffs/{work.sha()}.json").read_text())
    assert kept["problems"] == []
    assert kept["reviewer"]

    world.fault("post status", status=429)
    world.fault("post status", redirect="")
    world.fault("post status", drop=True)
    assert work.nicely("signoff --json").json["status"]["posted"]
    assert team.states() == ["success"]

    work.review("--bare-block", "--again", code=1)
    world.fault("post status", status=500, times=99)
    said = work.nicely("sync", code=3).text
    assert f"Could not refresh {CONTEXT}" in said
    world.reset()
    work.sh(said.rpartition("fix: ")[2], code=1)
    assert team.states() == ["success", "failure"]


def test_a_fork_passes_on_its_own_receipts(team):
    carol, fork, theirs = team.fork()
    theirs.session("change a.txt")
    theirs.using(XDG_CONFIG_HOME="").review()
    theirs.nicely("push")
    number = team.repo.open_pull(carol, "theirs", source=fork)

    report = team.ci().nicely(f"signoff --json --pr {number}").json
    assert team.states(theirs.sha()) == ["success"]

    team.work.sh(report["notices"][0].rpartition(": ")[2])
    team.work.sh(f"git switch -q main; git merge -q --squash {theirs.sha()}; git commit -qm Squash")
    team.work.sh("git push -q")
    landed = team.ci(head=team.work.sha()).nicely("signoff --json").json
    assert landed["landed_from"] == [theirs.sha()]


def test_a_blocker_reaches_a_release_branchs_status_on_a_plain_remote(tmp_path):
    work = adopted(tmp_path, release_branches=["release/*"])
    work.sh("change old.txt; git push -q origin @:refs/heads/release/x")
    work.session("change a.txt")
    [problem] = work.finish("--base release/x", code=1).json["problems"]
    work.nicely(problem["fix"].removeprefix("nicely"), "--", "reviewer")
    work.nicely("push")
    work.nicely("signoff --base release/x")

    work.review("--bare-block", "--again --base release/x", code=1)
    assert f"{CONTEXT}/release/x on {work.sha()[:7]} is now failure" in work.nicely("sync").text
