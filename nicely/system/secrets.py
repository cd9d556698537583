"""What this process knows to be secret, and keeping it out of text and of child processes."""

import contextlib
import os
import re
from collections.abc import Callable

from nicely.system import home

REDACTED = "[redacted]"
KEY_FILE = "signing_key"
TOKENS_FOLDER = "tokens"
"""One file a host, holding only that host's token."""

_SHORTEST = 8  # anything shorter would blank out ordinary words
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
            learn(login.rpartition(":")[2])


def redact(text: str) -> str:
    return redactor()(text)


def redactor() -> Callable[[str], str]:
    named = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    known = sorted(_pieces(named | _ours()), key=len, reverse=True)

    def without_secrets(text: str) -> str:
        for secret in known:
            text = text.replace(secret, REDACTED)
        return _URL_LOGIN.sub(lambda login: "git" if login[0] == "git" else REDACTED, text)

    return without_secrets


def scrubbed_environment() -> dict[str, str]:
    """The environment without forge tokens, signing keys or git's own variables, under any name."""
    withheld = {name for name in os.environ if _WITHHELD_NAME.fullmatch(name)}
    values = _pieces(_ours() | {os.environ[name] for name in withheld if _SECRET_NAME.search(name)})
    return {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and not any(secret in value for secret in values)
    }


def _ours() -> set[str]:
    found = set(_learned)
    for file in (home.path(KEY_FILE), *home.path(TOKENS_FOLDER).glob("*")):
        with contextlib.suppress(OSError):
            found.add(file.read_text(errors="replace"))
    return found


def _pieces(secrets: set[str]) -> set[str]:
    """Secrets line by line, since a private key is rarely quoted whole."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    return {line for line in lines if len(line) >= _SHORTEST and not line.startswith("-----")}
