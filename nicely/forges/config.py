"""Read and write the `[hosts."HOST"]` tables of the user's own config file."""

import tomllib
from dataclasses import dataclass

from nicely.forges.base import KINDS, Kind
from nicely.system import home
from nicely.system.errors import Unavailable

FILE = "config.toml"


@dataclass(frozen=True)
class HostSettings:
    kind: Kind
    api_url: str | None


def kind_named(name: object, where: str) -> Kind:
    for kind in KINDS:
        if kind == ("gitea" if name == "forgejo" else name):
            return kind
    raise Unavailable("forge-config", f"{where} must be one of {', '.join(KINDS)}, not {name!r}.")


def hosts() -> dict[str, HostSettings]:
    tables = tomllib.loads(_text()).get("hosts", {})
    if not isinstance(tables, dict):
        raise _error("`hosts` must be a table")
    return {name.lower(): _host(name, table) for name, table in tables.items()}


def remember(name: str, host: HostSettings) -> None:
    import tomlkit  # slow to import, and only a login needs it

    document = tomlkit.parse(_text())
    tables = document.setdefault("hosts", tomlkit.table(is_super_table=True))
    spelling = next((key for key in tables if key.lower() == name), name)
    tables.setdefault(spelling, {})["forge"] = host.kind
    if host.api_url:
        tables[spelling]["api_url"] = host.api_url
    # Resolved, so that a link into the user's dotfiles stays a link.
    home.write(home.path(FILE).resolve(), tomlkit.dumps(document).encode())


def _text() -> str:
    try:
        text = home.path(FILE).read_text(encoding="utf-8-sig")
        tomllib.loads(text)
    except FileNotFoundError:
        return ""
    except (OSError, ValueError) as error:
        raise _error(str(error)) from None
    return text


def _host(name: str, table: object) -> HostSettings:
    if not isinstance(table, dict) or not table.keys() <= {"forge", "api_url"}:
        raise _error(
            f'[hosts."{name}"] takes only `forge` and `api_url`, and HOST needs its quotes'
        )
    api_url = table.get("api_url")
    if not isinstance(api_url, str | None):
        raise _error(f'`api_url` of [hosts."{name}"] must be a string')
    where = f'{home.path(FILE)}: `forge` of [hosts."{name}"]'
    return HostSettings(kind_named(table.get("forge"), where), api_url)


def _error(reason: str) -> Unavailable:
    return Unavailable("forge-config", f"Cannot read {home.path(FILE)}: {reason}.")
