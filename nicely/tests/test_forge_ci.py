import json

import pytest

from nicely.forges import ci
from nicely.forges.ci import CiEvent
from nicely.system.errors import Unavailable

HEAD, CHECKED_OUT = "a" * 40, "b" * 40
PULL = {"number": 7, "head": {"sha": HEAD, "ref": "topic"}, "base": {"ref": "main"}}
QUEUE = "gh-readonly-queue/main/pr-7-0123abc"
GROUP = {"head_sha": HEAD, "head_ref": f"refs/heads/{QUEUE}", "base_ref": "refs/heads/main"}


@pytest.fixture
def actions(monkeypatch, tmp_path):
    def event(name, payload):
        (tmp_path / "event").write_text(json.dumps(payload))
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
        monkeypatch.setenv("GITHUB_SHA", CHECKED_OUT)
        monkeypatch.setenv("GITHUB_REF", "refs/heads/main")
        return ci.event()

    return event


def test_outside_ci():
    assert (ci.event(), ci.summary_file()) == (None, None)


@pytest.mark.parametrize(
    ("name", "payload", "expected"),
    [
        ("pull_request", {"pull_request": PULL}, CiEvent(7, HEAD, "main", "topic")),
        ("merge_group", {"merge_group": GROUP}, CiEvent(7, HEAD, "main", QUEUE, queue=True)),
        ("issue_comment", {"issue": {"number": 7, "pull_request": {"url": ""}}}, CiEvent(7)),
        ("workflow_dispatch", {"inputs": {"pr": "#7"}}, CiEvent(7)),
        ("workflow_dispatch", {"inputs": None}, CiEvent(head=CHECKED_OUT, branch="main")),
        ("push", {}, CiEvent(head=CHECKED_OUT, branch="main")),
    ],
)
def test_actions_events(actions, name, payload, expected):
    assert actions(name, payload) == expected


@pytest.mark.parametrize(
    "payload", [{}, [], {"pull_request": {"number": 7}}, {"inputs": {"pr": "x"}}]
)
def test_a_broken_event_never_falls_back_to_the_merge_commit(actions, payload):
    with pytest.raises(Unavailable):
        actions("pull_request", payload)


def test_gitlab_pipelines(monkeypatch):
    def event(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return ci.event()

    pushed = event(GITLAB_CI="true", CI_COMMIT_SHA=CHECKED_OUT, CI_COMMIT_BRANCH="main")
    assert pushed == CiEvent(head=CHECKED_OUT, branch="main")
    assert event(NICELY_PR="!9") == CiEvent(9)
    detached = event(CI_MERGE_REQUEST_IID="7", CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert detached == CiEvent(7, CHECKED_OUT, "main")
    assert event(CI_MERGE_REQUEST_EVENT_TYPE="merged_result").head is None
    assert event(CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=HEAD).head == HEAD
