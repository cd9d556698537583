"""Where a repository is published: its remote, and the forge behind that if there is one."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from nicely.git.remote import Remote, trunk_branch
from nicely.git.repo import Repo
from nicely.system.errors import Unavailable

if TYPE_CHECKING:
    from nicely.forges import Forge, Location
    from nicely.forges.base import Pull


class Host:
    def __init__(self, repo: Repo, remote: Remote | None = None) -> None:
        self.repo = repo
        self.remote = remote or Remote.of(repo)

    def require_remote(self) -> Remote:
        if self.remote is None:
            message = "This repository has no remote, so nothing is published."
            raise Unavailable("no-remote", message, "git remote add origin URL")
        return self.remote

    @cached_property
    def trunk_branch(self) -> str | None:
        return trunk_branch(self.repo, self.require_remote())

    @cached_property
    def location(self) -> "Location | None":
        from nicely import forges

        if self.remote is None:
            return None
        found = forges.locate(self.remote.url)
        return found or forges.locate(
            self.repo.run("ls-remote", "--get-url", "--", self.remote.name)
        )

    @cached_property
    def forge(self) -> "Forge":
        from nicely import forges

        remote = self.require_remote()
        if self.location is None:
            message = f"`{remote.name}` is a plain Git remote. If it is a forge, say which."
            raise Unavailable("no-forge", message, "nicely auth login")
        forge = forges.connect(self.location)
        if os.environ.get("CI"):
            # Its checkouts often keep no credentials, and in a partial clone any git may fetch.
            os.environ.update(forges.git_environment(self.location))
        return forge

    def fork(self, pull: "Pull") -> Remote | None:
        from nicely import forges

        if not (pull.fork_url and self.location):
            return None
        return Remote(self.repo, pull.fork_url, forges.git_environment(self.location))
