"""A stand-in for GitHub, under the URLs of GitHub Enterprise Server."""

from nicely.tests.rigs import github_schema
from nicely.tests.rigs.forge_server import Reply
from nicely.tests.rigs.forge_standin import Note, Refusal, Review, StandIn

_REPO = r"/repos/(?P<repo>[^/]+/[^/]+)"
_PULL = _REPO + r"/pulls/(?P<pull>\d+)"
_FORBIDDEN = "Resource not accessible by integration"


class GitHubWorld(StandIn):
    kind = "github"
    api_root = "/api/v3"
    pull_refs = "refs/pull"
    default_page = 30
    routes = (
        ("GET", "/user", "get_user"),
        ("POST", "/api/graphql", "graphql"),
        ("GET", "/apps/(?P<slug>[^/]+)", "get_app"),
        ("POST", _REPO + r"/statuses/(?P<sha>\w+)", "post_status"),
        ("GET", _REPO + r"/commits/(?P<sha>\w+)/statuses", "list_statuses"),
        ("GET", _REPO + "/pulls", "list_pulls"),
        ("GET", _PULL, "get_pull"),
        ("GET", _REPO + r"/issues/(?P<pull>\d+)/comments", "list_comments"),
        ("POST", _REPO + r"/issues/(?P<pull>\d+)/comments", "post_comment"),
        ("GET", _REPO + r"/issues/comments/(?P<id>\d+)", "get_comment"),
        ("GET", _PULL + "/reviews", "list_reviews"),
        ("POST", _PULL + "/reviews", "post_review"),
        ("DELETE", _PULL + r"/reviews/(?P<id>\d+)", "delete_review"),
        ("GET", _PULL + r"/reviews/(?P<id>\d+)/comments", "list_inlines"),
        ("GET", _PULL + "/comments", "list_inlines"),
        ("GET", _REPO + "/branches/(?P<branch>[^/]+)", "get_branch"),
        ("GET", _REPO + "/rules/branches/(?P<branch>[^/]+)", "list_rules"),
    )

    def __init__(self, *, validate=False):
        super().__init__()
        self.validate = validate

    def app(self, name):
        login = f"{name}[bot]"
        return self.users.setdefault(login, self._new_user(login, app_id=next(self.ids)))

    def _api(self, request, user):
        if not self.validate or not request.path.startswith(self.api_root):  # GraphQL is not in it
            return super()._api(request, user)
        path = request.path.removeprefix(self.api_root)
        github_schema.check_request(request.method, path, request.query, request.json)
        reply = super()._api(request, user)
        reply.data = github_schema.checked_reply(request.method, path, reply.status, reply.data)
        return reply

    def get_user(self, request, user):
        if user.app_id:
            raise Refusal(403, _FORBIDDEN)
        return Reply(200, {**_user(user), "user_view_type": "private"})

    def graphql(self, request, user):
        if "lastEditedAt" in request.json["query"]:
            note = self._note(int(request.json["variables"]["id"].removeprefix("IC_")))
            edited = note.times["updated_at"] if note.edits else None
            return Reply(200, {"data": {"node": {"lastEditedAt": edited}}})
        assert request.json == {"query": "{ viewer { login } }"}
        return Reply(200, {"data": {"viewer": {"login": user.name}}})

    def get_app(self, request, user, slug):
        return Reply(200, {"id": self.users[f"{slug}[bot]"].app_id, "slug": slug})

    def post_status(self, request, user, repo, sha):
        if user not in repo.writers:
            raise Refusal(403, _FORBIDDEN)
        description = request.json["description"]
        if len(description) > 140 or any(ord(c) > 0xFFFF for c in description) or not repo.has(sha):
            raise Refusal(422, "Validation Failed")
        status = {**request.json, "id": next(self.ids), "user": user}
        repo.posted.setdefault(sha, []).append(status)
        return Reply(201, _status(status))

    def list_statuses(self, request, user, repo, sha):
        return self._page(request, repo.posted.get(sha, [])[::-1], _status)

    def list_pulls(self, request, user, repo):
        newest_first = [pull for pull in reversed(repo.pulls.values()) if pull.open]
        return self._page(request, newest_first, lambda pull: _pull(repo, pull))

    def get_pull(self, request, user, repo, pull):
        return Reply(200, _pull(repo, pull))

    def list_comments(self, request, user, repo, pull):
        return self._page(request, pull.notes, lambda note: _comment(repo, pull, note))

    def post_comment(self, request, user, repo, pull):
        if user.app_id and user not in repo.writers:
            raise Refusal(403, _FORBIDDEN)
        if not 0 < len(request.json["body"]) <= 65536:
            raise Refusal(422, "Body is too long (maximum is 65536 characters)")
        id = repo.comment(user, pull.number, request.json["body"])
        return Reply(201, _comment(repo, *repo.note(id)))

    def get_comment(self, request, user, repo, id):
        return Reply(200, _comment(repo, *repo.note(int(id))))

    def list_reviews(self, request, user, repo, pull):
        mine = [draft for draft in pull.drafts if draft.user == user]
        return self._page(request, pull.reviews + mine, _review)

    def post_review(self, request, user, repo, pull):
        sent = request.json
        if user.app_id and user not in repo.writers:
            raise Refusal(403, _FORBIDDEN)
        if any(draft.user == user for draft in pull.drafts):
            raise Refusal(422, "User can only have one pending review per pull request")
        head = sent.get("commit_id", pull.heads[-1])
        hunks = repo.hunks(pull, head)
        if any((c["path"], c["line"]) not in hunks for c in sent["comments"]):
            raise Refusal(422, "Unprocessable Entity", errors=["Line could not be resolved"])
        inlines = [
            Note(next(self.ids), user, c["body"], c["path"], c["line"]) for c in sent["comments"]
        ]
        review = Review(next(self.ids), user, sent["body"], head, inlines, "event" not in sent)
        (pull.drafts if review.pending else pull.reviews).append(review)
        return Reply(200, _review(review))

    def delete_review(self, request, user, repo, pull, id):
        [draft] = [draft for draft in pull.drafts if (draft.id, draft.user) == (int(id), user)]
        pull.drafts.remove(draft)
        return Reply(200, _review(draft))

    def list_inlines(self, request, user, repo, pull, id=None):
        reviews = [r for r in pull.reviews + pull.drafts if r.id == int(id)] if id else pull.reviews
        return self._page(request, [note for r in reviews for note in r.inlines], _inline)

    def get_branch(self, request, user, repo, branch):
        return Reply(200, {"name": branch, "protection": {}})

    def list_rules(self, request, user, repo, branch):
        return self._page(request, repo.required.get(branch, []), _rule)


