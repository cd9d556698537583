"""After `nicely hooks install`, agents and people are recorded without the launcher."""

import json
import os
import shutil
import sys

import pytest

from nicely.tests.rigs.agents import Agent, plain, starts, with_fake_claude

SETTINGS = ".claude/settings.local.json"


@pytest.fixture
def hooked(work):
    work.nicely("hooks install")
    return work


def writers(work, *revisions):
    work.finish("--offline", code=1)
    return [
        {(r.harness, r.capture) if r.harness == "shell" else r.session for r in work.receipts(rev)}
        for rev in revisions or ["HEAD"]
    ]


PERSON = {("shell", "hooks")}


def files(work):
    """Every byte and mode outside nicely's own folder and Git's data."""
    git = work.path / ".git"
    paths = [git / "config", *git.glob("hooks/*"), *git.glob("info/*")]
    paths += [path for path in work.path.rglob("*") if git not in path.parents]
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def test_two_agents_and_a_person_in_one_round(hooked):
    plain(hooked, "claude", "one").sh("change a")
    plain(hooked, "codex", "two").sh("change b")
    hooked.sh("change c")
    assert writers(hooked, "HEAD~2", "HEAD~", "HEAD") == [{"one"}, {"two"}, PERSON]
    assert hooked.sh("git status --porcelain") == ""
    hooked.review()
    assert len(hooked.finish().json["authors"]) == 3


def test_nested_agents_are_all_recorded_and_none_can_review(hooked):
    inner = plain(plain(hooked, "claude", "outer"), "codex", "inner")
    inner.sh("change a")
    assert writers(hooked) == [{"outer", "inner"}]
    assert inner.review(code=None).code != 0
    assert not hooked.finish(code=1).json["ok"]


def test_an_agent_that_no_start_hook_reported_is_not_recorded(hooked):
    known = plain(hooked, "claude", "known")
    known.using(CLAUDE_CODE_SESSION_ID="unknown").sh("change a")
    known.using(AI_AGENT="claude-code_1-0-0_agent").sh("change b")
    hooked.using(CODEX_SESSION_ID="known").sh("change c")
    hooked.using(CURSOR_AGENT=1).sh("change d")
    assert writers(hooked, "HEAD~3", "HEAD~2", "HEAD~", "HEAD") == [set()] * 4


def test_inside_a_launcher_each_commit_gets_one_receipt(hooked):
    hooked.session("change a")
    agent = with_fake_claude(plain(hooked, "claude", "one"))
    agent.nicely("author claude --", f"{starts('one')}; change b")
    assert writers(hooked, "HEAD~", "HEAD") == [{("shell", "launcher")}, {"one"}]
    assert [receipt.capture for receipt in hooked.receipts()] == ["launcher"]


def test_a_squash_or_a_pull_claims_nobody_elses_commit(hooked):
    agent = plain(hooked, "claude", "one")
    hooked.sh("change a; git switch -qc side main; change b; git switch -qc more main; change c")
    hooked.sh("git switch -q topic; git merge -q --no-edit side")
    agent.sh("git merge -q --squash more; git reset -q --hard")
    assert writers(hooked) == [PERSON]
    hooked.on_trunk()
    agent.sh("git switch -q main; git pull -q")
    assert writers(hooked) == [set()]


def test_a_commit_that_lands_before_the_hook_looks_is_not_mistaken(hooked):
    agent = plain(hooked, "claude", "one")
    hook = hooked.path / ".git/hooks/reference-transaction"
    hook.write_text(
        '#!/bin/sh\n[ "$1" = committed ] && grep -q refs/heads/ || exit 0\nrm "$0"\n'
        'env -i HOME="$HOME" PATH="$PATH" git commit -qm Second --allow-empty\n'
    )
    hook.chmod(0o755)
    agent.sh("git commit -qm First --allow-empty")
    assert writers(hooked, "HEAD~", "HEAD") == [{"one"}, PERSON]


def test_a_linked_worktree_that_is_removed_before_anything_is_recorded(work):
    work.sh("git worktree add -q -b side '../side tree'")
    work.nicely("hooks install")
    side = work.at("../side tree")
    plain(side, "claude", "one").sh("change a")
    plain(side, "codex", "two").sh("git commit -q --amend -m Other")
    work.sh("git worktree remove --force '../side tree'; git switch -q side")
    assert work.authors() == {"one", "two"}


def test_a_moved_repository(hooked):
    hooked.path.rename(hooked.path.with_name("moved é"))
    moved = type(hooked)(hooked.path.with_name("moved é"))
    plain(moved, "claude", "one").sh("mkdir sub; cd sub; change a")
    assert writers(moved) == [{"one"}]


def test_a_moved_repositorys_edits(hooked):
    hooked.path.rename(moved := hooked.path.with_name("moved é"))
    work = type(hooked)(moved).using(CLAUDE_PROJECT_DIR=moved)
    Agent(work, "one").append("a", "typed")
    work.sh("git add a; git commit -qm Work")
    assert work.writers("a") == {"typed": {"one"}}


def test_a_long_journal_is_started_anew(hooked):
    journal = hooked.path / ".git/nicely/journals/hooks.journal"
    journal.write_text("\n" * 2**20)
    hooked.sh("change a")
    assert writers(hooked) == [PERSON]
    hooked.sh("touch -t 200001010000 .git/nicely/journals/*; change b")
    assert writers(hooked) == [PERSON]
    assert [file.stat().st_size < 1000 for file in journal.parent.glob("*.journal")] == [True]


