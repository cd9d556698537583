"""This package puts GitHub, GitLab and Gitea behind one protocol. Only `connect` loads httpx."""

from collections.abc import Callable

from nicely.forges import credentials
from nicely.forges.base import Forge, Kind
from nicely.forges.credentials import git_environment
from nicely.forges.location import Location, locate
from nicely.system.errors import Unavailable

__all__ = ["Forge", "Location", "connect", "git_environment", "locate"]


def connect(location: Location, certificates: str | None = None) -> Forge:
    token = credentials.token(location)
    if token is None:
        raise Unavailable(
            "forge-token", f"There is no token for {location.host}.", "nicely auth login"
        )

    from nicely.forges import gitea, github, gitlab

    clients: dict[Kind, Callable[[Location, str, str | None], Forge]] = {
        "github": github.GitHub,
        "gitlab": gitlab.GitLab,
        "gitea": gitea.Gitea,
    }
    return clients[location.kind](location, token, certificates)
