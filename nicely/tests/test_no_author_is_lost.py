"""Random histories in several clones, and many sessions at once, against who really wrote what."""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from nicely.tests.rigs.agents import plain
from nicely.tests.rigs.project import NOTES, adopted

pytestmark = pytest.mark.soak
FULL = bool(os.environ.get("TEST_SOAK"))

CLONES = st.integers(0, 2)
BASE = "$(git merge-base HEAD origin/main)"
TODO = "GIT_SEQUENCE_EDITOR=\"sed -i.bak -e '{}'\" git rebase -q -i " + BASE
# Where one cannot apply, it fails, and whatever it left under way is given up.
REWRITES = [
    f"test $(git rev-parse HEAD) != {BASE}; git commit -q --amend -m Amended",
    f"git reset -q --soft {BASE}; git commit -qm Squashed",
    "git pull -q --rebase origin main",
    "git pull -q --no-rebase --no-edit origin main",
    "git fetch -q; git rebase -q --apply origin/main",
    f"git rebase -qfr {BASE}",
    TODO.format("2s/^pick/fixup/"),
    TODO.format("2,9s/^pick/squash/"),
    TODO.format("1d"),
]
IMPORTS = [
    "git merge -q --no-edit {}",
    "git merge -q --squash {}; git commit -qm Squashed",
    "git cherry-pick {}",
    "git cherry-pick -n {}; git commit -qm Picked",
    "git format-patch -1 --stdout {} | git am -q",
    "git rebase -q {}",
    "git reset -q --hard {}",
]
GIVE_UP = (
    "for verb in rebase am cherry-pick merge; do git $verb --abort || :; done; git reset --hard"
)


class Team(RuleBasedStateMachine):
    """Each session writes files of its own, so a tree says whose work is in it."""

    counts = Counter()

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=os.environ["HOME"]))
        first = adopted(self.folder)
        self.clones = [first, *(first.clone(name).as_user(name) for name in ("two", "three"))]
        for clone in self.clones[1:]:
            clone.sh("git switch -qc topic")
        self.wrote = {}

    @initialize()
    def start(self):
        for number in range(3):
            self.write(number, 2)

    @rule(number=CLONES, commits=st.integers(1, 2))
    def write(self, number, commits):
        names = [f"file{len(self.wrote) + n}" for n in range(commits)]
        session = self.clones[number].session("; ".join(f"change {name}" for name in names))
        self.wrote |= dict.fromkeys(names, session)
        self.clones[number].sh(f"git push -qf origin HEAD:refs/heads/from{number}")

    @rule(number=CLONES, script=st.sampled_from(REWRITES), recorded=st.booleans())
    def rewrite(self, number, script, recorded):
        self.attempt(self.clones[number], script, recorded)

    @rule(number=CLONES, other=CLONES, script=st.sampled_from(IMPORTS))
    def bring_in(self, number, other, script):
        script = "git fetch -q; " + script.format(f"origin/from{other}")
        self.attempt(self.clones[number], script, recorded=True)

    @rule(number=CLONES)
    def share(self, number):
        self.clones[number].nicely("sync")
        self.clones[number].sh(f"git push -qf origin HEAD:refs/heads/from{number}")

    @rule()
    def move_trunk(self):
        self.clones[0].on_trunk(f"echo {os.urandom(8).hex()} >>trunk")

    def attempt(self, clone, script, recorded):
        self.counts["operations"] += 1
        if recorded:
            assert (
                "unrecorded" not in clone.nicely("author shell -- sh -ec", script, code=None).text
            )
        else:
            clone.sh(script, code=None)
        clone.sh(GIVE_UP)

    def teardown(self):
        for clone in [*self.clones, *self.clones]:
            clone.nicely("sync")
        for clone in self.clones:  # each has all that is published, and may keep more to itself
            clone.sh(f"git fetch -q origin +{NOTES}:refs/published")
            counts = clone.sh(f"git diff --numstat --no-renames refs/published {NOTES}")
            assert {line.split()[1] for line in counts.splitlines()} <= {"0"}
        for clone in self.clones:
            files = clone.sh("git fetch -q; git diff --name-only origin/main...").split()
            if truth := {self.wrote[name] for name in files if name in self.wrote}:
                clone.nicely("take")
                clone.as_user(".config").review()
                found = {author["session"] for author in clone.finish().json["authors"]}
                assert truth <= found, clone.sh("git reflog")
                self.counts["passing rounds"] += 1
        self.counts["histories"] += 1
        shutil.rmtree(self.folder)


def test_no_true_author_is_missing_from_a_passing_round_and_clones_converge():
    examples, steps = (25, 25) if FULL else (2, 10)
    limits = settings(max_examples=examples, stateful_step_count=steps, phases=[Phase.generate])
    run_state_machine_as_test(Team, settings=limits)
    print(dict(Team.counts))
    assert Team.counts["passing rounds"]


SESSIONS, COMMITS = (16, 25) if FULL else (4, 5)
# Git's author says whose a commit is. Messages get swapped: a checkout has one COMMIT_EDITMSG.
COMMITTING = (
    f"echo; read go; for n in $(seq {COMMITS}); do until GIT_AUTHOR_NAME=$0 "
    "git commit -qm Empty --allow-empty 2>/dev/null; do sleep 0.05; done; done"
)


def commit_at_once(clones, launcher=()):
    """What each session printed."""
    running = [
        subprocess.Popen(
            [*launcher, "sh", "-c", COMMITTING, str(number)],
            cwd=clone.path,
            env=clone.environment,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        for number, clone in enumerate(clones)
    ]
    for process in running:
        process.stdout.readline()
    for process in running:
        process.stdin.write(b"\n")
        process.stdin.flush()
    said = [process.communicate()[1].decode() for process in running]
    assert [process.returncode for process in running] == [0] * SESSIONS, said
    return said


def assert_each_commit_names_its_session(work, ids):
    made = dict(map(str.split, work.sh("git log --format='%H %an' --branches ^main").splitlines()))
    assert (len(made), len(set(ids))) == (SESSIONS * COMMITS, SESSIONS)
    recorded = {commit: [receipt.session for receipt in work.receipts(commit)] for commit in made}
    assert all(ids[int(number)] in recorded[commit] for commit, number in made.items())
    # Where two sessions' processes cannot be told apart, both are named. Most can be.
    assert sum(len(named) > 1 for named in recorded.values()) < len(made) // 2


@pytest.mark.parametrize("place", ["worktrees", "one checkout"])
def test_launched_sessions_committing_at_once(work, place):
    clones = [work] * SESSIONS
    if place == "worktrees":
        work.sh(f"for n in $(seq {SESSIONS}); do git worktree add -qb side$n ../side$n; done")
        clones = [work.at(f"../side{number + 1}") for number in range(SESSIONS)]
    said = commit_at_once(clones, ["nicely", "author", "shell", "--"])
    ids = [text.partition("by shell ")[2][:36] for text in said]
    assert_each_commit_names_its_session(work, ids)


def test_plain_sessions_committing_at_once_in_one_checkout(work):
    work.nicely("hooks install")
    ids = [f"agent{number}" for number in range(SESSIONS)]
    commit_at_once([plain(work, "claude", id) for id in ids])
    work.nicely("sync")
    assert_each_commit_names_its_session(work, ids)
