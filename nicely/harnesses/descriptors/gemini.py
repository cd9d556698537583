"""Run Gemini CLI as an author. It cannot review."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nicely.harnesses import base, gemini_home, launch, output
from nicely.harnesses.base import AuthorJob, Command, Events, Hooks, ProjectHooks, Signs, Start
from nicely.harnesses.program import Program

_PROGRAM = Program("Gemini CLI", "gemini", "@google/gemini-cli", (0, 72, 0))
_EVENTS = Events(
    "SessionStart",
    "BeforeTool",
    ("AfterTool",),
    "AfterAgent",
    "^(replace|write_file|run_shell_command)$",
    {"timeout": 1000 * launch.A_DAY},
)
_EXTENSION = "nicely-capture"


class Gemini(base.Defaults):
    signs = Signs(
        "GEMINI_SESSION_ID",
        ("GEMINI_CLI",),
        "GEMINI_(CWD|PROJECT_DIR|PLANS_DIR|CLI_(IDE_.*|IN_SHELL|NO_RELAUNCH|WORKTREE_HANDLED))",
        nameless="GEMINI_CLI",
    )
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        home = job.scratch / "home"
        gemini_home.fill(home)
        extension = home / ".gemini/extensions" / _EXTENSION
        manifest = {"name": _EXTENSION, "version": "1.0.0"}
        launch.write_json(extension / "gemini-extension.json", manifest)
        launch.write_json(extension / "hooks/hooks.json", _declared(job.hooks))
        _allow_variables(list(job.env), home / ".gemini/settings.json")
        args = list(job.args)
        if launch.take_option(args, "-e", "--extensions")[0]:
            args.insert(args.index("--") if "--" in args else len(args), f"-e={_EXTENSION}")
        return Command([_PROGRAM.path(), *args], {**job.env, gemini_home.VARIABLE: str(home)})

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(
            ".gemini/settings.json",
            _declared(hooks),
            "Start gemini here once and trust the folder: it runs no project hook before that.",
        )


def _declared(hooks: Hooks) -> dict[str, Any]:
    return launch.declared(_EVENTS, hooks, _hidden)


def _hidden(command: str) -> str:
    """Return a command without a `$`, as Gemini CLI expands `$NAME` in a declaration itself."""
    if "$" not in command:
        return command
    escaped = command.replace("\\", "\\\\").replace("$", "\\0044")
    return f'/bin/sh -c "$(printf %b {shlex.quote(escaped)})"'


def _allow_variables(names: list[str], link: Path) -> None:
    """Let these variables pass Gemini CLI's filter, by replacing the settings link with a copy.

    Edits to a copy are lost, so one is made only where the filter would drop a variable.
    """
    theirs = gemini_home.settings()
    blocked = output.items(theirs, "security", "environmentVariableRedaction", "blocked")
    in_actions = os.environ.get("GITHUB_SHA") or os.environ.get("SURFACE") == "Github"
    if in_actions or any(name in blocked for name in names):
        ours = {"security": {"environmentVariableRedaction": {"allowed": names}}}
        link.unlink()
        launch.write_json(link, launch.merged(theirs, ours, append=True))


AUTHOR: base.AuthorHarness = Gemini()
REVIEWER = None  # Gemini CLI takes the checkout's GEMINI.md for its own instructions.
