"""This is the only module that speaks HTTP to a forge."""

import contextlib
import json
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import truststore

from nicely import __version__
from nicely.forges.location import Location, is_loopback
from nicely.system import secrets
from nicely.system.errors import Unavailable

JsonObject = dict[str, Any]
_Shape = TypeVar("_Shape")

ATTEMPTS = 3
BACKOFF = 0.25
LONGEST_WAIT = 60.0
LONGEST_REPLY_SECONDS = 120.0
MAX_BYTES = 64 << 20
MAX_PAGES = 500
MAX_REDIRECTS = 5

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_READ_ONLY_ADVICE = (
    " The token lacks the permission. A CI job for a fork's pull request gets a read-only token:"
    " give the workflow a secret NICELY_TOKEN that can write, or wait for its scheduled run."
)


class Refused(Unavailable):
    """The forge said no, so nothing was written."""

    def __init__(
        self, status: int, code: str, message: str, fix: str | None = None, reason: str = ""
    ) -> None:
        super().__init__(code, message, fix)
        self.status = status
        self.reason = reason  # in the forge's own words


class Unsure(Unavailable):
    """No usable answer came. If it was a write, it may or may not have happened."""


@dataclass(frozen=True)
class _Reply:
    status: int
    headers: httpx.Headers
    content: bytes


