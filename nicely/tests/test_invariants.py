"""The rules that must never break. docs/invariants.md names each of these tests."""

import ast
import json
import os
import re
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nicely.gate import index, policy
from nicely.receipts import bundle, lines, record
from nicely.receipts.types import Anchor
from nicely.tests.rigs.project import NOTES, ROOT, TESTDATA

SECRET = "made-up-secret-0123456789"


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def alive(pid):
    """A container may have no process that reaps orphans, so a zombie counts as dead."""
    try:
        os.kill(pid, 0)
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


@pytest.mark.parametrize(
    "line",
    [
        'model = "m"',
        'api_url = "http://x"',
        'command = "x"',
        'api_key = "k"',
        '[review]\ncommand = "x"',
    ],
)
def test_repository_config_is_untrusted(work, line):
    name = re.search(r"(\w+) =", line)[1]
    file = work.path / ".nicely.toml"
    text = file.read_text().replace("[[paths]]", f"{line}\n[[paths]]")
    file.write_text(text)
    work.session("git commit -qam Steer")
    assert f"`{name}` is refused" in work.review(code=1).json["error"]["message"]
    work.sh("git push -q origin HEAD:main")
    assert f"`{name}` is refused" in work.finish(code=3).json["error"]["message"]


def test_secrets_stay_in_the_0600_store(work):
    work.nicely("auth login --host forge.example --forge gitea", stdin=f"stored-{SECRET}\n")
    store = Path.home() / ".config/nicely"
    assert {stat.S_IMODE(file.stat().st_mode) for file in store.rglob("*") if file.is_file()} == {
        0o600
    }
    work.session("change a.txt")
    leaky = work.using(
        GH_TOKEN=f"gh-{SECRET}", COPY=f"Bearer gh-{SECRET}", MY_API_KEY=f"api-{SECRET}"
    )
    script = f"""
        env > {work.path}/../env
        said=$(cat {store}/tokens/* {store}/signing_key | tr '\\n' ' ')" gh-{SECRET} $MY_API_KEY"
        echo "$said" >&2
        reviewer | sed "s|Looked for|$said|"
    """
    ran = leaky.nicely("review shell -- sh -c", script)
    assert f"gh-{SECRET}" not in (work.path.parent / "env").read_text()
    kept = work.sh(f"git log -p {NOTES}; cat .git/nicely/reviews/*/*")
    key_lines = (store / "signing_key").read_text().splitlines()[1:-1]
    assert "[redacted]" in kept
    assert [secret for secret in (SECRET, *key_lines) if secret in kept + ran.text] == []


def test_stored_formats_only_grow():
    frozen = TESTDATA / "frozen" / "v1"
    entries = [lines.read(line) for line in (frozen / "receipts.jsonl").read_bytes().splitlines()]
    assert {entry.receipt.kind for entry in entries} == {"author", "review", "contest"}
    for entry in entries:  # whole: no field is lost or read differently
        assert json.loads(entry.line)["receipt"] == entry.receipt.model_dump(exclude_unset=True)
    opened = record.unseal((frozen / "record.md").read_text())
    assert opened.review.line in {entry.line for entry in entries}
    assert opened.record.key in policy.parse((frozen / "policy.toml").read_bytes(), "frozen").keys
    head = (frozen / "head").read_text().strip()
    notes = bundle.read((frozen / "bundle.jsonl").read_bytes(), head, "frozen").notes
    assert set().union(*notes.values()) == {entry.line for entry in entries}
    assert record.read_contest((frozen / "contest.md").read_text())[1] == opened.record.commit
    assert record.read_inline((frozen / "inline.md").read_text()) == (
        record.place(opened.review.receipt.answer.findings[0]),
        1,
    )


def test_version_2_opens_whole():
    frozen = TESTDATA / "frozen" / "v2"
    stored = (frozen / "receipts.jsonl").read_bytes().splitlines()
    entries = [lines.read(line) for line in stored if lines.heading(line)[0] != "pointer"]
    assert {entry.receipt.kind for entry in entries} == {
        "author",
        "review",
        "contest",
        "anchor",
        "lines",
        "waiver",
    }
    assert policy.parse((frozen / "policy.toml").read_bytes(), "frozen").carry_approval
    for entry in entries:
        assert json.loads(entry.line)["receipt"] == entry.receipt.model_dump(exclude_unset=True)
    opened = record.unseal((frozen / "record.md").read_text())
    assert opened.review.line in stored and opened.review.receipt.upheld
    head = (frozen / "head").read_text().strip()
    notes = bundle.read((frozen / "bundle.jsonl").read_bytes(), head, "frozen").notes
    assert opened.review.line in notes[head]
    marked = [anchor for anchor in lines.only(Anchor, entries) if anchor.receipt.marks]
    assert any(a.line in notes.get(index.mark_key(a.receipt.marks[0]), ()) for a in marked)


