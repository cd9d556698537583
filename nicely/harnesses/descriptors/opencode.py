"""Run opencode as an author or as a reviewer."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nicely.harnesses import base, launch, output, plugin
from nicely.harnesses.base import (
    AuthorJob,
    Command,
    Hooks,
    Outcome,
    ProjectHooks,
    ReviewJob,
    Signs,
    Start,
)
from nicely.harnesses.program import Program
from nicely.system.errors import UsageError

_PROGRAM = Program("opencode", "opencode", "opencode-ai", (1, 19, 5), updates_itself=True)
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AGENT = "nicely-review"
_ISOLATION_ENV = {
    f"OPENCODE_DISABLE_{what}": "1"
    for what in ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE")
}
_PLUGIN = """\
export const Nicely = async ({ client, directory }) => {
  const roots = new Map(); // A subagent has a session of its own, and works for its root.
  const settings = new Map();
  const loaded = Date.now() - process.uptime() * 1000;

  const report = (kind, { tool, sessionID, callID: call }, input) => {
    if (!["edit", "multiedit", "write", "apply_patch", "bash"].includes(tool)) return;
    const session = roots.get(sessionID) ?? sessionID;
    const told = { session, call, tool, file: input.filePath, input };
    called(kind, told, resolve(directory, input.workdir ?? "."));
  };

  return {
    config: async (config) => {
      if (hooks.readable) config.mcp = {};
    },
    // A resume has no event of its own, and a fork differs from a new session only by its messages.
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      settings.set(id, { agent: message.agent, model: message.model });
      if (roots.has(id)) return;
      const { parentID, time } = (await client.session.get({ path: { id } })).data;
      roots.set(id, parentID ? (roots.get(parentID) ?? parentID) : id);
      if (parentID) return;
      const earlier = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data;
      const source = !earlier.length ? "startup" : time.created < loaded ? "resume" : "fork";
      const text = started(id, source, directory);
      const place = { id: `prt_${message.id.slice(4)}`, sessionID: id, messageID: message.id };
      if (text) parts.push({ ...place, type: "text", text, synthetic: true });
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = roots.get(sessionID) ?? sessionID;
    },
    "tool.execute.before": async (call, { args }) => {
      const field = call.tool === "read" ? "filePath" : "path";
      if (hooks.readable) args[field] = readable(args[field]);
      report("before", call, args);
    },
    "tool.execute.after": async (call) => report("after", call, call.args),
    event: async ({ event }) => {
      const id = event.properties?.sessionID;
      if (event.type !== "session.idle" || roots.get(id) !== id) return;
      const { reason: text, systemMessage: message } = await stopped(id, directory);
      if (message) await client.tui.showToast({ body: { message, variant: "info" } });
      const body = { ...settings.get(id), parts: [{ type: "text", text }] };
      if (text) await client.session.promptAsync({ path: { id }, body });
    },
  };
};
"""


class Opencode(base.Defaults):
    signs = Signs("OPENCODE_SESSION_ID", ("OPENCODE",), "OPENCODE_(PID|PURE)")
    program = _PROGRAM
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        # `run` ends as soon as its session is idle, so findings reach it by `resume` instead.
        hooks = replace(job.hooks, ask=None) if _is_headless(job.args) else job.hooks
        config = _config(plugin.write(job.scratch, _PLUGIN, hooks), {})
        return Command([_PROGRAM.path(), *job.args], {**job.env, **config})

    def resume(self, args: Sequence[str], session: str, text: str) -> list[str] | None:
        if not _is_headless(args):
            return None
        options = (("--model", "-m"), ("--agent",), ("--variant",), ("--format",), ("--dir",))
        kept = [f"{o[0]}={value}" for o in options for value in launch.take_option(args, *o)[0]]
        kept += [flag for flag in args if flag in ("--auto", "--thinking")]
        return ["run", f"--session={session}", *kept, "--", text]

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(".opencode/plugins/nicely.js", plugin.source(_PLUGIN, hooks), None)

    def review(self, job: ReviewJob) -> Command:
        # The plugin confines what these tools can read, and so stands in for `external_directory`.
        allowed = dict.fromkeys(("read", "grep", "glob", "external_directory"), "allow")
        settings = {
            "agent": {_AGENT: {"mode": "primary", "permission": {"*": "deny", **allowed}}},
            # A language server or a formatter would load the checkout's own configuration.
            **dict.fromkeys(("lsp", "formatter", "snapshot"), False),
            "share": "disabled",
        }
        file = plugin.write(job.scratch, _PLUGIN, Hooks(job.hook), (job.checkout, job.material))
        argv = [_PROGRAM.path(), "run", "--format=json", f"--agent={_AGENT}", f"--title={_AGENT}"]
        folder = launch.empty_folder(job.scratch)
        env = _ISOLATION_ENV | _config(file, settings) | {"PWD": str(folder)}
        return Command([*argv, *launch.model_option(job)], env, folder)

    def progress(self, line: str) -> str | None:
        if (event := output.event(line)).get("type") != "tool_use":
            return None
        given = output.table(event, "part", "state", "input")
        return output.activity(
            output.text(event, "part", "tool"), given | {"path": given.get("filePath")}
        )

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome:
        stream = output.events(stdout)
        steps = [output.table(one, "part") for one in stream if one.get("type") == "step_finish"]
        error, last = (
            output.table(output.last(stream, "error"), "error"),
            steps[-1] if steps else {},
        )
        said = output.table(output.last(stream, "text"), "part")
        answer = failure = fix = None
        if exit_code != 0 or error or last.get("reason") != "stop":
            cause = output.complaint(output.text(error, "data", "message"), stderr)
            failure = output.failure(_PROGRAM.title, cause, exit_code)
            if output.dig(error, "data", "statusCode") == 401 or "Auth" in str(error.get("name")):
                fix = "opencode auth login"
        elif said.get("messageID") != last.get("messageID") or not (
            answer := output.text(said, "text")
        ):
            failure = output.NO_ANSWER
        tokens = [output.table(step, "tokens") for step in steps]
        read = [*tokens, *(output.table(each, "cache") for each in tokens)]
        return Outcome(
            answer=answer,
            failure=failure,
            fix=fix,
            session=output.text(stream[-1], "sessionID") if stream else None,
            cost_usd=output.price(step.get("cost") for step in steps),
            input_tokens=output.total(read, "input", "read", "write"),
            output_tokens=output.total(tokens, "output", "reasoning"),
        )


def _is_headless(args: Sequence[str]) -> bool:
    return "run" in args and not {"-i", "--interactive"}.intersection(args)


def _config(ours: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the variable that adds our plugin to the user's, in the place of an outer launch's."""
    try:
        theirs = dict(json.loads(os.environ.get(_CONFIG) or "{}"))
    except (TypeError, ValueError) as error:
        raise UsageError("bad-settings", f"{_CONFIG} must hold a JSON object: {error}") from None
    plugins = [each for each in output.items(theirs, "plugin") if not str(each).endswith(ours.name)]
    merged = launch.merged(theirs, {**settings, "plugin": [*plugins, ours.as_uri()]}, append=False)
    return {_CONFIG: json.dumps(merged)}


AUTHOR: base.AuthorHarness = Opencode()
REVIEWER: base.ReviewerHarness = Opencode()
