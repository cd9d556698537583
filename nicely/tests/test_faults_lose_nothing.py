"""Crowds, kills and failed writes. TEST_SOAK=1 runs them in full."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from nicely import commands
from nicely.capture.flush import flush
from nicely.git.repo import Repo
from nicely.tests.rigs.project import NOTES, ROOT, Clone, run_cli

FULL = bool(os.environ.get("TEST_SOAK"))
COMMITS = "change b; git commit -q --amend -m Again; change c"
STAGES = {
    "recording": ["author", "shell", "--", "sh", "-ec", COMMITS],
    "review": ["review", "shell", "--", "reviewer"],
    "sync": ["sync", "--commit", "HEAD"],
    "signoff": ["signoff"],
}
CLIMB = list(STAGES.values())


@pytest.mark.soak
def test_clones_pushing_at_once_lose_no_receipt(work):
    crowd = 32 if FULL else 8
    work.sh("change shared; git push -q origin topic")
    clones = [work.clone(f"clone-{number}", "-b topic") for number in range(crowd)]
    written = {}
    for clone in clones:
        clone.session(f"git switch -qc {clone.path.name}; change {clone.path.name}")
        clone.sh(f"git notes --ref {NOTES} add -m {clone.path.name} topic")
        written[clone.sha()] = clone.note()
    pushes = [
        subprocess.Popen(["nicely", "push"], cwd=clone.path, stdout=subprocess.DEVNULL)
        for clone in clones
    ]
    assert [push.wait() for push in pushes] == [0] * crowd
    remote = work.at("../remote.git")
    assert all(written.values()) and {sha: remote.note(sha) for sha in written} == written
    assert set(remote.note("topic")) == {clone.path.name for clone in clones}
    assert set(written) <= set(remote.sh("git rev-list --branches").split())


def kill_process(_):
    os.kill(os.getpid(), signal.SIGKILL)


def kill_group(_):
    os.killpg(0, signal.SIGKILL)


def kill_group_inside_git(chance):
    threading.Timer(chance.uniform(0, 0.03), kill_group, [None]).start()


def fail_writes(chance):
    size = chance.choice([0, 1, 30, 200, 600])
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


FAULTS = {"kill": [kill_process, kill_group, kill_group_inside_git], "disk": [fail_writes]}
TRIALS = [(stage, kind) for kind in FAULTS for stage in STAGES]


def run_with_fault(clone, args, fault=None, at=None, chance=None):
    """Counts steps from the command's first look at the journals, and strikes at one of them."""
    main, steps = commands.main, 0
    watched = tuple(
        f"{ROOT}/nicely/{name}"
        for name in ("git/", "store/", "system/home", "capture/pending", "capture/ledger")
    )
    reader, writer = os.pipe()  # a limit on file sizes must spare what the command prints

    def profile(frame, event, _):
        nonlocal steps
        code = frame.f_code
        if not steps:
            steps = int(code is (flush if args[0] == "author" else Repo.journals.fget).__code__)
        elif (
            event == "call" and code is subprocess.Popen.communicate.__code__
            if fault is kill_group_inside_git
            else event == "c_return" and code.co_filename.startswith(watched)
        ):
            if steps == at:
                fault(chance)
            steps += 1

    def struck():
        os.setsid()
        os.dup2(writer, 1)
        os.dup2(writer, 2)
        sys.setprofile(profile)
        try:
            main()
        finally:
            os.write(writer, b"\n%d" % steps)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "main", struck)
        code = run_cli(args, clone.path, clone.environment).code
    os.close(writer)
    with open(reader) as printed:
        return code, printed.read()


@pytest.mark.soak
@pytest.mark.parametrize(("stage", "kind"), TRIALS if FULL else TRIALS[:5])
def test_the_next_command_recovers(work, tmp_path, tmp_path_factory, stage, kind):
    faults = FAULTS[kind]
    work.sh("git remote set-url origin ../remote.git")
    position = list(STAGES).index(stage)
    for args in CLIMB[:position]:
        work.nicely("", *args)
    other = work.clone("other")
    other.session("change elsewhere")
    other.nicely("sync --commit HEAD")

    def copy():
        folder = tmp_path_factory.mktemp("trial")
        for name in ("work", "remote.git"):
            shutil.copytree(tmp_path / name, folder / name, ignore=shutil.ignore_patterns("hooks"))
        return Clone(folder / "work").using(TMPDIR=folder)

    chance, struck, steps = random.Random(stage), Counter(), {}
    while struck.total() < (50 if FULL else 1):
        fault = faults[(position + struck.total()) % len(faults)]
        inside = fault is kill_group_inside_git
        if inside not in steps:
            steps[inside] = int(run_with_fault(copy(), STAGES[stage], fault)[1].split()[-1])
        clone, at = copy(), chance.randrange(1, steps[inside])
        code, text = run_with_fault(clone, STAGES[stage], fault, at, chance)
        print(f"{fault.__name__} at step {at} of {steps[inside]}: exit {code}")
        assert code in (0, 3, -signal.SIGKILL) and "nicely itself failed" not in text, text
        if code == 0 and fault is not fail_writes:
            continue  # it ended first
        struck[code] += 1
        for args in CLIMB[max(1, position + (code == 0)) :]:
            clone.nicely("", *args)
        remote = clone.at("../remote.git")
        assert "success" in remote.sh(f"git notes --ref nicely-signoffs show {clone.sha()}")
        assert clone.finish().json["commits"] == 2 and remote.note(other.sha()) == other.note()
        for repository in (clone, remote):
            assert repository.sh("git fsck --no-dangling --no-progress 2>&1") == ""
        locks = clone.sh("find .git ../remote.git -name '*.lock'").split()
        assert all(lock.startswith((".git/nicely/", ".git/refs/nicely/")) for lock in locks)
        shutil.rmtree(clone.path.parent, ignore_errors=True)
    print(f"{stage}: {dict(struck)}")


def test_locks_that_a_killed_git_left_on_our_refs_are_cleared(work):
    work.session("change a")
    work.nicely("sync --commit HEAD")
    work.on_trunk()
    refs = [NOTES, *work.sh("git for-each-ref --format='%(refname)' refs/nicely").split()]
    theirs = work.path / ".git/refs/notes/commits.lock"
    for lock in [theirs, *(work.path / f".git/{ref}.lock" for ref in refs)]:
        lock.touch()
        os.utime(lock, (0, time.time() - 60))
    work.review()
    work.nicely("sync --commit HEAD")
    work.nicely("signoff")
    assert theirs.exists()


def test_a_lock_on_the_remote_is_never_ours_to_remove(work):
    work.session("change a")
    work.nicely("sync --commit HEAD")
    lock = work.path / f"../remote.git/{NOTES}.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    work.session("change b")
    assert (
        "nicely-sessions.lock" in work.nicely("sync --commit HEAD", code=3).text and lock.exists()
    )