def test_reviewer_output_is_hostile(work):
    work.session("change a.txt 'a BUG'")
    escapes = r"\\u001b[2J\\u001b]0;owned\\u0007\\u202e\\r"
    script = (
        f"printf '\\033[2J\\n' >&2; reviewer | sed 's/Marked/{escapes}/; s/Looked for/{escapes}/'"
    )
    printed = work.nicely("review shell -- sh -c", script, code=1).text
    printed += work.nicely("finish", code=1).text + work.nicely("show").text
    printed += work.sh("cat .git/nicely/reviews/*/review.md")
    assert "owned" in printed and not re.search("[\x1b\x07\u202e\r]", printed)


def test_one_review_at_a_time_through_one_pipeline(work, tmp_path):
    callers = [
        file.name
        for file in (ROOT / "nicely").rglob("*.py")
        if "tests" not in file.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("Review", "filing.review_receipt", "reviewer.ask")
    ]
    assert sorted(callers) == ["filing.py", *["runs.py"] * 2]

    runs, started = tmp_path / "runs", []
    runs.touch()

    def start(clone=work):
        hold = f"sleep 600 & echo $! >> {runs}; until test -e {tmp_path}/go; do sleep 0.02; done"
        argv = ["nicely", "review", "shell", "--json", "--", "reviewer", "--run", hold]
        started.append(
            subprocess.Popen(argv, cwd=clone.path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        return started[-1]

    def running(number):
        until(lambda: len(runs.read_text().split()) == number)
        return int(runs.read_text().split()[-1])

    try:
        work.session("change a.txt")
        crashed, orphan = start(), running(1)
        os.kill(crashed.pid, signal.SIGKILL)
        until(lambda: not alive(orphan))
        older, child = start(), running(2)  # so the crash freed the lock
        work.session("change b.txt")
        newer, _ = start(), running(3)
        assert older.wait() == 3 and b"newer head" in older.stdout.read() and not alive(child)
        same = start()
        assert b"Waiting" in same.stderr.readline()
        work.sh("git worktree add -q -b other ../other")
        other, _ = start(work.at("../other")), running(4)  # another branch does not wait
        (tmp_path / "go").touch()
        assert [process.wait() for process in (newer, same, other)] == [0, 0, 0]
        assert json.loads(same.stdout.read())["reused"] and len(runs.read_text().split()) == 4
    finally:
        for process in started:
            process.kill()
            process.communicate()


def test_receipts_are_only_added(work):
    other = work.clone("other")
    work.session("change a.txt 'a BUG'")
    work.review(code=1)
    other.session("change b.txt")
    other.nicely("sync")
    work.session("echo fixed > a.txt; git commit -qa --amend -m Fixed")
    work.sh("change c.txt")
    for line in ("take", "review shell -- reviewer", "push", "signoff", "audit"):
        work.nicely(line)
    history = work.sh(f"git log -p -m --format= {NOTES}")
    assert history.count('\n+{"receipt"') > 6 and '\n-{"receipt"' not in history


@pytest.mark.parametrize(
    "verb", ["fetch", "for-each-ref", "config", "rev-parse", "status", "diff-tree"]
)
def test_no_failure_becomes_a_pass(work, tmp_path, verb):
    work.session("change a.txt")
    work.review()
    work.sh("git update-ref -d refs/nicely/held")  # so the notes history is searched again
    (tmp_path / "git").write_text(
        f'#!/bin/sh\ntest "$1" != {verb} || exit 128\nPATH="{os.environ["PATH"]}" exec git "$@"\n'
    )
    (tmp_path / "git").chmod(0o755)
    assert work.using(PATH=f"{tmp_path}:{os.environ['PATH']}").finish(code=3).json["ok"] is False
    work.finish()
