"""The state and the git hosting that the GitHub and GitLab stand-ins share."""

import base64
import hashlib
import itertools
import json
import os
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from nicely.tests.rigs.forge_server import Reply
from nicely.tests.rigs.forge_world import Repository, User, World, git, git_env


class Refusal(Exception):
    def __init__(self, status, message, **more):
        self.reply = Reply(status, {"message": message, **more})


@dataclass
class Note:
    id: int
    user: User
    body: str
    path: str | None = None
    line: int | None = None
    system: bool = False
    created: int = field(default_factory=lambda: int(time.time()))
    edits: int = 0
    touches: int = 0
    """A reply, a resolve or hiding it moves a comment's time, as an edit does."""

    @property
    def times(self):
        moments = {
            "created_at": self.created,
            "updated_at": self.created + self.edits + self.touches,
        }
        return {k: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(v)) for k, v in moments.items()}


@dataclass
class Review:
    id: int
    user: User
    body: str
    head: str
    inlines: list
    pending: bool = False


@dataclass
class PullState:
    number: int
    user: User
    source: "StandInRepository"
    branch: str
    target: str
    title: str
    description: str
    draft: bool
    open: bool = True
    heads: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    drafts: list = field(default_factory=list)
    pipeline: dict | None = None
    """On GitLab, the one that gates the merge."""


class StandInRepository(Repository):
    def __init__(self, world, owner, name, writers, private):
        super().__init__(world, owner, name)
        self.id = next(world.ids)
        self.writers = {owner, *writers}
        self.readers = set()
        self.private = private
        self.pulls = {}
        self.posted = {}
        self.required = {}
        self.folder = world.folder / f"{self.path}.git"
        git(world.folder, "init", "-q", "--bare", "--template=", "-b", "main", self.folder)
        with open(self.folder / "config", "a") as config:
            config.write(
                f"[http]\nreceivepack = true\n[receive]\nhideRefs = {world.pull_refs}\n"
                "autogc = false\n"
                "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
            )
        world.repositories[self.path] = self

    def fork(self, user):
        fork = StandInRepository(self.world, user, self.name, (), self.private)
        fork.readers = {
            user for user in self.writers if not user.app_id
        }  # a job reads only its own
        git(fork.folder, "fetch", "-q", self.folder, "refs/heads/*:refs/heads/*")
        return fork

    def visible_to(self, user):
        return not self.private or user in self.writers or user in self.readers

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
        number = len(self.pulls) + 1
        pull = PullState(number, user, source or self, branch, target, title, description, draft)
        self.follow(pull)
        assert pull.heads, f"there is no branch {branch}"
        self.pulls[number] = pull
        return number

    def follow(self, pull):
        ref = f"refs/heads/{pull.branch}"
        head = git(pull.source.folder, "for-each-ref", "--format=%(objectname)", ref)
        if head and pull.heads[-1:] != [head]:
            ours = f"{self.world.pull_refs}/{pull.number}/head"
            git(self.folder, "fetch", "-q", "--no-auto-gc", pull.source.folder, f"+{ref}:{ours}")
            pull.heads.append(head)

    def await_head(self, number, sha):
        assert self.pulls[number].heads[-1] == sha

    def edit_description(self, number, description):
        self.pulls[number].description = description

    def close_pull(self, number):
        self.pulls[number].open = False

    def comment(self, user, number, body):
        self.pulls[number].notes.append(note := Note(next(self.world.ids), user, body))
        return note.id

    def edit_comment(self, user, id, body):
        _, note = self.note(id)
        note.body, note.edits = body, note.edits + 1

    def touch_comment(self, id):
        self.note(id)[1].touches += 1

    def start_review(self, user, number, body):
        pull = self.pulls[number]
        pull.drafts.append(Review(next(self.world.ids), user, body, pull.heads[-1], [], True))

    def protect(self, branch, context):
        self.required.setdefault(branch, []).append(context)

    def statuses(self, sha):
        return [
            {
                "context": s["context"],
                "state": s["state"].replace("failed", "failure"),
                "description": s["description"],
                "user": s["user"].name,
                "url": s.get("target_url"),
            }
            for s in self.posted.get(sha, [])
        ]

    def comments(self, number):
        notes = (note for note in self.pulls[number].notes if not note.system and not note.path)
        return [{"id": note.id, "body": note.body, "user": note.user.name} for note in notes]

    def reviews(self, number):
        return [
            {
                "body": review.body,
                "head": review.head,
                "user": review.user.name,
                "inlines": [
                    {"path": n.path, "line": n.line, "body": n.body} for n in review.inlines
                ],
            }
            for review in self.pulls[number].reviews
        ]

    def note(self, id):
        for pull in self.pulls.values():
            for note in pull.notes:
                if note.id == id:
                    return pull, note
        raise Refusal(404, "Not Found")

    def has(self, sha):
        return not subprocess.run(
            ["git", "-C", self.folder, "cat-file", "-e", sha], env=git_env()
        ).returncode

    def hunks(self, pull, head):
        """The diff's new-side lines, each with its old number, or None if it was added."""
        lines, path, old, new = {}, None, 0, 0
        for line in git(self.folder, "diff", f"{pull.target}...{head}").split("\n"):
            if line.startswith("diff --git"):
                path, new = line.rpartition(" b/")[2], 0
            elif start := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = map(int, start.groups())
            elif new and not line.startswith("\\"):
                added, removed = line.startswith("+"), line.startswith("-")
                if not removed:
                    lines[path, new] = None if added else old
                old, new = old + (not added), new + (not removed)
        return lines


