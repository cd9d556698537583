"""The launcher is transparent, and records the commits that its session made and no others."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

import pytest

from nicely.tests.rigs.agents import starts, with_fake_claude

PLUMBING = "$(git commit-tree -p HEAD -m Plumbing 'HEAD^{tree}')"
LIBRARY = (
    f'{sys.executable} -c \'import pygit2; r = pygit2.Repository("."); c = r.head.peel();'
    'me = r.default_signature; r.create_commit("HEAD", me, me, "Library", c.tree_id, [c.id])\''
)


@contextlib.contextmanager
def launched(work, script, **options):
    """A live session. Its script says `ready`, and can wait for a line on stdin."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    argv = ["nicely", "author", "shell", "--", "sh", "-ec", script]
    with subprocess.Popen(argv, cwd=work.path, env=work.environment, **pipes | options) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def sessions(work, revision="HEAD"):
    return [
        receipt.session
        for receipt in work.receipts(revision, "author")
        if receipt.role == "committer"
    ]


def test_arguments_input_and_exit_code_pass_through(work):
    words = ["--json", "--", "two words", "", "--help", "é$*"]
    script = "cat; printf '[%s]' \"$@\"; exit 42"
    ran = work.nicely("author shell -- sh -c", script, "sh", *words, code=42, stdin="in")
    assert (ran.stdout, ran.stderr) == ("in" + "".join(f"[{word}]" for word in words), "")
    work.session("kill -9 $$", code=137)
    assert "Cannot run" in work.nicely("author shell -- no-such-program", code=2).stderr


@pytest.mark.parametrize(
    "script",
    [
        "$(command -v git) commit -q --allow-empty -m Absolute",
        "git=$(command -v git); PATH= $git commit -q --allow-empty -m Bare",
        "git commit -q --allow-empty --allow-empty-message -m ''",
        "git -c alias.save='!git commit -q' save --allow-empty -m Alias",
        "GIT_COMMITTER_DATE='@1000000000 +0000' change a",
        "change a; git gc -q",
        "git config --global trace2.eventBrief true; git commit -q --allow-empty -m Brief",
        "git worktree add -qb side ../side; (cd ../side; change a); git worktree remove ../side;"
        "git merge -q side; git branch -qd side; git gc -q",
        "change a; git reflog expire --expire=now --all",
        "git config core.logAllRefUpdates false; rm -r .git/logs; change a",
        "git worktree add -qb side ../side; (cd ../side; change a); git worktree remove ../side;"
        "git merge -q side; git branch -qd side",
        "git worktree add -qb side ../side; (cd ../side; change a); git worktree move ../side ../b;"
        "git merge -q side",
    ],
)
def test_a_commit_is_recorded_however_it_is_made(work, script):
    assert [work.session(script)] == sessions(work)


@pytest.mark.parametrize("packed", ["", "git gc -q"])
def test_a_persons_commits_around_the_sessions_are_not_claimed(work, packed):
    work.sh("git commit -q --allow-empty -m Before")
    hand = "sleep 0.05; env -u GIT_TRACE2_EVENT git -C ../side commit -q --allow-empty -m Hand"
    work.sh("git worktree add -qb side ../side")
    session = work.session(
        f"git commit -q --allow-empty -m Mine; {hand}; git merge -q HEAD; {packed}"
    )
    work.sh("git commit -q --allow-empty -m After")
    assert [sessions(work, each) for each in ("HEAD~2", "HEAD~", "side", "HEAD")] == [
        [],
        [session],
        [],
        [],
    ]


def test_a_session_may_remove_the_worktree_that_it_was_launched_in(work):
    work.sh("git worktree add -qb side ../side")
    session = work.at("../side").session("change a; cd ../work; git worktree remove ../side")
    assert sessions(work, "side") == [session]


def test_the_users_own_trace_file_still_gets_the_events(work, tmp_path):
    work.sh(f"git config --global trace2.eventTarget {tmp_path}/trace")
    assert [work.session("change a")] == sessions(work)
    assert '"Change a"' in (tmp_path / "trace").read_text()


