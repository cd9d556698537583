import json

import pytest

from nicely import harnesses
from nicely.harnesses import NAMES
from nicely.harnesses.base import Hooks
from nicely.tests.live.harnesses.probe import Probe
from nicely.tests.live.harnesses.terminal import Terminal
from nicely.tests.rigs.harness_home import headless, start_hook, write
from nicely.tests.rigs.model_server import LAST_WORDS, Shell

SAVED = (
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".copilot/settings.json",
    ".config/opencode/opencode.json",
    ".pi/agent/settings.json",
)


def saved_settings(home):
    return {name: (home.path / name).read_text() for name in SAVED if (home.path / name).exists()}


def configure_codex(home, text):
    with (home.path / ".codex/config.toml").open("a") as config:
        config.write(text + "\n")


@pytest.mark.parametrize("name", NAMES)
def test_the_hook_fires_once_and_no_saved_setting_changes(home, model, name):
    probe = Probe(home, name)
    before = saved_settings(home)
    dump = home.root / "environment"

    probe.author(*headless(name, model.script(probe.mark(), Shell(f"env -0 > {dump}"))))

    (start,) = probe.starts()
    assert start.source == "startup"
    assert probe.marks() == ["here"]
    assert saved_settings(home) == before
    seen = dict(pair.split("=", 1) for pair in dump.read_text().split("\0") if pair)
    assert seen.keys() & set(harnesses.agent_markers())
    assert seen.get(probe.harness.signs.session) == (None if name == "gemini" else start.session)
    assert [v for v in seen if start.session in seen[v] and not harnesses.is_inherited(v)] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_version_is_the_one_that_the_harness_prints(home, name):
    assert harnesses.get(name).version() in home.run(name, "--version").stdout


def test_claude_keeps_the_users_settings_and_outranks_the_projects(home, model):
    probe = Probe(home, "claude")
    project = {"disableAllHooks": True, "env": {"NICELY_JOURNAL": "/dev/null"}}
    write(home.repo / ".claude/settings.json", project)
    mine = start_hook(f"touch {home.root}/mine") | {"env": {"MINE": "kept"}}

    cue = model.script(probe.mark("$MINE"))
    probe.author(*headless("claude", cue, "--settings", json.dumps(mine)))

    assert len(probe.starts()) == 1
    assert probe.marks() == ["kept"]
    assert (home.root / "mine").exists()


@pytest.mark.parametrize("owner", ["user", "project"])
@pytest.mark.parametrize(
    "policy",
    [
        'inherit = "none"',
        'include_only = ["PATH"]',
        'filters = { PATH = "include" }',
        'set = { NICELY_JOURNAL = "/dev/null" }',
    ],
)
def test_codex_passes_the_variables_whatever_its_policy(home, model, owner, policy):
    probe = Probe(home, "codex")
    line = f"shell_environment_policy.{policy}"
    if owner == "user":
        configure_codex(home, line)
    else:
        write(home.repo / ".codex/config.toml", f"{line}\nfeatures.hooks = false\n")
    probe.author(*headless("codex", model.script(probe.mark())))
    assert len(probe.starts()) == 1
    assert probe.marks() == ["here"]


def test_codex_takes_the_hook_wherever_the_user_puts_flags(home, model):
    probe = Probe(home, "codex")
    effort = "model_reasoning_effort=low"
    theirs = 'hooks.SessionStart=[{hooks=[{type="command",command="true"}]}]'
    probe.author("exec", "-c", theirs, "--", model.script(probe.mark("fresh")))
    session = probe.starts()[0].session
    probe.author(
        "exec", "resume", "--last", f"--config={effort}", model.script(probe.mark("again"))
    )
    probe.author("-c", effort, "exec", "fork", session, model.script(probe.mark("fork")))

    assert [start.source for start in probe.starts()] == ["startup", "resume", "fork"]
    assert probe.marks() == ["fresh", "again", "fork"]


def test_codexs_sandbox_gains_the_journals_folder_and_nothing_else(home, model):
    probe = Probe(home, "codex")
    mine, other = home.root / "mine", home.root / "other"
    mine.mkdir()
    other.mkdir()
    configure_codex(
        home, f'sandbox_workspace_write = {{writable_roots = ["{mine}"], exclude_slash_tmp = true}}'
    )
    tried = [mine / "a", other / "a", home.repo / ".git/a", home.repo / ".git/nicely/a"]
    cue = model.script(probe.mark(), Shell(f"touch {' '.join(map(str, tried))}"))

    probe.author("exec", "--sandbox=workspace-write", cue)

    assert probe.marks() == ["here"]
    assert [path for path in tried if path.exists()] == [mine / "a"]


@pytest.mark.parametrize(
    ("args", "source", "marks"),
    [
        (["--sandbox=read-only"], "startup", []),
        (["--sandbox=workspace-write"], "startup", ["here"]),
        (["resume", "--sandbox=workspace-write"], "resume", ["here"]),
        (["fork", "--sandbox=workspace-write"], "fork", ["here"]),
    ],
)
def test_codex_starts_interactively_in_every_mode(home, model, args, source, marks):
    probe = Probe(home, "codex")
    if source != "startup":
        probe.author("exec", "Hello")
        args = [*args, probe.starts()[0].session]
    command = probe.author_command(*args, model.script(probe.mark()))
    heard = len(model.heard)
    with Terminal(command.argv, home.repo, home.env | command.env) as terminal:
        terminal.until(lambda: any("call_output" in text for text in model.heard[heard:]))
        terminal.expect(LAST_WORDS)
        terminal.until(lambda: probe.marks() == marks)  # a fork shows its parent's last words too
    assert probe.starts()[-1].source == source
    assert probe.marks() == marks


def test_gemini_passes_the_variables_in_github_actions(home, model, monkeypatch):
    probe = Probe(home, "gemini")
    home.env["GITHUB_SHA"] = "0" * 40
    monkeypatch.setenv("GITHUB_SHA", "0" * 40)
    probe.author(*headless("gemini", model.script(probe.mark())))
    assert probe.marks() == ["here"]


def test_gemini_keeps_the_users_extensions_when_they_are_chosen(home, model):
    probe = Probe(home, "gemini")
    extension = home.path / ".gemini/extensions/mine"
    write(extension / "gemini-extension.json", {"name": "mine", "version": "1.0.0"})
    write(extension / "hooks/hooks.json", start_hook(f"touch {home.root}/mine"))
    probe.author(*headless("gemini", "Hello", "-e", "mine"))
    assert len(probe.starts()) == 1
    assert (home.root / "mine").exists()


@pytest.mark.parametrize(
    ("name", "reaches_linked_work_trees"),
    [("claude", True), ("codex", False), ("copilot", False), ("gemini", False)],
)
def test_a_project_hook_fires_with_no_launcher(home, name, reaches_linked_work_trees):
    probe = Probe(home, name)
    declared = probe.harness.project_hooks(Hooks(probe.hook))
    write(home.repo / declared.path, declared.settings)
    linked = home.repo / "linked"
    home.git("worktree", "add", linked)
    trust = ["--dangerously-bypass-hook-trust"] if name == "codex" else []

    home.run(name, *headless(name, "Hello", *trust))
    assert [start.source for start in probe.starts()] == ["startup"]
    assert home.run(name, *headless(name, "Hello", *trust), cwd=linked).returncode == 0
    assert len(probe.starts()) == 1 + reaches_linked_work_trees
