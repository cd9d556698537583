"""A harness is a coding agent that nicely can record. Each has a module, loaded on demand."""

import importlib
import re
from types import ModuleType
from typing import TYPE_CHECKING

from nicely.system import secrets
from nicely.system.errors import UsageError

if TYPE_CHECKING:
    from nicely.harnesses.base import AuthorHarness, ReviewerHarness

NAMES = ("claude", "codex", "gemini", "copilot")

SESSION_VARIABLES = {
    "claude": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_SESSION_ID",
    "gemini": "GEMINI_SESSION_ID",
    "copilot": "COPILOT_AGENT_SESSION_ID",
}
"""Each holds the session's ID in a harness's shell commands. Gemini CLI gives it to hooks only."""

PROJECT_VARIABLES = {"claude": "CLAUDE_PROJECT_DIR"}
"""Each tells a hook where its session began. The others must be trusted anew if that moves."""

NAMELESS = {"gemini": "GEMINI_CLI"}
"""Each shows that a shell command is that harness's, where no variable names the session."""

AGENT_MARKERS = (
    *SESSION_VARIABLES.values(),
    "AI_AGENT",
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    *NAMELESS.values(),
    "COPILOT_CLI",
    # Agents that nicely cannot record, whose commits are still not a person's.
    "AMP_CURRENT_THREAD_ID",
    "ANTIGRAVITY_AGENT",
    "AUGMENT_AGENT",
    "CLINE_ACTIVE",
    "COPILOT_AGENT",
    "CURSOR_AGENT",
    "GOOSE_TERMINAL",
    "OPENCODE",
    "QWEN_CODE",
)
"""Any of these in a shell command's environment shows that an agent ran it."""

INHERITED = re.compile(
    "(?:"
    + "|".join(AGENT_MARKERS)
    + r"|CLAUDE_(?:PID|EFFORT|ENV_FILE|PROJECT_DIR|PLUGIN_(?:ROOT|DATA))"
    r"|CLAUDE_CODE_(?:(?:SESSION|CHILD|MESSAGING|STARTER)_.*|ENTRYPOINT|EXECPATH|SSE_PORT)"
    r"|CLAUDE_CODE_(?:SIMPLE|SAFE_MODE)"
    r"|CODEX_(?:TOOL_CALL_ID|CI|VERSION|SANDBOX_.*|PERMISSION_PROFILE)"
    r"|GEMINI_(?:CWD|PROJECT_DIR|PLANS_DIR|CLI_(?:IDE_.*|IN_SHELL|NO_RELAUNCH|WORKTREE_HANDLED))"
    r"|COPILOT_(?:PROJECT_DIR|HOOK_DIR|PLUGIN_(?:ROOT|DATA)|CLI_(?:BINARY|RESOLVED)_.*)"
    r")\Z"
)
"""This matches what a session leaks to its children, but not logins or provider settings."""


def environment_for_others() -> dict[str, str]:
    """Return the environment for a reviewer or a check command: no token, key or outer session."""
    inherited = secrets.scrubbed_environment().items()
    return {name: value for name, value in inherited if not INHERITED.match(name)}


def get(name: str) -> "AuthorHarness":
    harness: AuthorHarness = _module(name).AUTHOR
    return harness


def reviewer(name: str) -> "ReviewerHarness | None":
    """Return the harness as a reviewer, or None if it cannot be isolated as one."""
    harness: ReviewerHarness | None = _module(name).REVIEWER
    return harness


def _module(name: str) -> ModuleType:
    if name not in NAMES:
        known = ", ".join(NAMES)
        raise UsageError("unknown-harness", f"{name!r} is not a harness. Use {known} or shell.")
    return importlib.import_module(f"{__name__}.{name}")
