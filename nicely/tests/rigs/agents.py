"""Tiny stand-ins for coding agents: they fire the hooks that they are given, and run scripts."""

import json
import os
import shlex
import subprocess
import sys
import uuid

# Run as `claude --settings FILE SCRIPT`. The script finds the start hook in $START.
_CLAUDE = """\
import json, os, subprocess, sys
if "--version" in sys.argv:
    sys.exit(print(os.environ.get("FAKE_VERSION", "9.0.0")))
hook = json.load(open(sys.argv[2]))["hooks"]["SessionStart"][0]["hooks"][0]["command"]
os.environ["START"] = hook
os.execvp("sh", ["sh", "-ec", sys.argv[-1]])
"""
_SETTINGS = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json"}


def payload(session):
    fields = {"hook_event_name": "SessionStart", "source": "startup", "transcript_path": "/t"}
    return json.dumps(fields | {"session_id": session}, indent=1)


def starts(session):
    """A line for a script under the fake claude: fire the launcher's start hook."""
    return f'echo {shlex.quote(payload(session))} | sh -c "$START"'


def with_fake_claude(work, program=_CLAUDE):
    folder = work.path.parent / "fake-bin"
    folder.mkdir()
    (folder / "claude").write_text(f"#!{sys.executable} -IS\n{program}")
    (folder / "claude").chmod(0o755)
    return work.using(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")


def plain(work, harness, session):
    """Fire the project's start hooks, and return the clone as that agent's commands see it."""
    settings = json.loads((work.path / _SETTINGS[harness]).read_bytes())
    for group in settings["hooks"]["SessionStart"]:
        done = subprocess.run(
            ["sh", "-c", group["hooks"][0]["command"]],
            input=payload(session).encode(),
            cwd=work.path,
            env=work.environment,
            capture_output=True,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    if harness == "claude":
        return work.using(CLAUDE_CODE_SESSION_ID=session, AI_AGENT="claude-code_9-0-0_agent")
    return work.using(CODEX_SESSION_ID=session, CODEX_VERSION="9.0.0")


class Agent:
    """A plain session, after `hooks install`, whose tool calls fire the project's hooks."""

    def __init__(self, work, session, harness="claude"):
        self.work, self.session = plain(work, harness, session), session
        self._hooks = json.loads((work.path / _SETTINGS[harness]).read_bytes())["hooks"]

    def fire(self, event, call=None):
        said = {"session_id": self.session, "cwd": str(self.work.path), **(call or {})}
        done = subprocess.run(
            ["sh", "-c", self._hooks[event][-1]["hooks"][0]["command"]],
            input=json.dumps(said, separators=(",", ":"), ensure_ascii=False).encode(),
            cwd=self.work.path,
            env=self.work.environment,
            capture_output=True,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

    def begin(self, tool, **arguments):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
        self.fire("PreToolUse", call)
        return call

    def end(self, call):
        self.fire("PostToolUse", call)

    def write(self, name, text):
        file = self.work.path / name
        call = self.begin("Write", file_path=str(file), content=text)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        self.end(call)

    def append(self, name, *lines):
        file = self.work.path / name
        before = file.read_text() if file.exists() else ""
        self.write(name, before + "".join(f"{line}\n" for line in lines))

    def shell(self, command, **arguments):
        call = self.begin("Bash", command=command, **arguments)
        self.work.sh(command)
        self.end(call)


def prompt_for(work, options=""):
    """Return the prompt that Claude Code would be given to review head. No review comes of it."""
    folder = work.path.parent / "listening-bin"
    folder.mkdir(exist_ok=True)
    listen = f'case "$*" in *--version*) echo 9.0.0 ;; *) cat >{folder}/prompt ;; esac'
    (folder / "claude").write_text(f"#!/bin/sh\n{listen}\n")
    (folder / "claude").chmod(0o755)
    listening = work.using(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")
    listening.nicely(f"review claude {options}", code=3)
    return (folder / "prompt").read_text()


# Run as Claude Code is for a review. It keeps each prompt, and blocks a diff that adds BUG.
_REVIEWER = """\
import json, os, re, subprocess, sys, uuid
if "--version" in sys.argv:
    sys.exit(print("9.0.0"))
given = dict(word.split("=", 1) for word in sys.argv if "=" in word)
hook = json.load(open(given["--settings"]))["hooks"]["SessionStart"][0]["hooks"][0]["command"]
session, prompt = str(uuid.uuid4()), sys.stdin.read()
start = json.dumps({"session_id": session, "source": "startup"})
subprocess.run(["sh", "-c", hook], input=start.encode())
print(json.dumps(prompt), file=open(os.environ["PROMPTS"], "a"))
rubrics = json.loads(given["--json-schema"])["properties"]["verdicts"]["items"]["properties"]
marked = re.search(r"^\\+BUG in (\\S+)", prompt, re.M)
asked = re.findall(r'"id": "(\\w{10})"', prompt)
found = {"rubric": "tests", "line": None, "required": True, "confidence": 1}
found |= {"title": "T", "detail": ""}
path = marked and os.environ.get("PLACE", marked[1]) or None
answer = {
    "summary": "Read.",
    "verdicts": [{"rubric": name, "verdict": "approve"} for name in rubrics["rubric"]["enum"]],
    "findings": [found | {"path": path}] if marked and not asked else [],
    "rulings": [{"id": id, "ruling": "resolved", "reason": ""} for id in asked],
}
result = {"type": "result", "is_error": False, "session_id": session, "total_cost_usd": 1}
print(json.dumps(result | {"structured_output": answer}))
"""


def with_fake_reviewer(work):
    """Return the clone, and a function that gives the prompts sent since it was last called."""
    work.on_trunk(harnesses=["claude"])
    work.sh("git pull -q origin main")
    log = work.path.parent / "prompts"

    def prompts():
        sent = [*map(json.loads, log.read_text().splitlines())] if log.exists() else []
        log.unlink(missing_ok=True)
        return sent

    return with_fake_claude(work, _REVIEWER).using(PROMPTS=log), prompts