class Api:
    def __init__(
        self,
        location: Location,
        token: str,
        page_size: tuple[str, int],
        certificates: str | None = None,
    ) -> None:
        location.require_safe_transport()
        secrets.learn(token)
        self._root = location.api_url
        self._host = location.host
        self._page_size = page_size
        self._cached: dict[httpx.URL, _Reply] = {}
        try:
            self._client = httpx.Client(
                headers={
                    "Authorization": f"Bearer {token}",
                    "Accept": "application/json",
                    "User-Agent": f"nicely/{__version__}",
                },
                timeout=httpx.Timeout(30, connect=10),
                verify=_trust(certificates),
                # A proxy would see a loopback request, token and all, in the clear.
                trust_env=not (self._root.startswith("http:") and is_loopback(self._host)),
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            message = f"The proxy or certificate settings are unusable: {error}"
            raise Unavailable("forge-config", secrets.redact(message)) from None

    def get(self, path: str) -> JsonObject:
        return self._decoded(self._request("GET", self._url(path)), dict)

    def post(self, path: str, body: JsonObject) -> JsonObject:
        reply = self._request("POST", self._url(path), body)
        return {} if reply.status == 204 else self._decoded(reply, dict)

    def delete(self, path: str) -> None:
        self._request("DELETE", self._url(path))

    def pages(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        *,
        conditional: bool = False,
        filtered: bool = False,
    ) -> Iterator[JsonObject]:
        """Yield every item once. `filtered` marks a list whose total counts items hidden from us.

        Pages are asked for by number: a forge behind a proxy links to a name that is not ours.
        """
        size_name, size = self._page_size
        seen: set[object] = set()
        count = 0
        for page in range(1, MAX_PAGES + 1):
            numbered = {**(query or {}), size_name: str(size), "page": str(page)}
            url = self._url(path).copy_merge_params(numbered)
            cached = self._cached.get(url)
            reply = self._request("GET", url, cached=cached)
            if conditional and "etag" in reply.headers:
                self._cached[url] = reply
            batch = self._decoded(reply, list)
            before = count
            for item in batch:
                if item.get("id") not in seen:
                    seen |= {item.get("id")} - {None}
                    count += 1
                    yield item

            if "x-total-count" in reply.headers:  # Gitea, whose links cannot be relied on
                more = count < int(reply.headers["x-total-count"])
                if more and count == before and not filtered:
                    raise Unsure("forge-reply", f"{self._host} sent only part of {url.path}.")
                more = more and count > before
            else:
                linked = 'rel="next"' in reply.headers.get("link", "")
                # An unchanged full page can have gained a successor since it was cached.
                grown = reply is cached and len(batch) == size
                more = linked or grown or bool(reply.headers.get("x-next-page"))
            if not more:
                return
        raise Unsure("forge-reply", f"{self._host} lists more than {MAX_PAGES} pages of {path}.")

    def _url(self, path: str) -> httpx.URL:
        return httpx.URL(f"{self._root}/").join(path)

    def _request(
        self,
        method: str,
        url: httpx.URL,
        body: JsonObject | None = None,
        cached: _Reply | None = None,
    ) -> _Reply:
        """Retry a read after any transient failure, a write only if it surely did not happen."""
        what = f"{method} {url.path}"
        headers = {"If-None-Match": cached.headers["etag"]} if cached else {}
        seconds_left = LONGEST_WAIT
        for attempt in range(ATTEMPTS):
            wait = BACKOFF * 2**attempt
            failure: Unavailable
            try:
                reply = self._follow(method, url, body, headers)
            except httpx.HTTPError as error:
                cause = secrets.redact(str(error)) or type(error).__name__
                failure = Unsure(
                    "forge-unreachable", f"No answer from {self._host} to {what}: {cause}"
                )
                repeatable = method == "GET" or isinstance(error, _NEVER_SENT)
            else:
                if cached and reply.status == 304:
                    return cached
                if 200 <= reply.status < 300:
                    return reply
                failure = self._failure(method, what, reply)
                asked = _rate_limit_wait(reply)
                wait = wait if asked is None else asked
                busy = asked is not None or reply.status == 409  # GitLab: an update is under way
                repeatable = busy or (method == "GET" and reply.status >= 500)
            seconds_left -= wait
            if not repeatable or seconds_left < 0 or attempt == ATTEMPTS - 1:
                break
            time.sleep(wait)
        raise failure

    def _follow(
        self, method: str, url: httpx.URL, body: JsonObject | None, headers: dict[str, str]
    ) -> _Reply:
        # Redirects are followed here: httpx turns a redirected POST into a GET that succeeds.
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._send(method, url, body, headers)
            if reply.status not in (301, 302, 307, 308) or "location" not in reply.headers:
                return reply
            moved = url.join(reply.headers["location"])
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc) or moved.userinfo:
                raise Refused(
                    reply.status,
                    "forge-redirect",
                    f"{self._host} redirects to {moved.scheme}://{moved.netloc.decode()}, where "
                    "its token may not go. If the repository has moved, change the remote's URL.",
                )
            url = moved if moved.query else moved.copy_with(query=url.query or None)
        raise Refused(reply.status, "forge-redirect", f"{self._host} redirects without end.")

    def _send(
        self, method: str, url: httpx.URL, body: JsonObject | None, headers: dict[str, str]
    ) -> _Reply:
        deadline = time.monotonic() + LONGEST_REPLY_SECONDS
        content = bytearray()
        with self._client.stream(method, url, json=body, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES or time.monotonic() > deadline:
                    raise Unsure("forge-reply", f"{self._host}'s reply is too large or too slow.")
        return _Reply(response.status_code, response.headers, bytes(content))

    def _decoded(self, reply: _Reply, shape: type[_Shape]) -> _Shape:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(reply.content), shape):
                return data
        raise Unsure(
            "forge-reply", f"The reply from {self._root} is not the JSON of a forge's API."
        )

    def _failure(self, method: str, what: str, reply: _Reply) -> Unavailable:
        status, reason = reply.status, _reason(reply)
        said = f"{self._host} answered {status} to {what}" + (f" ({reason})." if reason else ".")
        if (wait := _rate_limit_wait(reply)) is not None:
            message = f"{said} Its rate limit lifts in about {wait:.0f} s."
            return Refused(429, "forge-rate-limit", message)
        if not 400 <= status < 500 or status == 408:
            return Unsure("forge-error", said)
        code, cause = {
            401: (
                "forge-token",
                " The token is wrong or has expired. One in the environment outranks a stored one.",
            ),
            403: (
                "forge-forbidden",
                " The token may not read this." if method == "GET" else _READ_ONLY_ADVICE,
            ),
            404: ("forge-not-found", " It does not exist, or the token may not see it."),
        }.get(status, ("forge-refused", ""))
        fix = "nicely auth login" if status in (401, 403) else None
        return Refused(status, code, said + cause, fix, reason)


def _trust(certificates: str | None) -> ssl.SSLContext:
    """Trust what git does: the system's authorities, and any that git's settings add."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in filter(None, [certificates, os.environ.get("SSL_CERT_FILE")]):
        context.load_verify_locations(file)
    return context


def _rate_limit_wait(reply: _Reply) -> float | None:
    """Return the seconds until a rate limit lifts, or None if the reply is no rate limit."""
    if reply.status not in (403, 429):
        return None
    headers = reply.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    for prefix in ("x-ratelimit", "ratelimit"):
        reset = headers.get(f"{prefix}-reset", "")
        if headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
            return max(0.0, int(reset) + 1 - time.time())
    return LONGEST_WAIT if reply.status == 429 or b"rate limit" in reply.content else None


def _reason(reply: _Reply) -> str:
    try:
        data = json.loads(reply.content)
        said = " ".join(str(data[key]) for key in ("message", "error", "errors") if data.get(key))
    except (ValueError, AttributeError, RecursionError):
        return ""
    # Redacted before it is cut, or half a token would get through.
    return "".join(c if c.isprintable() else " " for c in secrets.redact(said)[:300])
