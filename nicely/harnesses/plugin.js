// Written by nicely. It passes this harness's events to nicely's hooks, which are shell commands.
import { spawn, spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { resolve, sep } from "node:path";

const hooks = __HOOKS__;

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return {};
  }
}

// Runs the hook for `start`, `before`, `after` or `stop`, and returns what it answered.
function fire(event, payload, cwd) {
  if (!hooks[event]) return {};
  const input = JSON.stringify({ cwd, ...payload });
  return parsed(spawnSync("/bin/sh", ["-c", hooks[event]], { input, cwd }).stdout ?? "");
}

// Reports a session's start, and returns what the agent must be told first, if anything.
function started(session, source, cwd) {
  return fire("start", { session_id: session, source }, cwd).hookSpecificOutput?.additionalContext;
}

// Reports a tool call. `file` is what an edit tool names; without one, any file may change.
function called(event, { session, call, tool, file, input }, cwd) {
  const named = { session_id: session, tool_use_id: call, tool_name: tool, file_path: file };
  fire(event, { ...named, tool_input: input }, cwd);
}

// Reports the end of a turn. The answer has a `reason` if the agent must go on.
function stopped(session, cwd, signal) {
  if (!hooks.ask) return Promise.resolve(fire("stop", { session_id: session }, cwd));
  return new Promise((answered) => {
    const child = spawn("/bin/sh", ["-c", hooks.ask], { cwd, signal, stdio: ["pipe", "pipe", "ignore"] });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ cwd, session_id: session }));
    child.on("error", () => answered({}));
    child.on("close", () => answered(parsed(Buffer.concat(chunks))));
  });
}

// Returns the real path of what a reviewer asks to read. Throws unless it was given that folder.
function readable(path) {
  const real = realpathSync(resolve(hooks.readable[0], path || "."));
  if (!hooks.readable.some((folder) => (real + sep).startsWith(realpathSync(folder) + sep))) {
    throw new Error(`Only these folders can be read: ${hooks.readable.join(", ")}`);
  }
  return real;
}

