"""The three forges that tests run against. Each is a context manager with the API of World."""

from nicely.tests.rigs.gitea import GiteaWorld
from nicely.tests.rigs.github import GitHubWorld
from nicely.tests.rigs.gitlab import GitLabWorld

STAND_INS = ("github", "gitlab")
ALL = (*STAND_INS, "gitea")


def start(kind, *, live=False):
    """Gitea and `live`, which checks GitHub's traffic against its schema, need the tools folder."""
    if kind == "github":
        return GitHubWorld(validate=live)
    return {"gitlab": GitLabWorld, "gitea": GiteaWorld}[kind]()


def disconnect(forge):
    """Close a client's connections. A command leaves that to the end of its process."""
    forge.api._client.close()
