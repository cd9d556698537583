"""Read the event that started this CI job."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nicely.forges.base import Actor, Pull
from nicely.system.errors import Unavailable

_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d+)-[0-9a-f]+")


@dataclass(frozen=True)
class CiEvent:
    pull: int | None = None
    head: str | None = None
    """This is never a synthetic merge. It is None where only the API knows, as after a comment."""
    target: str | None = None
    branch: str | None = None
    queue: bool = False
    """If set, `head` is a merge queue's commit, and `pull` is the last pull request in it."""
    woken: bool = False
    """If set, another workflow ran for a pull request of which only `head` is known."""


def event() -> CiEvent | None:
    if _variable("GITLAB_CI"):
        return _gitlab()
    if _variable("GITHUB_EVENT_NAME"):
        try:
            return _actions()
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable("ci-event", f"Cannot read this job's event: {error!r}.") from None
    return None


def merge_request() -> Pull | None:
    """Return the merge request of this GitLab job, as far as its variables describe it."""
    if not (_variable("GITLAB_CI") and _variable("CI_MERGE_REQUEST_IID")):
        return None
    said, server = _gitlab(), _variable("CI_SERVER_URL")
    if not (said.pull and said.head and said.target):
        return None
    target, source = (_variable(f"CI_MERGE_REQUEST_{side}PROJECT_PATH") for side in ("", "SOURCE_"))
    fork = source not in (None, target)
    return Pull(
        number=said.pull,
        head=said.head,
        head_branch=said.branch or "",
        head_ref=f"refs/merge-requests/{said.pull}/head",
        target=said.target,
        title="",
        description="",
        author=Actor(None, ""),
        draft=False,
        fork=fork,
        url=f"{server}/{target}/-/merge_requests/{said.pull}",
        fork_url=f"{server}/{source}.git" if fork and server else None,
    )


def job_url() -> str | None:
    """Return the page that shows this job's output."""
    names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_RUN_NUMBER")
    server, repository, id, number = map(_variable, names)
    run = number if _variable("GITEA_ACTIONS") else id  # Gitea's pages go by the run's number
    actions = f"{server}/{repository}/actions/runs/{run}" if server and repository and run else None
    return _variable("CI_JOB_URL") or actions


def summary_file() -> Path | None:
    name = _variable("GITHUB_STEP_SUMMARY")
    return Path(name) if name else None


def _actions() -> CiEvent:
    file = _variable("GITHUB_EVENT_PATH")
    payload: dict[str, Any] = json.loads(Path(file).read_bytes()) if file else {}
    if group := payload.get("merge_group"):
        branch = group["head_ref"].removeprefix("refs/heads/")
        last = _QUEUE_BRANCH.fullmatch(branch)
        target = group["base_ref"].removeprefix("refs/heads/")
        return CiEvent(int(last[1]) if last else None, group["head_sha"], target, branch, True)
    if run := payload.get("workflow_run"):  # whose list of pull requests is empty for a fork
        return CiEvent(head=run["head_sha"], woken=True)
    # Gitea sends the pull request along with a comment, GitHub only the issue.
    if pull := payload.get("pull_request"):
        head = pull["head"]
        return CiEvent(int(pull["number"]), head["sha"], pull["base"]["ref"], head["ref"])
    if (issue := payload.get("issue")) and issue.get("pull_request"):
        return CiEvent(int(issue["number"]))
    inputs = payload.get("inputs") or {}
    if inputs.get("pr"):
        return CiEvent(_number(str(inputs["pr"])))
    if os.environ["GITHUB_EVENT_NAME"].startswith(("pull_request", "merge_group")):
        raise ValueError("the payload is missing")
    ref = _variable("GITHUB_REF") or ""
    pushed = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    return CiEvent(head=_variable("GITHUB_SHA"), branch=pushed)


def _gitlab() -> CiEvent:
    if number := _variable("CI_MERGE_REQUEST_IID"):
        # In merged-results and merge-train pipelines CI_COMMIT_SHA is a synthetic merge.
        detached = _variable("CI_MERGE_REQUEST_EVENT_TYPE") in (None, "detached")
        own = _variable("CI_COMMIT_SHA") if detached else None
        return CiEvent(
            _number(number),
            _variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or own,
            _variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
            _variable("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"),
        )
    if number := _variable("NICELY_PR"):
        return CiEvent(_number(number))
    return CiEvent(head=_variable("CI_COMMIT_SHA"), branch=_variable("CI_COMMIT_BRANCH"))


def _number(text: str) -> int:
    if not (match := re.fullmatch(r"\s*[#!]?([1-9][0-9]{0,17})\s*", text)):
        raise Unavailable("ci-event", f"{text!r} is not the number of a pull request.")
    return int(match[1])


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None
