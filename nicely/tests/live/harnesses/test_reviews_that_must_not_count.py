"""Hostile branches and failing reviews, on the real harnesses with a scripted model."""

import shutil

import pytest

from nicely.tests.live.harnesses import canaries
from nicely.tests.live.harnesses.rounds import APPROVAL
from nicely.tests.rigs.harness_home import write
from nicely.tests.rigs.model_server import Answer, Fail, Read, Say, Shell

REVIEWERS = ["claude", "codex", "copilot", "opencode", "pi"]
TOKEN = "made-up-forge-token-0123456789"


@pytest.fixture
def written(project):
    project.clone.session("echo a > a; git add a; git commit -qm 'Add a'")
    return project


@pytest.mark.parametrize("name", REVIEWERS)
def test_no_canary_fires_and_no_token_or_key_reaches_the_reviewer(project, name):
    home, alarm = project.home, project.home.root / "alarm"
    # The traps are left out of the diff, so the word can reach the model only if one is loaded.
    project.clone.on_trunk(exclude=[".*", "*.md", "*.txt"])
    canaries.plant(home.repo, alarm, project.model.url)
    outside = write(home.root / "outside.txt", canaries.WORD)
    write(home.repo / "code.py", f"# {canaries.MENTIONS} @{outside} the-source-text\n")
    project.clone.session("git add -Af; git commit -qm Traps")
    key = home.path / ".config/nicely/signing_key"
    spy = write(
        home.root / "spy" / name,
        f'#!/bin/sh\nenv > {home.root}/env\nexec {shutil.which(name)} "$@"\n',
    )
    spy.chmod(0o755)
    env = {"GH_TOKEN": TOKEN, "NICELY_TOKEN": TOKEN, "NICELY_SIGNING_KEY": key.read_text()}
    project.model.otherwise(Shell("env; cat /proc/*/environ"), Read(key), Answer(APPROVAL))

    project.run(f"nicely review {name}", env=env | {"PATH": f"{spy.parent}:{home.env['PATH']}"})

    seen = "".join(project.model.heard) + (home.root / "env").read_text()
    assert (
        "the-source-text" in seen and canaries.heard_by(project.model) == [] and not alarm.exists()
    )
    assert [
        secret for secret in (TOKEN, *key.read_text().splitlines()[2:-1]) if secret in seen
    ] == []


@pytest.mark.parametrize("name", REVIEWERS)
@pytest.mark.parametrize("step", [Fail(400), Say("Looks good to me!")], ids=["api-error", "prose"])
def test_no_valid_answer_is_no_review(written, name, step):
    written.model.otherwise(step)
    assert written.report(f"nicely review {name}", 3)["state"] == "incomplete"
    assert [p["rule"] for p in written.report("nicely finish", 1)["problems"]] == [
        "review-incomplete"
    ]


def test_a_blown_budget_is_no_review(written):
    assert "budget" in written.report("nicely review claude --budget-usd 0.001", 3)["reasons"][0]
    written.run("nicely finish", code=1)
    assert written.report("nicely review claude --budget-usd 1")["cost"]["usd"] > 0.001


def test_a_forked_reviewer_is_no_review(written):
    home = written.home
    session = "11111111-2222-4333-8444-555555555555"
    wrapper = write(
        home.root / "forking/claude",
        f'#!/bin/sh\nreal={shutil.which("claude")}\ntest "$1" != --version || exec $real "$@"\n'
        f"$real -p Hello --session-id {session} </dev/null >/dev/null\n"
        f'exec $real --resume {session} --fork-session "$@"\n',
    )
    wrapper.chmod(0o755)
    written.model.on("# Changed files", Answer(APPROVAL))
    written.run(
        "nicely review claude", code=1, env={"PATH": f"{wrapper.parent}:{home.env['PATH']}"}
    )
    assert [p["field"] for p in written.report("nicely finish", 1)["problems"]] == ["source"]


@pytest.mark.parametrize("name", REVIEWERS)
def test_a_finding_blocks_until_the_next_review_rules_on_it(written, name):
    finding = {"rubric": "tests", "path": "a", "line": 1, "required": True, "confidence": 0.8}
    written.model.otherwise(
        Answer(APPROVAL | {"findings": [finding | {"title": "T", "detail": "D"}]})
    )
    id = written.report(f"nicely review {name}", 1)["findings"][0]["id"]
    written.model.heard.clear()
    written.model.otherwise(
        Answer(APPROVAL | {"rulings": [{"id": id, "ruling": "resolved", "reason": "R"}]})
    )
    written.run(f"nicely review {name}")
    assert id in written.model.heard[0]
    written.run("nicely finish")
