"""Run the workflows that `adopt` writes: under act in host mode, and under gitlab-ci-local."""

import base64
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx

from nicely.tests.rigs.forge_world import TOOLS, git
from nicely.tests.rigs.gitea import eventually
from nicely.tests.rigs.harness_home import require_loopback_only

_ACT = (
    "-P ubuntu-latest=-self-hosted --container-daemon-socket - --no-cache-server "
    "--no-skip-checkout --action-offline-mode"
)


@dataclass
class Job:
    name: str
    ok: bool
    log: str

    @property
    def ran(self):
        return "Job succeeded" in self.log or not self.ok


class Machine:
    """A runner's machine: Python, git and Node, wheels in place of an index, and no nicely."""

    def __init__(self, folder):
        require_loopback_only()
        self.folder, self.settings = folder, {}
        (folder / "bin").mkdir(parents=True)
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
        (folder / "bin/git").symlink_to(shutil.which("git"))
        for name in ("node", "rsync", "act"):
            (folder / "bin" / name).symlink_to(TOOLS / "runners/bin" / name)

    def run(self, name, command, cwd, variables):
        """`command` is given the job's variables, and returns the runner's arguments."""
        home = tempfile.mkdtemp(dir=self.folder)
        path = f"{self.folder}/bin:{TOOLS}/npm/node_modules/.bin:/usr/bin:/bin"
        env = {"HOME": home, "TMPDIR": home, "PATH": path, "LANG": "C.UTF-8"}
        env |= {"DOCKER_HOST": f"unix://{home}/none.sock", "ACT_DISABLE_VERSION_CHECK": "1"}
        pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": TOOLS / "wheels"}
        listed = [f"{key}={value}" for key, value in (pip | self.settings | variables).items()]
        done = subprocess.run(
            command(listed), cwd=cwd, env=env, capture_output=True, text=True, timeout=300
        )
        shutil.rmtree(home)
        print(done.stdout, done.stderr)
        return Job(name, done.returncode == 0, done.stdout + done.stderr)

    def act(self, name, workflow, event, payload, variables, secrets):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "empty").mkdir()
        (folder / "workflow.yml").write_text(workflow)
        (folder / "event.json").write_text(json.dumps(payload))
        files = ["-W", folder / "workflow.yml", "-e", folder / "event.json", "-C", folder / "empty"]
        hidden = [f"--secret={key}={value}" for key, value in secrets.items()]
        start = ["act", event, "-j", name, *files, *_ACT.split(), *hidden]
        return self.run(name, lambda env: [*start, *(f"--env={v}" for v in env)], folder, variables)


class GiteaRunner:
    """Gives act each task of a real Gitea, with its payload, secrets and token."""

    def __init__(self, world, machine):
        self._world, self._machine, self._headers = world, machine, {}
        token = world.call("root", "GET", "/admin/runners/registration-token")["token"]
        runner = self._ask("Register", name="act", token=token, labels=["ubuntu-latest"])["runner"]
        self._headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def run(self, event):
        """Run the next job, which that event must have started."""
        task = eventually(lambda: self._ask("FetchTask", tasksVersion="0").get("task"), "a job")
        context, workflow = task["context"], base64.b64decode(task["workflowPayload"]).decode()
        assert context["event_name"] == event
        variables = {
            "GITEA_ACTIONS": "true",
            "GITHUB_SERVER_URL": context["server_url"].rstrip("/"),
            "GITHUB_API_URL": context["api_url"],
            "GITHUB_REPOSITORY": context["repository"],
            "GITHUB_REF": context["ref"],
            "GITHUB_RUN_NUMBER": context["run_number"],
            "SHA_REF": context["sha"],
        }
        # Gitea writes this number as text, which act rejects.
        workflow = re.sub(r'timeout-minutes: "(\d+)"', r"timeout-minutes: \1", workflow)
        job = self._machine.act(
            context["job"], workflow, event, context["event"], variables, task["secrets"]
        )
        result = "RESULT_SUCCESS" if job.ok else "RESULT_FAILURE"
        now = datetime.now(UTC).isoformat()
        self._ask("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})
        return job

    def bring_the_schedule_forward(self):
        """Make every schedule due, and have Gitea look at them as it does each minute."""
        with closing(sqlite3.connect(self._world.folder / "data/gitea.db", timeout=30)) as data:
            assert data.execute("UPDATE action_schedule_spec SET next = 1").rowcount
            data.commit()
        self._world.call("root", "POST", "/admin/cron/start_schedule_tasks")

    def _ask(self, method, **body):
        url = f"{self._world.url}/api/actions/runner.v1.RunnerService/{method}"
        response = httpx.post(url, json=body, headers=self._headers, trust_env=False, timeout=60)
        assert response.is_success, response.text
        return response.json()


def on_github(machine, team, event, payload, job="publish", file="nicely.yml", secrets=()):
    """Run one job of trunk's workflow, with an App's token as the job's own."""
    variables = {
        "GITHUB_SERVER_URL": team.world.url,
        "GITHUB_API_URL": team.world.api_url,
        "GITHUB_REPOSITORY": team.repo.path,
        "GITHUB_REF": "refs/heads/main",
        "SHA_REF": git(team.repo.folder, "rev-parse", "main"),
    }
    workflow = git(team.repo.folder, "show", f"main:.github/workflows/{file}")
    secrets = {"GITHUB_TOKEN": team.bot.token, **dict(secrets)}
    return machine.act(job, workflow, event, payload, variables, secrets)


def on_gitlab(machine, team, clone, *options, project=None, **variables):
    """Run the pipeline that the clone's head defines. `project` is the fork, if it runs in one."""
    project, world = project or team.repo, team.world
    variables = {
        "CI_SERVER_URL": world.url,
        "CI_API_V4_URL": world.api_url,
        "CI_PROJECT_PATH": project.path,
        "CI_DEFAULT_BRANCH": "main",
        "CI_JOB_TOKEN": world.job_token(team.repo, project),
        "CI_COMMIT_SHA": clone.sha(),
        "GITLAB_CI": "true",
    } | variables
    folder = machine.folder / os.urandom(4).hex()
    git(machine.folder, "clone", "-q", clone.path, folder)
    git(folder, "remote", "set-url", "origin", project.url)
    start = ["gitlab-ci-local", *options, "--force-shell-executor", "--no-color"]

    def command(env):
        return [*start, *(word for each in env for word in ("--variable", each))]

    return machine.run("pipeline", command, folder, variables)
