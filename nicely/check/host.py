"""Where a repository is published: its remote, and the forge behind that if there is one."""

import contextlib
import os
from functools import cached_property
from typing import TYPE_CHECKING

from nicely.git.remote import Remote, trunk_branch
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.system.errors import Unavailable

if TYPE_CHECKING:
    from nicely.forges import Forge, Location
    from nicely.forges.base import Kind, Pull


_IN_CI = ("CI", "GITHUB_ACTIONS", "GITLAB_CI")
# A job may have a terminal, at which nobody would ever answer.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}


class Host:
    def __init__(self, repo: Repo, remote: Remote | None = None) -> None:
        self.repo = repo
        self.remote = remote or Remote.of(repo)
        if any(map(os.environ.get, _IN_CI)):
            self._prepare_for_ci()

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

        if (remote := self.remote) is None or self.repo.config.get("nicely.forge") == "none":
            return None
        found = forges.locate(remote.fetch_url) or forges.locate(remote.url)
        return found or forges.locate(remote.fetch_url, self._adopted_on)

    @cached_property
    def forge(self) -> "Forge":
        from nicely import forges

        remote = self.require_remote()
        if self.location is None:
            message = f"`{remote.name}` is a plain Git remote. If it is a forge, say which."
            raise Unavailable("no-forge", message, "nicely auth login")
        return forges.connect(self.location, self._certificates(self.location))

    @cached_property
    def open_pulls(self) -> list["Pull"]:
        """The open pull requests, as they stood when this was first asked."""
        return self.forge.pulls()

    @property
    def has_api(self) -> bool:
        """False in a GitLab job with no token, which must make do with git and its variables."""
        from nicely.forges import ci, credentials

        return not (
            ci.merge_request() and self.location and not credentials.token_source(self.location)
        )

    def pull(self, number: int) -> "Pull":
        from nicely.forges import ci

        own = None if self.has_api else ci.merge_request()
        return own if own and own.number == number else self.forge.pull(number)

    def fork(self, pull: "Pull") -> Remote | None:
        from nicely import forges

        if not (pull.fork_url and self.location):
            return None
        return Remote(self.repo, pull.fork_url, _NO_PROMPTS | forges.git_environment(self.location))

    def _prepare_for_ci(self) -> None:
        """A job's checkout often keeps no login, and in a partial clone any git may fetch."""
        from nicely import forges

        for name, value in _NO_PROMPTS.items():
            os.environ.setdefault(name, value)
        if "NICELY_GIT_TOKEN" not in os.environ:
            with contextlib.suppress(Unavailable):  # a command that needs the forge says why not
                os.environ.update(forges.git_environment(self.location) if self.location else {})
                self.repo.forget_settings()

    def _adopted_on(self) -> "Kind | None":
        """Return the kind of forge for which trunk has a workflow. The URL stays the remote's."""
        from nicely.forges import workflow_paths

        trunk = self.require_remote().remembered().trunk or self.repo.find("HEAD")
        if trunk is None:
            return None
        listed = self.repo.run("ls-tree", "--name-only", "--full-tree", trunk, *workflow_paths.ALL)
        path = listed.partition("\n")[0]
        return (
            workflow_paths.kind_of(path, self.repo.run("cat-file", "blob", f"{trunk}:{path}"))
            if path
            else None
        )

    def _certificates(self, location: "Location") -> str | None:
        """Return the file of certificate authorities that git is told to trust for the forge."""
        if named := os.environ.get("GIT_SSL_CAINFO"):
            return named
        if any(name.endswith(".sslcainfo") for name in self.repo.config):
            asked = ("config", "--path", "--get-urlmatch", "http.sslCAInfo")
            with contextlib.suppress(GitFailed):
                return self.repo.run(*asked, location.clone_url(location.path))
        return None
