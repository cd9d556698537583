import math

import pytest

from nicely.forges import http
from nicely.system.errors import Unavailable

BODY = "<!-- marker -->\nA record, naïve 🎉"


def bodies(scene):
    return [comment["body"] for comment in scene.repo.comments(scene.number)]


def chatter(scene, count):
    for n in range(count):
        scene.repo.comment(scene.bob, scene.number, f"remark {n}")


def test_a_comment_is_read_back_and_shows_edits(world, scene):
    posted = scene.forge.comment(scene.number, BODY + "\n")
    assert (posted.body, posted.author.identity) == (BODY, scene.alice.identity)
    assert len(world.requests("read comment")) == 1
    assert scene.forge.comments(scene.number) == [posted]

    scene.repo.edit_comment(scene.bob, posted.id, "changed")
    scene.repo.edit_comment(scene.bob, posted.id, BODY)
    assert scene.forge.comments(scene.number)[0].edited
    assert scene.forge.comment(scene.number, BODY).id != posted.id


def test_automation_is_known_by_its_id(world, scene, connect):
    app = world.app("ci")
    forge = connect(scene.repo, app)
    assert forge.whoami().identity == app.identity
    assert forge.comment(scene.number, BODY).author == forge.whoami()
    assert app.identity.startswith("app:") == (world.kind == "github")


def test_someone_elses_copy_is_not_adopted(scene):
    theirs = scene.repo.comment(scene.bob, scene.number, BODY)
    assert scene.forge.comment(scene.number, BODY).id != theirs


def test_a_comment_that_landed_despite_a_fault_is_posted_once(world, scene):
    faults = [{"drop": True}, {"status": 502, "performed": True}, {"status": 429}, {"redirect": ""}]
    for fault in faults:
        world.fault("post comment", **fault)
        assert scene.forge.comment(scene.number, str(fault)).body == str(fault)
    assert bodies(scene) == [str(fault) for fault in faults]


def test_a_comment_that_did_not_land_is_an_error_and_not_repeated(world, scene):
    other = scene.repo.comment(scene.alice, scene.number, "something else")
    for fault in ({"status": 500}, {"status": 403}, {"status": 201, "data": {"id": other}}):
        world.reset()
        world.fault("post comment", **fault)
        with pytest.raises(Unavailable):
            scene.forge.comment(scene.number, BODY)
        assert len(world.requests("post comment")) == 1
    assert bodies(scene) == ["something else"]


def test_a_second_run_adopts_what_the_first_could_not_confirm(world, scene):
    world.fault("read comment", status=500, times=math.inf)
    with pytest.raises(Unavailable, match="may have been posted"):
        scene.forge.comment(scene.number, BODY)
    assert scene.forge.comment(scene.number, BODY).body == BODY
    assert bodies(scene) == [BODY]


def test_our_comment_is_number_131_and_the_last_page_fails(world, scene):
    chatter(scene, 130)
    world.fault("post comment", drop=True)
    posted = scene.forge.comment(scene.number, BODY)
    assert scene.forge.comment(scene.number, BODY) == posted

    # Gitea sends all comments on one page.
    world.fault("list comments", status=500, skip=int(world.kind != "gitea"), times=math.inf)
    with pytest.raises(Unavailable, match="500"):
        scene.forge.comments(scene.number)
    with pytest.raises(Unavailable, match="500"):
        scene.forge.comment(scene.number, BODY)
    assert bodies(scene).count(BODY) == 1


def test_a_long_thread_reads_each_page_once(world, scene):
    many = 60 if world.kind == "gitea" else 1000  # over its page size; Gitea is slow to fill
    chatter(scene, many)
    read = scene.forge.comments(scene.number)
    assert [comment.body for comment in read] == [f"remark {n}" for n in range(many)]
    pages = {"github": 10, "gitlab": 11, "gitea": 1}[world.kind]  # GitLab adds a system note
    assert [int(r.query["page"]) for r in world.requests()] == list(range(1, pages + 1))


def test_a_broken_list_is_never_an_empty_one(world, scene, monkeypatch):
    for fault in (
        {"data": {"message": "ok"}},
        {"data": [{"id": 1}]},
        {"data": [None]},
        {"data": b"[{"},
        {"data": [], "headers": {"X-Total-Count": 3}},
    ):
        world.fault("list comments", status=200, **fault)
        with pytest.raises(Unavailable) as caught:
            scene.forge.comments(scene.number)
        assert caught.value.code == "forge-reply"
    chatter(scene, 1)
    monkeypatch.setattr(http, "MAX_BYTES", 50)
    with pytest.raises(Unavailable, match="too large"):
        scene.forge.comments(scene.number)


def test_an_oversized_comment_is_refused_and_never_cut(world, scene):
    with pytest.raises(Unavailable, match="characters"):
        scene.forge.comment(scene.number, "x" * (scene.forge.max_comment + 1))
    assert world.requests() == []
    assert scene.forge.comment(scene.number, "x" * scene.forge.max_comment)


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_no_text_runs_a_quick_action(world, scene):
    pull = scene.forge.pull(scene.number)
    for body in ("hi\n/merge", "hi\n\r/Approve", "  /close", "hi\n/\rmerge"):
        with pytest.raises(Unavailable, match="slash"):
            scene.forge.comment(scene.number, body)
        scene.forge.review(pull, body, [])
    assert world.quick_actions == []

    scene.forge._post_comment(scene.number, "the stand-in does run them\n\r/merge")
    assert world.quick_actions.pop() == "merge"
