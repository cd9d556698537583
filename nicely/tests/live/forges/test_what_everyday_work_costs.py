"""The table of costs in docs/performance.md, counted on a real Gitea with branch protection."""

import re

import pytest

from nicely.tests.rigs import agents
from nicely.tests.rigs.project import ROOT
from nicely.tests.rigs.team import CONTEXT

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]
pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)


@pytest.fixture
def protected(new_team):
    def protected(**policy):
        team = new_team(**policy)
        team.repo.protect("main", CONTEXT)
        return team

    return protected


def stated(situation):
    """Return the cost that the manual gives for a situation."""
    page = (ROOT / "docs/performance.md").read_text()
    return re.search(rf"^\| {situation}[^|]*\| ([^|]+?) \|", page, re.M)[1]


def reviews(team):
    return {0: "No review", 1: "1 review"}.get(len(team.asked), f"{len(team.asked)} reviews")


def ci_passes(team, number, head):
    job = team.ci(pull=number, head=head)
    return job.nicely("signoff", code=None).code == 0


def assert_no_gaps(team):
    return team.clone("--single-branch").nicely("audit --json").json


def test_a_one_line_follow_up(protected):
    team = protected(harnesses=["shell", "claude"])
    write = "for n in $(seq 200); do seq -f \"value_$n\"'_%g = compute()' 20 >file$n.py; done"
    number = team.propose(f"{write}; git add .; git commit -qm Feature")
    first = agents.prompt_for(team.work)
    assert "value_200_20" in first
    team.post(number)
    team.amend(number, "change file1.py")
    second = agents.prompt_for(team.work)
    assert "A line of file1.py" in second
    share = 100 * len(second.encode()) / len(first.encode())
    assert share <= 5 and stated("One-line").startswith(f"{share:.0f}%")
    assert not team.repo.merge(team.bob, number)
    team.post(number)
    assert team.reasons(number, code=0) == "" and team.repo.merge(team.bob, number)
    assert [round["chain"] for round in assert_no_gaps(team)["rounds"]] == [2]


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_a_stack_of_three(protected, how):
    team, pulls, below = protected(carry_approval=how == "squash"), {}, "main"
    for name in ("one", "two", "three"):
        pulls[name], below = team.propose(f"change {name}", name, target=below), name
        team.post(pulls[name])
    team.work.on_trunk("echo unrelated >hotfix")
    team.work.nicely("audit", code=1)
    team.work.nicely(
        f"waive --yes -m Unrelated --commit {team.work.sh('git ls-remote origin main')[:40]}"
    )
    for name, number in pulls.items():
        head = team.work.sha(name)
        if name != "one":
            team.repo.retarget(number, "main")
            if how == "squash":
                head = team.repo.update_branch(team.bob, number, "rebase")
        assert ci_passes(team, number, head) and team.reasons(number, code=0) == ""
        assert team.repo.merge(team.bob, number, how)
    assert [len(request["commits"]) for request in team.asked] == [1, 1, 1]
    assert stated("A stack").startswith(reviews(team))
    assert_no_gaps(team)


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_reword_a_rebase_and_update_branch(protected, how):
    team = protected(carry_approval=True)
    number, other = team.propose(reviewed=True), team.propose("change b", "other", reviewed=True)
    assert ci_passes(team, other, team.work.sha()) and team.repo.merge(team.bob, other)
    team.work.sh("git switch -q topic; git commit -q --amend -m Reworded; git push -qf")
    team.repo.await_head(number, team.work.sha())
    assert ci_passes(team, number, team.work.sha())
    head = team.repo.update_branch(team.bob, number, how)
    assert not team.repo.merge(team.bob, number, how)
    assert ci_passes(team, number, head) and team.repo.merge(team.bob, number, how)
    assert stated("Reword") == f"{reviews(team)}, no command"
    assert_no_gaps(team)


@pytest.mark.parametrize("watching", [False, True])
def test_a_bots_pull_request(protected, watching):
    team = protected()
    head = team.repo.commit("bump", {"requirements.txt": "click==9\n"})
    number = team.repo.open_pull(team.bot, "bump")
    assert not ci_passes(team, number, head) and not team.repo.merge(team.bob, number)
    team.watch("--take --post") if watching else team.post(number, options="--take")
    assert team.states(head)[-1] == "success" and team.repo.merge(team.bob, number)
    assert stated("A bot").startswith(f"{reviews(team)} and 1 command")
    assert_no_gaps(team)


def test_exempt_paths(protected):
    team = protected(paths=[{"match": ["docs/"], "reviews": 0}])
    number = team.propose("change docs/guide.md")
    assert team.watch("--post") == [(number, "needless")]
    assert ci_passes(team, number, team.work.sha()) and team.repo.merge(team.bob, number)
    assert stated("A change to exempt") == reviews(team)
    assert assert_no_gaps(team)["exempt"] == 1


@pytest.mark.parametrize("trouble", ["the reviewer is down", "a wrong finding"])
def test_a_waiver(protected, trouble):
    team, down = protected(), "down" in trouble
    number = team.propose("change a.txt 'not a BUG'")
    ran = team.post(number, "--run false" * down, code=3 if down else 1)
    assert not team.repo.merge(team.bob, number)
    team.work.nicely(
        f"waive --pr {number} --yes -m", trouble, *(f["id"] for f in ran.json["findings"])
    )
    assert team.repo.merge(team.bob, number)
    assert stated("A hotfix").startswith("1 command")
    (round,) = assert_no_gaps(team)["rounds"]
    assert [(w["by"], w["reason"]) for w in round["waivers"]] == [("dev", trouble)]


def test_a_broken_policy_is_stopped_and_mended_by_pull_request(protected):
    team = protected()
    number = team.propose("echo oops >>.nicely.toml; git commit -qam Break")
    assert not ci_passes(team, number, team.work.sha()) and not team.repo.merge(team.bob, number)
    team.work.sh("git push -q origin HEAD:main; git fetch -q")
    number = team.propose("git revert --no-edit HEAD", "mend")
    team.post(number)
    assert team.repo.merge(team.bob, number)
    assert len(team.clone().nicely("audit --json", code=1).json["gaps"]) == 1
