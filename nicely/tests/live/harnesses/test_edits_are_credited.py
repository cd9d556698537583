"""Each real harness edits, against a scripted model, and a person commits."""

import pytest

from nicely.harnesses import NAMES
from nicely.tests.rigs.harness_home import headless
from nicely.tests.rigs.model_server import Create, Delegate, Read, Replace, Shell

# In place of a person who trusts the project's hooks with /hooks.
TRUST = {"codex": ["--dangerously-bypass-hook-trust"]}


def harnesses_by_line(project, file):
    lines = project.report(f"nicely blame {file}")["lines"]
    return {
        line["text"]: [who["harness"] for who in line["authors"] if line["writer_known"]]
        for line in lines
    }


def run(project, name, how, *steps):
    if how == "launcher":
        project.author(name, *steps)
    else:
        project.run("nicely hooks install")
        project.run(name, *headless(name, project.model.script(*steps), *TRUST.get(name, ())))


@pytest.mark.parametrize("how", ["launcher", "hooks"])
@pytest.mark.parametrize("name", NAMES)
def test_blame_is_right_for_every_line_and_the_editor_does_not_review(project, name, how):
    work, code = project.clone, project.home.repo / "code"
    work.on_trunk("printf 'one\\ntwo\\nthree\\n' >code", distinct_harness=True)
    work.sh("git pull -q origin main; echo 'before the agent' >>code")
    inner = project.model.script(Shell("echo 'by a subagent' >delegated"))
    wait = Shell("for _ in $(seq 200); do test -e delegated && break; sleep 0.1; done")
    steps = [
        Read(code),
        Replace(code, "one", "by tool"),
        Create(code.with_name("new"), "created"),
        Shell("sed -i 's/three/by shell/' code; echo failing >>code; exit 3"),
        Shell("echo 'by a subagent' >delegated")
        if name == "pi"
        else Delegate(inner),  # it has none
        wait,
    ]
    run(project, name, how, *steps)
    work.sh("echo 'after the agent' >>code; git add -A; git commit -qm Work")

    assert harnesses_by_line(project, "code") == {
        "by tool": [name],
        "two": [],
        "by shell": [name],
        "before the agent": [],
        "failing": [name],
        "after the agent": [],
    }
    assert harnesses_by_line(project, "new") == {"created": [name]}
    assert harnesses_by_line(project, "delegated") == {"by a subagent": [name]}
    assert len(project.report("nicely log -n 1")["commits"][0]["editors"]) == 1
    if name != "gemini":
        assert "distinct_harness" in project.run(f"nicely review {name}", code=1).stderr
    project.run("nicely review --take")
    assert project.report("nicely finish")["reviewer"]["harness"] not in (name, "shell")


@pytest.mark.parametrize("name", NAMES)
def test_a_tool_that_only_reads_runs_no_hook(project, name):
    """Codex has no such tool: it reads through its shell."""
    run(project, name, "hooks", Read(project.home.repo / "README"))
    events = [file.read_text() for file in project.home.repo.glob(".git/nicely/edits/events/*")]
    kinds = ["stop"] + ["before", "after"] * (name == "codex")
    assert sorted(text.split()[1] for text in events) == sorted(kinds)
    assert all(f"\nharness {name}\n" in text for text in events)


def test_codex_edits_from_its_default_sandbox(project):
    steps = (
        Create(project.home.repo / "new", "created"),
        Shell(f"echo echoed >>new; PATH={project.home.env['PATH']} nicely log >log"),
    )
    project.run(
        "nicely author codex -- exec --sandbox=workspace-write", project.model.script(*steps)
    )
    assert "Adopt nicely" in (project.home.repo / "log").read_text()
    project.clone.sh("git add new; git commit -qm Work")
    assert harnesses_by_line(project, "new") == {"created": ["codex"], "echoed": ["codex"]}
    assert [p["rule"] for p in project.report("nicely finish", 1)["problems"]] == ["review-missing"]
