"""A harness is a coding agent that nicely can record. Each has a descriptor, loaded on demand."""

import importlib
import os
import re
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from nicely.system import secrets
from nicely.system.errors import Unavailable, UsageError

if TYPE_CHECKING:
    from nicely.harnesses.base import AuthorHarness, ReviewerHarness, Signs

NAMES = tuple(sorted(file.stem for file in Path(__file__).parent.glob("descriptors/[a-z]*.py")))

# Agents that nicely cannot record, whose commits are still not a person's.
_OTHER_AGENTS = (
    "AI_AGENT",
    "AMP_CURRENT_THREAD_ID",
    "ANTIGRAVITY_AGENT",
    "AUGMENT_AGENT",
    "CLINE_ACTIVE",
    "COPILOT_AGENT",
    "CURSOR_AGENT",
    "GOOSE_TERMINAL",
    "QWEN_CODE",
)


def get(name: str) -> "AuthorHarness":
    harness: AuthorHarness = _module(name).AUTHOR
    return harness


def reviewer(name: str) -> "ReviewerHarness | None":
    """Return the harness as a reviewer, or None if it cannot be isolated as one."""
    harness: ReviewerHarness | None = _module(name).REVIEWER
    return harness


@cache
def signs() -> dict[str, "Signs"]:
    """Return what each harness leaves in the environment of its commands."""
    return {name: get(name).signs for name in NAMES}


def agent_markers() -> list[str]:
    """Return the variables that show, in a command's environment, that an agent ran it."""
    own = (name for each in signs().values() for name in (each.session, *each.markers))
    return [*own, *_OTHER_AGENTS]


def is_inherited(variable: str) -> bool:
    """Return whether a session leaks it to its children. Logins and providers' settings are not."""
    return bool(_inherited().fullmatch(variable))


def environment_for_others() -> dict[str, str]:
    """Return the environment for a reviewer or a check command: no token, key or outer session."""
    scrubbed = secrets.scrubbed_environment()
    return {name: value for name, value in scrubbed.items() if not is_inherited(name)}


def require_network() -> None:
    """Refuse to start a harness inside a sandbox from which it could not reach its model."""
    if os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED") == "1":
        raise Unavailable(
            "sandboxed",
            "Codex's sandbox has no network, so no review can run inside it. Run this with "
            "escalated permissions, or in another terminal. `nicely author codex --until-finished` "
            "has each review run outside the sandbox.",
            "nicely review",
        )


@cache
def _inherited() -> re.Pattern[str]:
    return re.compile("|".join([*agent_markers(), *(each.inherited for each in signs().values())]))


def _module(name: str) -> ModuleType:
    if name not in NAMES:
        known = ", ".join(NAMES)
        raise UsageError("unknown-harness", f"{name!r} is not a harness. Use {known} or shell.")
    return importlib.import_module(f"{__name__}.descriptors.{name}")
