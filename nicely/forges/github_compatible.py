"""This is the client for the part of GitHub's API that Gitea copied."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from nicely.forges import fields
from nicely.forges.base import Actor, Comment, Inline, Pull, Status
from nicely.forges.client import Client
from nicely.forges.fields import integer, text
from nicely.forges.http import JsonObject


class GitHubCompatible(Client):
    @property
    def _repo(self) -> str:
        return f"repos/{quote(self.location.path)}"

    def _post_status(self, sha: str, status: Status, word: str, pipeline: JsonObject) -> None:
        body = {"state": word, "context": status.context, "description": status.description}
        self.api.post(
            f"{self._repo}/statuses/{sha}",
            body | ({"target_url": status.url} if status.url else {}),
        )

    def _pull_path(self, number: int) -> str:
        return f"{self._repo}/pulls/{number}"

    def _open_pulls(self) -> Iterator[JsonObject]:
        return self.api.pages(f"{self._repo}/pulls", {"state": "open"}, conditional=True)

    def _pull(self, item: JsonObject) -> Pull | None:
        head, base, number = item["head"], item["base"], integer(item["number"])
        if not head["sha"]:
            return None
        source = head["repo"]  # null once a fork is deleted
        fork = source is None or source["id"] != base["repo"]["id"]
        return Pull(
            number=number,
            head=fields.sha(head["sha"]),
            head_branch=text(head["ref"]),
            head_ref=f"refs/pull/{number}/head",
            target=text(base["ref"]),
            title=text(item["title"]),
            description=text(item["body"]),
            author=self._author(item),
            draft=bool(item.get("draft")),
            fork=fork,
            url=text(item["html_url"]),
        )

    def _fork_url(self, item: JsonObject) -> str | None:
        source = item["head"]["repo"]
        return self.location.clone_url(quote(source["full_name"])) if source else None

    def _comments(self, number: int) -> Iterator[Comment]:
        return map(self._as_comment, self.api.pages(f"{self._repo}/issues/{number}/comments"))

    def _comment(self, number: int, id: int) -> Comment | None:
        item = self.api.get(f"{self._repo}/issues/comments/{id}")
        place = item.get("pull_request_url") or item["issue_url"]
        return self._as_comment(item) if item["id"] == id and place.endswith(f"/{number}") else None

    def _post_comment(self, number: int, body: str) -> int:
        created = self.api.post(f"{self._repo}/issues/{number}/comments", {"body": body})
        return integer(created["id"])

    def _as_comment(self, item: JsonObject) -> Comment:
        return Comment(
            integer(item["id"]),
            text(item["body"]),
            self._author(item),
            self._was_edited(item, text(item["body"])),
            text(item["html_url"]),
        )

    def _reviews(self, number: int) -> Iterator[JsonObject]:
        return self.api.pages(f"{self._pull_path(number)}/reviews", filtered=True)

    def _review_path(self, number: int, review: JsonObject) -> str:
        return f"{self._pull_path(number)}/reviews/{integer(review['id'])}"

    def _review_comments(self, number: int, review: JsonObject) -> Iterator[JsonObject]:
        return self.api.pages(f"{self._review_path(number, review)}/comments")

    def _drafts(self, pull: Pull) -> dict[str, set[str]]:
        return {
            self._review_path(pull.number, review): {
                text(item["body"]) for item in (review, *self._review_comments(pull.number, review))
            }
            - {""}
            for review in self._reviews(pull.number)
            if review["state"] == "PENDING" and self._is_me(self._author(review))
        }

    def _post_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None:
        comments = [
            {"path": each.path, "body": each.body, **self._position(each)} for each in inlines
        ]
        review = {"event": "COMMENT", "commit_id": pull.head, "body": body, "comments": comments}
        self.api.post(f"{self._pull_path(pull.number)}/reviews", review)

    def _has_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> bool:
        wanted = {(each.path, each.body) for each in inlines}
        return any(
            wanted <= {(c["path"], c["body"]) for c in self._review_comments(pull.number, review)}
            for review in self._reviews(pull.number)
            if (review["commit_id"], review["body"]) == (pull.head, body)
            and review["state"] != "PENDING"
            and self._is_me(self._author(review))
        )

    def _whoami(self) -> Actor:
        return self._author({"user": self.api.get("user")})

    @abstractmethod
    def _author(self, item: JsonObject) -> Actor: ...

    @abstractmethod
    def _position(self, inline: Inline) -> JsonObject: ...
