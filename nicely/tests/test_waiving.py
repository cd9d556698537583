"""`nicely waive` is for a maintainer in person, and every report says who waived and why."""

import os
import pty
import subprocess

import pytest

from nicely.tests.rigs.steps import land

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]
WHY = "The reviewer is down"


def test_every_report_shows_who_waived_and_why(team):
    number, work = team.propose(), team.work
    posted = work.nicely(f"waive --pr {number} --yes --json -m", f"{WHY} @bob <!-- nicely:record")
    assert posted.json["posted"] and team.reasons(number, code=0) == ""
    (status,), (comment,) = team.repo.statuses(work.sha()), team.repo.comments(number)
    assert status["state"] == "success" and "@bob" not in comment["body"]
    texts = [status["description"], comment["body"]]
    texts += [work.nicely(command).text for command in ("finish", f"records {number}", "show HEAD")]
    land(work, "topic", "squash")
    fresh = team.clone()
    texts += [fresh.nicely(command).text for command in ("audit --html ../page", "log")]
    for text in (*texts, (team.folder / "page").read_text()):
        assert "dev" in text and WHY in text, text
    assert [text for text in texts if "eviewed by" in text] == []
    (waiver,) = fresh.finish().json["waivers"]
    assert (waiver["by"], waiver["waives"]) == ("dev", "head")


def test_a_waived_finding_is_not_put_to_the_next_reviewer_but_is_on_its_record(team):
    number = team.propose("change a.txt 'a BUG'")
    (finding,) = team.post(number, code=1).json["findings"]
    assert finding["id"] in team.work.nicely("waive --yes -m Why", code=2).text
    team.work.nicely(f"waive {finding['id'][:6]} --yes -m", "Only a word")
    assert (team.states(), team.reasons(number, code=0)) == (["failure", "success"], "")
    team.amend(number, "change b.txt")
    team.post(number, "--approve")
    assert (team.asked[-1]["open"], team.asked[-1]["waived"]) == ([], ["a.txt:1: Marked: a BUG"])
    assert "Only a word" in team.records(number)[-1]["body"]


@pytest.mark.parametrize("variable", ["CLAUDECODE", "CODEX_SESSION_ID", "GEMINI_CLI", None])
def test_an_agent_or_a_recorded_session_cannot_waive(work, variable):
    work.session("change a.txt")
    inside = work.using(**{variable: "1"}) if variable else work
    launcher = "" if variable else "author shell -- nicely "
    assert "Only a person" in inside.nicely(f"{launcher}waive --yes -m Why", code=1).text
    assert work.receipts(kind="waiver") == []


def test_it_needs_a_maintainer_a_reason_and_something_to_waive(work):
    work.session("change a.txt")
    assert "Ask dev" in work.as_user("bob").nicely("waive --yes -m Why", code=1).text
    for line in ("--yes -m ' '", "-m Why", "abcdef --yes -m Why", "--commit HEAD --yes -m Why"):
        work.nicely(f"waive {line}", code=2)
    assert work.receipts(kind="waiver") == []
    assert "waive" not in str(work.finish(code=1).json["problems"])


@pytest.mark.parametrize(("typed", "code"), [("y", 0), ("", 1)])
def test_at_a_terminal_it_says_what_it_would_waive_and_asks(work, typed, code):
    work.sh("change a.txt")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{typed}\n".encode())
    argv = ["nicely", "waive", "-m", WHY]
    done = subprocess.run(argv, cwd=work.path, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard), os.close(terminal)
    assert "Change a.txt" in done.stderr and "author-missing" in done.stderr
    assert (done.returncode, work.finish(code=None).code) == (code, code)


def test_a_waiver_of_unpushed_work_stays_here_and_travels_in_a_bundle(work):
    work.session("change a.txt")
    work.nicely("waive --yes -m swordfish")
    assert "swordfish" not in work.at("../remote.git").sh("git log --all -p")
    work.nicely("export ../bundle")
    other = work.clone("other", "--single-branch")
    other.sh("git pull -q ../work topic; git switch -qc topic")
    assert other.finish("--bundle ../bundle").json["claim"] == "waived"
