import pytest

from nicely.forges import http
from nicely.tests.rigs import forges
from nicely.tests.rigs.old_release import adopting_with_old_release
from nicely.tests.rigs.project import adopted
from nicely.tests.rigs.team import Team


@pytest.fixture
def old(tmp_path):
    """A clone on branch `topic`, in a repository that release 0.1 adopted."""
    with adopting_with_old_release():
        return adopted(tmp_path)


@pytest.fixture
def old_team(tmp_path, monkeypatch):
    """A team on the GitHub stand-in, whose clones and CI all run release 0.1."""
    monkeypatch.setattr(http, "BACKOFF", 0)
    with forges.start("github") as world:
        with adopting_with_old_release():
            team = Team(world, tmp_path)
        yield team
