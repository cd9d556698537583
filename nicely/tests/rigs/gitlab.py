"""A stand-in for GitLab, with the quirks that its documentation and source describe."""

import re

from nicely.tests.rigs.forge_server import Reply
from nicely.tests.rigs.forge_standin import Note, Refusal, Review, StandIn
from nicely.tests.rigs.forge_world import git

_REPO = r"/projects/(?P<repo>[^/]+)"
_PULL = _REPO + r"/merge_requests/(?P<pull>\d+)"
_QUICK_ACTION = re.compile(r"(?ims)^```.*?^```$|^/(approve|merge|close|label|assign)\b[^\n]*\n?")


class GitLabWorld(StandIn):
    kind = "gitlab"
    api_root = "/api/v4"
    pull_refs = "refs/merge-requests"
    default_page = 20
    routes = (
        ("GET", "/user", "get_user"),
        ("POST", "/api/graphql", "graphql"),
        ("GET", _REPO, "get_project"),
        ("GET", _REPO + r"/pipelines/(?P<id>\d+)/jobs", "list_jobs"),
        ("POST", _REPO + r"/jobs/(?P<id>\d+)/retry", "retry_job"),
        ("POST", _REPO + r"/statuses/(?P<sha>\w+)", "post_status"),
        ("GET", _REPO + r"/repository/commits/(?P<sha>\w+)/statuses", "list_statuses"),
        ("GET", _REPO + "/merge_requests", "list_pulls"),
        ("GET", _PULL, "get_pull"),
        ("GET", _PULL + "/versions", "list_versions"),
        ("GET", _PULL + "/notes", "list_notes"),
        ("POST", _PULL + "/notes", "post_note"),
        ("GET", _PULL + r"/notes/(?P<id>\d+)", "get_note"),
        ("GET", _PULL + "/draft_notes", "list_drafts"),
        ("POST", _PULL + "/draft_notes", "post_draft"),
        ("DELETE", _PULL + r"/draft_notes/(?P<id>\d+)", "delete_draft"),
        ("POST", _PULL + "/draft_notes/bulk_publish", "publish_drafts"),
    )

    def __init__(self):
        super().__init__()
        self.quick_actions = []
        self._positions = {}

    def job_token(self, *repos):
        """A job's own token, which can fetch from those repositories and do nothing else."""
        for repo in repos:
            repo.readers.add(self.user("job"))
        return self.user("job").token

    def pipeline(self, repo, number, status):
        """Give a merge request a pipeline, in which the job `nicely` ended with that status."""
        pull, job = repo.pulls[number], {"id": next(self.ids), "name": "nicely", "status": status}
        ids = {"id": next(self.ids), "project_id": repo.id}
        pull.pipeline = {**ids, "sha": pull.heads[-1], "jobs": [job]}
        return pull.pipeline

    def _api(self, request, user):
        return super()._api(request, None if user and user.name == "job" else user)

    def graphql(self, request, user):
        note = self._note(int(request.json["variables"]["id"].rpartition("/")[2]))
        editor = {"username": note.user.name} if note.edits else None
        return Reply(200, {"data": {"note": {"lastEditedBy": editor}}})

    def list_jobs(self, request, user, repo, id):
        [jobs] = [p["jobs"] for p in _pipelines(repo) if p["id"] == int(id)]
        return self._page(request, jobs[-1:], dict)  # a job that was retried is left out

    def retry_job(self, request, user, repo, id):
        [jobs] = [p["jobs"] for p in _pipelines(repo) if p["jobs"][-1]["id"] == int(id)]
        if user not in repo.writers or jobs[-1]["status"] == "pending":
            raise Refusal(403, "403 Forbidden - Job is not retryable")
        jobs.append({"id": next(self.ids), "name": "nicely", "status": "pending"})
        return Reply(201, jobs[-1])

    def get_user(self, request, user):
        return Reply(200, {**_user(user), "bot": user.name.endswith("-bot")})

    def get_project(self, request, user, repo):
        gated = {"only_allow_merge_if_pipeline_succeeds": bool(repo.required)}
        return Reply(200, {"id": repo.id, "path_with_namespace": repo.path, **gated})

    def post_status(self, request, user, repo, sha):
        sent = request.json
        if user not in repo.writers:
            raise Refusal(403, "403 Forbidden")
        if not repo.has(sha):
            raise Refusal(404, "404 Commit Not Found")
        if sent["state"] not in ("pending", "running", "success", "failed", "canceled", "skipped"):
            raise Refusal(400, "state does not have a valid value")
        if len(sent["description"]) > 255:
            raise Refusal(400, "description is too long (maximum is 255 characters)")
        branches = git(
            repo.folder, "branch", "--format=%(refname:short)", "--contains", sha
        ).split()
        ref = sent.get("ref") or next(iter(branches), None)
        if not ref and "pipeline_id" not in sent:
            raise Refusal(404, "404 References for commit Not Found")
        if ref in repo.required and user != repo.owner and "pipeline_id" not in sent:
            raise Refusal(403, "403 Forbidden")  # a Developer, on a protected branch

        jobs = repo.posted.setdefault(sha, [])
        job = {"context": sent["name"], "ref": ref, "pipeline_id": sent.get("pipeline_id", 1)}
        waiting = [j for j in jobs if job.items() <= j.items() and j["state"] == "pending"]
        if waiting and sent["state"] == "pending":
            raise Refusal(400, "Cannot transition status via :enqueue from :pending")
        if waiting:
            job = waiting[0]
        else:
            jobs.append(job)
            job["id"] = next(self.ids)
        job.update(state=sent["state"], description=sent["description"], user=user)
        job["target_url"] = sent.get("target_url")
        return Reply(201, _status(job))

    def list_statuses(self, request, user, repo, sha):
        latest = {(j["context"], j["ref"], j["pipeline_id"]): j for j in repo.posted.get(sha, [])}
        named = [j for j in latest.values() if request.query.get("name") in (None, j["context"])]
        return self._page(request, named, _status)

    def list_pulls(self, request, user, repo):
        wanted = request.query.get("state") == "opened"
        pulls = [pull for pull in reversed(repo.pulls.values()) if pull.open or not wanted]
        return self._page(request, pulls, lambda pull: _pull(repo, pull))

    def get_pull(self, request, user, repo, pull):
        return Reply(200, _pull(repo, pull))

    def list_versions(self, request, user, repo, pull):
        return self._page(request, pull.heads[::-1], lambda head: _version(repo, pull, head))

    def list_notes(self, request, user, repo, pull):
        notes = [Note(1, pull.user, "added 1 commit", system=True), *pull.notes]
        ordered = notes if request.query.get("sort") == "asc" else notes[::-1]
        return self._page(request, ordered, lambda note: _note(pull, note))

    def post_note(self, request, user, repo, pull):
        return Reply(201, _note(pull, self._add_note(user, pull, request.json["body"])))

    def get_note(self, request, user, repo, pull, id):
        return Reply(200, _note(*repo.note(int(id))))

    def list_drafts(self, request, user, repo, pull):
        return Reply(200, [{"id": d.id, "note": d.body} for d in pull.drafts if d.user == user])

    def post_draft(self, request, user, repo, pull):
        repo.start_review(user, pull.number, request.json["note"])
        draft = pull.drafts[-1]
        self._positions[draft.id] = request.json.get(
            "position"
        )  # not checked until it is published
        return Reply(201, {"id": draft.id, "note": draft.body})

    def delete_draft(self, request, user, repo, pull, id):
        pull.drafts = [d for d in pull.drafts if (d.id, d.user) != (int(id), user)]
        return Reply(204)

    def publish_drafts(self, request, user, repo, pull):
        drafts = [(d, self._positions.get(d.id)) for d in pull.drafts if d.user == user]
        if not all(_is_placed(repo, pull, at) for _, at in drafts if at):
            raise Refusal(500, "500 Internal Server Error")
        review = Review(next(self.ids), user, "", pull.heads[-1], [])
        for draft, at in drafts:
            pull.drafts.remove(draft)
            note = self._add_note(user, pull, draft.body)
            if at:
                note.path, note.line, review.head = at["new_path"], at["new_line"], at["head_sha"]
                review.inlines.append(note)
            else:
                review.body = note.body
        pull.reviews.append(review)
        return Reply(204)

    def _add_note(self, user, pull, body):
        def run(match):
            if not match[1]:
                return match[0]
            self.quick_actions.append(match[1].lower())
            return ""

        body = _QUICK_ACTION.sub(run, body.replace("\r", "")).rstrip()
        pull.notes.append(note := Note(next(self.ids), user, body))
        return note


