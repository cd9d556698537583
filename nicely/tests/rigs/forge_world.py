"""What a test can do to any forge. Of all this, only git shows in the log and meets faults."""

import itertools
import os
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from nicely.tests.rigs.forge_server import Fault, Server

TOOLS = Path(__file__).resolve().parents[3] / ".tools"
ROUTES = {
    "post status": r"POST /statuses/\w+$",
    "read status": r"GET /commits/\w+/statuses",
    "post comment": r"POST /(issues/\d+/comments|merge_requests/\d+/notes)$",
    "list comments": r"GET /(issues/\d+/comments|merge_requests/\d+/notes)(\?|$)",
    "read comment": r"GET /(issues/comments|notes)/\d+$",
    "post review": r"POST /(reviews|bulk_publish)$",
    "read pull": r"GET /(pulls|merge_requests)/\d+$",
    "list pulls": r"GET /(pulls|merge_requests)(\?|$)",
    "fetch": r"GET service=git-upload-pack",
    "push": r"GET service=git-receive-pack",
    "read api": r"GET ^/api/",
    "write api": r"POST ^/api/",
}


@dataclass(frozen=True)
class User:
    name: str
    id: int
    token: str
    app_id: int | None = None

    @property
    def identity(self):
        return f"app:{self.app_id}" if self.app_id else f"user:{self.id}"


def git_env():
    who = {
        f"GIT_{role}_{part}": "rig@example.invalid"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    sealed = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", **sealed, **who}


def git(folder, *args):
    done = subprocess.run(
        ["git", "-C", folder, *args], env=git_env(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class World(ABC):
    kind: str
    api_root: str

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nicely-forge-", dir=self._parent()))
        self.server = Server(self._answer)
        self.url = self.server.url
        self.api_url = self.url + self.api_root
        self.users = {}
        self._names = (f"project{n}" for n in itertools.count(1))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.reset()

    @contextmanager
    def over_tls(self, certificate):
        """The URL of a second door to this forge. The file holds a certificate and its key."""
        with closing(Server(self._answer, certificate)) as server:
            yield server.url

    def user(self, name):
        if name not in self.users:
            self.users[name] = self._new_user(name)
        return self.users[name]

    def app(self, name):
        """An App on GitHub; elsewhere automation is an account like any other."""
        return self.user(f"{name}-bot")

    def repository(self, owner, *, writers=(), private=False):
        """A new, empty repository whose default branch is main."""
        return self._new_repository(owner, next(self._names), writers, private)

    def env(self, user):
        return {
            "NICELY_FORGE": self.kind,
            "NICELY_API_URL": self.api_url,
            "NICELY_TOKEN": user.token,
        }

    def fault(self, route, **how):
        """`route` is a key of ROUTES or "METHOD REGEX"; `how` are the fields of Fault."""
        self.server.faults.append(Fault(ROUTES.get(route, route), **how))

    def requests(self, route=None):
        return [r for r in self.server.log if not route or r.matches(ROUTES.get(route, route))]

    def reset(self):
        """Forget the log and the faults. Fails if the rig broke or a schema was violated."""
        errors, self.server.errors = self.server.errors, []
        self.server.log.clear()
        self.server.faults.clear()
        assert not errors, "\n".join(errors)

    def _parent(self):
        return None

    @abstractmethod
    def _answer(self, request): ...

    @abstractmethod
    def _new_user(self, name): ...

    @abstractmethod
    def _new_repository(self, owner, name, writers, private): ...


class Repository(ABC):
    def __init__(self, world, owner, name):
        self.world = world
        self.owner = owner
        self.name = name
        self.path = f"{owner.name}/{name}"
        self.url = f"{world.url}/{self.path}.git"

    def url_for(self, user):
        """With the user's login in it, for pushing."""
        return self.url.replace("://", f"://user:{user.token}@")

    def commit(self, branch, files, *, start="main"):
        """Push one commit as the owner. A new branch begins at `start`, if that exists."""
        with tempfile.TemporaryDirectory() as work:
            git(work, "clone", "-q", self.url_for(self.owner), ".")
            for name in (branch, start):
                if tip := git(
                    work, "for-each-ref", "--format=%(objectname)", f"refs/remotes/origin/{name}"
                ):
                    git(work, "checkout", "-q", "--detach", tip)
                    break
            for name, text in files.items():
                Path(work, name).parent.mkdir(parents=True, exist_ok=True)
                Path(work, name).write_text(text)
            git(work, "add", ".")
            git(work, "commit", "-qm", f"Change {', '.join(files)} on {branch}")
            git(work, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
            return git(work, "rev-parse", "HEAD")

    @abstractmethod
    def fork(self, user):
        """Branches are copied, notes are not."""

    @abstractmethod
    def open_pull(
        self,
        user,
        branch,
        *,
        target="main",
        title="A change",
        description="",
        draft=False,
        source=None,
    ):
        """Returns its number. `source` is a fork."""

    @abstractmethod
    def await_head(self, number, sha):
        """Return once the pull request has followed a push."""

    @abstractmethod
    def edit_description(self, number, description): ...

    @abstractmethod
    def close_pull(self, number): ...

    @abstractmethod
    def comment(self, user, number, body):
        """Returns its ID."""

    @abstractmethod
    def edit_comment(self, user, id, body): ...

    @abstractmethod
    def start_review(self, user, number, body):
        """Leave an unpublished review."""

    @abstractmethod
    def protect(self, branch, context):
        """Require that status, or on GitLab a successful pipeline."""

    @abstractmethod
    def statuses(self, sha):
        """Oldest first: dicts of context, state (in GitHub's words), description, user and url."""

    @abstractmethod
    def comments(self, number):
        """Oldest first: dicts of id, body and user. On GitLab a review's body is among them."""

    @abstractmethod
    def reviews(self, number):
        """The published ones: dicts of body, head, user and inlines (path, line, body)."""
