"""A person as the reviewer: the diff in their pager, then questions. There is no JSON to write."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import typer

from nicely.gate.policy import inside_repository
from nicely.git.run import git
from nicely.review.request import Request
from nicely.system.errors import Unavailable
from nicely.system.text import plain
from nicely.ui.output import say

T = TypeVar("T")


def ask(request: Request, diff: Path) -> str:
    try:
        return _interview(request, diff)
    except typer.Abort:
        say(err=True)
        message = "The review was left unfinished. To have a program review, give its command."
        raise Unavailable("interrupted", message, "nicely review shell -- COMMAND") from None


def _interview(request: Request, diff: Path) -> str:
    _page(diff)
    fields = request.fields
    if fields["policy_changed"]:
        say(("This round changes the policy file.", "yellow"), err=True)
    rulings = [_ruling(item) for item in fields["open"]]
    findings: list[dict[str, Any]] = []
    decided = []
    for rubric in fields["rubrics"]:
        name = rubric["name"]
        say("\n", (name, "bold"), f": {rubric['guidance']}", err=True)
        verdict = _choose("Verdict", "approve", "block")
        decided.append({"rubric": name, "verdict": verdict})
        while title := _text("A finding's title (empty for none)", default=""):
            findings.append(_finding(name, title, required=verdict == "block", folder=diff.parent))
    summary = _text("\nSummary", default="")
    return json.dumps(
        {"summary": summary, "verdicts": decided, "findings": findings, "rulings": rulings}
    )


def _page(diff: Path) -> None:
    text = plain(diff.read_text("utf-8", "replace"))
    if not sys.stdout.isatty():
        say(text, err=True)
        return
    pager = git("var", "GIT_PAGER").decode().strip()
    subprocess.run(pager, shell=True, input=text.encode())


def _ruling(item: dict[str, Any]) -> dict[str, str]:
    about = f" of finding {item['finding']}" if item["kind"] == "contest" else ""
    say("\n", (f"Open {item['kind']} {item['id']}{about}", "bold"), err=True)
    say(item["text"], err=True)
    ruling = _choose("Ruling", "resolved", "stands")
    return {"id": item["id"], "ruling": ruling, "reason": _text("Reason", default="")}


def _finding(rubric: str, title: str, *, required: bool, folder: Path) -> dict[str, Any]:
    path, line = _until_valid("Where (PATH:LINE, PATH, or empty)", _place, default="")
    detail = _text("Detail (`e` opens your editor)", default="")
    if detail == "e":
        file = folder / "FINDING.md"
        file.touch()
        subprocess.run(
            f"{git('var', 'GIT_EDITOR').decode().strip()} {shlex.quote(str(file))}", shell=True
        )
        detail = file.read_text("utf-8-sig", "replace")
        file.unlink()
    required = typer.confirm("Must it be fixed before merging?", default=required, err=True)
    found = {"path": path, "line": line, "required": required, "confidence": 1}
    return {"rubric": rubric, "title": title, "detail": detail, **found}


def _place(text: str) -> tuple[str | None, int | None]:
    path, _, line = text.rpartition(":")
    if line.isdecimal() and path and 0 < int(line) < 2**31:
        return inside_repository(path), int(line)
    return inside_repository(text) if text else None, None


def _choose(question: str, *choices: str) -> str:
    def chosen(text: str) -> str:
        for choice in choices:
            if text and choice.startswith(text.lower()):
                return choice
        raise ValueError(f"Answer {' or '.join(choices)}")

    return _until_valid(f"{question} ({'/'.join(choices)})", chosen, default=None)


def _until_valid(question: str, read: Callable[[str], T], default: str | None) -> T:
    while True:
        try:
            return read(_text(question, default))
        except ValueError as error:
            say((f"{error}.", "red"), err=True)


def _text(question: str, default: str | None) -> str:
    return str(typer.prompt(question, default=default, show_default=False, err=True)).strip()
