"""Runs one adapter's commands on the real harness, with no launcher or review pipeline around."""

import json
import shlex
import tempfile
from pathlib import Path

from nicely import harnesses
from nicely.harnesses.base import AuthorJob, Hooks, ReviewJob
from nicely.tests.rigs.harness_home import write
from nicely.tests.rigs.model_server import Shell

SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string"}},
    "required": ["verdict"],
    "additionalProperties": False,
}


class Probe:
    def __init__(self, home, name):
        self.home = home
        self.harness = harnesses.get(name)
        self.reviewer = harnesses.reviewer(name)
        self.journal = write(home.repo / ".git/nicely/journals/a jöurnal", "")
        path = shlex.quote(str(self.journal))
        self.hook = f"""printf '\\nstart %s\\n' "$(tr -d '\\r\\n')" >> {path}"""
        self.checkout = self._folder()
        self.material = home.root / "material"
        self.material.mkdir(exist_ok=True)

    def mark(self, words="here"):
        """A step that works only if the launch's variable arrives and the journal is writable."""
        return Shell(f'echo "mark {words}" >> "$NICELY_JOURNAL"')

    def marks(self):
        return self._lines("mark ")

    def payloads(self):
        return [json.loads(line) for line in self._lines("start ")]

    def starts(self):
        return [self.harness.start(payload) for payload in self.payloads()]

    def author_command(self, *args):
        env = {"NICELY_JOURNAL": str(self.journal)}
        job = AuthorJob(
            list(map(str, args)), Hooks(self.hook), env, self.journal.parent, self._folder()
        )
        return self.harness.author(job)

    def author(self, *args):
        command = self.author_command(*args)
        done = self.home.run(*command.argv, env=command.env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def review(self, prompt, budget=None):
        """The outcome, and what was said about progress."""
        job = ReviewJob(
            self.hook, self.checkout, self.material, self._folder(), SCHEMA, None, budget
        )
        command = self.reviewer.review(job)
        done = self.home.run(*command.argv, stdin=prompt, cwd=command.cwd, env=command.env)
        progress = list(filter(None, map(self.reviewer.progress, done.stdout.splitlines())))
        return self.reviewer.outcome(job, done.stdout, done.stderr, done.returncode), progress

    def _folder(self):
        return Path(tempfile.mkdtemp(dir=self.home.temp))

    def _lines(self, prefix):
        lines = self.journal.read_text().splitlines()
        return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