def _is_placed(repo, pull, at):
    version = _version(repo, pull, at["head_sha"])
    ends = all(at[f"{end}_sha"] == version[f"{end}_commit_sha"] for end in ("base", "start"))
    old_line = repo.hunks(pull, at["head_sha"]).get((at["new_path"], at["new_line"]), "outside")
    return ends and at["position_type"] == "text" and old_line == at.get("old_line")


def _pipelines(repo):
    return [pull.pipeline for pull in repo.pulls.values() if pull.pipeline]


def _user(user):
    return {"id": user.id, "username": user.name}


def _status(job):
    shown = {key: job[key] for key in ("id", "ref", "pipeline_id", "description", "target_url")}
    return {**shown, "name": job["context"], "status": job["state"], "author": _user(job["user"])}


def _version(repo, pull, head):
    return {
        "id": pull.heads.index(head) + 1,
        "head_commit_sha": head,
        "base_commit_sha": git(repo.folder, "merge-base", pull.target, head),
        "start_commit_sha": git(repo.folder, "rev-parse", pull.target),
    }


def _pull(repo, pull):
    return {
        "id": repo.id * 1000 + pull.number,
        "iid": pull.number,
        "state": "opened" if pull.open else "closed",
        "title": f"Draft: {pull.title}" if pull.draft else pull.title,
        "description": pull.description or None,
        "draft": pull.draft,
        "author": _user(pull.user),
        "sha": pull.heads[-1],
        "head_pipeline": pull.pipeline,
        "source_branch": pull.branch,
        "target_branch": pull.target,
        "source_project_id": pull.source.id,
        "target_project_id": repo.id,
        "web_url": f"{repo.world.url}/{repo.path}/-/merge_requests/{pull.number}",
    }


def _note(pull, note):
    place = {"position": {"new_path": note.path, "new_line": note.line}} if note.path else {}
    return {
        "id": note.id,
        "type": "DiffNote" if note.path else None,
        "body": note.body,
        "author": _user(note.user),
        "system": note.system,
        "noteable_iid": pull.number,
        **place,
        **note.times,
    }
