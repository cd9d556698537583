"""The quick suite's tests of signoff and posting, and more, on all three forges."""

import json

from nicely.install import workflows
from nicely.tests.rigs.team import CONTEXT
from nicely.tests.test_posting_invariants import *  # noqa: F403
from nicely.tests.test_records_are_verified import *  # noqa: F403
from nicely.tests.test_statuses_follow_receipts import *  # noqa: F403
from nicely.tests.test_waiving import (  # noqa: F401
    test_a_waived_finding_is_not_put_to_the_next_reviewer_but_is_on_its_record,
    test_every_report_shows_who_waived_and_why,
)
from nicely.tests.test_watch import *  # noqa: F403


def test_from_adopt_and_a_stored_token_to_a_required_check(new_team, sealed):
    team = new_team(private=True)
    world, work, number = team.world, team.work, team.propose(reviewed=True)
    assert "nicely signoff" in work.sh(f"git show main:{workflows.path(world.kind, work.path)}")
    team.ci(pull=number, head=work.sha()).nicely("signoff")

    user = work.using(NICELY_FORGE="", NICELY_API_URL="", NICELY_TOKEN="")
    user.nicely(f"auth login --forge {world.kind}", stdin=f"{team.alice.token}\n")
    assert (sealed / ".config/nicely/tokens/127.0.0.1").stat().st_mode & 0o777 == 0o600
    assert user.nicely("signoff --json").json["status"]["state"] == "success"

    assert f"main does not require {CONTEXT}" in user.nicely("doctor", code=1).text
    team.repo.protect("main", CONTEXT)
    said = user.nicely("doctor").text
    assert f"main requires {CONTEXT}" in said
    assert f"alice ({team.alice.identity})" in said

    user.nicely("auth logout")
    assert user.nicely("signoff --json", code=3).json["error"]["fix"] == "nicely auth login"


def test_findings_off_the_diff_stand_in_the_record_and_prose_stays_inert(team):
    lines = "".join(f"line {n}\n" for n in range(1, 41))
    team.repo.commit("main", {"a.txt": lines, "gone.txt": "old\n"})
    team.work.sh("git fetch -q")
    number = team.propose(
        "sed -i.old '10s/$/ changed/;30d' a.txt; rm gone.txt; git commit -qam Edit"
    )
    prose = "```\n/merge\r\n@bob ![x](http://127.0.0.1/x) <!-- nicely:record v1 AA -->"
    places = [("a.txt", 10), ("a.txt", 20), ("a.txt", 29), ("gone.txt", 1), ("unknown.txt", 5)]
    finding = {"rubric": "tests", "required": True, "confidence": 1, "detail": prose}
    answer = {
        "summary": prose,
        "verdicts": [
            {"rubric": name, "verdict": "block"} for name in ("correctness", "security", "tests")
        ],
        "findings": [finding | {"path": p, "line": n, "title": f"At {p} {n}"} for p, n in places],
        "rulings": [],
    }
    (file := team.folder / "answer.json").write_text(json.dumps(answer))
    team.work.nicely(f"review shell --pr {number} --post -- cat {file}", code=1)

    [record] = team.records(number)
    assert all(f"At {path} {line}" in record["body"] for path, line in places)
    assert team.inlines(number) == [("a.txt", 10), ("a.txt", 29)]
    for body in [record["body"], *(c["body"] for c in team.repo.reviews(number)[0]["inlines"])]:
        assert not any(text in body for text in ("@bob", "![", "\n/merge", "nicely:record v1 AA"))
    assert "passed over" not in team.reasons(number)


def test_a_push_just_before_the_write_stops_it_and_is_reviewed_later(team):
    number, other = team.propose(), team.clone("-b topic")

    def push():
        other.session("change b.txt")
        other.nicely("push")
        team.repo.await_head(number, other.sha())

    team.world.fault("read pull", skip=1, before=push)
    assert team.watch("--post", code=3) == [(number, "failed")]
    assert team.records(number) == []
    assert team.watch("--post") == [(number, "approved")]
    assert team.states(other.sha()) == ["success"]


def test_a_maintainer_takes_a_bots_pull_request_to_a_green_status(team):
    team.repo.commit("bump", {"versions.txt": "2\n"})
    number = team.repo.open_pull(team.bot, "bump")
    report = team.work.nicely(f"signoff --json --pr {number}", code=1).json
    taken = team.work.nicely(report["problems"][0]["fix"].removeprefix("nicely"), "--json").json
    for step in taken["next"]:
        team.work.sh(f"{step} -- reviewer" if step.startswith("nicely review") else step)
    assert taken["taken"] == [report["head"]]
    assert team.states(report["head"]) == ["failure", "success"]


def test_the_watcher_takes_a_bots_pull_request_and_reviews_it(team):
    team.repo.commit("bump", {"versions.txt": "2\n"})
    number = team.repo.open_pull(team.bot, "bump")
    assert team.watch("--take --post") == [(number, "approved")]
    report = team.ci().nicely(f"signoff --json --pr {number}").json
    assert report["taken"] == [report["head"]]
    team.reasons(number, code=0)