class StandIn(World):
    pull_refs: str
    default_page: int
    routes: tuple
    """(method, regex, name of the handler). The groups `repo` and `pull` are looked up."""

    def __init__(self):
        super().__init__()
        self.ids = itertools.count(1000)
        self.repositories = {}
        self._lock = threading.RLock()

    def _new_user(self, name, app_id=None):
        return User(name, next(self.ids), f"token-{os.urandom(12).hex()}", app_id)

    def _new_repository(self, owner, name, writers, private):
        return StandInRepository(self, owner, name, writers, private)

    def _answer(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        user = next((user for user in self.users.values() if user.token == token), None)
        if not request.path.startswith("/api/"):
            return self._git(request, user)
        try:
            with self._lock:
                reply = self._api(request, user)
        except Refusal as refusal:
            return refusal.reply
        if request.method == "GET":
            tag = f'W/"{hashlib.sha256(json.dumps(reply.data).encode()).hexdigest()}"'
            if request.headers.get("if-none-match") == tag:
                return Reply(304)
            reply.headers["ETag"] = tag
        return reply

    def _api(self, request, user):
        if user is None:
            raise Refusal(401, "Bad credentials")
        for method, regex, handler in self.routes:
            match = re.fullmatch(regex, request.path.removeprefix(self.api_root))
            if method == request.method and match:
                args = {name: unquote(value) for name, value in match.groupdict().items()}
                if "repo" in args:
                    args["repo"] = self._find(args["repo"], user)
                if "pull" in args:
                    args["pull"] = args["repo"].pulls.get(int(args["pull"]))
                if None in args.values():
                    raise Refusal(404, "Not Found")
                return getattr(self, handler)(request, user, **args)
        raise AssertionError("the stand-in has no such endpoint")

    def _find(self, name, user):
        named = (
            r for r in self.repositories.values() if name.lower() in (r.path.lower(), str(r.id))
        )
        return next((repo for repo in named if repo.visible_to(user)), None)

    def _note(self, id):
        pulls = (pull for repo in self.repositories.values() for pull in repo.pulls.values())
        return next(note for pull in pulls for note in pull.notes if note.id == id)

    def _page(self, request, items, render):
        size = min(int(request.query.get("per_page", self.default_page)), 100)
        page = int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return Reply(200, [render(item) for item in items[(page - 1) * size : page * size]], link)

    def _git(self, request, user):
        repo = self._find(request.path[1:].partition(".git/")[0], user)
        pushing = "git-receive-pack" in request.target
        if user is None and (repo is None or pushing):
            return Reply(401, headers={"WWW-Authenticate": 'Basic realm="forge"'})
        if repo is None or (pushing and user not in repo.writers):
            return Reply(403 if repo else 404)
        cgi = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=git_env() | cgi, capture_output=True
        )
        if pushing and request.method == "POST":
            with self._lock:
                for base in self.repositories.values():
                    for pull in base.pulls.values():
                        if pull.open and pull.source is repo:
                            base.follow(pull)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(int(headers.pop("Status", "200")[:3]), body, headers)
