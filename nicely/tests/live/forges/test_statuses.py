import math

import pytest

from nicely.forges.base import Status
from nicely.system.errors import Unavailable
from nicely.tests.rigs.forge_server import Reply, Server

CONTEXT = "nicely/signoff"
GREEN = Status(CONTEXT, "success", "receipt set 5d0e7c41b9a2")
RED = Status(CONTEXT, "failure", "finding-open")


def publish(scene, status=GREEN):
    return scene.forge.publish_status(scene.head, status, "topic")


def states(scene):
    return [status["state"] for status in scene.repo.statuses(scene.head)]


def refusal(scene, status=GREEN):
    with pytest.raises(Unavailable) as caught:
        publish(scene, status)
    return caught.value


def test_the_latest_status_stands_and_is_not_posted_again(world, scene):
    assert scene.forge.status(scene.head, CONTEXT) is None
    for status in (GREEN, RED, GREEN):
        assert publish(scene, status) is True
        assert publish(scene, Status("other", "failure", status.description)) is True
        assert scene.forge.status(scene.head, CONTEXT) == status
    world.reset()
    assert publish(scene) is False
    assert len(world.requests()) == 1


def test_a_pending_status_can_change_its_words_and_finish(scene):
    for status in (Status(CONTEXT, "other", "one"), Status(CONTEXT, "other", "two"), GREEN):
        assert publish(scene, status)
        assert scene.forge.status(scene.head, CONTEXT) == status


def test_a_description_is_made_to_fit(scene):
    wordy = Status(CONTEXT, "failure", "déjà 🎉\n" + "x" * 5000)
    assert [publish(scene, wordy), publish(scene, wordy)] == [True, False]
    assert scene.forge.status(scene.head, CONTEXT).description.startswith("déjà xxx")


def test_a_status_is_found_behind_a_page_of_others(scene):
    publish(scene)
    for n in range(101 if scene.forge.kind == "github" else 51):
        scene.forge._post_status(scene.head, Status(f"job {n}", "success", ""), "success", {})
    assert scene.forge.status(scene.head, CONTEXT) == GREEN


def test_a_passing_fault_ends_in_one_status(world, scene):
    faults = [
        {"status": 500},
        {"status": 502, "performed": True},
        {"status": 429},
        {"status": 409},
        {"status": 403, "headers": {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1}},
        {"redirect": ""},
        {"redirect": world.url, "status": 307},
        {"drop": True},
        {"drop": True, "performed": False},
    ]
    for count, fault in enumerate(faults, 1):
        world.fault("post status", **fault)
        assert publish(scene, Status(CONTEXT, "success", str(count))), fault
        assert states(scene) == ["success"] * count, fault


def test_a_lasting_fault_is_never_a_success(world, scene):
    for code, fault in [
        ("forge-error", {"status": 500}),
        ("forge-forbidden", {"status": 403}),
        ("forge-rate-limit", {"status": 429}),
        ("forge-rate-limit", {"status": 429, "headers": {"Retry-After": 3600}}),
        ("forge-redirect", {"redirect": ""}),
        ("forge-unreachable", {"drop": True, "performed": False}),
        ("forge-unconfirmed", {"status": 201}),
        ("forge-reply", {"status": 200, "data": b"<html>Sign in</html>"}),
    ]:
        world.reset()
        world.fault("post status", times=math.inf, **fault)
        assert refusal(scene).code == code
        assert states(scene) == []


def test_a_status_that_cannot_be_read_back_is_not_published(world, scene):
    world.fault("read status", status=500, skip=1, times=math.inf)
    assert refusal(scene).code == "forge-unconfirmed"


def test_a_read_only_token_is_named_as_the_cause(world, scene, connect):
    scene.forge = connect(scene.repo, world.app("outsider"))
    assert "fork's pull request gets a read-only token" in refusal(scene).message


def test_the_token_does_not_follow_a_redirect_elsewhere(world, scene):
    elsewhere = Server(lambda request: Reply(201, {}))
    world.fault("post status", redirect=elsewhere.url)
    code = refusal(scene).code
    elsewhere.close()
    assert (code, elsewhere.log) == ("forge-redirect", [])


def test_an_echoed_token_is_in_no_message(world, scene):
    world.fault("post status", status=401, data={"message": "x" * 285 + scene.alice.token})
    error = refusal(scene)
    assert scene.alice.token[:10] not in error.message
    assert error.fix == "nicely auth login"


def test_whether_a_status_is_required(world, scene):
    assert scene.forge.is_required("main", CONTEXT) is False
    scene.repo.protect("main", CONTEXT)
    assert scene.forge.is_required("main", CONTEXT) is True
    world.fault("read api", status=403)
    assert scene.forge.is_required("main", CONTEXT) is None


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize("how", ["squash", "rebase", "merge"])
def test_a_protected_branch_merges_only_on_success(scene, how):
    scene.repo.protect("main", CONTEXT)
    assert not scene.repo.merge(scene.bob, scene.number, how)
    publish(scene, RED)
    assert not scene.repo.merge(scene.bob, scene.number, how)
    publish(scene)
    assert scene.repo.merge(scene.bob, scene.number, how)
    scene.repo.delete_branch("topic")
    assert scene.forge.pulls() == []
    assert scene.forge.pull(scene.number).head == scene.head


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_renamed_repository_still_gets_its_status(scene):
    scene.repo.call("PATCH", "", {"name": f"{scene.repo.name}-renamed"})
    assert publish(scene)
    scene.repo.path += "-renamed"
    assert states(scene) == ["success"]


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_a_status_joins_the_running_pipeline(world, scene, monkeypatch):
    publish(scene)
    monkeypatch.setenv("CI_PROJECT_PATH", scene.repo.path)
    monkeypatch.setenv("CI_COMMIT_SHA", scene.head)
    monkeypatch.setenv("CI_PIPELINE_ID", "77")
    assert [publish(scene), publish(scene)] == [True, False]
    assert world.requests("post status")[-1].json["pipeline_id"] == 77
