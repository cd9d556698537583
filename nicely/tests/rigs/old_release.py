"""The real release 0.1, taken from this repository's history, beside the nicely under test.

Both use this virtual environment. Release 0.1 comes first on `PYTHONPATH`, so hooks and sessions
run it for as long as a clone is an `OldClone`. Without that variable the same hooks run the nicely
under test, as they do after an upgrade in place.
"""

import shlex
import subprocess
import sys
import tempfile
from functools import cache
from unittest import mock

from nicely.tests.rigs import project
from nicely.tests.rigs.project import NOTES, ROOT, Clone, Ran

RELEASE = "6d845768aa54025251e83e861ddf0c1a0599bea0"
_SAME_IN_A_REPORT = ("ok", "base", "head", "commits", "reviewer", "landed_from", "legacy", "taken")
_SAME_IN_AN_AUDIT = ("ok", "trunk", "boundary", "commits", "reviewed", "landed", "adoption")
_NEW_IN_A_ROUND = ("resolved_unchanged", "claim", "chain", "late", "carried_from", "waivers")
_NEW_IN_A_ROUND += ("git_author", "git_authors", "sessions", "reviewers", "finding_list", "spend")


@cache
def _unpacked():
    archive = subprocess.run(["git", "archive", RELEASE, "nicely"], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"These tests need the whole history: {archive.stderr.decode()}"
    folder = tempfile.TemporaryDirectory(prefix="nicely-0.1-")
    subprocess.run(["tar", "-xC", folder.name], input=archive.stdout, check=True)
    return folder


class OldClone(Clone):
    """A clone whose user has release 0.1 installed."""

    @property
    def environment(self):
        return super().environment | {"PYTHONPATH": _unpacked().name}

    def nicely(self, line, *more, code=0, stdin=""):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "nicely", *shlex.split(line), *map(str, more)],
            cwd=self.path,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        ran = Ran(done.returncode, done.stdout, done.stderr)
        assert "nicely itself failed" not in ran.text, ran.text
        assert code is None or ran.code == code, f"nicely 0.1 {line} exited {ran.code}\n{ran.text}"
        return ran

    def key(self):
        return upgraded(self).key()


def upgraded(clone):
    """Return the same clone with the nicely under test installed."""
    return Clone(clone.path, clone.env)


def not_upgraded(clone):
    """Return the same clone with release 0.1 installed."""
    return OldClone(clone.path, clone.env)


def adopting_with_old_release():
    """Return a context in which `adopted` and `Team` use release 0.1."""
    return mock.patch.object(project, "Clone", OldClone)


def answer(clone, line):
    """Return the parts of a `finish`, `signoff` or `audit` report that no release may change."""
    ran = clone.nicely(f"{line} --json", code=None)
    assert ran.code in (0, 1), ran.text
    report = ran.json
    if line.startswith("audit"):
        return {name: report[name] for name in _SAME_IN_AN_AUDIT} | {
            "code": ran.code,
            "gaps": {gap["commit"]: gap["reason"] for gap in report["gaps"]},
            "rounds": [round | dict.fromkeys(_NEW_IN_A_ROUND) for round in report["rounds"]],
        }
    return {name: report[name] for name in _SAME_IN_A_REPORT} | {
        "code": ran.code,
        "rules": ran.rules,
        "open": {p["id"] for p in report["problems"] if p["rule"].endswith("-open")},
        "authors": {author["session"] for author in report["authors"]},
    }


def agreed(clone, line="finish"):
    """Return the answer that both releases give in this clone, asking 0.1 first."""
    before = answer(not_upgraded(clone), line)
    assert answer(upgraded(clone), line) == before
    return before


def stored(clone, ref=NOTES):
    """Return every line under a notes ref, each after the path of its note."""
    listed = clone.sh(f"git grep -a -e . {ref}", code=None).splitlines()
    places = (line.removeprefix(f"{ref}:").partition(":") for line in listed)
    return {(path.replace("/", ""), line) for path, _, line in places}


def published(clone):
    """Return what `stored` finds on the clone's remote, which must be `remote.git` beside it."""
    return stored(clone.at("../remote.git"))
