"""Write the CI workflow that runs `nicely signoff`, and say how to make its result required."""

import json
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from nicely import harnesses
from nicely.forges import workflow_paths
from nicely.forges.base import Kind
from nicely.install import templates
from nicely.install.gitlab_pipeline import Fit
from nicely.system.errors import Unavailable

_TOKENS = {"github": "${{ github.token }}", "gitea": "${{ secrets.NICELY_TOKEN || github.token }}"}
_DOLLARS = '--budget-usd "${NICELY_BUDGET_USD:-5}"'
_PARTS = {
    "ACTIONS_SETUP": "actions-setup.yml",
    "ACTIONS_SIGNOFF": "actions-signoff.yml",
    "ACTIONS_REVIEW": "actions-review.yml",
    "INSTALL": "install.sh",
    "REVIEW": "review.sh",
}


def path(kind: Kind, root: Path) -> str:
    """Return the workflow's path under that work tree."""
    if kind == "gitlab":
        return workflow_paths.GITLAB
    # On Gitea a new folder could switch off the user's CI.
    present = (folder for folder in workflow_paths.GITEA_FOLDERS if (root / folder).is_dir())
    folder = next(present, ".gitea/workflows") if kind == "gitea" else workflow_paths.GITHUB_FOLDER
    return f"{folder}/nicely.yml"


def reviewer_in(file: Path) -> str | None:
    """Return the harness that an existing workflow reviews with."""
    text = file.read_text("utf-8-sig", "replace") if file.exists() else ""
    found = re.search(r"nicely watch (\w+) --once", text)
    return found[1] if found and found[1] in harnesses.NAMES else None


def for_actions(kind: Kind, root: Path, trunk: str, reviewer: str | None) -> dict[str, str]:
    """Return the text of each workflow file for GitHub or Gitea, by its path."""
    values = {"TRUNK": f"[{_quoted(re.sub('([+!])', _escaped, trunk))}]", "TOKEN": _TOKENS[kind]}
    texts = {path(kind, root): _workflow(kind, reviewer, values)}
    for name in ("wake", "refresh") if kind == "github" else ():
        text = _filled(templates.read(f"workflows/github-{name}.yml"), values)
        texts[f"{workflow_paths.GITHUB_FOLDER}/nicely-{name}.yml"] = text
    return texts


def for_gitlab(project: str, fit: Fit, reviewer: str | None) -> dict[str, str]:
    values = {"PROJECT": _quoted(project), "STAGE": _quoted(fit.stage)}
    rules = templates.read(f"workflows/gitlab-{fit.pipelines}.yml") if fit.pipelines else ""
    return {workflow_paths.GITLAB: _workflow("gitlab", reviewer, values) + rules}


def how_to_require(kind: Kind, branch: str, context: str) -> str:
    return {
        "github": (
            f"In Settings > Rules > Rulesets, add a branch ruleset for {branch}, turn on "
            f'"Require status checks to pass" and add {context}.'
        ),
        "gitea": (
            f"In Settings > Branches, add a protection rule for {branch}, turn on "
            f'"Enable Status Check" and add the pattern {context}. For forks to get their status '
            "at once, add a secret NICELY_TOKEN with a token that may write to the repository."
        ),
        "gitlab": (
            'In Settings > Merge requests, turn on "Pipelines must succeed": GitLab cannot '
            f"require {context} by name, so the job `nicely` is the gate."
        ),
    }[kind]


def _workflow(kind: Kind, reviewer: str | None, values: Mapping[str, str]) -> str:
    text = templates.read(f"workflows/{kind}.yml")
    if reviewer and (harness := harnesses.reviewer(reviewer)) and harness.key_variable:
        text += templates.read(f"workflows/{kind}-review.yml")
        values = {
            **values,
            "HARNESS": harness.program.command,
            "PACKAGE": harness.program.package,
            "KEY_VARIABLE": harness.key_variable,
            "LIMIT": _DOLLARS if harness.enforces_budget else "--timeout 900",
        }
    return _filled(text, values)


def _filled(text: str, values: Mapping[str, str]) -> str:
    """Replace each __NAME__. One that has a line to itself is another template, indented."""

    def fill(found: re.Match[str]) -> str:
        indent, part, name = found.groups()
        if name:
            return values[name]
        return textwrap.indent(_filled(templates.read(f"workflows/{_PARTS[part]}"), values), indent)

    return re.sub(r"(?m)^( +)__([A-Z_]+)__\n|__([A-Z_]+?)__", fill, text)


def _escaped(found: re.Match[str]) -> str:
    return f"\\{found[0]}"


def _quoted(value: str) -> str:
    """Return the value as JSON, which is also YAML."""
    if "$" in value or not value.isprintable():  # every forge expands `$`, whatever the quoting
        raise Unavailable("workflow", f"{value!r} cannot be written safely into a workflow.")
    return json.dumps(value, ensure_ascii=False)
