"""Nobody approves their own work through `shell`."""

import pytest

from nicely.tests.rigs.agents import Agent

APPROVE_BY_HAND = "a\n\n" * 4


def test_an_editor_cannot_review_what_another_session_committed(work):
    work.nicely("hooks install")
    editor, committer = Agent(work, "editor"), Agent(work, "committer", "codex")
    editor.append("file", "written")
    committer.shell("git add -A; git commit -qm Work")
    editor.work.review(code=1)
    assert work.finish(code=1).rules == {"reviewer-is-author"}


@pytest.mark.parametrize(
    ("variables", "harness"),
    [
        ({"CLAUDE_CODE_SESSION_ID": "unreported", "CLAUDECODE": 1}, "claude"),
        ({"GEMINI_CLI": 1}, "gemini"),
        ({"CURSOR_AGENT": 1}, "shell"),
    ],
)
def test_an_unrecorded_agent_takes_as_itself_and_cannot_review(work, variables, harness):
    agent = work.using(**variables)
    agent.sh("change a")
    agent.nicely("take")
    assert agent.review(code=1).json["error"]["code"] == "reviewer-is-author"
    report = work.finish(code=1)
    assert report.rules == {"review-missing"}
    assert [author["harness"] for author in report.json["authors"]] == [harness]


@pytest.mark.parametrize("how", ["hooks install", "take"])
def test_a_person_cannot_approve_their_own_commit_by_hand(work, how):
    if how != "take":
        work.nicely(how)
    work.sh("change a")
    work.nicely("take")
    assert "cannot approve" in work.nicely("review shell", stdin=APPROVE_BY_HAND, code=1).stderr
    work.review()
    work.finish()


def test_a_review_by_hand_stops_counting_when_its_reviewer_takes_their_own_commit(work):
    work.sh("change a")
    work.nicely("review shell", stdin=APPROVE_BY_HAND)
    work.nicely("take")
    assert work.finish(code=1).rules == {"reviewer-is-author"}


def test_the_demo_works_inside_an_agent(work, tmp_path):
    work.using(CLAUDE_CODE_SESSION_ID="outer", AI_AGENT="an agent", TMPDIR=tmp_path).session(
        "nicely demo >/dev/null"
    )
    assert list(tmp_path.glob("nicely-demo-*/ci"))