def _user(user):
    return {"id": user.id, "login": user.name, "type": "Bot" if user.app_id else "User"}


def _status(status):
    shown = {key: status[key] for key in ("id", "state", "context", "description")}
    return {**shown, "target_url": status.get("target_url"), "creator": _user(status["user"])}


def _pull(repo, pull):
    def side(repo, ref):
        return {"ref": ref, "repo": {"id": repo.id, "full_name": repo.path, "clone_url": repo.url}}

    return {
        "id": repo.id * 1000 + pull.number,
        "number": pull.number,
        "state": "open" if pull.open else "closed",
        "title": pull.title,
        "body": pull.description or None,
        "draft": pull.draft,
        "user": _user(pull.user),
        "html_url": f"{repo.world.url}/{repo.path}/pull/{pull.number}",
        "head": {**side(pull.source, pull.branch), "sha": pull.heads[-1]},
        "base": side(repo, pull.target),
    }


def _comment(repo, pull, note):
    return {
        "id": note.id,
        "node_id": f"IC_{note.id}",
        "body": note.body,
        "user": _user(note.user),
        "performed_via_github_app": {"id": note.user.app_id} if note.user.app_id else None,
        "issue_url": f"{repo.world.api_url}/repos/{repo.path}/issues/{pull.number}",
        "html_url": f"{repo.world.url}/{repo.path}/pull/{pull.number}#issuecomment-{note.id}",
        **note.times,
    }


def _review(review):
    return {
        "id": review.id,
        "body": review.body,
        "user": _user(review.user),
        "commit_id": review.head,
        "state": "PENDING" if review.pending else "COMMENTED",
    }


def _inline(note):
    place = {"path": note.path, "line": note.line}
    return {"id": note.id, "body": note.body, "user": _user(note.user), **place, **note.times}


def _rule(context):
    checks = {"required_status_checks": [{"context": context}]}
    return {"type": "required_status_checks", "parameters": checks}
