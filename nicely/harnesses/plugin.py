"""A JavaScript plugin that runs nicely's hooks, for a harness with no shell hooks of its own."""

import json
from collections.abc import Sequence
from pathlib import Path

from nicely.harnesses.base import Hooks


def source(body: str, hooks: Hooks, readable: Sequence[Path] = ()) -> str:
    """Return a plugin. `body` is the harness's own part, which calls the functions in plugin.js."""
    commands = {"start": hooks.start, **hooks.tools, "ask": hooks.ask}
    table = json.dumps(commands | {"readable": [*map(str, readable)] or None}, indent=2)
    return Path(__file__).with_suffix(".js").read_text().replace("__HOOKS__", table) + body


def write(folder: Path, body: str, hooks: Hooks, readable: Sequence[Path] = ()) -> Path:
    file = folder / "nicely.mjs"
    file.write_text(source(body, hooks, readable))
    return file
