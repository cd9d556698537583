"""Real scratch repositories, and the real command line."""

import importlib
import json
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import tomlkit

import nicely
from nicely import commands
from nicely.receipts import lines
from nicely.receipts.strict import Strict

ROOT = Path(nicely.__file__).parent.parent
TESTDATA = ROOT / "testdata"
NOTES = "refs/notes/nicely-sessions"


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def rules(self):
        return {problem["rule"] for problem in self.json["problems"]}


@cache
def _preload():
    for module in pkgutil.walk_packages(nicely.__path__, "nicely."):
        if not module.name.startswith(("nicely.tests", "nicely.__main__")):
            importlib.import_module(module.name)
    models = Strict.__subclasses__()
    for model in models:
        model.model_rebuild()
        models += model.__subclasses__()


def run_cli(args, cwd, env, stdin=""):
    """The real entry point in a forked process, which spares only the interpreter's start."""
    _preload()
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        source.write(stdin.encode())
        source.seek(0)
        if (child := os.fork()) == 0:
            code = 99
            try:
                for number, file in enumerate((source, out, err)):
                    os.dup2(file.fileno(), number)
                sys.stdin, sys.stdout, sys.stderr = map(open, range(3), "rww")
                os.chdir(cwd)
                os.environ.clear()
                os.environ.update(env)
                sys.argv = ["nicely", *args]
                commands.main()
            except SystemExit as exit:
                code = exit.code
            finally:
                sys.stdout.flush()
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        err.seek(0)
        return Ran(code, out.read().decode(), err.read().decode())


@dataclass(frozen=True)
class Clone:
    path: Path
    env: dict = field(default_factory=dict)

    def using(self, **env):
        return replace(self, env=self.env | {name: str(value) for name, value in env.items()})

    def as_user(self, name):
        """The same clone with another signing key."""
        return self.using(XDG_CONFIG_HOME=Path(os.environ["HOME"]) / name)

    def at(self, path):
        return replace(self, path=self.path / path)

    @property
    def environment(self):
        return {**os.environ, **self.env}

    def sh(self, script, code=0):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.path,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert code is None or done.returncode == code, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def sha(self, revision="HEAD"):
        return self.sh(f"git rev-parse {shlex.quote(revision)}")

    def nicely(self, line, *more, code=0, stdin=""):
        """`code=None` accepts any exit code."""
        ran = run_cli([*shlex.split(line), *map(str, more)], self.path, self.environment, stdin)
        assert "nicely itself failed" not in ran.text, ran.text
        assert code is None or ran.code == code, f"nicely {line} exited {ran.code}\n{ran.text}"
        return ran

    def session(self, script, code=0):
        """Run a script as one recorded session, and return that session's ID if it committed."""
        ran = self.nicely("author shell -- sh -ec", script, code=code)
        return ran.stderr.partition("by shell ")[2][:36]

    def review(self, reviewer="", options="", code=0):
        return self.nicely(f"review shell --json {options} -- reviewer {reviewer}", code=code)

    def finish(self, options="", code=0):
        return self.nicely(f"finish --json {options}", code=code)

    def authors(self):
        """The sessions that the gate takes for the round's authors."""
        return {author["session"] for author in self.finish(code=None).json["authors"]}

    def writers(self, file, options=""):
        """The sessions that `blame` knows to have written each line, by its text."""
        found = self.nicely(f"blame --json {options}", file).json["lines"]
        return {
            line["text"]: {who["session"] for who in line["authors"] if line["writer_known"]}
            for line in found
        }

    def editors(self, revision="HEAD"):
        (row,) = self.nicely("log -n 1 --json", revision).json["commits"]
        return {who["session"] for who in row["editors"]}

    def note(self, revision="HEAD"):
        """That commit's lines, as stock git reads them."""
        return self.sh(
            f"git notes --ref {NOTES} show {shlex.quote(revision)}", code=None
        ).splitlines()

    def receipts(self, revision="HEAD", kind=None):
        entries = [lines.read(line.encode()) for line in self.note(revision) if line]
        found = [entry.receipt for entry in entries if isinstance(entry, lines.Signed)]
        return [receipt for receipt in found if kind in (None, receipt.kind)]

    def clone(self, name, options="", url=None):
        url = url or self.sh("git remote get-url origin")
        self.sh(f"git clone -q {options} {shlex.quote(url)} ../{name}")
        return replace(self, path=self.path.parent / name)

    def edit_policy(self, **settings):
        file = self.path / ".nicely.toml"
        document = tomlkit.parse(file.read_text())
        document.update(settings)
        file.write_text(document.as_string())

    def on_trunk(self, script="", **settings):
        """Push a direct commit to trunk from another clone, with these policy settings."""
        other = self.clone(f"trunk-{os.urandom(4).hex()}")
        other.edit_policy(**settings)
        other.sh(f"{script}\ngit add -A; git commit -qm 'On trunk' --allow-empty; git push -q")
        return other.sha()

    def key(self):
        """This user's public key."""
        code = "from nicely.store import signing; print(signing.signer().key)"
        return self.sh(shlex.join([sys.executable, "-c", code]))


def adopted(folder, url=None, env=None, init="", **settings):
    """A clone on branch `topic`, off a published trunk that has adopted nicely."""
    work = Clone(folder / "work", env or {})
    work.path.mkdir(parents=True)
    url = url or f"file://{folder}/remote.git"
    if url.startswith("file:"):
        work.sh(
            "git init -q --bare ../remote.git;git -C ../remote.git config uploadpack.allowFilter on"
        )
    work.sh(f"git init -q {init}; change README; git remote add origin {shlex.quote(url)}")
    work.nicely("adopt --reviewers shell")
    if settings:
        work.edit_policy(**settings)
        work.sh("git commit -qa --amend --no-edit")
    work.sh("git push -qu origin main; git switch -qc topic")
    return work
