"""This is the client for GitHub and GitHub Enterprise."""

from collections.abc import Iterator
from urllib.parse import quote

from nicely.forges.base import Actor, Inline, PostedInline
from nicely.forges.client import if_visible
from nicely.forges.fields import integer, text
from nicely.forges.github_compatible import GitHubCompatible
from nicely.forges.http import JsonObject
from nicely.system.errors import Unavailable


class GitHub(GitHubCompatible):
    kind = "github"
    max_description = 140

    def _latest_status(self, sha: str, context: str) -> JsonObject | None:
        newest_first = self.api.pages(f"{self._repo}/commits/{sha}/statuses")
        return next((s for s in newest_first if s["context"].lower() == context.lower()), None)

    def _author(self, item: JsonObject) -> Actor:
        user = item["user"]
        if user is None or user["login"] == "ghost":  # every deleted account shares that one
            return Actor(None, "ghost")
        if user["type"] != "Bot":
            return Actor(integer(user["id"]), text(user["login"]))
        app = item.get("performed_via_github_app")
        return Actor(None, text(user["login"]), integer(app["id"]) if app else None)

    def _position(self, inline: Inline) -> JsonObject:
        return {"line": inline.line, "side": "RIGHT"}

    def _inline_comments(self, number: int) -> Iterator[PostedInline]:
        for item in self.api.pages(f"{self._pull_path(number)}/comments"):
            author = self._author(item)
            # An inline comment does not name its App, so only our own can be recognised.
            mine = author.identity is None and self._is_me(author)
            yield PostedInline(text(item["body"]), self._me if mine else author)

    def _shows_an_edit(self, item: JsonObject) -> bool | None:
        query = "query($id: ID!) { node(id: $id) { ... on IssueComment { lastEditedAt } } }"
        found = item.get("node_id") and (self._graphql(query, id=item["node_id"]) or {}).get("node")
        return found["lastEditedAt"] is not None if found else None

    def _whoami(self) -> Actor:
        if user := if_visible(super()._whoami):
            return user
        # An App's installation token, such as that of Actions, has no user but has a viewer.
        data = self._graphql("{ viewer { login } }")
        login = text(data["viewer"]["login"]) if data else ""
        if not login.endswith("[bot]"):
            message = f"{self.location.host} does not say whose token this is."
            raise Unavailable("forge-token", message, "nicely auth login")
        app = if_visible(lambda: self.api.get(f"apps/{quote(login.removesuffix('[bot]'))}"))
        return Actor(None, login, integer(app["id"]) if app else None)

    def _is_required(self, branch: str, context: str) -> bool | None:
        name = quote(branch, safe="")
        protection = self.api.get(f"{self._repo}/branches/{name}").get("protection") or {}
        classic = protection.get("required_status_checks") or {}
        required = [] if classic.get("enforcement_level") == "off" else classic.get("contexts", [])
        rules = if_visible(lambda: list(self.api.pages(f"{self._repo}/rules/branches/{name}")))
        for rule in rules or []:
            if rule["type"] == "required_status_checks":
                required += [c["context"] for c in rule["parameters"]["required_status_checks"]]
        if context.lower() in map(str.lower, required):
            return True
        return None if rules is None else False
