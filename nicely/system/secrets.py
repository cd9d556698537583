"""Keep the secrets that this process knows of out of text and out of child processes."""

import contextlib
import os
import re
from collections.abc import Callable

from nicely.system import home

REDACTED = "[redacted]"
KEY_FILE = "signing_key"
TOKENS_FOLDER = "tokens"
"""This folder has a file with each host's token, and any key that was made for a CI."""

_SHORTEST = 8  # anything shorter would blank out ordinary words
_SHORTEST_TOKEN = 20
_SECRET_NAME = re.compile(r"TOKEN(?!S)|SECRET|PASSWORD|PASSWD|CREDENTIAL|(^|_)(API)?KEY$", re.I)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_WITHHELD_NAME = re.compile(
    r"(NICELY|ACTIONS)_.*|(GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CI)_.*(TOKEN|PASSWORD|JWT).*"
    r"|CI_REPOSITORY_URL|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)|SSH_AUTH_SOCK|SSH_ASKPASS"
    r"|GIT_(?!SSL_|EXEC_PATH$).*"
)
_learned: set[str] = set()


def learn(secret: str) -> None:
    """Remember a forge credential that came from neither the environment nor the user's folder."""
    _learned.add(secret)


def learn_url(url: str) -> None:
    if url.startswith("http"):
        for login in _URL_LOGIN.findall(url):
            # A user's name is no secret, but a token may stand in its place.
            name, _, password = login.partition(":")
            learn(password)
            if len(name) >= _SHORTEST_TOKEN and not re.search("@|%40", name):
                learn(name)


def redact(text: str) -> str:
    return redactor()(text)


def redactor(is_public: Callable[[str], bool] = lambda _: False) -> Callable[[str], str]:
    """`is_public` is asked about a value only once a text holds it."""
    named = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    known = sorted(_lines(named | _stored_and_learned()), key=len, reverse=True)

    def without_secrets(text: str) -> str:
        for secret in known:
            if secret in text and not is_public(secret):
                text = text.replace(secret, REDACTED)
        return _URL_LOGIN.sub(lambda login: "git" if login[0] == "git" else REDACTED, text)

    return without_secrets


def scrubbed_environment() -> dict[str, str]:
    """Return the environment without forge tokens or keys, under any name, or git's variables."""
    withheld = {name for name in os.environ if _WITHHELD_NAME.fullmatch(name)}
    named = {os.environ[name] for name in withheld if _SECRET_NAME.search(name)}
    values = _lines(named | _stored_and_learned())
    return {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and not any(secret in value for secret in values)
    }


def _stored_and_learned() -> set[str]:
    found = set(_learned)
    for file in (home.path(KEY_FILE), *home.path(TOKENS_FOLDER).glob("*")):
        with contextlib.suppress(OSError):
            found.add(file.read_text(errors="replace"))
    return found


def _lines(secrets: set[str]) -> set[str]:
    """Return the lines of these secrets, since a private key is rarely quoted whole."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    return {line for line in lines if len(line) >= _SHORTEST and not line.startswith("-----")}
