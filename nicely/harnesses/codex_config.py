"""Read the Codex configuration that applies to a launch, and write `-c` overrides."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nicely.harnesses import launch, output


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def personal(profile: str | None = None) -> dict[str, Any]:
    """Return the system's and the user's configuration, which applies in any directory."""
    files = [Path("/etc/codex/config.toml"), folder() / "config.toml"]
    if profile:
        files.append(folder() / f"{profile}.config.toml")
    return _layered({}, files)


def effective(args: Sequence[str], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the configuration of a launch with these arguments, a trusted project's included."""
    profiles, _ = launch.take_option(args, "-p", "--profile")
    directories, _ = launch.take_option(args, "-C", "--cd")
    config = {} if "--ignore-user-config" in args else personal(profiles[-1] if profiles else None)
    here = Path(directories[-1] if directories else ".").resolve()
    chain = [here, *here.parents]
    root = next((place for place in chain if (place / ".git").exists()), here)
    projects = output.table(launch.merged(config, overrides, append=False), "projects")
    files = [
        place / ".codex/config.toml"
        for place in reversed(chain[: chain.index(root) + 1])
        if _trusted(projects, [place, root, _main_work_tree(root)])
    ]
    return launch.merged(_layered(config, files), overrides, append=False)


def parse(overrides: Sequence[str]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for override in overrides:
        path, _, raw = override.partition("=")
        try:
            value = tomllib.loads(f"value = {raw}")["value"]
        except tomllib.TOMLDecodeError:
            value = raw.strip()
        *parents, leaf = path.strip().split(".")
        table = config
        for key in parents:
            if not isinstance(table.get(key), dict):
                table[key] = {}
            table = table[key]
        table[leaf] = value
    return config


def flags(settings: Mapping[str, object]) -> list[str]:
    """Return a `-c KEY=VALUE` flag for each setting. A key is a dotted path, used as it is."""
    import tomlkit  # slow to import, and only a launch needs it

    words = []
    for key, value in settings.items():
        array = tomlkit.array()  # inside an array, tomlkit writes every table inline
        array.append(value)
        words += ["-c", f"{key}={array[0].as_string()}"]
    return words


def _layered(config: dict[str, Any], files: list[Path]) -> dict[str, Any]:
    for file in files:
        try:
            config = launch.merged(config, tomllib.loads(file.read_text("utf-8")), append=False)
        except (OSError, ValueError):
            continue  # Codex reports a broken file better than we could.
    return config


def _trusted(projects: Mapping[str, Any], places: list[Path]) -> bool:
    levels = (output.text(projects.get(str(place)), "trust_level") for place in places)
    return next(filter(None, levels), None) == "trusted"


def _main_work_tree(root: Path) -> Path:
    try:
        pointer = (root / ".git").read_text().removeprefix("gitdir:").strip()
    except (OSError, ValueError):
        return root
    git_dir = (root / pointer).resolve()
    return git_dir.parent.parent.parent if git_dir.parent.name == "worktrees" else root
