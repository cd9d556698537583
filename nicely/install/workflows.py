"""Write the CI workflow that runs `nicely signoff`, and say how to make its result required."""

import json
import re
from importlib import resources
from pathlib import Path

from nicely.forges.base import Kind
from nicely.system.errors import Unavailable

PATHS: dict[Kind, str] = {
    "github": ".github/workflows/nicely.yml",
    "gitea": ".gitea/workflows/nicely.yml",
    "gitlab": ".gitlab/nicely.yml",
}


def workflow(kind: Kind, requirement: str, branches: list[str], root: Path) -> tuple[str, str]:
    """Return the workflow's path under work tree `root`, and its text. Trunk is `branches[0]`."""
    for value in (requirement, *branches):
        # Every forge expands `$`, whatever the quoting.
        if "$" in value or not value.isprintable() or not value or value.startswith("-"):
            raise Unavailable("workflow", f"{value!r} cannot be written safely into a workflow.")
    # A policy's wildcards become the widest that the forge has. A job too many does no harm.
    pieces = [re.split(r"(?:[*?]|\[.+?\])+", branch) for branch in branches]
    patterns = [re.sub(r"[+!]", r"\\\g<0>", "**".join(literal)) for literal in pieces]
    targets = (f"$CI_MERGE_REQUEST_TARGET_BRANCH_NAME {_gitlab_test(each)}" for each in pieces)
    values = {
        "REQUIREMENT": requirement,
        "TRUNK_REF": f"refs/heads/{branches[0]}",
        "TRUNK_PATTERN": patterns[:1],
        "TARGET_PATTERNS": patterns,
        "IF_TARGET": " || ".join(targets),
        "IF_TRUNK": f"$CI_COMMIT_BRANCH == {_quoted(branches[0])}",
    }
    template = resources.files("nicely.install") / "templates" / "workflows" / f"{kind}.yml"
    text = template.read_text(encoding="utf-8")
    return _path(kind, root), re.sub(r"__([A-Z_]+)__", lambda name: _quoted(values[name[1]]), text)


def how_to_require(kind: Kind, branch: str, context: str) -> str:
    return {
        "github": (
            f"In Settings > Rules > Rulesets, add a branch ruleset for {branch}, turn on "
            f'"Require status checks to pass" and add {context}.'
        ),
        "gitea": (
            f"In Settings > Branches, add a protection rule for {branch}, turn on "
            f'"Enable Status Check" and add the pattern {context}.'
        ),
        "gitlab": (
            f"Add `include: [{{local: {PATHS['gitlab']}}}]` to .gitlab-ci.yml on {branch}, and a "
            "masked CI/CD variable NICELY_TOKEN that holds a project access token (Developer, "
            'scope api). In Settings > Merge requests, turn on "Pipelines must succeed": GitLab '
            f"cannot require {context} by name, so the job is the gate."
        ),
    }[kind]


def _path(kind: Kind, root: Path) -> str:
    if kind == "gitea":
        # Only the first of these that exists is read, so a new one would switch off the user's CI.
        for folder in (".forgejo/workflows", ".gitea/workflows", ".github/workflows"):
            if (root / folder).is_dir():
                return f"{folder}/nicely.yml"
    return PATHS[kind]


def _gitlab_test(literals: list[str]) -> str:
    if len(literals) == 1:
        return f"== {_quoted(literals[0])}"
    pattern = ".*".join(map(re.escape, literals)).replace("/", r"\/")
    return f"=~ /^{pattern}$/"


def _quoted(value: object) -> str:
    """Return the value as JSON, which is also YAML."""
    return json.dumps(value, ensure_ascii=False)
