import math
import subprocess

import pytest

from nicely import forges
from nicely.forges.base import Status
from nicely.system.errors import Unavailable
from nicely.tests.rigs.forge_world import git, git_env


def test_a_pull_request_as_it_changes(scene):
    pull = scene.forge.pull(scene.number)
    assert (pull.head, pull.head_branch, pull.target) == (scene.head, "topic", "main")
    assert (pull.title, pull.description) == ("A change", "Why")
    assert (pull.draft, pull.fork, pull.fork_url) == (False, False, None)
    assert pull.author.identity == scene.bob.identity
    assert scene.forge.repository == f"127.0.0.1/{scene.repo.path}"
    assert scene.forge.pulls() == [pull]

    scene.repo.edit_description(scene.number, "Because")
    assert [pull.description for pull in scene.forge.pulls()] == ["Because"]
    scene.repo.close_pull(scene.number)
    assert scene.forge.pulls() == []
    assert scene.forge.pull(scene.number).number == scene.number
    with pytest.raises(Unavailable, match="404"):
        scene.forge.pull(999)


def test_a_forks_draft_follows_pushes_and_takes_a_status(world, scene, tmp_path):
    carol = world.user("carol")
    fork = scene.repo.fork(carol)
    fork.commit("idea", {"b.txt": "one\n"})
    number = scene.repo.open_pull(carol, "idea", source=fork, draft=True)
    head = fork.commit("idea", {"b.txt": "two\n"})
    scene.repo.await_head(number, head)

    pull = scene.forge.pull(number)
    assert (pull.head, pull.draft, pull.fork, pull.fork_url) == (head, True, True, fork.url)
    world.reset()
    assert [pull.fork for pull in scene.forge.pulls() if pull.head == head] == [True]
    assert world.requests() == world.requests("list pulls")
    assert git(tmp_path, "ls-remote", scene.repo.url, pull.head_ref).startswith(head)
    assert scene.forge.publish_status(head, Status("ours", "success", ""), pull.head_branch)

    scene.forge.pulls()
    world.reset()
    assert len(scene.forge.pulls()) == 2
    assert world.requests() == world.requests("list pulls")


def test_pull_requests_are_listed_in_full_or_not_at_all(world, scene, tmp_path):
    scene.forge.api._page_size = (scene.forge.page_size[0], 2)
    git(tmp_path, "clone", "-q", scene.repo.url_for(scene.alice), "work")
    branches = [f"more{n}" for n in range(4)]
    git(
        tmp_path / "work",
        "push",
        "-q",
        "origin",
        *(f"{scene.head}:refs/heads/{b}" for b in branches),
    )
    numbers = [scene.number, *(scene.repo.open_pull(scene.bob, branch) for branch in branches)]
    assert sorted(pull.number for pull in scene.forge.pulls()) == numbers

    world.reset()
    assert len(scene.forge.pulls()) == 5
    assert [r.status for r in world.requests()] == [200 if world.kind == "gitea" else 304] * 3
    world.fault("GET page=2$", status=500, times=math.inf)
    with pytest.raises(Unavailable, match="500"):
        scene.forge.pulls()


@pytest.mark.parametrize("world", ["github", "gitlab"], indirect=True)
def test_a_page_that_appears_after_an_unchanged_one_is_seen(scene):
    scene.forge.api._page_size = ("per_page", 1)
    scene.repo.open_pull(scene.bob, "topic")
    scene.repo.close_pull(scene.number)
    assert len(scene.forge.pulls()) == 1
    scene.repo.pulls[scene.number].open = True
    assert len(scene.forge.pulls()) == 2


def test_git_reads_a_private_repository_with_the_token(world, connect, tmp_path):
    alice = world.user("alice")
    repo = world.repository(alice, private=True)
    head = repo.commit("main", {"a.txt": "secret\n"})
    connect(repo, alice)

    def listing(extra):
        command = ["git", "ls-remote", repo.url]
        return subprocess.run(
            command, env=git_env() | extra, cwd=tmp_path, capture_output=True, text=True
        ).stdout

    assert listing({}) == ""
    assert head in listing(forges.git_environment(forges.locate(repo.url)))
