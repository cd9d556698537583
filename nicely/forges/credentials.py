"""Find, store and remove forge tokens. Each is tied to one host."""

import base64
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from nicely.forges import config
from nicely.forges.location import (
    Location,
    checked_api_url,
    ci_servers,
    host_of,
    is_github_cloud,
    well_known,
)
from nicely.system import home, secrets
from nicely.system.errors import Unavailable

_GH_CLOUD = ("GH_TOKEN", "GITHUB_TOKEN")
_GH_SERVER = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def token(location: Location) -> str | None:
    """Return the token for that location, if any. Refuse a location that would expose it."""
    location.require_safe_transport()
    for source, value in _candidates(location):
        return _checked(value, f"The token in {source}")
    return None


def token_source(location: Location) -> str | None:
    return next((source for source, _ in _candidates(location)), None)


def login(host: str, kind: str, api_url: str | None, token: str) -> None:
    name = _host_name(host)
    forge = config.kind_named(kind, "The forge")
    token = _checked(token.strip(), "That token")
    api_url = api_url and checked_api_url(forge, api_url)
    if api_url or well_known(name) != forge:
        config.remember(name, config.HostSettings(forge, api_url))
    try:
        home.write(_file(_api_host(name)), token.encode())
    except OSError as error:
        raise Unavailable("forge-token", f"Cannot store the token: {error}.") from None


def logout(host: str) -> bool:
    """Remove the token; return whether there was one.

    The host stays a known forge, so no command quietly treats it as a plain Git remote.
    """
    try:
        _file(_api_host(_host_name(host))).unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise Unavailable("forge-token", f"Cannot remove the token: {error}.") from None
    return True


def git_environment(location: Location) -> dict[str, str]:
    """Return variables that make git offer the token to this forge alone, when asked for a login.

    They set a credential helper, not a header: git follows redirects with extra headers attached,
    and a second Authorization header beside a CI checkout's own is refused.
    """
    value = token(location) if token_source(location) else None
    if value is None:
        return {}
    user = "oauth2" if location.kind == "gitlab" else "x-access-token"
    secrets.learn(base64.b64encode(f"{user}:{value}".encode()).decode())
    answer = f'printf "username={user}\\npassword=%s\\n" "$NICELY_GIT_TOKEN"'
    key = f"credential.{'/'.join(location.web_url.split('/')[:3])}.helper"
    # The empty helper comes first so that none of the user's own stores the token.
    helpers = ["", f'!f() {{ test "$1" != get || {answer}; }}; f']
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    added = {"NICELY_GIT_TOKEN": value, "GIT_CONFIG_COUNT": str(first + len(helpers))}
    for index in range(first):  # repeated, as the caller may have dropped GIT_* variables
        for name in (f"GIT_CONFIG_KEY_{index}", f"GIT_CONFIG_VALUE_{index}"):
            added[name] = os.environ.get(name, "")
    for index, helper in enumerate(helpers, first):
        added |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": helper}
    return added


def _candidates(location: Location) -> Iterator[tuple[str, str]]:
    for name in ("NICELY_TOKEN", *_variables(location)):
        if value := os.environ.get(name, "").strip():
            yield name, value
    file = _file(location.host)
    try:
        if value := file.read_text(errors="replace").strip():
            yield str(file), value
    except FileNotFoundError:
        pass
    except OSError as error:
        message = f"Cannot read the stored token: {error}."
        raise Unavailable("forge-token", message, "nicely auth login") from None
    if location.kind == "github" and (value := _ask_gh(location.host)):
        yield "gh auth token", value


def _variables(location: Location) -> Iterator[str]:
    """Yield the names of the usual token variables that are meant for this location's host."""
    ci = {kind: host_of(api) for kind, api in ci_servers()}

    def meant(default: str, *names: str) -> bool:
        named = next((host_of(os.environ[name]) for name in names if os.environ.get(name)), None)
        return location.host == (named or ci.get(location.kind) or default)

    # In Actions, on any forge, GITHUB_TOKEN is that forge's.
    actions = ci.get("github") or ci.get("gitea")
    if location.kind == "github":
        if not is_github_cloud(location.host):
            if meant("", "GH_HOST"):
                yield from _GH_SERVER
        elif location.host == "github.com" or meant("", "GH_HOST"):
            yield from ("GH_TOKEN",) if actions else _GH_CLOUD
    elif location.kind == "gitlab":
        if meant("gitlab.com", "GITLAB_HOST", "GITLAB_URI", "GL_HOST"):
            yield from ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GL_TOKEN")
    else:
        if meant("gitea.com", "GITEA_HOST", "GITEA_SERVER_URL", "GITEA_INSTANCE_URL"):
            yield "GITEA_TOKEN"
        if meant("codeberg.org", "FORGEJO_HOST", "FORGEJO_SERVER_URL"):
            yield "FORGEJO_TOKEN"
    if actions == location.host:
        yield "GITHUB_TOKEN"


def _ask_gh(host: str) -> str:
    # gh would echo these variables for any host that it is asked about.
    env = {name: value for name, value in os.environ.items() if name not in _GH_CLOUD + _GH_SERVER}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=15,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def _checked(value: str, what: str) -> str:
    secrets.learn(value)
    if not re.fullmatch(r"[!-~]+", value):
        message = f"{what} is empty, or holds spaces or other characters that no token has."
        raise Unavailable("forge-token", message, "nicely auth login")
    return value


def _host_name(host: str) -> str:
    name = host_of(host)
    if not re.fullmatch(r"[\w:][\w.:-]*", name):
        raise Unavailable("forge-config", f"{secrets.redact(host)!r} is not a host name.")
    return name


def _api_host(name: str) -> str:
    """Return the host that a token belongs to: the API's, as `name` may be an SSH alias."""
    settings = config.hosts().get(name)
    return _host_name(settings.api_url) if settings and settings.api_url else name


def _file(host: str) -> Path:
    return home.path(secrets.TOKENS_FOLDER) / host
