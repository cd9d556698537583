"""Seeded histories through real Git and the real command line. TEST_SOAK=1 runs many more."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from functools import cache, partial
from pathlib import Path

import pytest

from nicely.tests.rigs import histories
from nicely.tests.rigs.histories import FILES, FULL, POLICIES
from nicely.tests.rigs.team import Team

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]
pytestmark = pytest.mark.soak

# It is told what to raise and what to uphold, and leaves a copy of its diff.
REVIEWER = """
import json, shutil, sys
request, (new, upholds, copy) = json.load(sys.stdin), json.loads(sys.argv[1])
shutil.copy(request["diff"], copy)
usual = {"rubric": "correctness", "required": True, "confidence": 1, "detail": "It is wrong."}
stands = lambda item: any(f" {name}\\n" in item["text"] for name in upholds)
print(json.dumps({
    "summary": "",
    "verdicts": [{"rubric": r["name"], "verdict": "approve"} for r in request["rubrics"]],
    "findings": [usual | {"title": t, "path": p, "line": n} for t, (p, n) in new.items()],
    "rulings": [
        {"id": item["id"], "ruling": "stands" if stands(item) else "resolved", "reason": ""}
        for item in request["open"]
    ],
}))
"""
DEFECT = re.compile(r"BUG \d+|No guard in \S+txt")
GIVE_UP = "for verb in rebase cherry-pick revert merge; do git $verb --abort || :; done"


class RealWorld:
    """A developer's clone of a repository on the GitHub stand-in, with two reviewers' keys."""

    def __init__(self, forge, policy):
        self.folder = Path(tempfile.mkdtemp(dir=os.environ["HOME"]))
        self.team = Team(forge, self.folder)
        self.work = work = self.team.work
        work.as_user("second").nicely("trust second")
        work.edit_policy(**policy)
        for path, lines in FILES.items():
            (work.path / path).write_text("".join(f"{line}\n" for line in lines))
        work.sh("git add .; git commit -q --amend --no-edit; git push -qf origin HEAD:main")
        self.adoption = self.trunk = work.sha()
        self.files, self._range, self._merged = map(cache, (self._files, self._list, self._merge))
        self._passes, self._pulls, self._titles, self._covered = {}, {}, {}, None

    def close(self):
        shutil.rmtree(self.folder)

    def _files(self, commit):
        files = {}
        for row in self.work.sh(f"git grep -z '' {commit} -- '*.txt'").split("\n"):
            name, line = row.split("\0")
            files.setdefault(name.partition(":")[2], []).append(line)
        return {path: tuple(lines) for path, lines in files.items()}

    def _list(self, head, hidden):
        return self.work.sh(f"git rev-list --topo-order --reverse {head} ^{hidden}").split()

    def _merge(self, head, trunk):
        tree, *conflicts = self.work.sh(f"git merge-tree {trunk} {head}", code=None).split("\n")
        return None if conflicts else self.files(tree)

    def commits(self, head, since_adoption=False):
        return self._range(head, self.adoption if since_adoption else self.trunk)

    def merged(self, head):
        return self._merged(head, self.trunk)

    def _switch(self, commit):
        self.work.sh(f"git switch -q --discard-changes -C topic {commit}")

    def _in_a_session(self, start, script):
        """Return where the script leaves HEAD, or None if Git stopped."""
        self._switch(start)
        # Two commits that are alike in the same second would be one commit.
        dated = self.work.using(GIT_COMMITTER_DATE=f"@{1_800_000_000 + len(self._passes)} +0000")
        if dated.nicely("author shell -- sh -ec", script, code=None).code == 0:
            return self.work.sha()
        self.work.sh(f"{GIVE_UP}; git reset -q --hard")
        return None

    def commit(self, parent, edits, amend=False):
        writes = (f"printf '%s\\n' {shlex.join(lines)} >{path}" for path, lines in edits.items())
        removes = (f"rm {path}" for path, lines in edits.items() if not lines)
        commit = f"git commit -q --allow-empty {'--amend' * amend} -m {os.urandom(4).hex()}"
        return self._in_a_session(parent, "; ".join([*writes, *removes, "git add -A", commit]))

    def pick(self, onto, commit):
        return self._in_a_session(onto, f"git cherry-pick {commit}")

    def revert(self, head, commit):
        return self._in_a_session(head, f"git revert --no-edit -m 1 {commit}")

    def squash(self, head):
        script = f"git reset -q --soft $(git merge-base HEAD {self.trunk}); git commit -qm All"
        return self._in_a_session(head, script)

    def rebase(self, head):
        return self._in_a_session(head, f"git rebase -q {self.trunk}")

    def merge(self, head, other):
        return self._in_a_session(head, f"git merge -q --no-edit {other}")

    def review(self, head, key, new, upholds, again):
        """Open a pull request for head, and post a review to it."""
        work, copy = self.work, self.folder / "shown.diff"
        self._switch(head)
        if head not in self._pulls:
            work.nicely(f"push -- origin HEAD:refs/heads/b{head[:8]}")
            self._pulls[head] = self.team.repo.open_pull(self.team.bob, f"b{head[:8]}")
        reviewer = [sys.executable, "-ISc", REVIEWER, json.dumps([new, sorted(upholds), str(copy)])]
        user = work if key == "first" else work.as_user("second")
        # Without --again, a review that is not lacking is not run.
        again = again or not self._finish(head).rules & {"review-missing", "reviews-too-few"}
        again = again or self.merged(head) == self.files(self.trunk)
        line = f"review shell --json {'--again' * again} --pr {self._pulls[head]} --post --"
        said = user.nicely(line, *reviewer, code=None).json
        assert said["state"] in ("approved", "blocked") and not said["error"], said
        self._passes, self._covered = dict.fromkeys(self._passes), None
        lower = said["base"] if said["base"] in self.commits(head) else None
        return lower, changed_lines(copy.read_text())

    def _finish(self, head):
        self._switch(head)
        return self.work.finish(code=None)

    def waive(self, head, findings):
        found = [p for p in self._finish(head).json["problems"] if p["rule"] == "finding-open"]
        named = {p["id"]: p["message"] for p in found if findings}
        self.work.nicely("waive --yes -m Because", *named, code=None)
        self._passes = dict.fromkeys(self._passes)
        self._titles |= {id: DEFECT.search(message)[0] for id, message in named.items()}
        return {self._titles[id] for id in named} or None

    def waived(self, head):
        waivers = self._finish(head).json["waivers"]
        return {self._titles[id] for waiver in waivers for id in waiver["findings"]}

    def lacks_reviews(self, head):
        return bool(self._finish(head).rules & {"reviews-too-few", "owner-missing"})

    def grounds(self, head):
        return self._finish(head).json["claim"]

    def passes(self, head):
        """`finish` here agrees with `signoff` in a fresh clone, with `records`, and with `log`."""
        if self._passes.get((head, self.trunk)) is None:
            self._switch(head)
            ok = self.work.finish(code=None).code == 0
            self._passes[head, self.trunk] = ok
            if head in self._pulls or head == self.trunk:
                ci = self.team.ci("--single-branch")
                assert ci.nicely(f"signoff --commit {head}", code=None).code == int(not ok)
                shutil.rmtree(ci.path)
            if head in self._pulls and self.commits(head):
                self.work.nicely(f"records {self._pulls[head]}", code=int(not ok))
                (row,) = self.work.nicely("log -n 1 --json").json["commits"]
                assert (row["state"] in ("unreviewed", "blocked")) != ok
        return self._passes[head, self.trunk]

    def explain(self, head):
        self._switch(head)
        return self.work.nicely("finish", code=None).text + self.work.sh("git log --graph --all")

    def land(self, head, style, merged):
        script = {
            "fast-forward": f"git merge -q --ff-only {head}",
            "merge": f"git merge -q --no-ff --no-edit {head}",
            "squash": f"git merge -q --squash {head}; git commit -qm Squashed",
            "rebase": f"git reset -q --hard {head}; git rebase -qf {self.trunk}",
        }[style]
        work = self.work.using(GIT_COMMITTER_NAME="Forge")
        done = work.sh(f"git switch -qC main {self.trunk}; {script}; echo done", code=None)
        tip, nothing = work.sha(), merged == self.files(self.trunk)
        if (
            done.endswith("done")
            and self.files(tip) == merged
            and not (nothing and style == "rebase")
        ):
            work.finish()  # before the push
            work.nicely("push -- origin main")
            self.trunk, self._covered = tip, None
            return True
        work.sh(f"{GIVE_UP}; git reset -q --hard")
        return False

    def gaps(self):
        if self.trunk != self.adoption and self._covered is None:
            fresh = self.team.ci("--single-branch")
            audit = fresh.nicely("audit --json", code=None).json
            rows = fresh.nicely("log -n 99 --json").json["commits"]
            self._covered = [*audit["gaps"], *(row for row in rows if row["state"] == "gap")]
            shutil.rmtree(fresh.path)
        return self._covered or []


def changed_lines(diff):
    added, removed = Counter(), Counter()
    for part in diff.split("diff --git ")[1:]:
        old, new = re.match(r"a/(\S+) b/(\S+)", part).groups()
        assert old == new, "these histories rename nothing"
        for line in part.partition("\n@@")[2].split("\n")[1:]:
            if line[:1] in ("+", "-"):
                (added if line[0] == "+" else removed)[new, line[1:]] += 1
    return added - removed, removed - added


@pytest.mark.parametrize("seed", range(4 if FULL else 1))
def test_findings_hold_and_every_command_agrees(world, seed):
    examples, steps = (6, 25) if FULL else (3, 12)
    policy = POLICIES[(1, 3, 0, 3)[seed]]
    counts = histories.run(partial(RealWorld, world), policy, examples, steps, first_seed=seed)
    assert counts["passes"] and counts["denials"]
