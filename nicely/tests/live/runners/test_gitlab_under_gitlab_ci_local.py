"""The GitLab jobs under gitlab-ci-local, against the stand-in. The gate is given no secret."""

import pytest

from nicely.tests.rigs import forges
from nicely.tests.rigs.runners import on_gitlab
from nicely.tests.rigs.team import Team

OWN_PIPELINE = """\
stages: [build, deploy]
tests:
  stage: build
  script: [echo the tests ran]
"""


@pytest.fixture
def team(tmp_path):
    with forges.start("gitlab") as world:
        yield Team(world, tmp_path, private=True)


def merge_request(team, number, **more):
    pull = team.repo.pulls[number]
    return {
        "CI_PIPELINE_SOURCE": "merge_request_event",
        "CI_COMMIT_BRANCH": "",
        "CI_MERGE_REQUEST_IID": number,
        "CI_MERGE_REQUEST_EVENT_TYPE": "detached",
        "CI_MERGE_REQUEST_PROJECT_PATH": team.repo.path,
        "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": pull.source.path,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": pull.branch,
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": pull.target,
    } | more


def test_a_denial_a_pass_and_a_merge_train(machine, team):
    number, head = team.propose(), team.work.sha()
    denied = on_gitlab(machine, team, team.work, **merge_request(team, number))
    assert not denied.ok and "Not signed off" in denied.log
    pipeline = team.world.pipeline(team.repo, number, "failed")
    team.work.review()
    team.work.nicely("sync")
    assert [job["status"] for job in pipeline["jobs"]] == ["failed", "pending"]
    passed = on_gitlab(machine, team, team.work, **merge_request(team, number))
    assert passed.ok and "Signed off" in passed.log

    team.work.sh("git switch -q --detach origin/main; git merge -q --no-ff topic")
    team.work.sh("git push -q origin HEAD:refs/trains/1")
    train = {
        "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head,
    }
    queued = on_gitlab(machine, team, team.work, **merge_request(team, number, **train))
    assert queued.ok and "Signed off" in queued.log


def test_a_forks_pipeline_is_judged_by_the_projects_trunk(machine, team):
    team.repo.readers.add(team.world.user("carol"))
    carol, fork, theirs = team.fork()
    theirs.session("change a.txt")
    theirs.nicely("push")
    theirs.sh("git push -q origin HEAD:main")
    variables = merge_request(team, number := team.repo.open_pull(carol, "main", source=fork))
    denied = on_gitlab(machine, team, theirs, project=fork, **variables)
    assert not denied.ok and "review-missing" in denied.log
    team.work.review(options=f"--pr {number}")
    team.work.nicely("sync")
    assert "Signed off" in on_gitlab(machine, team, theirs, project=fork, **variables).log


def test_a_project_with_branch_pipelines_keeps_its_tests_in_the_one_that_gates(machine, team):
    team.work.sh("git switch -q main")
    (team.work.path / ".gitlab-ci.yml").write_text(OWN_PIPELINE)
    team.work.sh("git commit -qam 'Our own pipeline'")
    team.work.nicely("adopt")
    team.work.sh("git push -q origin main")
    team.propose()
    # gitlab-ci-local merges and checks the rules of `workflow`, but does not apply them.
    merged = " ".join(on_gitlab(machine, team, team.work, "--preview").log.split())
    assert "workflow: rules: - if: $CI_MERGE_REQUEST_IID when: never" in merged
    denied = on_gitlab(machine, team, team.work, CI_COMMIT_BRANCH="topic")
    assert not denied.ok and "Not signed off" in denied.log and "> the tests ran" in denied.log
    team.work.review()
    team.work.nicely("sync")
    assert on_gitlab(machine, team, team.work, CI_COMMIT_BRANCH="topic").ok


def test_the_schedule_reviews_and_runs_the_gate_again(machine, team, model, hire):
    secrets = hire(team)
    team.repo.commit("bump", {"versions": "2\n"})
    pipeline = team.world.pipeline(team.repo, team.repo.open_pull(team.bob, "bump"), "failed")
    secrets["NICELY_SIGNING_KEY"] = secrets["NICELY_SIGNING_KEY"].replace("\n", " ")
    schedule = {"CI_PIPELINE_SOURCE": "schedule", "NICELY_TOKEN": team.bot.token, **secrets}
    assert on_gitlab(machine, team, team.work, "nicely-review", **schedule).ok and model.heard
    assert [job["status"] for job in pipeline["jobs"]] == ["failed", "pending"]
    pipeline["jobs"][-1]["status"] = "failed"  # as if it had run too early
    assert on_gitlab(machine, team, team.work, "nicely-refresh", **schedule).ok
    assert [job["status"] for job in pipeline["jobs"]] == ["failed", "failed", "pending"]
