"""A real Gitea on loopback, behind a proxy that logs requests and injects faults."""

import http.client
import os
import pwd
import shutil
import socket
import subprocess
import time
from datetime import datetime
from pathlib import Path

import httpx

from nicely.tests.rigs.forge_server import Reply
from nicely.tests.rigs.forge_world import TOOLS, Repository, User, World, git

BINARY = TOOLS / "conda/bin/gitea"
PASSWORD = "only-for-this-test"
_HOP_HEADERS = {"content-length", "transfer-encoding", "connection"}
_SETTINGS = """\
RUN_USER = {account}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 10000
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[cron.update_checker]
ENABLED = false
; A test says when a schedule is due, so none starts a job by the clock.
[cron.start_schedule_tasks]
SCHEDULE = @every 24h
[actions]
ENABLED = {actions}
DEFAULT_ACTIONS_URL = self
[log]
LEVEL = Warn
"""


def eventually(attempt, what):
    """Gitea does much of its work in queues."""
    deadline = time.monotonic() + 90
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class GiteaWorld(World):
    kind = "gitea"
    api_root = "/api/v1"

    def __init__(self, *, actions=False):
        self._actions = actions
        assert BINARY.exists(), f"{BINARY} is not installed"
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        direct = f"http://127.0.0.1:{self._port}{self.api_root}"
        self._client = httpx.Client(base_url=direct, timeout=60, trust_env=False)
        self._process = None
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self._client.close()
        if self._process:
            self._process.kill()
            self._process.wait()
        super().__exit__()

    def _parent(self):
        return "/tmp" if os.geteuid() == 0 else None  # nobody may be unable to enter TMPDIR

    def _start(self):
        # Gitea refuses to run as root. In a user's own namespace, root is only that user.
        only_in_name = Path("/proc/self/uid_map").read_text().split()[2] == "1"
        is_root = os.geteuid() == 0 and not only_in_name
        account = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        settings = self.folder / "app.ini"
        settings.write_text(
            _SETTINGS.format(
                actions=self._actions,
                account=account.pw_name,
                folder=self.folder,
                port=self._port,
                url=self.url,
            )
        )
        env = {"HOME": self.folder, "GITEA_WORK_DIR": self.folder, "USER": account.pw_name}
        env |= {"GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": "true"} if only_in_name else {}
        how = {"env": {**env, "PATH": os.environ["PATH"]}, "cwd": self.folder}
        binary = BINARY
        if is_root:
            how |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (self.folder, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
            if subprocess.run(["test", "-x", BINARY], **how).returncode:
                binary = shutil.copy(BINARY, self.folder)

        gitea = [binary, "-c", settings]
        admin = f"--admin --username root --password {PASSWORD} --email root@example.invalid"
        for command in ("migrate", f"admin user create {admin} --must-change-password=false"):
            done = subprocess.run([*gitea, *command.split()], capture_output=True, text=True, **how)
            assert done.returncode == 0, done.stdout + done.stderr
        with open(self.folder / "log", "wb") as log:
            self._process = subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **how)
        eventually(self._is_up, "Gitea to start")

    def _is_up(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        try:
            return self._client.get("/version").is_success
        except httpx.TransportError:
            return False

    def send(self, user, method, path, body=None):
        """Straight to Gitea, as a User or by the name and password of an account."""
        auth = (user.name, user.token) if isinstance(user, User) else (user, PASSWORD)
        return self._client.request(method, path, json=body, auth=auth)

    def call(self, user, method, path, body=None):
        response = self.send(user, method, path, body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def _answer(self, request):
        upstream = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        try:
            upstream.request(request.method, request.target, request.body, request.headers)
            response = upstream.getresponse()
            headers = {k: v for k, v in response.getheaders() if k.lower() not in _HOP_HEADERS}
            return Reply(response.status, response.read(), headers)
        finally:
            upstream.close()

    def _new_user(self, name):
        account = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
        made = self.call("root", "POST", "/admin/users", {**account, "must_change_password": False})
        scopes = ["write:repository", "write:issue", "write:user"]
        token = self.call(name, "POST", f"/users/{name}/tokens", {"name": "t", "scopes": scopes})
        return User(name, made["id"], token["sha1"])

    def _new_repository(self, owner, name, writers, private):
        self.call(owner, "POST", "/user/repos", {"name": name, "private": private})
        repo = GiteaRepository(self, owner, name)
        for writer in writers:
            repo.call("PUT", f"/collaborators/{writer.name}", {"permission": "write"})
        return repo


class GiteaRepository(Repository):
    def call(self, method, path, body=None, user=None):
        return self.world.call(user or self.owner, method, f"/repos/{self.path}{path}", body)

    def fork(self, user):
        self._await_branch("main")
        return GiteaRepository(self.world, user, self.call("POST", "/forks", {}, user)["name"])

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
        (source or self)._await_branch(branch)
        head = f"{source.owner.name}:{branch}" if source else branch
        pull = {"head": head, "base": target, "body": description}
        pull["title"] = f"WIP: {title}" if draft else title
        return self.call("POST", "/pulls", pull, user)["number"]

    def await_head(self, number, sha):
        def followed():
            ref = git(
                self.world.folder.parent,
                "ls-remote",
                self.url_for(self.owner),
                f"refs/pull/{number}/head",
            )
            return (
                ref.startswith(sha) and self.call("GET", f"/pulls/{number}")["head"]["sha"] == sha
            )

        eventually(followed, f"pull request {number} to reach {sha}")

    def edit_description(self, number, description):
        self.call("PATCH", f"/pulls/{number}", {"body": description})

    def close_pull(self, number):
        self.call("PATCH", f"/pulls/{number}", {"state": "closed"})

    def comment(self, user, number, body):
        return self.call("POST", f"/issues/{number}/comments", {"body": body}, user)["id"]

    def edit_comment(self, user, id, body):
        # An edit within the comment's first second leaves no trace.
        created = datetime.fromisoformat(self.call("GET", f"/issues/comments/{id}")["created_at"])
        time.sleep(max(0, created.timestamp() + 1.05 - time.time()))
        self.call("PATCH", f"/issues/comments/{id}", {"body": body}, user)

    def start_review(self, user, number, body):
        self.call("POST", f"/pulls/{number}/reviews", {"event": "PENDING", "body": body}, user)

    def protect(self, branch, context):
        self._await_branch(branch)
        rule = {"rule_name": branch, "enable_status_check": True, "enable_push": True}
        self.call("POST", "/branch_protections", {**rule, "status_check_contexts": [context]})

    def merge(self, user, number, how="squash"):
        """`how` is squash, rebase or merge. False if a required status stands in the way."""

        def attempt():
            path = f"/repos/{self.path}/pulls/{number}/merge"
            response = self.world.send(user, "POST", path, {"Do": how})
            return None if "try again later" in response.text else response

        response = eventually(attempt, "Gitea to check the merge")
        assert response.is_success or "required status checks" in response.text, response.text
        return response.is_success

    def update_branch(self, user, number, style="merge"):
        """Press "Update branch", and return the new head."""
        before = self.call("GET", f"/pulls/{number}")["head"]["sha"]
        self.call("POST", f"/pulls/{number}/update?style={style}", user=user)

        def moved():
            sha = self.call("GET", f"/pulls/{number}")["head"]["sha"]
            return sha != before and sha

        self.await_head(number, head := eventually(moved, "the branch to be updated"))
        return head

    def retarget(self, number, target):
        self.call("PATCH", f"/pulls/{number}", {"base": target})

    def delete_branch(self, branch):
        self.call("DELETE", f"/branches/{branch}")

    def statuses(self, sha):
        return [
            {
                "context": s["context"],
                "state": s["status"],
                "description": s["description"],
                "user": s["creator"] and s["creator"]["login"],
                "url": s["target_url"] or None,
            }
            for s in sorted(self.call("GET", f"/commits/{sha}/statuses"), key=lambda s: s["id"])
        ]

    def comments(self, number):
        listed = self.call("GET", f"/issues/{number}/comments")
        return [{"id": c["id"], "body": c["body"], "user": c["user"]["login"]} for c in listed]

    def reviews(self, number):
        path = f"/pulls/{number}/reviews"
        return [
            {
                "body": review["body"],
                "head": review["commit_id"],
                "user": review["user"]["login"],
                "inlines": [
                    {"path": c["path"], "line": c["position"], "body": c["body"]}
                    for c in sorted(
                        self.call("GET", f"{path}/{review['id']}/comments"), key=lambda c: c["id"]
                    )
                ],
            }
            for review in self.call("GET", path)
            if review["state"] != "PENDING"
        ]

    def _await_branch(self, branch):
        def known():
            repo = self.call("GET", "")
            found = self.world.send(self.owner, "GET", f"/repos/{self.path}/branches/{branch}")
            return found.is_success and not repo["empty"]

        eventually(known, f"the branch {branch}")
