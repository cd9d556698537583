"""The hook around tool calls runs outside an agent's sandbox, and on every call."""

import os
import shutil
import subprocess
import zlib

import pytest

from nicely.capture import snapshots
from nicely.git.repo import Repo
from nicely.system import limits
from nicely.tests.rigs.agents import Agent
from nicely.tests.test_launcher_records_sessions import launched


@pytest.fixture
def agent(work):
    work.nicely("hooks install")
    return Agent(work, "a")


def stored(work):
    edits = work.path / ".git/nicely/edits"
    objects = [zlib.decompress(file.read_bytes()) for file in edits.glob("objects/*/*")]
    return b"".join([*objects, *(file.read_bytes() for file in edits.glob("events/*"))])


def test_it_runs_no_program_that_the_work_tree_can_choose(work, agent):
    trap = work.path / "bin/git"
    trap.parent.mkdir()
    trap.write_text(f"#!/bin/sh\ntouch {work.path}/../ran\n")
    trap.chmod(0o755)
    work.sh("change a; git init -q inner; (cd inner; change a); git add inner 2>/dev/null")
    for clone in (work, work.at("inner")):
        clone.sh(
            f"echo '* filter=x=y' >.gitattributes; echo 'B line of a' >a; mkdir hooks;"
            f"ln -s {trap} hooks/post-index-change; git config core.hooksPath hooks;"
            "for key in core.fsmonitor filter.x=y.clean filter.x=y.process; do"
            f" git config $key {trap}; done"
        )
    for folder in (work.path, work.path / "inner"):
        agent.work = agent.work.at(folder).using(PATH=f"{trap.parent}:{os.environ['PATH']}")
        agent.end(agent.begin("Bash", command="true"))
        agent.append("a", "typed")
    assert b"B line of a" in stored(work) and not (work.path.parent / "ran").exists()


def test_it_needs_nothing_but_sh_and_git(work, agent, tmp_path):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/sh").symlink_to("/bin/sh")
    agent.work = agent.work.using(PATH=tmp_path / "bare")
    agent.append("a", "typed")
    agent.shell("echo echoed >>a")
    work.sh("git add a; git commit -qm Work")
    assert work.writers("a") == {"typed": {"a"}, "echoed": {"a"}}


def test_ignored_files_are_never_read(work, agent, tmp_path):
    work.sh("echo '*.env' >.gitignore; ln -s linked.env link; echo tracked >kept.env; git add -f .")
    agent.write("typed.env", "secret")
    agent.write("link", "secret")
    agent.write("../outside", "secret")
    agent.shell("echo se''cret >echoed.env")
    agent.append("kept.env", "public")
    work.sh("git commit -qam Kept; git rm -q --cached kept.env; echo secret >kept.env")
    agent.shell("true")
    assert b"secret" not in stored(work) and b"public" in stored(work)


@pytest.mark.parametrize("fault", ["no script", "garbled", "no folder", "no repository"])
def test_a_broken_hook_blocks_nothing(work, agent, fault):
    state = work.path / ".git/nicely"
    if fault == "no script":
        (state / "tool-hook").unlink()
    elif fault == "garbled":
        (state / "tool-hook").write_text("if then (")
    else:
        shutil.rmtree(state / "edits" if fault == "no folder" else work.path / ".git/objects")
    agent.append("a", "typed")  # each asserts that the hook is silent, and exits with 0
    agent.shell("echo echoed >>a")
    assert (work.path / "a").read_text() == "typed\nechoed\n"


@pytest.mark.parametrize("payload", [b"", b"not json", b'{"session_id":"a b","cwd":7}', b'"\0\xff'])
def test_a_payload_that_makes_no_sense_spoils_nothing(work, agent, payload):
    for kind in ("before", "after", "stop"):
        argv = ["sh", "-c", snapshots.commands(Repo.open(work.path), "claude")[kind]]
        subprocess.run(argv, input=payload, cwd=work.path, capture_output=True, check=True)
    agent.append("a", "typed")
    work.sh("echo 'by hand' >>a; git add a; git commit -qm Work")
    assert work.writers("a") == {"typed": {"a"}, "by hand": set()}


def test_snapshots_are_limited_and_pruned_and_doctor_shows_their_size(work, agent):
    (work.path / "large").write_bytes(os.urandom(limits.SNAPSHOT_FILE + 1))
    for _ in range(5):
        agent.shell("head -c 200000 /dev/urandom >noise")
    assert 1_000_000 < len(stored(work)) < 1_100_000
    checks = work.nicely("doctor --json", code=None).json["checks"]
    assert len(stored(work)) < 410_000
    assert "KiB of snapshots" in {check["name"]: check["message"] for check in checks}["snapshots"]


def test_doctor_says_why_a_new_worktree_is_unrecorded(work, agent):
    work.sh("git worktree add -q ../side")
    assert "side/.codex/hooks.json" in work.nicely("doctor", code=1).stdout
    work.nicely("hooks install")
    assert "hooks are missing" not in work.nicely("doctor", code=None).stdout


def test_a_killed_launchers_edits_are_kept_and_its_journal_is_pruned(work):
    with launched(work, "echo written >a; echo ready; read go") as process:
        work.nicely("log")
        process.kill()
        process.wait()
        work.nicely("log")
        assert list(work.path.glob(".git/nicely/journals/*.journal")), "its shell still runs"
        process.communicate(b"\n")
    work.nicely("log")
    work.sh("echo 'by hand' >>a; git add a; git commit -qm Work")
    assert [len(who) for who in work.writers("a").values()] == [1, 0]
    assert list(work.path.glob(".git/nicely/journals/*")) == []


def test_a_journal_does_not_grow_with_the_number_of_refs(work):
    def size():
        script = 'git fetch -q; git fetch -q; wc -c <"$NICELY_JOURNAL"'
        return int(work.nicely("author shell -- sh -ec", script).stdout)

    few = size()
    work.sh("seq -f 'create refs/tags/t%g HEAD' 2000 | git update-ref --stdin; git pack-refs --all")
    assert size() < 1.2 * few
