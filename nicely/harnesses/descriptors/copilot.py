"""Run GitHub Copilot CLI as an author or as a reviewer."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nicely.harnesses import base, launch, output
from nicely.harnesses.base import (
    AuthorJob,
    Command,
    Events,
    Hooks,
    Outcome,
    ProjectHooks,
    ReviewJob,
    Signs,
    Start,
)
from nicely.harnesses.program import Program

_PROGRAM = Program("Copilot CLI", "copilot", "@github/copilot", (1, 0, 102), updates_itself=True)
_EVENTS = Events(
    "sessionStart",
    "preToolUse",
    ("postToolUse", "postToolUseFailure"),
    "agentStop",
    "edit|create|apply_patch|bash",
    {"timeoutSec": launch.A_DAY},
)
_USAGE_FILE = "usage.json"
_FORGE_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN"}
_WITHHELD_LOGIN = (
    " nicely keeps GH_TOKEN and GITHUB_TOKEN from every reviewer, as they can write to the forge. "
    "Log in, or put another token, for Copilot alone, in COPILOT_GITHUB_TOKEN."
)


class Copilot(base.Defaults):
    signs = Signs(
        "COPILOT_AGENT_SESSION_ID",
        ("COPILOT_CLI",),
        "COPILOT_(PROJECT_DIR|HOOK_DIR|PLUGIN_(ROOT|DATA)|CLI_(BINARY|RESOLVED)_.*)",
    )
    program = _PROGRAM
    key_variable: str | None = "COPILOT_GITHUB_TOKEN"
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("sessionId"), payload.get("source"), fresh="new")

    def author(self, job: AuthorJob) -> Command:
        argv = [_PROGRAM.path(), _plugin_option(job.hooks, job.scratch), *job.args]
        return Command(argv, dict(job.env))

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(
            ".github/copilot/settings.local.json",
            _declared(hooks),
            "Start copilot here once and trust the folder: it runs no project hook before that.",
        )

    def briefing(self, text: str) -> dict[str, Any]:
        return {"additionalContext": text}

    def review(self, job: ReviewJob) -> Command:
        # The checkout is readable because it lies in the temporary folder. Naming it with
        # --add-dir would load its skills and agents.
        argv = [
            _PROGRAM.path(),
            _plugin_option(Hooks(job.hook), job.scratch),
            f"--add-dir={job.material}",
            "--available-tools=view,grep,glob",
            "--no-custom-instructions",
            "--disable-builtin-mcps",
            "--no-ask-user",
            "--no-remote-export",
            "--output-format=json",
            f"--usage-output-file={job.scratch / _USAGE_FILE}",
            *launch.model_option(job),
        ]
        return Command(argv, {"COPILOT_ALLOW_ALL": "false"}, launch.empty_folder(job.scratch))

    def progress(self, line: str) -> str | None:
        event = output.event(line)
        if event.get("type") != "tool.execution_start":
            return None
        call = output.table(event, "data")
        return output.activity(output.text(call, "toolName"), call.get("arguments"))

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome:
        stream = output.events(stdout)
        result = output.last(stream, "result")
        message = output.table(output.last(stream, "assistant.message"), "data")
        answer = failure = fix = None
        if exit_code != 0 or result.get("exitCode") != 0:
            error = output.table(output.last(stream, "session.error"), "data")
            cause = output.complaint(output.text(error, "message"), stderr)
            failure = output.failure(_PROGRAM.title, cause, exit_code)
            if error.get("statusCode") == 401 or "No authentication information" in stderr:
                fix = "copilot login"
                failure += _WITHHELD_LOGIN if _FORGE_TOKENS & os.environ.keys() else ""
        elif message.get("toolRequests") or (answer := output.text(message, "content")) is None:
            failure = output.NO_ANSWER
        usage = _usage(job.scratch / _USAGE_FILE)
        return Outcome(
            answer=answer,
            failure=failure,
            fix=fix,
            session=output.text(result, "sessionId"),
            input_tokens=output.total(usage, "inputTokens"),
            output_tokens=output.total(usage, "outputTokens"),
        )


def _declared(hooks: Hooks) -> dict[str, Any]:
    return {
        "hooks": {
            event: [{"type": "command", **matcher, "bash": command, **wait}]
            for event, matcher, command, wait in launch.declarations(_EVENTS, hooks)
        }
    }


def _plugin_option(hooks: Hooks, scratch: Path) -> str:
    folder = scratch / "plugin"
    launch.write_json(folder / "plugin.json", {"name": "nicely-capture"})
    launch.write_json(folder / "hooks.json", {"version": 1} | _declared(hooks))
    return f"--plugin-dir={folder}"


def _usage(file: Path) -> list[Any]:
    try:
        models = output.table(output.event(file.read_text("utf-8")), "modelMetrics")
    except (OSError, ValueError):
        return []
    return [output.dig(model, "usage") for model in models.values()]


AUTHOR: base.AuthorHarness = Copilot()
REVIEWER: base.ReviewerHarness = Copilot()
