"""`nicely status`: where each local branch and worktree stands, by what this clone has."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from nicely.check.report import check
from nicely.check.snapshot import Question, Snapshot
from nicely.check.spend import Spend
from nicely.gate import rules
from nicely.gate.history import reaches
from nicely.gate.judge import judge
from nicely.gate.standards import Policies
from nicely.gate.verdict import CLAIM, Verdict
from nicely.git.repo import ZERO, Repo

State = Literal[
    "unreviewed", "reviewing", "blocked", "approved", "carried", "waived", "exempt", "landed"
]


class Place(NamedTuple):
    """A branch, or a worktree that is on none."""

    branch: str | None
    head: str
    worktree: Path | None


class Standing(NamedTuple):
    place: Place
    state: State
    verdict: Verdict | None = None
    """None where trunk has all of it."""
    is_pushed: bool = True

    @property
    def spend(self) -> Spend:
        """What all the reviews of it have cost, those of its earlier versions too."""
        return Spend.on(
            signed.receipt for signed in (self.verdict.case.reviews if self.verdict else ())
        )


def standings(frozen: Snapshot, being_reviewed: Collection[str]) -> list[Standing]:
    history, remote, found = frozen.history, frozen.host.remote, []
    pushed = set(remote.tips(ask=False)) if remote else None
    for place in places(frozen.repo):
        verdict = (
            None if reaches(history, frozen.target.trunk, place.head) else _verdict(frozen, place)
        )
        if verdict is None or _has_landed(frozen, verdict):
            found.append(Standing(place, "landed"))
        else:
            state = "reviewing" if place.head in being_reviewed else _state(verdict)
            found.append(Standing(place, state, verdict, pushed is None or place.head in pushed))
    return found


def places(repo: Repo) -> Iterator[Place]:
    """Yield each branch, the latest first, and then each detached worktree."""
    fields = repo.run("worktree", "list", "--porcelain", "-z").split("\0\0")
    trees = [dict(line.partition(" ")[::2] for line in each.split("\0")) for each in fields]
    trees = [tree for tree in trees if tree.get("HEAD", ZERO) != ZERO and "prunable" not in tree]
    holding = {tree.get("branch"): Path(tree["worktree"]) for tree in trees}
    listing = ("--sort=-committerdate", "--format=%(objectname) %(refname)", "refs/heads")
    for line in filter(None, repo.run("for-each-ref", *listing).split("\n")):
        head, _, ref = line.partition(" ")
        yield Place(ref.removeprefix("refs/heads/"), head, holding.get(ref))
    yield from (Place(None, t["HEAD"], Path(t["worktree"])) for t in trees if "branch" not in t)


def _verdict(frozen: Snapshot, place: Place) -> Verdict:
    host, name = frozen.host, place.branch
    today = Policies(frozen.history).in_force(frozen.target.trunk)
    if name and today and today.policy.lists_branch(name):
        return check(host, Question(place.head, target=name, offline=True)).verdict
    is_trunk = bool(name and host.remote and name == host.trunk_branch)
    return judge(
        frozen.history, place.head, replace(frozen.target, release=None, checked_out=is_trunk)
    )


def _has_landed(frozen: Snapshot, verdict: Verdict) -> bool:
    """Return whether trunk has all that it changes, as after a squash or a rebase by the forge."""
    history, round, changed = frozen.history, verdict.round, verdict.case.changes
    if round.landed_as and verdict.ok:
        return True
    trunk = history.tree(frozen.target.trunk)
    now = [history.file(trunk, change.path) for change in changed]
    if not (round.diff and now) or any(f == c.old for f, c in zip(now, changed, strict=True)):
        return False
    return history.merge(round.diff[0], trunk, round.diff[1]) == trunk


def _state(verdict: Verdict) -> State:
    if not verdict.ok:
        only_lacks_review = verdict.problem(*rules.REVIEW_RULES) and not verdict.open_findings
        return "unreviewed" if only_lacks_review else "blocked"
    if verdict.claim != CLAIM:
        return "waived" if verdict.waivers else "exempt"
    return "carried" if verdict.carried_onto else "approved"
