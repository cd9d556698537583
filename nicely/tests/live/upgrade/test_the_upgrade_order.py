"""A team whose CI is pinned to release 0.1 follows the steps in docs/changelog.md."""

import re

from nicely.tests.rigs.old_release import answer, not_upgraded, upgraded

WORKFLOW, NEW_PIN = ".github/workflows/nicely.yml", "nicely-sessions==99"


def ci(team, number=None):
    """Run the job with the release that trunk's workflow pins, and return its report."""
    head = team.work.sha("HEAD" if number else "origin/main")
    job = team.ci("", pull=number, head=head)
    [pin] = re.findall(r'REQUIREMENT: "(.*)"', job.sh(f"git show origin/main:{WORKFLOW}"))
    return (upgraded if pin == NEW_PIN else not_upgraded)(job).nicely("signoff --json", code=None)


def squash(team, branch):
    team.work.on_trunk(f"git merge -q --squash origin/{branch}")
    team.work.sh("git fetch -q")


def test_the_pin_moves_first_and_then_people_upgrade_one_by_one(old_team):
    team = old_team
    blocked = team.propose("change a; change b 'a BUG'", "blocked")
    [finding] = team.post(blocked, code=1).json["findings"]
    approved = team.propose("change c", "approved", reviewed=True)

    move = f"""sed -i.old 's/REQUIREMENT: .*/REQUIREMENT: "{NEW_PIN}"/' {WORKFLOW}"""
    pin = team.propose(f"{move}; rm {WORKFLOW}.old; git commit -qam Pin", "pin", reviewed=True)
    assert ci(team, pin).code == 0
    squash(team, "pin")
    assert ci(team).code == 0

    # CI has moved and nobody else has.
    team.work.sh("git switch -q approved")
    assert ci(team, approved).code == 0
    squash(team, "approved")
    later = team.propose("change d", "later", reviewed=True)
    assert ci(team, later).code == 0
    squash(team, "later")
    team.work.sh("git switch -q blocked")
    assert [problem["id"] for problem in ci(team, blocked).json["problems"]] == [finding["id"]]

    behind, team.work = team.clone(), upgraded(team.work)
    team.amend(blocked, "git rebase -q origin/main; echo mended >b; git commit -qam Mend")
    assert "finding-open" in ci(team, blocked).rules
    team.post(blocked)
    assert [item["id"] for item in team.asked[-1]["open"]] == [finding["id"]]
    assert ci(team, blocked).code == 0 and team.states()[-1] == "success"
    squash(team, "blocked")
    assert ci(team).code == 0

    behind.sh("git pull -q")
    assert behind.finish(code=3).json["error"]["code"] == "newer-format"
    audit = answer(upgraded(behind), "audit")
    assert (audit["gaps"], len(audit["rounds"])) == ({}, 4)


def test_a_branch_from_someone_who_upgraded_early_waits_for_the_pin(old_team):
    team = old_team
    team.work = upgraded(team.work)
    number = team.propose(reviewed=True)
    stopped = ci(team, number)
    assert (stopped.code, stopped.json["error"]["code"]) == (3, "newer-format")
    assert "success" not in team.states()
    team.work.on_trunk(f"""echo 'REQUIREMENT: "{NEW_PIN}"' >{WORKFLOW}""")
    assert ci(team, number).code == 0
