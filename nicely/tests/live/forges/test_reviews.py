import math

import pytest

from nicely.forges.base import Inline
from nicely.system.errors import Unavailable

INLINES = [Inline("a.txt", 3, None, "a.txt", "added"), Inline("a.txt", 5, 4, "a.txt", "context")]


def review(scene, body="Summary", inlines=INLINES):
    scene.forge.review(scene.forge.pull(scene.number), body, inlines)


@pytest.mark.parametrize("as_app", [False, True])
def test_findings_go_out_as_one_review_once(world, scene, connect, as_app):
    user = world.app("ci") if as_app else scene.alice
    scene.forge = connect(scene.repo, user)
    review(scene)
    review(scene)
    placed = [{"path": each.path, "line": each.line, "body": each.body} for each in INLINES]
    assert scene.repo.reviews(scene.number) == [
        {"body": "Summary", "head": scene.head, "user": user.name, "inlines": placed}
    ]
    read = {(c.body, c.author.identity) for c in scene.forge.inline_comments(scene.number)}
    assert read == {("added", user.identity), ("context", user.identity)}
    assert {c.body for c in scene.forge.comments(scene.number)} <= {"Summary"}


def test_a_review_stays_on_the_head_that_was_reviewed(scene):
    pull = scene.forge.pull(scene.number)
    scene.repo.await_head(scene.number, scene.repo.commit("topic", {"b.txt": "later\n"}))
    scene.forge.review(pull, "Summary", INLINES)
    assert [r["head"] for r in scene.repo.reviews(scene.number)] == [scene.head]


def test_a_dropped_connection_leaves_one_review(world, scene):
    world.fault("post review", drop=True)
    review(scene)
    assert len(scene.repo.reviews(scene.number)) == len(world.requests("post review")) == 1


def test_a_failed_review_is_an_error_and_does_not_spoil_the_next(world, scene):
    for status in (500, 403, 200):
        world.fault("post review", status=status)
        with pytest.raises(Unavailable):
            review(scene)
        assert scene.repo.reviews(scene.number) == []
    review(scene)
    assert [len(r["inlines"]) for r in scene.repo.reviews(scene.number)] == [2]


@pytest.mark.parametrize("world", ["github", "gitlab"], indirect=True)
def test_a_line_outside_the_diff_fails_whole_and_leaves_no_draft(scene):
    with pytest.raises(Unavailable):
        review(scene, "Bad", [Inline("a.txt", 30, 29, "a.txt", "far away")])
    review(scene)
    assert [r["body"] for r in scene.repo.reviews(scene.number)] == ["Summary"]


def test_a_persons_unfinished_review_is_neither_published_nor_deleted(world, scene):
    scene.repo.start_review(scene.alice, scene.number, "half a thought")
    with pytest.raises(Unavailable, match="unfinished review"):
        review(scene)
    assert {request.method for request in world.requests()} == {"GET"}


def test_our_own_leftover_and_other_peoples_drafts_are_no_obstacle(scene):
    scene.repo.start_review(scene.alice, scene.number, "Summary")
    scene.repo.start_review(scene.bob, scene.number, "half a thought")
    review(scene)
    assert [r["body"] for r in scene.repo.reviews(scene.number)] == ["Summary"]


def test_unreadable_inline_comments_are_an_error(world, scene):
    world.fault("read api", status=500, times=math.inf)
    with pytest.raises(Unavailable, match="500"):
        scene.forge.inline_comments(scene.number)
