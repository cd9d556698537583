"""The installed CLI on the real harnesses, against a scripted model."""

import json
import re

import pytest

from nicely.harnesses import NAMES, signs
from nicely.tests.live.harnesses.rounds import commit
from nicely.tests.live.harnesses.terminal import Terminal
from nicely.tests.rigs.harness_home import headless
from nicely.tests.rigs.model_server import LAST_WORDS, Delegate, Shell


@pytest.mark.parametrize(
    ("author", "reviewer"),
    [
        ("claude", "codex"),
        ("codex", "claude"),
        ("gemini", "copilot"),
        ("copilot", "codex"),
        ("opencode", "pi"),
        ("pi", "opencode"),
    ],
)
def test_one_writes_another_reviews_and_a_detached_signoff_passes(project, author, reviewer):
    told = project.author(author, commit("a")).stderr.splitlines()[-1]
    project.run("just finish", code=1)
    reviewed = project.run(f"just review {reviewer}")
    assert "tokens in" in reviewed.stdout
    print(told, reviewed.stdout, project.run("just finish").stdout, sep="\n")
    project.run("nicely push")
    project.clone.sh(
        "git clone -q ../remote.git ../ci; git -C ../ci switch -q --detach origin/topic"
    )
    report = project.report("just signoff", cwd=project.home.root / "ci")
    ((wrote,), read) = report["authors"], report["reviewer"]
    assert (wrote["harness"], read["harness"]) == (author, reviewer)
    assert wrote["session"] in told and wrote["session"] != read["session"]
    assert report["status"]["state"] == "success"


@pytest.mark.parametrize("name", ["claude", "codex", "copilot", "opencode"])
def test_a_subagents_commit_is_its_root_sessions(project, name):
    dump = Shell(f"printenv {signs()[name].session} > ../session")
    inner = project.model.script(commit("inner"))
    wait = Shell("for _ in $(seq 200); do git cat-file -e HEAD:inner && break; sleep 0.1; done")
    project.author(name, dump, Delegate(inner), wait)
    assert project.clone.sh("git log -1 --format=%s") == "Add inner"
    assert project.writers() == [(name, (project.home.root / "session").read_text().strip())]


@pytest.mark.parametrize("name", ["claude", "codex", "opencode", "pi"])
def test_a_resume_is_the_same_session_and_a_fork_is_a_new_one_that_cannot_review(project, name):
    project.author(name, commit("a"))
    ((_, session),) = project.writers()

    def again(how, *steps):
        cue = project.model.script(*steps)
        is_fork = how == "fork"
        args = {
            "claude": headless(name, cue, "--resume", session, *["--fork-session"] * is_fork),
            "codex": ["--sandbox=danger-full-access", "exec", how, session, cue],
            "opencode": headless(name, cue, "--session", session, *["--fork"] * is_fork),
            "pi": headless(name, cue, "--fork" if is_fork else "--session", session),
        }[name]
        project.run(f"just author {name} --", *args)

    again("resume", commit("b"))
    assert project.writers() == [(name, session)]
    review = Shell(f"PATH={project.home.env['PATH']} nicely review shell -- reviewer")
    again("fork", review)
    assert [(p["rule"], p["field"]) for p in project.report("just finish", 1)["problems"]] == [
        ("review-incomplete", "source")
    ]
    again("fork", commit("c"))
    assert project.writers()[0][1] != session


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_clearing_an_interactive_session_starts_another(project, name):
    options = {
        "claude": ["--allowedTools=Bash", "--permission-mode=dontAsk"],
        "codex": ["--sandbox=danger-full-access"],
    }[name]
    argv = ["nicely", "author", name, "--", *options, "--", project.model.script(commit("a"))]
    with Terminal(argv, project.home.repo, project.home.env) as terminal:
        terminal.expect(LAST_WORDS)
        terminal.enter("/clear")
        terminal.enter(project.model.script(commit("b")))
        terminal.until(lambda: project.clone.sh("git log -1 --format=%s") == "Add b")
        terminal.expect(LAST_WORDS)
        terminal.enter("/exit")
        assert terminal.wait() == 0
        assert "Recorded2commits" in terminal.screen
    (first,), (second,) = project.writers("HEAD~1"), project.writers()
    assert first != second


@pytest.mark.parametrize("name", NAMES)
def test_a_session_can_start_a_branch_at_any_commit(project, name):
    project.author(name, commit("a"), Shell("git checkout -qb back HEAD~"), commit("b"))
    assert project.clone.sh("git branch --show-current") == "back"
    assert [harness for harness, _ in project.writers()] == [name]


def test_an_agent_runs_the_whole_loop_inside_its_session(project):
    loop = "nicely review shell -- reviewer; just finish; echo $? > ../codes"
    loop += "; nicely review codex && just finish; echo $? >> ../codes"
    project.author("claude", commit("a"), Shell(loop))
    assert (project.home.root / "codes").read_text().split() == ["1", "0"]


def test_codex_commits_are_recorded_from_inside_its_sandbox(project):
    sandbox = ["--sandbox=workspace-write", f"--add-dir={project.home.repo / '.git'}"]
    project.run("just author codex -- exec", *sandbox, project.model.script(commit("a")))
    assert [harness for harness, _ in project.writers()] == ["codex"]


def test_a_hook_that_never_fires_records_nothing(project):
    done = project.author("claude", commit("a"), options=["--bare"], code=3)
    assert "start hook never fired" in done.stderr and "nicely take" in done.stderr
    assert project.writers() == []


def test_with_no_launcher_two_agents_and_a_person_are_each_rightly_named(project):
    home, model = project.home, project.model
    project.run("nicely hooks install")
    said = project.run(
        "claude", *headless("claude", model.script(commit("a")), "--output-format=json")
    )
    claude = json.loads(said.stdout)["session_id"]
    trust = "--dangerously-bypass-hook-trust"  # in place of a person's /hooks
    said = project.run("codex", *headless("codex", model.script(commit("b")), trust, "--json"))
    codex = re.search(r'"thread_id":"([^"]+)"', said.stdout)[1]
    project.clone.sh(commit("c").command)
    assert project.writers("HEAD~2") == [("claude", claude)]
    assert project.writers("HEAD~1") == [("codex", codex)]
    assert [harness for harness, _ in project.writers()] == ["shell"]
    assert {r.capture for r in project.clone.receipts("HEAD~2")} == {"hooks"}
    project.run("nicely review claude")
    assert len(project.report("nicely finish")["authors"]) == 3

    home.run("copilot", *headless("copilot", model.script(Delegate(model.script(commit("d"))))))
    assert [harness for harness, _ in project.writers()] == ["copilot"]
    home.run("gemini", *headless("gemini", model.script(commit("e"))))
    assert project.clone.sh("git log -1 --format=%s") == "Add e"
    assert [harness for harness, _ in project.writers()] == ["gemini"]
