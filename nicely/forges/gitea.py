"""This is the client for Gitea and Forgejo."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import quote

from nicely.forges.base import Actor, Inline, PostedInline
from nicely.forges.fields import integer, text
from nicely.forges.github_compatible import GitHubCompatible
from nicely.forges.http import JsonObject

_GHOST = -1


class Gitea(GitHubCompatible):
    kind = "gitea"
    page_size = ("limit", 50)

    def _latest_status(self, sha: str, context: str) -> JsonObject | None:
        # `leastindex` sorts newest first. The default order is wrong within one second.
        statuses = self.api.pages(f"{self._repo}/commits/{sha}/statuses", {"sort": "leastindex"})
        return next((status for status in statuses if status["context"] == context), None)

    def _author(self, item: JsonObject) -> Actor:
        user = item["user"]
        if migrated := item.get("original_author"):
            return Actor(None, text(migrated))
        if user is None or user["id"] == _GHOST:
            return Actor(None, "ghost")
        return Actor(integer(user["id"]), text(user["login"]))

    def _position(self, inline: Inline) -> JsonObject:
        return {"new_position": inline.line}

    def _inline_comments(self, number: int) -> Iterator[PostedInline]:
        for review in self._reviews(number):
            if review["state"] != "PENDING" and review["comments_count"]:
                for item in self._review_comments(number, review):
                    yield PostedInline(text(item["body"]), self._author(item))

    def _is_required(self, branch: str, context: str) -> bool | None:
        found = self.api.get(f"{self._repo}/branches/{quote(branch)}")
        patterns = found["status_check_contexts"] if found["enable_status_check"] else None
        return any(fnmatchcase(context, pattern) for pattern in patterns or [])
