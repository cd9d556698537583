"""This is the client for GitLab: a pull request is a merge request, a status a pipeline job."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from nicely.forges import fields
from nicely.forges.base import Actor, Comment, Inline, Job, PostedInline, Pull, Status
from nicely.forges.client import Client, if_visible
from nicely.forges.fields import integer, parsing, text
from nicely.forges.http import JsonObject, Refused, Unsure
from nicely.forges.location import Location
from nicely.system.errors import Unavailable

JOB = "nicely"


class GitLab(Client):
    kind = "gitlab"
    max_comment = 1_000_000
    states = (("success", "success"), ("failure", "failed"), ("other", "pending"))

    def __init__(self, location: Location, token: str, certificates: str | None = None) -> None:
        super().__init__(location, token, certificates)
        self._project = f"projects/{quote(location.path, safe='')}"

    def _latest_status(self, sha: str, context: str) -> JsonObject | None:
        path = f"{self._project}/repository/commits/{sha}/statuses"
        named = (s for s in self.api.pages(path, {"name": context}) if s["name"] == context)
        return max(named, key=lambda status: integer(status["id"]), default=None)

    @parsing
    def gating_job(self, number: int) -> Job | None:
        if (pipeline := self._head_pipeline(number)) is None:
            return None
        path = (
            f"projects/{integer(pipeline['project_id'])}/pipelines/{integer(pipeline['id'])}/jobs"
        )
        jobs = if_visible(lambda: [job for job in self.api.pages(path) if job["name"] == JOB])
        latest = max(jobs or (), key=lambda job: integer(job["id"]), default=None)
        status = self._status(latest, JOB)
        if not (latest and status):
            return None
        ended_badly = latest["status"] in ("canceled", "skipped")
        return Job(integer(latest["id"]), "failure" if ended_badly else status.state)

    @parsing
    def run_again(self, number: int, job: Job) -> None:
        project = integer((self._head_pipeline(number) or {})["project_id"])
        with contextlib.suppress(Unsure):
            self.api.post(f"projects/{project}/jobs/{job.id}/retry", {})
        if (now := self.gating_job(number)) is None or now.id == job.id:
            raise Unavailable("forge-unconfirmed", f"GitLab did not run the job `{JOB}` again.")

    def _head_pipeline(self, number: int) -> JsonObject | None:
        found: JsonObject | None = self.api.get(self._pull_path(number)).get("head_pipeline")
        return found

    def _pipeline(self, sha: str, branch: str | None, pull: int | None) -> JsonObject:
        """Return fields that name the pipeline to join. A new one would hide the real result."""
        env = os.environ
        here = env.get("CI_PROJECT_PATH", "").lower() == self.location.path.lower()
        if here and env.get("CI_COMMIT_SHA") == sha and env.get("CI_PIPELINE_ID", "").isdecimal():
            return {"pipeline_id": int(env["CI_PIPELINE_ID"])}
        if (gating := self._head_pipeline(pull) if pull else None) and gating["sha"] == sha:
            return {"pipeline_id": integer(gating["id"])}
        return {"ref": branch} if branch else {}

    def _shows_an_edit(self, item: JsonObject) -> bool | None:
        # `lastEditedAt` may stand in for `updated_at`, but only an edit sets the editor.
        query = "query($id: NoteID!) { note(id: $id) { lastEditedBy { username } } }"
        id = f"gid://gitlab/{item.get('type') or 'Note'}/{integer(item['id'])}"
        found = (self._graphql(query, id=id) or {}).get("note")
        # Older servers name their ghost user where there is no editor.
        return found["lastEditedBy"] not in (None, {"username": "ghost"}) if found else None

    def _post_status(self, sha: str, status: Status, word: str, pipeline: JsonObject) -> None:
        path = f"{self._project}/statuses/{sha}"
        job = {"name": status.context, "description": status.description, **pipeline}
        job |= {"target_url": status.url} if status.url and len(status.url) <= 255 else {}
        try:
            self.api.post(path, {**job, "state": word})
        except Refused as refusal:
            if "Cannot transition" not in refusal.reason:
                raise
            # A pending job cannot become pending again, but a finished one gets a successor.
            self.api.post(path, {**job, "state": "canceled"})
            self.api.post(path, {**job, "state": word})

    def _pull_path(self, number: int) -> str:
        return f"{self._project}/merge_requests/{number}"

    def _open_pulls(self) -> Iterator[JsonObject]:
        path = f"{self._project}/merge_requests"
        return self.api.pages(path, {"state": "opened"}, conditional=True)

    def _pull(self, item: JsonObject) -> Pull | None:
        if not item["sha"]:
            return None
        number, source = integer(item["iid"]), item["source_project_id"]
        return Pull(
            number=number,
            head=fields.sha(item["sha"]),
            head_branch=text(item["source_branch"]),
            head_ref=f"refs/merge-requests/{number}/head",
            target=text(item["target_branch"]),
            title=text(item["title"]),
            description=text(item["description"]),
            author=_author(item),
            draft=bool(item.get("draft")),
            fork=source != item["target_project_id"],
            url=text(item["web_url"]),
        )

    def _fork_url(self, item: JsonObject) -> str | None:
        source = item["source_project_id"]
        fork = source and if_visible(lambda: self.api.get(f"projects/{integer(source)}"))
        return self.location.clone_url(quote(fork["path_with_namespace"])) if fork else None

    def _notes(self, number: int) -> Iterator[JsonObject]:
        order = {"order_by": "created_at", "sort": "asc"}
        notes = self.api.pages(f"{self._pull_path(number)}/notes", order)
        return (note for note in notes if not note["system"])

    def _comments(self, number: int) -> Iterator[Comment]:
        return (self._as_comment(number, n) for n in self._notes(number) if not _file_of(n))

    def _comment(self, number: int, id: int) -> Comment | None:
        note = self.api.get(f"{self._pull_path(number)}/notes/{id}")
        here = (note["id"], note["noteable_iid"]) == (id, number)
        return self._as_comment(number, note) if here else None

    def _post_comment(self, number: int, body: str) -> int:
        return integer(self.api.post(f"{self._pull_path(number)}/notes", {"body": body})["id"])

    def _as_comment(self, number: int, note: JsonObject) -> Comment:
        id = integer(note["id"])
        url = f"{self.location.web_url}/{self.location.path}/-/merge_requests/{number}#note_{id}"
        return Comment(
            id, text(note["body"]), _author(note), self._was_edited(note, text(note["body"])), url
        )

    def _escape_commands(self, body: str) -> str:
        # A line such as `/merge` runs as its poster. GitLab drops \r before it looks.
        return re.sub(r"(?m)^/(?=\w)", r"\\/", body.replace("\r", "").strip())

    def _inline_comments(self, number: int) -> Iterator[PostedInline]:
        return (
            PostedInline(text(n["body"]), _author(n)) for n in self._notes(number) if _file_of(n)
        )

    def _drafts(self, pull: Pull) -> dict[str, set[str]]:
        path = f"{self._pull_path(pull.number)}/draft_notes"
        return {f"{path}/{integer(d['id'])}": {text(d["note"])} for d in self.api.pages(path)}

    def _published(self, pull: Pull) -> set[tuple[str | None, str]]:
        notes = self._notes(pull.number)
        return {(_file_of(note), note["body"]) for note in notes if self._is_me(_author(note))}

    def _has_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> bool:
        wanted = {(None, body), *((each.path, each.body) for each in inlines)}
        return wanted <= self._published(pull)

    def _post_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None:
        path = f"{self._pull_path(pull.number)}/draft_notes"
        diff = self._diff_position(pull)
        done = self._published(pull)  # publishing is not atomic, so an earlier try may have begun
        drafts: list[JsonObject] = [] if (None, body) in done else [{"note": body}]
        for each in inlines:
            if (each.path, each.body) not in done:
                position = diff | {"old_path": each.old_path, "new_path": each.path}
                position["new_line"] = each.line
                if each.old_line is not None:
                    position["old_line"] = each.old_line
                drafts.append({"note": each.body, "position": position})
        try:
            for draft in drafts:
                self.api.post(path, draft)
            self.api.post(f"{path}/bulk_publish", {})
        except Unavailable:
            # A draft that cannot be published stays, and would break every later review.
            with contextlib.suppress(Unavailable):
                for leftover, bodies in self._drafts(pull).items():
                    if bodies <= {draft["note"] for draft in drafts}:
                        self.api.delete(leftover)
            raise

    def _diff_position(self, pull: Pull) -> JsonObject:
        for version in self.api.pages(f"{self._pull_path(pull.number)}/versions"):
            if version["head_commit_sha"] == pull.head:
                ends = {
                    f"{end}_sha": version[f"{end}_commit_sha"] for end in ("base", "start", "head")
                }
                return {"position_type": "text", **ends}
        raise Unavailable(
            "forge-reply", f"GitLab has no diff of {pull.head[:7]} for {pull.url} yet."
        )

    def _whoami(self) -> Actor:
        # An access token's bot is an ordinary account, with an ID of its own.
        return _author({"author": self.api.get("user")})

    def _is_required(self, branch: str, context: str) -> bool | None:
        """Return whether the whole pipeline must succeed. GitLab cannot require one status."""
        project = self.api.get(self._project)
        required = project.get("only_allow_merge_if_pipeline_succeeds")
        if required is None:
            return None
        return bool(required) and not project.get("allow_merge_on_skipped_pipeline")


def _author(item: JsonObject) -> Actor:
    user = item["author"]
    if user is None or user["username"] == "ghost":
        return Actor(None, "ghost")
    # An import files other people's words under the account that ran it.
    return Actor(None if item.get("imported") else integer(user["id"]), text(user["username"]))


def _file_of(note: JsonObject) -> str | None:
    return text(note["position"]["new_path"]) if note.get("type") == "DiffNote" else None
