"""Steps that tests of the gate share: landing a branch, following a fix, reading a request."""

import json
import shlex

LANDINGS = {
    "merge": "git merge -q --no-ff {0}",
    "squash": "git merge -q --squash {0}; git commit -qm 'Land {0}'",
    "rebase": "GIT_COMMITTER_NAME=Forge git cherry-pick "
    "$(git rev-list --reverse --no-merges --cherry-pick --right-only main...{0})",
    "fast-forward": "git merge -q --ff-only {0}",
}


def land(work, branch, how, push=True):
    """Land a branch on `main` by hand, and stay on `main`."""
    work.sh(f"git switch -q main; {LANDINGS[how].format(branch)}{'; git push -q' * push}")


def gaps(clone):
    return [gap["commit"] for gap in clone.nicely("audit --json", code=None).json["gaps"]]


def fix_for(denial, rule):
    """Return the arguments of the `nicely` command that a denial gives as the fix for a rule."""
    fixes = [problem["fix"] for problem in denial.json["problems"] if problem["rule"] == rule]
    assert fixes, denial.text
    return fixes[0].removeprefix("nicely ")


def shown(work, reviewer="", options="", code=0):
    """Review head, and return the command's result, the reviewer's request and its diff."""
    log, diff = work.path.parent / "request.jsonl", work.path.parent / "shown.diff"
    log.unlink(missing_ok=True)
    keep = shlex.join(["--log", str(log), "--diff", str(diff)])
    ran = work.review(f"{keep} {reviewer}", options, code)
    return ran, json.loads(log.read_text()), diff.read_text(errors="replace")
