"""Run pi as an author or as a reviewer."""

from collections.abc import Mapping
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

_PROGRAM = Program("pi", "pi", "@earendil-works/pi-coding-agent", (1, 11, 0))
_EXTENSION = """\
export default function (pi) {
  const session = (ctx) => ctx.sessionManager.getSessionId();
  const message = (content) => ({ customType: "nicely", content, display: true });
  let briefing;

  // The event's own reason is `startup` for a resume and a fork too.
  pi.on("session_start", (_, ctx) => {
    const spoken = ctx.sessionManager.getEntries().some((entry) => entry.type === "message");
    const isFork = ctx.sessionManager.getHeader()?.parentSession;
    const source = isFork ? "fork" : spoken ? "resume" : "startup";
    briefing = started(session(ctx), source, ctx.cwd) ?? briefing;
  });
  pi.on("before_agent_start", () => {
    const content = briefing;
    briefing = undefined;
    return content ? { message: message(content) } : undefined;
  });

  const report = (kind) => ({ toolName: tool, toolCallId: call, input }, ctx) => {
    if (!["edit", "write", "bash"].includes(tool)) return;
    called(kind, { session: session(ctx), call, tool, file: input.path, input }, ctx.cwd);
  };
  pi.on("tool_call", report("before"));
  pi.on("tool_result", report("after"));
  pi.on("tool_call", (event) => {
    if (!hooks.readable) return;
    try {
      event.input.path = readable(event.input.path);
    } catch (error) {
      return { block: true, reason: error.message };
    }
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    const { reason, systemMessage } = await stopped(session(ctx), ctx.cwd, ctx.signal);
    if (systemMessage && ctx.hasUI) ctx.ui.notify(systemMessage, "info");
    if (!reason) return;
    const entry = { type: "custom_message", ...message(reason) };
    return { entries: [...event.entries, entry], continue: true };
  });
}
"""


class Pi(base.Defaults):
    signs = Signs(
        "PI_SESSION_ID", ("PI_CODING_AGENT",), "PI_(SESSION_FILE|PROVIDER|MODEL|REASONING_LEVEL)"
    )
    program = _PROGRAM
    version, supports = _PROGRAM.version, _PROGRAM.supports

    def start(self, payload: Mapping[str, Any]) -> Start | None:
        return output.started(payload.get("session_id"), payload.get("source"))

    def author(self, job: AuthorJob) -> Command:
        extension = plugin.write(job.scratch, _EXTENSION, job.hooks)
        return Command([_PROGRAM.path(), "--extension", str(extension), *job.args], dict(job.env))

    def project_hooks(self, hooks: Hooks) -> ProjectHooks:
        return ProjectHooks(
            ".pi/extensions/nicely.js",
            plugin.source(_EXTENSION, hooks),
            "Start pi here once and trust the project: it loads no project extension before that.",
        )

    def review(self, job: ReviewJob) -> Command:
        # pi has no permissions of its own, so the extension confines what its tools can read.
        readable = job.checkout, job.material
        argv = [
            _PROGRAM.path(),
            *("--print", "--mode", "json", "--no-session", "--no-approve", "--no-context-files"),
            *("--no-extensions", "--no-mcp", "--no-skills", "--no-prompt-templates", "--no-themes"),
            *("--extension", str(plugin.write(job.scratch, _EXTENSION, Hooks(job.hook), readable))),
            *("--tools", "read,grep,find,ls"),
            *(("--model", job.model) if job.model else ()),
        ]
        return Command(argv, cwd=launch.empty_folder(job.scratch))

    def progress(self, line: str) -> str | None:
        if (event := output.event(line)).get("type") != "tool_execution_start":
            return None
        return output.activity(output.text(event, "toolName"), event.get("args"))

    def outcome(self, job: ReviewJob, stdout: str, stderr: str, exit_code: int) -> Outcome:
        stream = output.events(stdout)
        ended = (output.table(one, "message") for one in stream if one.get("type") == "message_end")
        turns = [message for message in ended if message.get("role") == "assistant"]
        last, usage = turns[-1] if turns else {}, [output.table(turn, "usage") for turn in turns]
        answer = failure = fix = None
        if exit_code != 0 or last.get("stopReason") != "stop":
            cause = output.complaint(output.text(last, "errorMessage"), stderr)
            failure = output.failure(_PROGRAM.title, cause, exit_code)
            if cause and any(sign in cause for sign in ("401", "API key", "No models")):
                fix = "pi auth login PROVIDER"
        else:
            texts = (output.text(block, "text") for block in output.items(last, "content"))
            answer = "".join(filter(None, texts)) or None
            failure = None if answer else output.NO_ANSWER
        return Outcome(
            answer=answer,
            failure=failure,
            fix=fix,
            session=output.text(output.last(stream, "session"), "id"),
            cost_usd=output.price(output.dig(each, "cost", "total") for each in usage),
            input_tokens=output.total(usage, "input", "cacheRead", "cacheWrite"),
            output_tokens=output.total(usage, "output"),
        )


AUTHOR: base.AuthorHarness = Pi()
REVIEWER: base.ReviewerHarness = Pi()
