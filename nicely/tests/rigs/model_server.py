"""A model that follows a script, on loopback, in the wire format of each harness.

`server.script(*steps)` returns a prompt. A conversation whose latest such prompt has been followed
by N tool results gets step N, so resumed, forked and delegated conversations need no state here.
"""

import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS = 1200
OUTPUT_TOKENS = 40
LAST_WORDS = "The script is over."

_CUE = re.compile(r"cue-[0-9a-f]{8}")


@dataclass
class Say:
    text: str


@dataclass
class Answer:
    """A structured result, given in whichever way the harness asked for it."""

    value: dict


@dataclass
class Shell:
    command: str


@dataclass
class Read:
    path: object


@dataclass
class Create:
    """Make a file of one line with the harness's own edit tool."""

    path: object
    line: str


@dataclass
class Replace:
    """Replace one line of a file with the harness's own edit tool."""

    path: object
    old: str
    new: str


@dataclass
class Delegate:
    """Start a subagent on a prompt."""

    prompt: str


@dataclass
class Call:
    tool: str
    arguments: dict
    namespace: str | None = None


@dataclass
class Patch:
    """Codex's edit tool, which takes text and not JSON."""

    body: str


@dataclass
class Fail:
    status: int


def _event_stream(events, named=True):
    names = [f"event: {event['type']}\n" if named else "" for event in events]
    return "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True))


def _fresh(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Claude:
    def history(self, body):
        for message in body["messages"]:
            content = message["content"]
            for part in [content] if isinstance(content, str) else content:
                if isinstance(part, dict) and part["type"] == "tool_result":
                    yield None
                elif message["role"] == "user":
                    yield json.dumps(part)

    def translate(self, step):
        match step:
            case Shell(command):
                return Call("Bash", {"command": command})
            case Read(path):
                return Call("Read", {"file_path": str(path)})
            case Create(path, line):
                return Call("Write", {"file_path": str(path), "content": f"{line}\n"})
            case Replace(path, old, new):
                return Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})
            case Answer(value):
                return Call("StructuredOutput", value)
            case Delegate(prompt):
                task = {"description": "Help", "prompt": prompt, "run_in_background": False}
                return Call("Agent", task | {"subagent_type": "general-purpose"})
        return step

    def stream(self, step, body):
        if isinstance(step, Call):
            opening = {"type": "tool_use", "id": _fresh("toolu"), "name": step.tool, "input": {}}
            rest = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
            stop = "tool_use"
        else:
            opening = {"type": "text", "text": ""}
            rest = {"type": "text_delta", "text": step.text}
            stop = "end_turn"
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        message = {"id": _fresh("msg"), "role": "assistant", "model": body["model"], "content": []}
        return _event_stream(
            [
                {"type": "message_start", "message": message | {"type": "message", "usage": usage}},
                {"type": "content_block_start", "index": 0, "content_block": opening},
                {"type": "content_block_delta", "index": 0, "delta": rest},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
                {"type": "message_stop"},
            ]
        )


class Codex:
    def history(self, body):
        for item in body["input"]:
            if item.get("type", "").endswith("call_output"):
                yield None
            elif item.get("role") == "user" or item.get("type") == "agent_message":
                yield json.dumps(item)

    def translate(self, step):
        match step:
            case Shell(command):
                return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})
            case Read(path):
                return self.translate(Shell(f"cat '{path}'"))
            case Create(path, line):
                return Patch(f"*** Add File: {path.name}\n+{line}")
            case Replace(path, old, new):
                return Patch(f"*** Update File: {path.name}\n@@\n-{old}\n+{new}")
            case Delegate(prompt):
                return Call("spawn_agent", {"message": prompt}, "multi_agent_v1")
        return step

    def stream(self, step, body):
        if isinstance(step, Patch):
            item = {"type": "custom_tool_call", "call_id": _fresh("call"), "name": "apply_patch"}
            item["input"] = f"*** Begin Patch\n{step.body}\n*** End Patch\n"
        elif isinstance(step, Call):
            item = {"type": "function_call", "call_id": _fresh("call"), "name": step.tool}
            item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
        else:
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "role": "assistant", "content": content}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        return _event_stream(
            [
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": _fresh("resp"), "usage": usage}},
            ]
        )


class Gemini:
    def history(self, body):
        for message in body["contents"]:
            for part in message["parts"]:
                if "functionResponse" in part:
                    yield None
                elif message.get("role") == "user":
                    yield json.dumps(part)

    def translate(self, step):
        match step:
            case Shell(command):
                return Call("run_shell_command", {"command": command})
            case Read(path):
                return Call("read_file", {"file_path": str(path)})
            case Create(path, line):
                return Call("write_file", {"file_path": path.name, "content": f"{line}\n"})
            case Replace(path, old, new):
                change = {"old_string": old, "new_string": new, "instruction": "Change it"}
                return Call("replace", {"file_path": path.name, **change})
            case Delegate(prompt):
                return Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})
        return step

    def stream(self, step, body):
        if isinstance(step, Call):
            part = {"functionCall": {"name": step.tool, "args": step.arguments}}
        else:
            part = {"text": step.text}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        return _event_stream([{"candidates": [candidate], "usageMetadata": usage}], named=False)


