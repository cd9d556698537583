"""An adopted repository in the scratch home, and what the scripted model does in it."""

import json
import shlex

from nicely.gate.policy import BUILT_IN_RUBRICS
from nicely.tests.rigs.harness_home import headless
from nicely.tests.rigs.model_server import Answer, Shell
from nicely.tests.rigs.project import Clone

APPROVAL = {
    "summary": "No defects.",
    "verdicts": [{"rubric": name, "verdict": "approve"} for name in BUILT_IN_RUBRICS],
    "findings": [],
    "rulings": [],
}


def commit(name):
    return Shell(f"echo {name} > {name} && git add {name} && git commit -qm 'Add {name}'")


class Project:
    def __init__(self, home, model, adopt=True):
        self.home, self.model, self.clone = home, model, Clone(home.repo)
        self.clone.sh(
            "git init -q --bare -b main ../remote.git; git remote add origin ../remote.git"
        )
        if adopt:
            self.run("nicely adopt --reviewers claude,codex,copilot,opencode,pi,shell")
        self.clone.sh("git push -q origin main; git switch -qc topic")
        model.otherwise(Answer(APPROVAL))

    def run(self, line, *more, code=0, **options):
        done = self.home.run(*shlex.split(line), *more, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def report(self, line, code=0, **options):
        return json.loads(self.run(f"{line} --json", code=code, **options).stdout)

    def author(self, harness, *steps, options=(), code=0):
        args = headless(harness, self.model.script(*steps), *options)
        return self.run(f"just author {harness} --", *args, code=code)

    def writers(self, revision="HEAD"):
        """The sessions that the receipts on one commit name."""
        self.run("nicely log")
        return [(r.harness, r.session) for r in self.clone.receipts(revision, "author")]
