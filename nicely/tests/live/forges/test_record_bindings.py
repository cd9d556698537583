"""Every way in which a record is stale, forged or not to be posted. One forge is enough."""

import base64
import re

import pytest

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]
pytestmark = pytest.mark.parametrize("world", ["github"], indirect=True)


def test_posting_is_refused_before_any_model_runs(new_team):
    team = new_team(posting=False)
    number = team.propose(
        "change a.txt; sed -i.old 's/= false/= true/' .nicely.toml; git commit -qam Post"
    )
    assert team.post(number, code=1).json["error"]["code"] == "posting-off"
    team.work.on_trunk(posting=True)
    bob = team.work.using(**team.world.env(team.bob))
    assert team.bob.identity in team.post(number, code=1, clone=bob).json["error"]["message"]
    team.post(number, code=1, clone=team.work.as_user("stranger"))
    for option in ("--dry-run", "--base main"):
        team.post(number, options=option, code=2)
    assert team.asked == []

    team.world.reset()
    team.clone("--depth 1").review(options=f"--pr {number}")
    assert team.world.requests("write api") == team.world.requests("push") == []
    team.post(number)
    assert "needs a person" in team.reasons(number)


def test_a_changed_binding_stops_the_write_and_stales_the_record(new_team):
    team = new_team(context=["README"], release_branches=["next"])
    repo, work, number = team.repo, team.work, team.propose("change a.txt; change b.txt")

    def post_during(change, code):
        team.world.fault("read pull", skip=1, before=change)
        return team.post(number, code=code).json

    post_during(lambda: work.on_trunk("echo 1 >unrelated.txt"), 0)
    work.on_trunk("echo 2 >unrelated.txt")
    team.post(number)
    assert (team.reasons(number, code=0), len(team.records(number))) == ("", 1)

    def land_the_first_commit():
        work.on_trunk(f"git merge -q --no-edit {work.sha('HEAD^')}")

    def retarget():
        work.sh("git fetch -q; git push -q origin origin/main:refs/heads/next")
        repo.pulls[number].target = "next"

    for binding, change in {
        "description": lambda: repo.edit_description(number, "Other"),
        "policy": lambda: work.on_trunk(min_confidence=0.1),
        "rubrics": lambda: work.on_trunk(rubrics={"style": "Plain words."}),
        "context": lambda: work.on_trunk("echo more >>README"),
        "merge base": land_the_first_commit,
        "target": retarget,
    }.items():
        before = team.records(number)
        assert f"{binding} changed" in post_during(change, 3)["error"]["message"]
        assert team.records(number) == before
        stale = "review-stale" if binding == "merge base" else f"{binding} changed"
        assert stale in team.reasons(number)
        team.post(number)

    assert team.reasons(number, code=0) == ""
    team.amend(number, "git fetch -q; git rebase -q origin/main")
    assert "No listed publisher has posted a record" in team.reasons(number)


def test_a_forged_record_is_rejected(team):
    number = team.propose()
    team.post(number)
    body = team.records(number)[0]["body"]
    payload = body.split()[3]
    line = base64.urlsafe_b64decode(payload)

    def with_line(old, new):
        assert old in line
        return body.replace(payload, base64.urlsafe_b64encode(line.replace(old, new, 1)).decode())

    forgeries = [
        body.replace("approved", "approved twice"),
        body.replace(" v1 ", " v2 ", 1),
        body.replace(" v1 ", " v01 ", 1),
        f"Hello\n{body}",
        f"{body}\n{body}",
        body.partition("\n\n")[2],
        body.replace(payload, payload[:-5]),
        with_line(b'"after":0', b'"after":9999'),
        with_line(b'"after":0', b'"after":"0"'),
        with_line(b'"after":0', b'"after":0,"after":0'),
    ]
    copy = team.repo.open_pull(team.bob, "topic")
    for forgery in (*forgeries, body):
        team.repo.comment(team.alice, copy, forgery)
    for forgery in forgeries:
        team.repo.comment(team.alice, number, forgery)
    team.repo.comment(team.bot, number, body)
    team.repo.comment(team.bob, number, body)
    for pull, records, rejected in ((number, 1, len(forgeries) + 2), (copy, 0, len(forgeries) + 1)):
        report = team.work.nicely(f"records {pull} --json", code=1).json
        assert (len(report["records"]), len(report["rejected"])) == (records, rejected)


def test_an_app_publishes_by_its_id_until_it_is_revoked(team):
    number, app = team.propose("change a.txt BUG"), team.work.using(**team.world.env(team.bot))
    team.post(number, code=1, clone=app)
    team.post(number, "--approve")
    assert f"The latest record by {team.bot.identity} blocks" in team.reasons(number)
    team.post(number, clone=app)
    assert team.reasons(number, code=0) == ""

    team.work.on_trunk(publishers=[f"user:{team.bot.id}", f"user:{team.bot.app_id}"])
    assert "does not list its publisher" in team.reasons(number)
    team.work.on_trunk(publishers=[team.bot.identity], reviewers={})
    assert "does not list the key" in team.reasons(number)


def test_a_long_thread_is_read_once_and_in_full_or_not_at_all(team):
    world, number = team.world, team.propose("change a.txt BUG")
    for index in range(130):
        team.repo.comment(team.bob, number, f"Comment {index}")
    team.post(number, "--approve")
    world.reset()
    team.reasons(number, code=0)
    assert [request.query["page"] for request in world.requests("list comments")] == ["1", "2"]
    assert world.requests("write api") == []

    world.fault("GET /comments.*&page=2", status=500, times=99)
    team.work.nicely(f"records {number}", code=3)
    team.post(number, code=3)
    world.reset()
    team.post(number)
    assert len(team.records(number)) == 1


def test_other_peoples_markers_suppress_nothing(team):
    number, app = team.propose("change a.txt BUG"), team.work.using(**team.world.env(team.bot))
    team.post(number, code=1, clone=app)
    team.amend(number, "echo 'BUG too' >a.txt; git commit -qam Other")
    team.post(number, code=1)
    assert team.inlines(number) == [("a.txt", 1)] * 2


def test_an_oversized_record_fails_and_the_review_is_kept(team):
    number = team.propose("for n in $(seq 40); do echo BUG $n; done >a; change a")
    wordy = f"reviewer | sed 's/Remove the line./{'x' * 2000}/g'"
    report = team.work.nicely(f"review shell --json --pr {number} --post -- sh -c", wordy, code=3)
    assert report.json["error"]["code"] == "too-large"
    assert team.repo.comments(number) == []
    assert team.ci().nicely(f"signoff --json --pr {number}", code=1).rules == {"finding-open"}


def test_a_fork_without_receipts_waits_and_is_watched_only_on_request(team):
    carol, fork, theirs = team.fork()
    theirs.sh("change a.txt; git push -q origin theirs")
    number = team.repo.open_pull(carol, "theirs", source=fork)
    team.ci().nicely(f"signoff --pr {number}", code=1)
    assert re.match("Waiting for a maintainer", team.repo.statuses(theirs.sha())[0]["description"])
    assert team.watch() == []

    assert team.watch("--forks", "--run false", code=3) == [(number, "failed")]
    assert team.watch("--forks") == [(number, "approved")]
    assert team.repo.comments(number) == []

    assert team.post(number, options="--take").json["reused"]
    assert team.states(theirs.sha()) == ["failure", "success"]