class Copilot:
    def history(self, body):
        for message in body["messages"]:
            if message["role"] == "tool":
                yield None
            elif message["role"] == "user":
                yield json.dumps(message)

    def translate(self, step):
        match step:
            case Shell(command):
                return Call("bash", {"command": command, "description": "Run a command"})
            case Read(path):
                return Call("view", {"path": str(path)})
            case Create(path, line):
                return Call("create", {"path": str(path), "file_text": f"{line}\n"})
            case Replace(path, old, new):
                return Call("edit", {"path": str(path), "old_str": old, "new_str": new})
            case Delegate(prompt):
                task = {"name": "help", "description": "Help", "prompt": prompt, "mode": "sync"}
                return Call("task", task | {"agent_type": "general-purpose"})
        return step

    def stream(self, step, body):
        if isinstance(step, Call):
            function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
            call = {"index": 0, "id": _fresh("call"), "type": "function", "function": function}
            delta, stop = {"tool_calls": [call]}, "tool_calls"
        else:
            delta, stop = {"content": step.text}, "stop"
        chunk = {"id": _fresh("chat"), "object": "chat.completion.chunk", "model": body["model"]}
        chunk["choices"] = [
            {"index": 0, "delta": delta | {"role": "assistant"}, "finish_reason": stop}
        ]
        chunk["usage"] = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return _event_stream([chunk], named=False) + "data: [DONE]\n\n"


class Opencode(Copilot):
    def translate(self, step):
        match step:
            case Shell(command):
                return Call("bash", {"command": command, "description": "Run a command"})
            case Read(path):
                return Call("read", {"filePath": str(path)})
            case Create(path, line):
                return Call("write", {"filePath": str(path), "content": f"{line}\n"})
            case Replace(path, old, new):
                return Call("edit", {"filePath": str(path), "oldString": old, "newString": new})
            case Delegate(prompt):
                task = {"description": "Help", "prompt": prompt, "subagent_type": "general"}
                return Call("task", task)
        return step


class Pi(Copilot):
    def translate(self, step):
        match step:
            case Shell(command):
                return Call("bash", {"command": command})
            case Read(path):
                return Call("read", {"path": str(path)})
            case Create(path, line):
                return Call("write", {"path": path.name, "content": f"{line}\n"})
            case Replace(path, old, new):
                edits = [{"oldText": old, "newText": new}]
                return Call("edit", {"path": path.name, "edits": edits})
        return step


_DIALECTS = {
    "/opencode/chat/completions": Opencode(),
    "/pi/chat/completions": Pi(),
    "/messages": Claude(),
    "/responses": Codex(),
    ":streamGenerateContent": Gemini(),
    "/chat/completions": Copilot(),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.heard.append(f"{self.path}\n{self.headers}{text}")
        route = self.path.partition("?")[0]
        dialect = next((d for end, d in _DIALECTS.items() if route.endswith(end)), None)
        if dialect is None:
            return self._refuse(404)
        body = json.loads(text)
        step = dialect.translate(self.server.step_after(dialect.history(body)))
        if isinstance(step, Fail):
            return self._refuse(step.status)
        if isinstance(step, Answer):
            step = Say(json.dumps(step.value))
        return self._send(200, "text/event-stream", dialect.stream(step, body))

    def _refuse(self, status):
        error = {"type": "invalid_request_error", "code": status, "message": "scripted refusal"}
        self._send(status, "application/json", json.dumps({"type": "error", "error": error}))

    def _send(self, status, kind, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Keep test output clean."""


class ModelServer(ThreadingHTTPServer):
    """Use it in a `with` block. `heard` holds the text of every request, headers included."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard = []
        self._scripts = {}
        self._phrases = {}
        self._uncued = ()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *steps):
        """The prompt that makes the model take these steps."""
        cue = f"cue-{uuid.uuid4().hex[:8]}"
        self._scripts[cue] = steps
        return cue

    def on(self, phrase, *steps):
        """The steps for a prompt that holds this phrase. Of several, the one given last wins.

        A step may be a function, which is given that prompt and returns the step.
        """
        self._phrases[phrase] = steps

    def otherwise(self, *steps):
        """The steps for a prompt that the test does not write, such as a review's."""
        self._uncued = steps

    def step_after(self, history):
        """`history` holds the text of each user message, and None for each tool result."""
        steps, taken, prompt = self._uncued, 0, ""
        for text in history:
            if text is None:
                taken += 1
            elif cues := _CUE.findall(text):
                steps, taken = self._scripts[cues[-1]], 0
            elif phrases := [phrase for phrase in self._phrases if phrase in text]:
                steps, taken, prompt = self._phrases[phrases[-1]], 0, text
        step = steps[taken] if taken < len(steps) else Say(LAST_WORDS)
        return step(prompt) if callable(step) else step
