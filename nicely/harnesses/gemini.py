"""Run Gemini CLI as an author. It cannot review."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nicely.harnesses import base, gemini_home, launch, output
from nicely.harnesses.base import AuthorJob, Command, ProjectHook, Start
from nicely.harnesses.program import Program

_PROGRAM = Program("Gemini CLI", "gemini", "@google/gemini-cli", (0, 72, 0))
_EXTENSION = "nicely-capture"


class Gemini:
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        if payload.get("hook_event_name") != "SessionStart":
            return None
        if not {"timestamp", "transcript_path"} <= payload.keys():
            return None
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        home = job.scratch / "home"
        gemini_home.fill(home)
        extension = home / ".gemini/extensions" / _EXTENSION
        manifest = {"name": _EXTENSION, "version": "1.0.0"}
        launch.write_json(extension / "gemini-extension.json", manifest)
        launch.write_json(extension / "hooks/hooks.json", _hook(job.hook, job.scratch))
        _allow_variables(list(job.env), home / ".gemini/settings.json")
        args = list(job.args)
        if launch.take_option(args, "-e", "--extensions")[0]:
            args.insert(args.index("--") if "--" in args else len(args), f"-e={_EXTENSION}")
        return Command([_PROGRAM.path(), *args], {**job.env, gemini_home.VARIABLE: str(home)})

    def project_hook(self, hook: str) -> ProjectHook | None:
        return None


def _hook(hook: str, scratch: Path) -> dict[str, Any]:
    """Return a hook that runs a file. Gemini CLI expands `$NAME` in a declaration itself."""
    script = scratch / "hook"
    script.write_text(hook)
    return launch.start_hook(shlex.join(["/bin/sh", str(script)]))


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
