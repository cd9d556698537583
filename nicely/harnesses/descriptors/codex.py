"""Run Codex as an author or as a reviewer."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nicely.harnesses import base, codex_config, launch, output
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

_PROGRAM = Program("Codex", "codex", "@openai/codex", (0, 166, 0))
_EVENTS = Events(
    "SessionStart",
    "PreToolUse",
    ("PostToolUse",),
    "Stop",
    "Bash|apply_patch",
    {"timeout": launch.A_DAY},
)
_HOOK_SECONDS = 10
_POLICY = "shell_environment_policy"


class Codex(base.Defaults):
    signs = Signs(
        "CODEX_SESSION_ID",
        ("CODEX_THREAD_ID", "CODEX_SANDBOX"),
        "CODEX_(TOOL_CALL_ID|CI|VERSION|SANDBOX_.*|PERMISSION_PROFILE)",
        version=("CODEX_VERSION", r"^(\d+)\.(\d+)\.(\d+)"),
    )
    reads_by_commands = True
    program = _PROGRAM
    key_variable: str | None = "CODEX_API_KEY"
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        # A subcommand's -c flags can displace those before it, so all of them move to the front.
        given, args = launch.take_option(job.args, "-c", "--config")
        overrides = codex_config.parse(given)
        config = codex_config.effective(args, overrides)
        settings = _trusted_hooks(job.hooks, overrides) | _environment(job.env, config)
        # Not --add-dir: with it, an interactive read-only session refuses to start.
        roots = output.items(config, "sandbox_workspace_write", "writable_roots")
        settings["sandbox_workspace_write.writable_roots"] = [*roots, str(job.journal_folder)]
        argv = [
            _PROGRAM.path(),
            *(word for override in given for word in ("-c", override)),
            *codex_config.flags(settings),
            *args,
        ]
        return Command(argv, dict(job.env))

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(
            ".codex/hooks.json",
            _declared(hooks),
            "Start codex here once, trust the project, and trust these hooks with /hooks: "
            "until then Codex skips them without a word.",
        )

    def review(self, job: ReviewJob) -> Command:
        servers = output.table(codex_config.personal(), "mcp_servers")
        settings = _trusted_hooks(Hooks(job.hook), {}) | {
            # Not --sandbox=read-only, which would override this profile and cannot hide a folder.
            "default_permissions": "nicely-review",
            "permissions.nicely-review": {
                "filesystem": {":root": "read", str(home.path("").resolve()): "deny"}
            },
            "approval_policy": "never",
            "web_search": "disabled",
            "project_root_markers": [],
            "project_doc_max_bytes": 0,
            # These would run outside the sandbox, or recall the author's session.
            "mcp_servers": {name: {"enabled": False} for name in servers},
            "features.apps": False,
            "features.plugins": False,
            "features.memories": False,
            "skills.include_instructions": False,
            "skills.bundled.enabled": False,
            "skills.config": [{"path": str(file), "enabled": False} for file in _skills()],
        }
        argv = [
            _PROGRAM.path(),
            "exec",
            *codex_config.flags(settings),
            "--json",
            "--ephemeral",
            "--ignore-rules",
            "--skip-git-repo-check",
            f"--output-schema={launch.write_json(job.scratch / 'schema.json', job.schema)}",
            *launch.model_option(job),
            "-",
        ]
        return Command(argv, cwd=launch.empty_folder(job.scratch))

    def progress(self, line: str) -> str | None:
        event = output.event(line)
        if event.get("type") == "item.started":
            return output.activity(output.text(event, "item", "type"), event.get("item"))
        return "waiting for the model's API" if event.get("type") == "error" else None

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome:
        stream = output.events(stdout)
        completed = output.last(stream, "turn.completed")
        failed = output.last(stream, "turn.failed")
        done = [output.table(one, "item") for one in stream if one.get("type") == "item.completed"]
        answer = failure = fix = None
        if exit_code != 0 or failed or not completed:
            error = failed.get("error") or output.last(stream, "error")
            cause = output.complaint(output.text(error, "message"), stderr)
            failure = output.failure(_PROGRAM.title, cause, exit_code)
            fix = "codex login" if cause and "401 Unauthorized" in cause else None
        elif (answer := output.text(output.last(done, "agent_message"), "text")) is None:
            failure = output.NO_ANSWER
        return Outcome(
            answer=answer,
            failure=failure,
            fix=fix,
            session=output.text(output.last(stream, "thread.started"), "thread_id"),
            input_tokens=output.total([completed.get("usage")], "input_tokens"),
            output_tokens=output.total([completed.get("usage")], "output_tokens"),
        )


def _declared(hooks: Hooks) -> dict[str, Any]:
    return launch.declared(_EVENTS, hooks, launch.posix, timeout=_HOOK_SECONDS)


def _trusted_hooks(hooks: Hooks, overrides: Mapping[str, Any]) -> dict[str, object]:
    """Return settings that add our hooks after the user's, and trust only them, for one launch."""
    settings: dict[str, object] = {"features.hooks": True}
    state = dict(output.table(overrides, "hooks", "state"))
    for event, (group,) in _declared(hooks)["hooks"].items():
        theirs = output.items(overrides, "hooks", event)
        name = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
        identity = group | {"event_name": name, "hooks": [group["hooks"][0] | {"async": False}]}
        canonical = json.dumps(identity, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        trust = {"trusted_hash": f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"}
        state[f"/<session-flags>/config.toml:{name}:{len(theirs)}:0"] = trust
        settings[f"hooks.{event}"] = [*theirs, group]
    return settings | {"hooks.state": state}


def _environment(env: Mapping[str, str], config: Mapping[str, Any]) -> dict[str, object]:
    settings: dict[str, object] = {f"{_POLICY}.set.{name}": value for name, value in env.items()}
    # An allow-list is applied after `set`. Starting one where there is none would drop the rest.
    if allowed := output.items(config, _POLICY, "include_only"):
        settings[f"{_POLICY}.include_only"] = [*allowed, *env]
    if "include" in output.table(config, _POLICY, "filters").values():
        settings |= {f"{_POLICY}.filters.{name}": "include" for name in env}
    return settings


def _skills() -> list[Path]:
    """Return the user's own skill files. `$name` in a prompt loads one even if it is unlisted."""
    roots = (codex_config.folder() / "skills", Path.home() / ".agents/skills")
    patterns = ("*/SKILL.md", "*/*/**/SKILL.md")
    return sorted({file for root in roots for pattern in patterns for file in root.glob(pattern)})


AUTHOR: base.AuthorHarness = Codex()
REVIEWER: base.ReviewerHarness = Codex()
