"""The GitHub workflows under act, against the stand-in."""

import pytest

from nicely.tests.rigs import forges
from nicely.tests.rigs.runners import on_github
from nicely.tests.rigs.team import Team


@pytest.fixture
def team(tmp_path):
    with forges.start("github", live=True) as world:
        yield Team(world, tmp_path, private=True)


def woken(head, *numbers):
    """GitHub lists no pull request for a fork."""
    pulls = [{"number": number} for number in numbers]
    return {"workflow_run": {"head_sha": head, "event": "pull_request", "pull_requests": pulls}}


def test_a_denial_a_pass_and_a_queue(machine, team):
    # The branch's own build must never run.
    number = team.propose("echo no-such-package >.nicely/requirements.txt; git commit -qam Break")
    head, opened = team.work.sha(), {"action": "opened", "pull_request": {"number": number}}
    assert on_github(machine, team, "pull_request", opened, "wake", "nicely-wake.yml").ran
    assert on_github(machine, team, "workflow_run", woken(head, number)).ok
    assert team.states() == ["failure"]
    team.work.review()
    team.work.using(NICELY_TOKEN="").nicely("sync")
    assert on_github(machine, team, "schedule", {}, "refresh", "nicely-refresh.yml").ok
    assert team.states() == ["failure", "success"]

    branch = f"gh-readonly-queue/main/pr-{number}-{head}"
    team.work.sh("git switch -q --detach origin/main; git merge -q --no-ff topic")
    team.work.sh(f"git push -q origin HEAD:refs/heads/{branch}")
    refs = {"head_ref": f"refs/heads/{branch}", "base_ref": "refs/heads/main"}
    group = {"merge_group": {"head_sha": team.work.sha(), **refs}}
    assert on_github(machine, team, "merge_group", group).ok and team.states() == ["success"]


def test_a_private_fork_that_the_job_cannot_read_gets_a_status(machine, team):
    team.repo.readers.add(team.world.user("carol"))
    carol, fork, theirs = team.fork()
    theirs.session("change a.txt")
    theirs.nicely("push")
    team.repo.open_pull(carol, "theirs", source=fork)
    assert on_github(machine, team, "workflow_run", woken(theirs.sha())).ok
    [status] = team.repo.statuses(theirs.sha())
    assert status["state"] == "failure" and "maintainer to take" in status["description"]


def test_the_reviewer_reads_a_bots_change_once(machine, team, model, hire):
    secrets = hire(team)
    head = team.repo.commit("bump", {"versions": "2\n"})
    event = woken(head, team.repo.open_pull(team.bob, "bump"))
    assert on_github(machine, team, "workflow_run", event, "review", secrets=secrets).ok
    assert team.states(head) == ["success"] and (asked := len(model.heard))
    assert on_github(machine, team, "workflow_run", event, "review", secrets=secrets).ok
    assert len(model.heard) == asked
