from types import SimpleNamespace

import pytest

from nicely import forges
from nicely.forges import http
from nicely.tests.rigs import forges as rigs

LINES = "".join(f"line {n}\n" for n in range(1, 41))


@pytest.fixture(scope="session")
def worlds(request):
    started = {}

    def world(kind):
        if kind not in started:
            started[kind] = rigs.start(kind, live=True)
            request.addfinalizer(started[kind].__exit__)
        return started[kind]

    return world


@pytest.fixture(params=rigs.ALL)
def world(request, worlds, monkeypatch):
    monkeypatch.setattr(http, "BACKOFF", 0)
    world = worlds(request.param)
    yield world
    world.reset()


@pytest.fixture
def connect(world, monkeypatch, request):
    def connect(repo, user):
        for name, value in world.env(user).items():
            monkeypatch.setenv(name, value)
        forge = forges.connect(forges.locate(repo.url))
        request.addfinalizer(lambda: rigs.disconnect(forge))
        return forge

    return connect


@pytest.fixture
def scene(world, connect):
    """Bob's pull request adds line 3 to a.txt in Alice's repository. `forge` acts as Alice."""
    alice, bob = world.user("alice"), world.user("bob")
    repo = world.repository(alice, writers=[bob, world.app("ci")])
    repo.commit("main", {"a.txt": LINES})
    head = repo.commit("topic", {"a.txt": LINES.replace("line 3\n", "new\nline 3\n")})
    number = repo.open_pull(bob, "topic", description="Why")
    forge = connect(repo, alice)
    world.reset()
    return SimpleNamespace(alice=alice, bob=bob, repo=repo, head=head, number=number, forge=forge)
