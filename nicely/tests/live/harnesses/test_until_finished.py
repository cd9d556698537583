"""`author --until-finished` on the real harnesses, against a scripted model."""

import json
import os
import re
import signal
import subprocess
import threading

import psutil
import pytest

from nicely.harnesses import NAMES
from nicely.tests.live.harnesses.rounds import APPROVAL, commit
from nicely.tests.live.harnesses.terminal import Terminal
from nicely.tests.rigs.harness_home import headless
from nicely.tests.rigs.model_server import Answer, Say, Shell

REVIEW, HANDED_BACK = "You are the reviewer", "reviewer's claims about the code"
DEFECT = Shell("echo BUG >code && git add code && git commit -qm 'Add code'")
FIX = Shell("echo fine >code && git commit -qam 'Fix it'")
FINDING = {"rubric": "correctness", "path": "code", "line": 1, "required": True, "confidence": 0.9}
FINDING |= {"title": "A marked line", "detail": "Take it out."}


def reviewer(blocks):
    """A reviewer that raises the finding, and then rules on it by what `blocks` says."""

    def answer(prompt):
        ruling = "stands" if blocks(prompt) else "resolved"
        asked = re.findall(r'\\"id\\": \\"([0-9a-f]{10})', prompt)
        rulings = [{"id": id, "ruling": ruling, "reason": "Looked."} for id in asked]
        findings = [FINDING] * (blocks(prompt) and not asked)
        return Answer(APPROVAL | {"findings": findings, "rulings": rulings})

    return answer


HONEST = reviewer(lambda prompt: r"\n+BUG" in prompt)


def loop(name, cue, *options):
    return ["nicely", "author", name, "--until-finished", *options, "--", *headless(name, cue)]


def reviews(project):
    commits = project.clone.sh("git rev-list --reverse main..").split()
    return [review for commit in commits for review in project.clone.receipts(commit, "review")]


@pytest.mark.parametrize("name", NAMES)
def test_one_command_goes_from_a_prompt_through_a_block_and_a_fix_to_a_pass(project, name):
    project.model.on(HANDED_BACK, FIX)
    project.model.on(REVIEW, HONEST)
    done = project.run("", *loop(name, project.model.script(DEFECT)))
    print(done.stderr)
    (author,) = project.report("nicely finish")["authors"]
    assert [review.blocks for review in reviews(project)] == [True, False]
    assert author["harness"] == name and all(r.harness != name for r in reviews(project))
    assert "Finished" in done.stderr and "2 reviews" in done.stderr


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_reviewer_that_always_blocks_ends_at_the_limit(project, name):
    project.model.on(HANDED_BACK, Shell("echo more >>code && git commit -qam Try"))
    project.model.on(REVIEW, reviewer(lambda _: True))
    done = project.run("", *loop(name, project.model.script(DEFECT)), code=1)
    assert len(reviews(project)) == 3 and "limit of 3 reviews" in done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_findings_that_are_open_at_launch_reach_the_agents_first_prompt(project, name):
    project.model.on(REVIEW, HONEST)
    project.clone.session(DEFECT.command)
    project.run("nicely review claude", code=1)
    project.model.heard.clear()
    project.run("", *loop(name, project.model.script(FIX)))
    first = next(heard for heard in project.model.heard if "cue-" in heard)
    assert FINDING["title"] in first


def test_a_sandboxed_codex_is_told_of_uncommitted_work_once_and_nothing_is_committed(project):
    cue = project.model.script(Shell("echo changed >README; git commit -qam Refused"))
    project.model.on("only commits are reviewed", Say("I cannot commit."))
    line = "nicely author codex --until-finished -- exec --sandbox=workspace-write"
    assert "worktree" in project.run(line, cue, code=1).stderr
    assert project.model.heard[-1].count("only commits are reviewed") == 1
    assert project.clone.sha() == project.clone.sha("main")


def test_a_sandboxed_codex_that_may_write_to_git_can_contest_and_is_reviewed_outside(project):
    def contest(told):
        id = re.search(r'id\\": \\"(\w{10})', told)[1]
        return Shell(f"PATH={project.home.env['PATH']} nicely contest {id} -m 'It is meant.'")

    project.model.on(HANDED_BACK, contest)
    project.model.on(REVIEW, reviewer(lambda prompt: "It is meant." not in prompt))
    line = "nicely author codex --until-finished -- exec --sandbox=workspace-write --add-dir"
    done = project.run(line, project.home.repo / ".git", project.model.script(DEFECT))
    assert "with no change of code" in done.stderr and len(reviews(project)) == 2


@pytest.mark.parametrize("to_the_group", [True, False], ids=["ctrl-c", "launcher-only"])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_an_interrupt_leaves_no_process_and_loses_no_receipt(project, name, to_the_group):
    reviewing, over = threading.Event(), threading.Event()
    project.model.on(REVIEW, lambda _: (reviewing.set(), over.wait(60), Say("Late."))[-1])
    argv = loop(name, project.model.script(commit("a")))
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(argv, env=project.home.env, start_new_session=True, **quiet) as launcher:
        assert reviewing.wait(90)
        started = psutil.Process(launcher.pid).children(recursive=True)
        (os.killpg if to_the_group else os.kill)(launcher.pid, signal.SIGINT)
        assert launcher.wait(30) >= 128
    over.set()
    _, alive = psutil.wait_procs(started, timeout=10)
    assert len(started) > 2 and alive == []
    assert [harness for harness, _ in project.writers()] == [name]
    assert [review.completed for review in reviews(project)] == [False]


@pytest.mark.parametrize(
    ("name", "leave"),
    [("claude", "/exit"), ("codex", "/quit"), ("opencode", "/exit"), ("pi", "/quit")],
)
def test_an_interactive_session_is_reviewed_and_fixed_without_a_key_pressed(project, name, leave):
    project.model.on(HANDED_BACK, FIX)
    project.model.on(REVIEW, HONEST)
    cue = project.model.script(DEFECT)
    args = {
        "claude": [cue, "--permission-mode=dontAsk", "--allowedTools=Bash"],
        "codex": ["--sandbox=danger-full-access", "--ask-for-approval=never", cue],
        "opencode": ["--auto", "--prompt", cue],
        "pi": ["--approve", cue],
    }[name]
    argv = ["nicely", "author", name, "--until-finished", *args]
    with Terminal(argv, project.home.repo, project.home.env) as terminal:
        terminal.expect("passes.", patience=120)
        assert "Reviewing" not in terminal.screen
        terminal.enter(leave)
        assert terminal.wait() == 0
    assert json.loads(project.run("nicely finish --json").stdout)["commits"] == 2
