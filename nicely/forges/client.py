"""`Client` is every forge's base: no write counts until it is read back, and none is made twice."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from nicely.forges import fields
from nicely.forges.base import Actor, Comment, Inline, Job, Kind, PostedInline, Pull, State, Status
from nicely.forges.fields import parsing, text
from nicely.forges.http import Api, JsonObject, Refused, Unsure
from nicely.forges.location import Location
from nicely.system.errors import Unavailable

_T = TypeVar("_T")


class Client(ABC):
    kind: Kind
    max_comment = 65_536
    max_description = 255
    page_size = ("per_page", 100)
    states: tuple[tuple[State, str], ...] = (
        ("success", "success"),
        ("failure", "failure"),
        ("failure", "error"),
        ("other", "pending"),
    )
    """Each pair is our word and the forge's. A state is published under the first of its words."""

    def __init__(self, location: Location, token: str, certificates: str | None = None) -> None:
        self.location = location
        self.repository = f"{location.host}/{location.path}".lower()
        self.api = Api(location, token, self.page_size, certificates)

    @parsing
    def status(self, sha: str, context: str) -> Status | None:
        return self._status(self._latest_status(sha, context), context)

    @parsing
    def publish_status(
        self, sha: str, status: Status, branch: str | None, pull: int | None = None
    ) -> bool:
        status = replace(status, description=_status_line(status.description, self.max_description))
        word = next(theirs for ours, theirs in self.states if ours == status.state)
        pipeline = self._pipeline(sha, branch, pull)

        def is_latest() -> bool:
            latest = self._latest_status(sha, status.context)
            if latest is None or self._status(latest, status.context) != status:
                return False
            return all(latest.get(key, value) == value for key, value in pipeline.items())

        def publish() -> None:
            _deliver("status", lambda: self._post_status(sha, status, word, pipeline), is_latest)

        if is_latest():
            return False
        try:
            publish()
        except _WriteLost:
            publish()  # a second status does no harm, unlike a stale `success`
        return True

    def gating_job(self, number: int) -> Job | None:
        return None

    def run_again(self, number: int, job: Job) -> None:
        raise Unavailable("forge-refused", f"No job gates a pull request on {self.kind}.")

    @parsing
    def pull(self, number: int) -> Pull:
        item = self.api.get(self._pull_path(number))
        pull = self._pull(item)
        if pull is None or pull.number != number:
            raise Unavailable("forge-reply", f"The forge names no head for pull request {number}.")
        return replace(pull, fork_url=self._fork_url(item)) if pull.fork else pull

    @parsing
    def pulls(self) -> list[Pull]:
        return [pull for item in self._open_pulls() if (pull := self._pull(item))]

    @parsing
    def comments(self, number: int) -> list[Comment]:
        return sorted(self._comments(number), key=lambda comment: comment.id)

    @parsing
    def comment(self, number: int, body: str) -> Comment:
        body = body.strip()  # some forges strip it, so strip it for all
        if self._storable(body) != body:
            raise Unavailable(
                "forge-text",
                "The comment was not posted: the forge would alter it or run part of it. It may "
                "hold no carriage return and no line that starts with a slash.",
            )
        created: list[int] = []

        def posted() -> Comment | None:
            seen = [self._comment(number, created[0])] if created else self.comments(number)
            same = (each for each in seen if each and each.body == body and not each.edited)
            return next((each for each in same if self._is_me(each.author)), None)

        self.whoami()  # better to fail before the write than after it
        return posted() or _deliver(
            "comment", lambda: created.append(self._post_comment(number, body)), posted
        )

    @parsing
    def inline_comments(self, number: int) -> list[PostedInline]:
        return list(self._inline_comments(number))

    @parsing
    def review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None:
        body = self._storable(body)
        inlines = [replace(each, body=self._storable(each.body)) for each in inlines]
        self.whoami()
        if self._has_review(pull, body, inlines):
            return

        # Publishing takes along every draft of this account, a person's unfinished ones too.
        ours = {body, *(each.body for each in inlines)}
        drafts = self._drafts(pull)
        if not all(bodies and bodies <= ours for bodies in drafts.values()):
            raise Unavailable(
                "forge-draft",
                f"{self.whoami().login} has an unfinished review on {pull.url}. "
                "Submit or discard it there, then post again.",
            )
        for path in drafts:
            self.api.delete(path)
        _deliver(
            "review",
            lambda: self._post_review(pull, body, inlines),
            lambda: self._has_review(pull, body, inlines),
        )

    @parsing
    def whoami(self) -> Actor:
        return self._me

    @parsing
    def is_required(self, branch: str, context: str) -> bool | None:
        return if_visible(lambda: self._is_required(branch, context))

    @functools.cached_property
    def _me(self) -> Actor:
        return self._whoami()

    def _is_me(self, actor: Actor) -> bool:
        # Bots have no ID and a review does not name their App, so the login tells them apart.
        return (actor.id, actor.login) == (self._me.id, self._me.login)

    def _status(self, item: JsonObject | None, context: str) -> Status | None:
        if item is None:
            return None
        word = item["state"] if "state" in item else item["status"]
        state: State = next((ours for ours, theirs in self.states if theirs == word), "other")
        return Status(context, state, text(item.get("description")))

    def _pipeline(self, sha: str, branch: str | None, pull: int | None) -> JsonObject:
        """Return the fields that say which pipeline a status joins, where there are pipelines."""
        return {}

    def _was_edited(self, item: JsonObject, body: str) -> bool:
        """A reply, a resolve or hiding a comment moves its time too, so ours are asked about."""
        if not fields.has_moved(item):
            return False
        return "nicely" not in body or self._shows_an_edit(item) is not False

    def _shows_an_edit(self, item: JsonObject) -> bool | None:
        """Return whether the forge knows of an edit to a comment's text, or None for no answer."""
        return None

    def _graphql(self, query: str, **variables: str) -> JsonObject | None:
        url = re.sub(r"/v\d+$", "", self.location.api_url) + "/graphql"
        body: JsonObject = {"query": query} | ({"variables": variables} if variables else {})
        reply = if_visible(lambda: self.api.post(url, body))
        return reply.get("data") if reply else None

    def _storable(self, body: str) -> str:
        """Return the body in a form that the forge stores unchanged."""
        body = self._escape_commands(body).strip()
        if not 0 < len(body) <= self.max_comment:
            message = f"A comment takes 1 to {self.max_comment} characters, not {len(body)}."
            raise Unavailable("forge-text", message)
        return body

    def _escape_commands(self, body: str) -> str:
        return body

    @abstractmethod
    def _latest_status(self, sha: str, context: str) -> JsonObject | None: ...

    @abstractmethod
    def _post_status(self, sha: str, status: Status, word: str, pipeline: JsonObject) -> None: ...

    @abstractmethod
    def _pull_path(self, number: int) -> str: ...

    @abstractmethod
    def _open_pulls(self) -> Iterable[JsonObject]: ...

    @abstractmethod
    def _pull(self, item: JsonObject) -> Pull | None:
        """Return the pull request, or None while it has no head, as just after it is opened."""

    @abstractmethod
    def _fork_url(self, item: JsonObject) -> str | None: ...

    @abstractmethod
    def _comments(self, number: int) -> Iterable[Comment]: ...

    @abstractmethod
    def _comment(self, number: int, id: int) -> Comment | None:
        """Return the comment, or None if it is on another pull request."""

    @abstractmethod
    def _post_comment(self, number: int, body: str) -> int: ...

    @abstractmethod
    def _inline_comments(self, number: int) -> Iterable[PostedInline]: ...

    @abstractmethod
    def _drafts(self, pull: Pull) -> dict[str, set[str]]:
        """Return this account's unpublished texts, by the API path that deletes them."""

    @abstractmethod
    def _post_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> None: ...

    @abstractmethod
    def _has_review(self, pull: Pull, body: str, inlines: Sequence[Inline]) -> bool: ...

    @abstractmethod
    def _whoami(self) -> Actor: ...

    @abstractmethod
    def _is_required(self, branch: str, context: str) -> bool | None: ...


def if_visible(read: Callable[[], _T]) -> _T | None:
    try:
        return read()
    except Refused as refusal:
        if refusal.status in (403, 404):
            return None
        raise


class _WriteLost(Unavailable):
    """A write got no clear answer, and a later read did not show it."""


def _deliver(what: str, write: Callable[[], None], read_back: Callable[[], _T | None]) -> _T:
    """Make a write, and return what `read_back` then finds. Raise if it finds nothing."""
    unsure = None
    try:
        write()
    except Unsure as failure:
        unsure = failure
    try:
        found = read_back()
    except Unavailable as failure:
        message = f"The {what} may have been posted, but cannot be read back. {failure.message}"
        raise Unavailable("forge-unconfirmed", message, failure.fix) from None
    if found:
        return found
    if unsure:
        raise _WriteLost(unsure.code, f"The {what} is not on the forge. {unsure.message}")
    message = f"The forge accepted the {what}, but does not show it as it was sent."
    raise Unavailable("forge-unconfirmed", message)


def _status_line(description: str, limit: int) -> str:
    # GitHub refuses characters that take four bytes.
    line = " ".join(re.sub("[\0-\x1f\ud800-\udfff\U00010000-\U0010ffff]", " ", description).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
