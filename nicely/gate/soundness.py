"""Whether a branch would leave trunk with a policy under which later branches can pass."""

import re
from collections.abc import Callable, Iterator

from nicely.gate import changes
from nicely.gate.case import Case
from nicely.gate.history import reaches
from nicely.gate.policy import EDIT, FILE
from nicely.gate.standards import Standards
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Action, Problem, Remedy
from nicely.system import limits
from nicely.system.errors import Unavailable
from nicely.system.text import short


def require_valid(trunk: Trunk) -> None:
    """Raise the reason why trunk's policy cannot be read, if it cannot."""
    try:
        trunk.policies.at(trunk.tip)
    except Unavailable as error:
        if error.code == "bad-policy":
            mend = "a branch" if trunk.today else "a direct push"
            error.message += f" Nothing else can pass until {mend} mends it."
            error.fix = EDIT
        raise


def stray_policies(case: Case) -> list[str]:
    """Return the policy files in the folders that a round changes. Nothing reads them."""
    paths = [change.path for change in case.changes]
    folders = {path[: slash.end()] for path in paths for slash in re.finditer("/", path)}
    tree = case.round.diff[1] if case.round.diff else ""
    return sorted(folder + FILE for folder in folders if case.history.file(tree, folder + FILE))


def policy_invalid(
    trunk: Trunk, head: str, fork: str, can_review: Callable[[str], bool]
) -> Iterator[Problem]:
    """Yield what would be wrong with trunk's policy once head is merged."""
    history, policies, today = trunk.history, trunk.policies, trunk.today
    assert today
    touched = [
        p for p in (FILE, *today.documents) if policies.file(fork, p) != policies.file(head, p)
    ]
    if not (touched or today.missing):
        return
    merged = changes.merged_tree(history, trunk.tip, head) or history.tree(head)
    try:
        proposed = policies.in_tree(merged, "as this branch would leave it")
    except Unavailable as error:
        if error.code != "bad-policy":
            raise
        faults = [("policy", error.message)]
    else:
        faults = list(_faults(trunk, proposed, edited=FILE in touched))
        if proposed and FILE in touched and not any(map(can_review, proposed.policy.harnesses)):
            faults.append(("harnesses", f"Nothing under `harnesses` in {FILE} can review."))
    for field, message in faults:
        yield Problem("policy-invalid", field, head, message, Remedy(Action.EDIT_POLICY))


def _faults(trunk: Trunk, proposed: Standards | None, *, edited: bool) -> Iterator[tuple[str, str]]:
    if proposed is None:
        yield "policy", f"This branch deletes {FILE}, after which no branch could pass."
        return
    for path, file in proposed.documents.items():
        mend = f"Restore it, or take it out of `context` in {FILE}."
        if file is None:
            yield "context", f"Trunk would lack the context document {path}. {mend}"
        elif trunk.history.content(file, limits.CONTEXT_DOCUMENT) is None:
            most = limits.show(limits.CONTEXT_DOCUMENT)
            yield "context", f"The context document {path} would be over {most}. {mend}"
    if not edited:
        return
    policy = proposed.policy
    if not policy.boundary:
        yield "boundary", f"{FILE} would record no boundary."
    elif policy.boundary != trunk.boundary and not reaches(
        trunk.history, trunk.tip, policy.boundary
    ):
        yield "boundary", f"The new boundary, {short(policy.boundary)}, is not on trunk."
    if not policy.approving_keys:
        kind = "review-only key, which `distinct_keys` needs" if policy.keys else "key"
        yield "reviewers", f"{FILE} would list no {kind}, so no review could count."
    for name in sorted({name for entry in policy.paths for name in entry.owners}):
        if name not in policy.reviewers:
            yield "paths", f"The owner `{name}` is not a name under [reviewers] in {FILE}."
