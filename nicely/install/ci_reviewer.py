"""The key with which CI reviews: made once, enrolled as review-only, and handed to the user."""

import hashlib

from tomlkit import TOMLDocument

from nicely import harnesses
from nicely.forges.base import Kind
from nicely.gate import policy
from nicely.install import trust
from nicely.store import signing
from nicely.system import home, secrets
from nicely.system.errors import UsageError

NAME = "ci"
_WHERE: dict[Kind, str] = {
    "github": "as secrets of an environment nicely-review that only trunk may use (or, on a plan "
    "without environments, of the repository)",
    "gitea": "as secrets in Settings > Actions",
    "gitlab": "as protected CI/CD variables, beside NICELY_TOKEN (Developer, scope api), and add a "
    "pipeline schedule on trunk",
}


def enrolled(before: bytes, name: str, kind: Kind, project: str, notices: list[str]) -> bytes:
    """Return the policy with CI's key in it, and with that harness allowed to review."""
    # The others work with many providers, so no one variable is their login.
    able = {n: h for n in harnesses.NAMES if (h := harnesses.reviewer(n)) and h.key_variable}
    if not (harness := able.get(name)):
        raise UsageError("author-only", f"--ci-reviewer takes one of {', '.join(able)}.")
    current = policy.parse(before, "here")
    # Among the tokens, which no reviewer may read.
    file = (
        home.path(secrets.TOKENS_FOLDER)
        / f"ci-key-{hashlib.sha256(project.encode()).hexdigest()[:12]}"
    )

    def change(document: TOMLDocument) -> None:
        if name not in current.harnesses:
            document["harnesses"] = [*current.harnesses, name]
        if NAME not in current.reviewers:
            trust.enrol(document, NAME, signing.kept_in(file).key, "review_only")

    key = f"the key enrolled as `{NAME}`" if NAME in current.reviewers else f"the file {file}"
    limit = (
        "A review may cost $5, or what the variable NICELY_BUDGET_USD says."
        if harness.enforces_budget
        else f"As {name} has no limit in dollars, a review may take 15 minutes."
    )
    notices.append(
        f"For CI to review, store {harness.key_variable} and NICELY_SIGNING_KEY {_WHERE[kind]}. "
        f"NICELY_SIGNING_KEY holds {key}; keep no other copy. {limit}"
    )
    unchanged = name in current.harnesses and NAME in current.reviewers
    return before if unchanged else trust.edited(before, change)
