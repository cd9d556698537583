"""Run Claude Code as an author or as a reviewer."""

import json
import math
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
from nicely.system import home
from nicely.system.errors import UsageError

_PROGRAM = Program("Claude Code", "claude", "@anthropic-ai/claude-code", (2, 1, 317))
_EVENTS = Events(
    "SessionStart",
    "PreToolUse",
    ("PostToolUse", "PostToolUseFailure"),
    "Stop",
    "Edit|MultiEdit|Write|NotebookEdit|Bash",
    {"timeout": launch.A_DAY},
)
_ANSWER_TOOL = "StructuredOutput"
_HIDDEN_LOGIN = (
    ". Claude Code hides CLAUDE_CODE_OAUTH_TOKEN from its own commands. If that is the login, "
    "review from another terminal, or start the agent with `nicely author claude --until-finished`."
)

# These turn off what Claude Code loads even with the project's settings off: files named by
# `@path`, notes that the author's session wrote, instruction files and commit subjects.
_ISOLATION_ENV = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
}


class Claude(base.Defaults):
    signs = Signs(
        "CLAUDE_CODE_SESSION_ID",
        ("CLAUDECODE",),
        r"CLAUDE_(PID|EFFORT|ENV_FILE|PROJECT_DIR|PLUGIN_(ROOT|DATA))"
        r"|CLAUDE_CODE_((SESSION|CHILD|MESSAGING|STARTER)_.*|ENTRYPOINT|EXECPATH|SSE_PORT)"
        r"|CLAUDE_CODE_(SIMPLE|SAFE_MODE)",
        project="CLAUDE_PROJECT_DIR",
        version=("AI_AGENT", r"claude-code_(\d+)-(\d+)-(\d+)"),
    )
    enforces_budget = True
    program = _PROGRAM
    key_variable: str | None = "ANTHROPIC_API_KEY"
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        # Only the last --settings counts, so the user's and ours must become one.
        given, args = launch.take_option(job.args, "--settings")
        theirs = {"disableAllHooks": False} | (_read_settings(given[-1]) if given else {})
        ours = launch.declared(_EVENTS, job.hooks) | {
            "env": dict(job.env),
            "sandbox": {"filesystem": {"allowWrite": [f"/{job.journal_folder}"]}},
        }
        settings = launch.merged(theirs, ours, append=True)
        file = launch.write_json(job.scratch / "settings.json", settings)
        return Command([_PROGRAM.path(), "--settings", file, *args], dict(job.env))

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(".claude/settings.local.json", launch.declared(_EVENTS, hooks), None)

    def review(self, job: ReviewJob) -> Command:
        settings = launch.declared(_EVENTS, Hooks(job.hook)) | {
            "disableAllHooks": False,
            "env": _ISOLATION_ENV,
            "permissions": {
                "additionalDirectories": [str(job.material)],
                "deny": [f"Read(/{home.path('').absolute()}/**)"],
            },
        }
        argv = [
            _PROGRAM.path(),
            "--print",
            "--verbose",
            "--output-format=stream-json",
            f"--json-schema={json.dumps(job.schema)}",
            f"--settings={launch.write_json(job.scratch / 'settings.json', settings)}",
            "--setting-sources=user",
            "--strict-mcp-config",
            "--disable-slash-commands",
            "--no-session-persistence",
            "--permission-mode=dontAsk",
            "--tools=Read,Grep,Glob",
            *launch.model_option(job),
        ]
        if job.budget_usd is not None:
            argv.append(f"--max-budget-usd={job.budget_usd}")
        return Command(argv, dict(_ISOLATION_ENV), job.checkout)

    def progress(self, line: str) -> str | None:
        for block in output.items(output.event(line), "message", "content"):
            if output.text(block, "type") == "tool_use":
                tool = output.text(block, "name")
                if tool == _ANSWER_TOOL:
                    return "answering"
                return output.activity(tool, block.get("input"))
        return None

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome:
        stream = output.events(stdout)
        result = output.last(stream, "result")
        answer = failure = fix = None
        if result.get("subtype") == "error_max_budget_usd":
            failure = f"The review ran over its budget of ${job.budget_usd or 0:g}."
            fix = "nicely review claude"
        elif exit_code != 0 or result.get("is_error") is not False:
            errors = "; ".join(map(str, output.items(result, "errors")))
            cause = output.complaint(errors or output.text(result, "result"), stderr)
            failure = output.failure(_PROGRAM.title, cause, exit_code)
            if result.get("api_error") == "no_credential" or result.get("api_error_status") == 401:
                fix = "claude auth login"
            if result.get("api_error") == "no_credential" and os.environ.get("CLAUDECODE"):
                failure += _HIDDEN_LOGIN
        elif result.get("structured_output") is not None:
            answer = json.dumps(result["structured_output"])
        elif (answer := output.text(result, "result")) is None:
            failure = output.NO_ANSWER
        usage = list(output.table(result, "modelUsage").values())
        cost = result.get("total_cost_usd")
        return Outcome(
            answer=answer,
            failure=failure,
            fix=fix,
            session=output.text(result or output.last(stream, "system"), "session_id"),
            cost_usd=cost if isinstance(cost, int | float) and math.isfinite(cost) else None,
            input_tokens=output.total(
                usage, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"
            ),
            output_tokens=output.total(usage, "outputTokens"),
        )


def _read_settings(value: str) -> dict[str, Any]:
    try:
        inline = value.lstrip().startswith("{")
        settings = json.loads(value if inline else Path(value).expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError("bad-settings", f"Cannot read --settings: {error}") from error
    if not isinstance(settings, dict):
        raise UsageError("bad-settings", "--settings must hold a JSON object.")
    return settings


AUTHOR: base.AuthorHarness = Claude()
REVIEWER: base.ReviewerHarness = Claude()
