"""`nicely auth`: which forge a token is for."""

from nicely.check.snapshot import Host
from nicely.forges import location
from nicely.git.repo import Repo
from nicely.system.errors import NicelyError, UsageError


def target(host: str | None, forge: str | None, api_url: str | None) -> tuple[str, str | None]:
    """The host and its kind of forge: as given, or else as this repository's remote has them."""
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
