"""`nicely auth`."""

import sys
from typing import Annotated

import typer

from nicely.commands.common import (
    Json,
    example,
)
from nicely.system.errors import NicelyError, UsageError
from nicely.ui.output import GOOD, emit, say

app = typer.Typer(
    name="auth",
    help="Keep a forge token, readable by you alone.",
    epilog=example("nicely auth login"),
)
ForgeHost = Annotated[
    str | None, typer.Option("--host", metavar="HOST", help="By default, the remote's.")
]


@app.command(
    "login", epilog=example("nicely auth login", "nicely auth login --forge gitea < token.txt")
)
def login(
    host: ForgeHost = None,
    forge: Annotated[
        str | None, typer.Option(metavar="KIND", help="github, gitlab or gitea.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="If it is not the usual one.")
    ] = None,
    json: Json = False,
) -> None:
    """Store a token, from a prompt or from stdin."""
    from nicely.forges import credentials

    name, kind = _target(host, forge, api_url)
    if kind is None:
        raise UsageError(
            "usage",
            f"Say what {name} runs: github, gitlab or gitea.",
            "nicely auth login --forge gitea",
        )
    token = (
        typer.prompt(f"Token for {name}", hide_input=True, err=True)
        if sys.stdin.isatty()
        else sys.stdin.readline()
    )
    credentials.login(name, kind, api_url, token.removeprefix("\ufeff"))
    emit({"host": name, "forge": kind}) if json else say(
        GOOD, f"Stored the token for {name}. `nicely doctor` tries it."
    )


@app.command("logout", epilog=example("nicely auth logout"))
def logout(host: ForgeHost = None, json: Json = False) -> None:
    """Forget a stored token."""
    from nicely.forges import credentials

    name, _ = _target(host, None, None)
    removed = credentials.logout(name)
    emit({"host": name, "removed": removed}) if json else say(
        GOOD, f"No token is stored for {name} now"
    )


def _target(host: str | None, forge: str | None, api_url: str | None) -> tuple[str, str | None]:
    """Return the host and its kind of forge, as given or else as this repository has them."""
    from nicely.check.host import Host
    from nicely.forges import location
    from nicely.git.repo import Repo

    remote_host = known = None
    try:
        here = Host(Repo.open())
        known = here.location
        remote_host = here.remote and location.remote_host(here.remote.url)
    except NicelyError:
        pass
    name = host or remote_host or (location.host_of(api_url) if api_url else known and known.host)
    if not name:
        raise UsageError("usage", "Say which host.", "nicely auth login --host github.com")
    name = location.host_of(name) or name
    kind = known.kind if known and name in (known.host, remote_host) else location.well_known(name)
    return name, forge or kind
