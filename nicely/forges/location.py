"""Work out which forge a remote is on. A repository's own files never choose a URL."""

import ipaddress
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from nicely.forges import config
from nicely.forges.base import Kind
from nicely.system.errors import Unavailable

_API_ROOTS: dict[Kind, str] = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_WELL_KNOWN: dict[str, Kind] = {
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
_SAME_SITE = {
    "ssh.github.com": "github.com",
    "www.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
}
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(\[[^/\]]+\]|[^/:]+):(?!//)(.*)")


@dataclass(frozen=True)
class Location:
    kind: Kind
    api_url: str
    host: str
    """This is the host that `api_url` serves, without a port. Tokens are kept under this name."""
    path: str
    configured: bool = False
    """The user wrote `api_url` out, and so may have chosen plain HTTP."""

    @property
    def web_url(self) -> str:
        return _web_url(self.api_url)

    def clone_url(self, path: str) -> str:
        return f"{self.web_url}/{path}.git"

    @property
    def commit_url(self) -> str:
        """A commit's page is at this address, followed by its ID."""
        return f"{self.web_url}/{quote(self.path)}{'/-' * (self.kind == 'gitlab')}/commit/"

    def require_safe_transport(self) -> None:
        if self.api_url.startswith("http:") and not (self.configured or is_loopback(self.host)):
            raise Unavailable(
                "forge-insecure",
                f"{self.api_url} is plain HTTP, which would expose the token. "
                "Use HTTPS, or name that URL yourself if you trust the network.",
                f"export NICELY_API_URL={self.api_url}",
            )


@dataclass(frozen=True)
class _RemoteUrl:
    host: str | None
    origin: str | None
    """This is the scheme, host and port of an HTTP(S) remote."""
    path: str


def locate(
    remote_url: str, adopted_on: Callable[[], Kind | None] = lambda: None
) -> Location | None:
    """Return the remote's place on a forge, or None for a plain Git remote.

    `adopted_on` is asked for the kind of a host that nothing else explains.
    """
    remote = _parse(remote_url)
    named = os.environ.get("NICELY_FORGE")
    kind = config.kind_named(named, "NICELY_FORGE") if named else None
    if api_url := os.environ.get("NICELY_API_URL"):
        return _located(kind or _kind_of(api_url), api_url, remote, configured=True)
    if remote.host is None:
        if kind:
            message = "NICELY_FORGE is set and the remote is a local path: set NICELY_API_URL too."
            raise _error(message)
        return None

    settings = config.hosts().get(remote.host)
    kind = kind or (settings.kind if settings else None)
    if kind and settings and settings.api_url:
        return _located(kind, settings.api_url, remote, configured=True)
    for ci_kind, ci_api in ci_servers():
        if host_of(ci_api) == remote.host and kind in (None, ci_kind):
            return _located(ci_kind, ci_api, remote)
    kind = kind or well_known(remote.host) or adopted_on()
    return _located(kind, _default_api(kind, remote), remote) if kind else None


def remote_host(remote_url: str) -> str | None:
    return _parse(remote_url).host


def well_known(host: str) -> Kind | None:
    return "github" if is_github_cloud(host) else _WELL_KNOWN.get(host)


def is_github_cloud(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def ci_servers() -> list[tuple[Kind, str]]:
    """Return the forge whose CI is running this process, with its API's URL."""
    env = os.environ
    found: list[tuple[Kind, str]] = []
    if api := env.get("CI_API_V4_URL"):
        found.append(("gitlab", api))
    if server := env.get("GITHUB_SERVER_URL", "").rstrip("/"):
        api = env.get("GITHUB_API_URL", "").rstrip("/")
        # Gitea's and Forgejo's runners set GitHub's variables too.
        if env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS") or api.endswith("/api/v1"):
            found.append(("gitea", server + _API_ROOTS["gitea"]))
        elif api:
            found.append(("github", api))
    return found


def host_of(address: str) -> str:
    """Return the host of a URL or of `HOST[:PORT]`. GitHub's API hosts count as their sites."""
    try:
        return urlsplit(_web_url(address if "://" in address else f"//{address}")).hostname or ""
    except ValueError:
        return ""


def checked_api_url(kind: Kind, url: str) -> str:
    try:
        parts = urlsplit(url.strip().rstrip("/"))
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or "@" in parts.netloc or parts.query or parts.fragment:
        # The URL is not repeated, since it may hold a password.
        raise _error(
            f"An API URL looks like https://HOST{_API_ROOTS[kind]}, with no login or query."
        )
    return parts.geturl()


def _located(kind: Kind, api_url: str, remote: _RemoteUrl, *, configured: bool = False) -> Location:
    api_url = checked_api_url(kind, api_url)
    parts = remote.path.split("/")
    if remote.host is None:
        named = os.environ.get("CI_PROJECT_PATH" if kind == "gitlab" else "GITHUB_REPOSITORY")
        parts = named.split("/") if named else parts[-2:]
    elif kind != "gitlab":
        parts = parts[-2:]
    elif remote.origin and (prefix := urlsplit(_web_url(api_url)).path):
        parts = f"/{remote.path}".removeprefix(f"{prefix}/").lstrip("/").split("/")
    if len(parts) < 2 or {"", ".", ".."} & set(parts):
        raise _error(f"The remote's path, {remote.path!r}, names no OWNER/NAME on {kind}.")
    return Location(kind, api_url, host_of(api_url), "/".join(parts), configured)


def _parse(url: str) -> _RemoteUrl:
    host = origin = None
    path = url
    if "://" in url:
        try:
            parts = urlsplit(url)
        except ValueError:
            return _RemoteUrl(None, None, "")
        host, path = parts.hostname, unquote(parts.path)
        if parts.scheme in ("http", "https"):
            origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
    elif match := _SCP_LIKE.fullmatch(url):
        host, path = match[1].strip("[]").lower(), match[2]
    path = path.strip("/").removesuffix(".git").rstrip("/")
    return _RemoteUrl(host and _SAME_SITE.get(host, host), origin, path)


def _default_api(kind: Kind, remote: _RemoteUrl) -> str:
    host = remote.host or ""
    if kind == "github" and is_github_cloud(host):
        return f"https://api.{host}"
    if not remote.origin or well_known(host):
        return f"https://{f'[{host}]' if ':' in host else host}{_API_ROOTS[kind]}"
    # On GitLab a sub-path cannot be told from a group, so there it needs an `api_url`.
    prefix = [] if kind == "gitlab" else remote.path.split("/")[:-2]
    return "/".join([remote.origin, *prefix]) + _API_ROOTS[kind]


def _kind_of(api_url: str) -> Kind:
    for kind, root in _API_ROOTS.items():
        if api_url.rstrip("/").endswith(root):
            return kind
    if known := well_known(host_of(api_url)):
        return known
    raise _error("NICELY_API_URL does not tell which forge it is: set NICELY_FORGE too.")


def _web_url(api_url: str) -> str:
    site = re.sub(r"//api\.(github\.com|[^/]+\.ghe\.com)(?=/|$)", r"//\1", api_url)
    return re.sub(r"/api/v\d+/?$", "", site)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _error(message: str) -> Unavailable:
    return Unavailable("forge-config", message)