def test_git_push_brings_the_receipts(hooked):
    hooked.sh("change a; git push -q origin topic")
    assert len(hooked.at("../remote.git").receipts("topic")) == 1


@pytest.mark.parametrize("fault", ["no python", "no folder", "no journal", "garbled"])
def test_a_broken_nicely_blocks_neither_commit_nor_push(hooked, fault):
    state = hooked.path / ".git/nicely"
    script = (state / "hook").read_text()
    if fault == "no python":
        (state / "hook").write_text(script.replace(sys.executable, "/bin/false"))
    elif fault == "garbled":
        (state / "hook").write_text(script[: len(script) // 2])
    else:
        shutil.rmtree(state if fault == "no folder" else state / "journals")
    hooked.sh("change a; git push -q origin topic")
    assert hooked.sha("origin/topic") == hooked.sha()


def test_existing_hooks_keep_their_input_and_their_veto(work):
    for name, body in {"post-rewrite": "cat >../seen", "pre-push": "exit 1"}.items():
        (work.path / ".git/hooks" / name).write_text(f"#!/usr/bin/env bash\nset -eu\n{body}")
        (work.path / ".git/hooks" / name).chmod(0o750)
    before = files(work)
    assert work.nicely("hooks install --json").json["by_hand"] == []
    assert work.nicely("hooks install --json").json["files"] == []
    work.sh("change a; git commit -q --amend -m Other")
    assert work.sh("cat ../seen") == f"{work.sha('HEAD@{1}')} {work.sha()}"
    work.sh("git push -q origin topic", code=1)
    assert writers(work) == [PERSON]
    work.sh("git reset -q --hard main")
    work.nicely("hooks uninstall")
    assert files(work) == before


@pytest.mark.parametrize(
    "saved", [b"", b'\xef\xbb\xbf{\r\n\t"model": "\xc3\xa9"\r\n}\r\n', b'{"hooks":{"Stop":[]}}']
)
def test_settings_keep_their_style_and_come_back_byte_for_byte(work, saved):
    work.sh("mkdir -p .claude")
    (work.path / SETTINGS).write_bytes(saved)
    before = files(work)
    work.nicely("hooks install")
    now = (work.path / SETTINGS).read_bytes()
    assert json.loads(now)["hooks"]["SessionStart"]
    assert [mark in now for mark in (b"\xef\xbb\xbf", b"\r\n\t")] == [b"\r" in saved] * 2
    work.nicely("hooks uninstall")
    assert files(work) == before


def test_later_edits_survive_the_uninstall(work):
    work.sh("mkdir -p .claude")
    file, saved = work.path / SETTINGS, '{\r\n    "model": "é"\r\n}\r\n'.encode()
    file.write_bytes(saved)
    work.nicely("hooks install")
    file.write_bytes(file.read_bytes().replace(b'"model"', b'"theme"'))
    work.sh("git config later.added yes; rm .codex/hooks.json")
    work.nicely("hooks install")
    work.nicely("hooks uninstall")
    assert file.read_bytes() == saved.replace(b"model", b"theme")
    assert work.sh("git config later.added; grep -r nicely .git/config .git/hooks || :") == "yes"
    assert not (work.path / ".codex").exists()


@pytest.mark.parametrize(
    "prepare",
    [
        f"printf '// mine\\n{{}}' >{SETTINGS}",
        f"echo {{}} >../shared.json; ln -s ../../shared.json {SETTINGS}",
        f"echo {{}} >{SETTINGS}; git add -f {SETTINGS}",
    ],
)
def test_settings_that_are_not_ours_to_edit_get_an_addition_that_works(work, prepare):
    work.sh(f"mkdir -p .claude; {prepare}")
    saved = (work.path / SETTINGS).read_bytes()
    (addition,) = work.nicely("hooks install --json").json["by_hand"]
    assert SETTINGS in addition["where"]
    assert (work.path / SETTINGS).read_bytes() == saved
    (work.path / SETTINGS).write_text(addition["add"])
    plain(work, "claude", "one").sh("change a")
    assert writers(work) == [{"one"}]
    assert work.nicely("hooks install --json").json["by_hand"] == []


@pytest.mark.parametrize(
    "share", ["git config core.hooksPath shared", "rm -r .git/hooks; ln -s ../shared .git/hooks"]
)
def test_a_shared_hooks_folder_is_left_alone(work, share):
    work.sh(f"mkdir shared; {share}")
    additions = work.nicely("hooks install --json").json["by_hand"]
    assert os.listdir(work.path / "shared") == []
    for addition in additions:
        file = work.path / addition["where"].partition(",")[0]
        file.write_text(f"#!/bin/sh\n{addition['add']}\n")
        file.chmod(0o755)
    work.sh("change a")
    assert writers(work) == [PERSON]


def test_a_repository_without_a_reflog_is_refused_with_a_fix(work):
    work.sh("git config core.logAllRefUpdates false")
    work.sh(work.nicely("hooks install --json", code=2).json["error"]["fix"])
    assert work.nicely("hooks install --json").json["files"]
