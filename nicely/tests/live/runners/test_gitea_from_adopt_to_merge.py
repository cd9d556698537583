"""A real Gitea's triggers, payloads and tokens drive the workflow. Only the runner is ours."""

import pytest

from nicely.tests.rigs.gitea import GiteaWorld
from nicely.tests.rigs.runners import GiteaRunner
from nicely.tests.rigs.team import CONTEXT, Team

PULL = "pull_request_target"


@pytest.fixture
def world():
    with GiteaWorld(actions=True) as world:
        yield world


@pytest.fixture
def runner(world, machine):
    return GiteaRunner(world, machine)


def adopt(world, runner, folder, private=True):
    team = Team(world, folder, private=private)
    assert runner.run("push").ok
    team.repo.protect("main", CONTEXT)
    return team


def without_a_login(clone):
    return clone.using(NICELY_TOKEN="", NICELY_FORGE="", NICELY_API_URL="")


def test_red_reviewed_green_merged_and_then_the_stack_above(world, runner, tmp_path):
    team = adopt(world, runner, tmp_path)
    lower, lower_head = team.propose(), team.work.sha()
    assert runner.run(PULL).ok and team.states() == ["failure"]
    [red] = [s for s in team.repo.statuses(lower_head) if s["context"] == CONTEXT]
    assert f"nicely review --pr {lower}" in red["description"] and "/actions/runs/" in red["url"]
    assert not team.repo.merge(team.alice, lower)
    team.work.review()
    team.work.nicely("sync")
    assert team.states()[-1] == "success"

    upper = team.propose("change b.txt", "upper", target="topic", reviewed=True)
    assert runner.run(PULL).ok and team.states() == ["success"]
    assert team.repo.merge(team.alice, lower, "merge")
    job = runner.run("push")
    team.work.sh("git fetch -q")
    assert job.ok and team.states(team.work.sha("origin/main")) == ["success"]
    assert f"Pull request {upper}" in job.log
    team.repo.retarget(upper, "main")
    assert team.repo.merge(team.alice, upper)


def test_a_later_blocker_from_a_teammate_who_has_no_token(world, runner, tmp_path):
    team = adopt(world, runner, tmp_path)
    number = team.propose(reviewed=True)
    assert runner.run(PULL).ok and team.states() == ["success"]
    teammate = without_a_login(team.clone("-b topic"))
    teammate.review("--bare-block", "--again", code=1)
    assert "green status may let it merge" in teammate.nicely("sync", code=3).text
    runner.bring_the_schedule_forward()
    assert runner.run("schedule").ok and team.states() == ["success", "failure"]
    assert not team.repo.merge(team.alice, number)


def test_a_fork_waits_for_the_schedule_or_has_a_token(world, runner, tmp_path):
    team = adopt(world, runner, tmp_path, private=False)
    carol, fork, theirs = team.fork()
    theirs.session("change a.txt")
    theirs.nicely("push")
    number = team.repo.open_pull(carol, "theirs", source=fork)
    job = runner.run(PULL)
    assert not job.ok and "NICELY_TOKEN" in job.log.rpartition("error:")[2]
    runner.bring_the_schedule_forward()
    assert runner.run("schedule").ok and team.states(theirs.sha()) == ["failure"]

    team.repo.call("PUT", "/actions/secrets/NICELY_TOKEN", {"data": team.bot.token})
    theirs.session("change b.txt")
    theirs.nicely("push")
    assert runner.run(PULL).ok and team.states(theirs.sha()) == ["failure"]
    team.work.review(options=f"--pr {number}")
    team.work.nicely("sync")
    assert team.repo.merge(team.alice, number)


def test_ci_takes_reviews_and_signs_off_a_web_edit(world, runner, tmp_path, model, hire):
    team = adopt(world, runner, tmp_path)
    team.repo.call("DELETE", "/branch_protections/main")
    secrets = hire(team)
    for name, value in secrets.items():
        team.repo.call("PUT", f"/actions/secrets/{name}", {"data": value})
    assert {job.name for job in (runner.run("push"), runner.run("push")) if job.ran} == {"publish"}
    team.repo.protect("main", CONTEXT)
    head = team.repo.commit("edit", {"a.txt": "Made on the web.\n"})
    number = team.repo.open_pull(team.bob, "edit")
    assert runner.run(PULL).ok and runner.run(PULL).ok
    assert team.states(head)[-1] == "success" and team.repo.merge(team.alice, number)
    heard = "".join(model.heard)
    assert "Made on the web." in heard and secrets["NICELY_SIGNING_KEY"].split()[-6] not in heard
