"""An agent's tool calls, with the time that nicely's two hooks add to each."""

import itertools
import json
import subprocess
import time
from typing import Any

from nicely.tests.rigs.agents import with_fake_claude
from nicely.tests.rigs.project import Clone

# Run as Claude Code is. It stops 41 times, and prints how long the stop hook usually took.
_STOPPING = """\
import json, os, statistics, subprocess, sys, time
if "--version" in sys.argv:
    sys.exit(print("9.0.0"))
hooks = json.load(open(sys.argv[2]))["hooks"]
payload = json.dumps({"session_id": "timed", "source": "startup", "cwd": os.getcwd()}).encode()
def fire(event):
    started = time.perf_counter()
    command = hooks[event][0]["hooks"][0]["command"]
    subprocess.run(["sh", "-c", command], input=payload, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - started)
fire("SessionStart")
print(statistics.median(fire("Stop") for _ in range(41)))
"""


def with_stopping_agent(work: Clone) -> Clone:
    return with_fake_claude(work, _STOPPING)


class TimedAgent:
    """It adds a line a call to one of twenty files of 200 lines, with Claude Code's payloads."""

    def __init__(self, work: Clone) -> None:
        work.nicely("hooks install")
        settings = json.loads((work.path / ".claude/settings.local.json").read_bytes())["hooks"]
        self._hooks = {
            event: groups[0]["hooks"][0]["command"] for event, groups in settings.items()
        }
        self._work, self._numbers = work, itertools.count()
        self.files = [f"edited{number}.py" for number in range(20)]
        for name in self.files:
            lines = (f'{name[:-3]}_{n} = compute("input", {n})\n' for n in range(199))
            (work.path / name).write_text("".join(lines))
        work.sh("git add -A; git commit -qm Files; sleep 1; git status >/dev/null")

    def edit(self) -> float:
        number = next(self._numbers)
        file, line = self._work.path / self.files[number % 20], f"added = step({number})\n"
        before = file.read_text()
        given = {"file_path": str(file), "old_string": before[-40:], "new_string": line}
        return self._call("Edit", given, {"originalFile": before}, number)

    def shell(self) -> float:
        number = next(self._numbers)
        given = {"command": f"./generate {number} && git diff --stat"}
        return self._call("Bash", given, {"stdout": "A line of output\n" * 50}, number)

    def _call(self, tool: str, given: dict[str, str], result: dict[str, str], number: int) -> float:
        call = {"session_id": "timed", "cwd": str(self._work.path), "tool_name": tool}
        spent = self._fire("PreToolUse", {**call, "tool_input": given, "tool_use_id": str(number)})
        with open(self._work.path / self.files[number % 20], "a") as file:
            file.write(f"added = step({number})\n")
        after = {**call, "tool_input": given, "tool_response": result, "tool_use_id": str(number)}
        return spent + self._fire("PostToolUse", after)

    def _fire(self, event: str, payload: dict[str, Any]) -> float:
        data, argv = json.dumps(payload, separators=(",", ":")), ["sh", "-c", self._hooks[event]]
        started = time.perf_counter()
        subprocess.run(argv, input=data.encode(), cwd=self._work.path, check=True)
        return 1000 * (time.perf_counter() - started)