def test_the_terminal_is_the_sessions_and_ctrl_c_reaches_it_once(work):
    script = (
        "trap 'echo >>../interrupts' INT; test -t 0 -a -t 1 -a -t 2 && echo ready;"
        "until [ -s ../interrupts ]; do sleep 0.05; done; sleep 0.2; change a; exit 7"
    )
    child, terminal = pty.fork()
    if child == 0:
        os.chdir(work.path)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execvp("nicely", ["nicely", "author", "shell", "--", "sh", "-c", script])
    with open(terminal, "r+b", buffering=0) as screen:
        assert screen.readline() == b"ready\r\n"
        screen.write(b"\x03")
        assert b"Recorded 1 commit" in screen.readline()
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert (work.path.parent / "interrupts").read_text() == "\n"


@pytest.mark.parametrize("name", ["TERM", "HUP"])
def test_a_signal_reaches_the_session(work, name):
    script = f"trap 'change a; exit 9' {name}; echo ready; while :; do sleep 0.05; done"
    with launched(work, script) as process:
        process.send_signal(getattr(signal, f"SIG{name}"))
        assert process.wait() == 9
    assert len(sessions(work)) == 1


def test_a_killed_launcher_loses_nothing(work):
    with launched(work, "change a; echo ready; read go; change b; echo done") as process:
        process.kill()
        assert process.communicate(b"\n")[0] == b"done\n"
    assert work.finish(code=1).rules == {"review-missing"}
    assert sessions(work) == sessions(work, "HEAD~") != []


def test_finish_works_inside_a_session_which_cannot_review_itself(work):
    script = "change a; nicely review shell -- reviewer >&2 || :; nicely finish --json"
    ran = work.nicely("author shell -- sh -c", script, code=1)
    assert ran.rules <= {"reviewer-is-author", "review-missing"}
    assert [author["session"] for author in ran.json["authors"]] == sessions(work) != []
    work.review()
    work.session("nicely finish")


def test_each_commit_belongs_to_the_latest_start(work):
    script = f"{starts('one')}; change a; {starts('two')}; change b"
    with_fake_claude(work).nicely("author claude --", script)
    assert (sessions(work, "HEAD~"), sessions(work)) == (["one"], ["two"])


def test_a_harness_that_is_too_old_is_not_started(work):
    old = with_fake_claude(work).using(FAKE_VERSION="1.0.0")
    assert "npm install" in old.nicely("author claude -- 'change a'", code=3).stderr
    assert work.sha() == work.sha("main")


def test_without_a_start_hook_nothing_is_recorded(work):
    ran = with_fake_claude(work).nicely("author claude -- 'change a'", code=3)
    assert "start hook never fired" in ran.stderr
    assert "author-missing" in work.finish(code=1).rules


@pytest.mark.parametrize(
    "script",
    [f"git update-ref HEAD {PLUMBING}", LIBRARY, f"git update-ref refs/heads/à-côté {PLUMBING}"],
    ids=["commit-tree", "pygit2", "another branch"],
)
def test_an_unexplained_commit_is_listed_with_a_fix(work, script):
    ran = work.nicely("author shell -- sh -ec", f"change a; {script}", code=3)
    assert ran.stderr.count("unrecorded ") == 1
    work.sh(ran.stderr.partition("fix: ")[2])
    assert work.sh("git rev-list --count main..") == "2"
    assert work.finish(code=1).rules == {"review-missing"}


@pytest.mark.parametrize(
    "arrive",
    [
        "git pull -q origin main",
        "git pull -q --rebase ../other",
        "git fetch -q ../other; git reset -q --hard FETCH_HEAD",
        "git fetch -q; git cherry-pick --ff origin/main",
    ],
)
def test_a_commit_from_another_clone_is_neither_claimed_nor_an_alarm(work, arrive):
    work.clone("other")
    push = "git push -q" if "origin" in arrive else ":"
    work.session(f"(cd ../other; change theirs; {push}); {arrive}; change mine")
    assert work.sha("HEAD~") == work.at("../other").sha()
    assert (len(sessions(work, "HEAD~")), len(sessions(work))) == (0, 1)


def test_a_commit_in_a_linked_worktree_that_is_gone(work):
    hook = work.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\nenv -u GIT_DIR git -C {work.path}/../remote.git branch\n")
    hook.chmod(0o755)
    session = work.session(
        "git worktree add -qb side ../side; (cd ../side; change a); git worktree remove ../side"
    )
    assert sessions(work, "side") == [session]


def test_two_live_sessions_interleave_in_one_checkout(work):
    with launched(work, "change a; echo ready; read go; change c") as process:
        second = work.session("change b")
        process.communicate(b"\n")
        assert process.returncode == 0
    assert sessions(work, "HEAD~") == [second]
    assert sessions(work, "HEAD~2") == sessions(work) != [second]
