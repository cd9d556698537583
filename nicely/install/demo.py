"""`nicely demo` runs the real commands in a scratch repository, with no account, key or network."""

import os
import shlex
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from nicely.install import templates
from nicely.system.errors import Unavailable

_FIRST = '''"""Small statistics."""


def total(values):
    return sum(values)
'''
_FLAWED = """

def mean(values):
    return total(values) / (len(values) - 1)
"""


def demo(heading: Callable[[str], None], command: Callable[[str], None]) -> Path:
    """Run the demo, and return the path of the repository that it leaves behind."""
    top = Path(tempfile.mkdtemp(prefix="nicely-demo-")).resolve()
    for folder in ("home", "bin", "project"):
        (top / folder).mkdir()
    python = shlex.quote(sys.executable)
    (top / "reviewer.py").write_text(templates.read("demo_reviewer.py"))
    for name, args in (
        ("nicely", "-P -m nicely"),
        ("reviewer", f"-B {shlex.quote(str(top / 'reviewer.py'))}"),
    ):
        (top / "bin" / name).write_text(f'#!/bin/sh\nexec {python} {args} "$@"\n')
        (top / "bin" / name).chmod(0o755)
    (top / "home/.gitconfig").write_text("[user]\nname = Demo\nemail = demo@example.com\n")
    kept = ("LANG", "LC_ALL", "TERM", "NO_COLOR", "TMPDIR", "PYTHONPATH", "PYTHONHOME")
    env = {name: value for name, value in os.environ.items() if name in kept} | {
        "PATH": os.pathsep.join([str(top / "bin"), os.environ.get("PATH", os.defpath)]),
        "HOME": str(top / "home"),
        "PYTHONUSERBASE": site.getuserbase(),
        "GIT_CONFIG_NOSYSTEM": "1",
    }

    def run(line: str, expect: int = 0, where: str = "project", shown: bool = True) -> None:
        if shown:
            command(line)
        code = subprocess.call(line, shell=True, cwd=top / where, env=env, stdin=subprocess.DEVNULL)
        if code != expect:
            raise Unavailable("demo", f"`{line}` exited with {code}, not {expect}. See {top}.")

    stats = top / "project/stats.py"
    run("git init -q --bare -b main ../remote.git && git init -q -b main", shown=False)
    run("git commit -q --allow-empty -m Start && git remote add origin ../remote.git", shown=False)
    heading("A maintainer adopts nicely")
    run("nicely adopt --reviewers shell")
    run("git push -q origin main && git switch -qc statistics")
    heading("Two sessions write a commit each")
    stats.write_text(_FIRST)
    run("git add stats.py && nicely author shell -- git commit -qm 'Add total'")
    stats.write_text(_FIRST + _FLAWED)
    heading("The second one reviews its own work, which is denied")
    own_review = 'git commit -qam "Add mean"; nicely review shell -- reviewer --lenient'
    run("nicely author shell -- sh -c " + shlex.quote(own_review), 1)
    run("nicely finish", 1)
    heading("A fresh session runs the code, and finds a defect")
    run("nicely review shell -- reviewer", 1)
    heading("It is fixed, reviewed again, and passes")
    stats.write_text(_FIRST + _FLAWED.replace("(len(values) - 1)", "len(values)"))
    run("nicely author shell -- git commit -qam 'Divide by the count'")
    run("nicely review shell -- reviewer")
    run("nicely finish")
    run("nicely push")
    heading("CI signs off in a fresh, detached clone, from the published receipts alone")
    run("git clone -q remote.git ci && git -C ci switch -q --detach origin/statistics", where=".")
    run("nicely signoff", where="ci")
    return top / "project"
