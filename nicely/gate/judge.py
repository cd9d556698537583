"""The one judge. It works out which round a head is, and puts that round to the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nicely.gate import changes, rules
from nicely.gate.case import Case, Round, TrackedContest
from nicely.gate.evidence import Evidence
from nicely.gate.history import History, reaches
from nicely.gate.landings import Landing, Landings
from nicely.gate.policy import FILE, Policy
from nicely.gate.standards import Standards
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Action, Problem, Remedy, Verdict
from nicely.system.errors import UsageError
from nicely.system.text import short


@dataclass(frozen=True)
class Target:
    """What a head is judged against."""

    trunk: str
    release: str | None = None
    """The tip of the release branch that the round is for, if the policy lists one."""
    base: str | None = None
    """The commit that `--base` named."""
    queue: bool = False
    """Whether head is a merge queue's commit."""
    checked_out: bool = False
    """Whether head is this clone's own copy of the target branch, so a push will land it."""
    contests: Sequence[TrackedContest] = ()
    """The contests by comment that count."""
    dirty: Sequence[str] = ()

    @property
    def tip(self) -> str:
        return self.release or self.trunk


def judge(history: History, head: str, target: Target, *, afresh: bool = False) -> Verdict:
    """Return the verdict on a branch, a trunk commit, a landing or a merge queue's commit.

    With `afresh`, it is the verdict on the round that a new review of head would cover, and its
    open findings are those that the reviewer must be asked about.
    """
    verdict = Judge(history, head, target, afresh).verdict()
    return replace(verdict, problems=[*rules.worktree(head, target.dirty), *verdict.problems])


def judge_part(history: History, head: str, target: Target, base: str) -> Verdict:
    """Return the verdict on the commits after any base, for a review that is only advisory."""
    return Judge(history, head, target, afresh=True).round_from(base)


def merged_for_testing(history: History, head: str, target: Target) -> str | None:
    """Return the real head, if `head` is the merge of it into the target that CI made to test."""
    parents = history.parents(head)
    if len(parents) != 2 or Evidence(history).note(head).entries:
        return None
    on_target = [reaches(history, target.tip, parent) for parent in parents]
    return (
        parents[1] if on_target == [True, False] and changes.is_clean_merge(history, head) else None
    )


class Judge:
    def __init__(self, history: History, head: str, target: Target, afresh: bool) -> None:
        self._history, self._head, self._target, self._afresh = history, head, target, afresh
        self._trunk = Trunk(history, target.trunk, head)
        self._evidence = Evidence(history)
        self._landings = Landings(self._trunk, self._evidence, "either")
        self._not_yet_landed = Landings(self._trunk, self._evidence, "today")
        self._fork = history.merge_base(head, target.tip)

    def verdict(self) -> Verdict:
        if obstacle := self.obstacle():
            return obstacle
        if self._target.base:
            verdict = self.round_from(self._named_base(self._target.base))
        elif self._fork == self._head:
            verdict = self._on_target()
        elif self._target.queue:
            verdict = self._in_queue()
        else:
            verdict = self.round_from(self._fork)
            if self._target.checked_out and (self._afresh or not verdict.ok):
                verdict = self._before_the_push() or verdict
        return replace(verdict, notices=self._notices(verdict))

    def round_from(self, base: str | None) -> Verdict:
        """Return the verdict on the commits after `base`."""
        history, head, target, today = self._history, self._head, self._target, self._trunk.today
        assert base and today
        standards, tree, start = today, history.tree(head), history.tree(base)
        on_target = self._fork == head
        whole_branch = not on_target and base == self._fork
        if on_target:
            commits = history.range([head], [base, self._trunk.boundary])
            if not target.release:
                standards = self._trunk.policies.when_landed(base, head) or today
        else:
            commits = history.range([head], [base, target.tip] if whole_branch else [base])
        if not commits:
            return self._no_round("The round has no commits.", Remedy(Action.CHECK_AGAIN), "base")
        if whole_branch and base != target.tip:
            # Criss-cross merges leave more than one merge base.
            start = changes.common_tree(history, changes.merge_bases(history, commits))
        round = Round(
            base,
            head,
            tree,
            commits,
            standards,
            today.policy,
            diff=(start, tree),
            twins=[h for h in self._landings.twins(start, tree, today.policy) if h != head],
            merges_into=target.tip if whole_branch else None,
            landed_as=head if on_target else None,
            named_base_counts=bool(target.base) or self._landings.named_base_counts(head, base),
        )
        verdict = rules.decide(Case(self._evidence, round, target.contests, self._afresh))
        return replace(verdict, changes_policy=self._changes_policy(base))

    def obstacle(self) -> Verdict | None:
        """Return the denial of a head that can have no round."""
        history, trunk = self._history, self._trunk
        if trunk.today is None:
            return self._no_round(f"Trunk has no {FILE}.", Remedy(Action.ADOPT))
        boundary, move = trunk.boundary, Remedy(Action.MOVE_BOUNDARY, trunk.tip)
        if not boundary:
            return self._no_round("The policy records no boundary.", move)
        adopted = trunk.policies.file(trunk.tip)
        if not (history.has(boundary) and (adopted or reaches(history, trunk.tip, boundary))):
            return self._no_round(
                f"The policy's boundary, {short(boundary)}, is not on trunk.", move
            )
        if trunk.is_legacy(self._head):
            message = f"Legacy: this commit is not after the boundary, {short(boundary)}."
            return replace(self._no_round(message, Remedy(Action.START_SESSION)), legacy=True)
        if self._fork and (self._target.release or trunk.follows_boundary(self._fork)):
            return None
        message = f"This branch left trunk before the boundary, {short(boundary)}."
        return self._no_round(
            f"{message} It must start a new captured round.", Remedy(Action.REBASE)
        )

    def _no_round(self, message: str, remedy: Remedy, field: str = "boundary") -> Verdict:
        head, standards = self._head, self._trunk.today or Standards(Policy(), {})
        round = Round(None, head, self._history.tree(head), [], standards, standards.policy)
        problem = Problem("boundary", field, head, message, remedy)
        return Verdict(head, Case(self._evidence, round), [problem])

    def _named_base(self, named: str) -> str:
        base = self._history.merge_base(self._head, named)
        if base is None or not reaches(self._history, self._target.tip, base):
            message = f"--base must name a commit on trunk, and {short(named)} is not one."
            raise UsageError("base", message, "nicely finish")
        legacy = not self._target.release and self._trunk.is_legacy(base)
        return self._trunk.boundary if legacy else base

    def _on_target(self) -> Verdict:
        """Judge a head that is on the target already."""
        candidates = []
        for landing in () if self._afresh else self._landings.candidates(self._head):
            review = landing.verdicts[0].review
            said = review and review.receipt.circumstances
            # What passed as a branch passes now, whatever lies below it.
            if landing.ok and landing.replayed:
                return self._landed([landing])
            if (
                landing.ok
                and said
                and not said.late
                and (own := self.round_from(landing.before)).ok
            ):
                return own
            candidates.append(landing)
        # A review made on the target must start at a settled commit.
        bases = dict.fromkeys(s.receipt.base for s in self._evidence.reviews_at(self._head))
        reviewed = [
            self.round_from(base)
            for base in bases
            if base != self._head
            and reaches(self._history, self._head, base)
            and self._landings.is_settled(base)
        ]
        if counted := [verdict for verdict in reviewed if verdict.counts]:
            return max(counted, key=lambda verdict: verdict.ok)
        for landing in candidates:
            if removed := landing.verdicts[0].problem("receipt-removed"):
                return replace(self._landed([landing]), problems=[removed])
        return self.round_from(self._nearest_settled())

    def _nearest_settled(self) -> str:
        history, trunk = self._history, self._trunk
        commit = self._head
        while parents := history.parents(commit):
            commit = parents[0]
            if self._landings.is_settled(commit):
                return commit
            if trunk.is_legacy(commit):
                return trunk.boundary if reaches(history, self._head, trunk.boundary) else commit
        return trunk.boundary

    def _in_queue(self) -> Verdict:
        """Judge a merge queue's commit: each step up from the target must land a passing round."""
        steps, stuck = self._steps(self._head)
        if stuck is None:
            return self._landed(steps)
        if failing := next(self._not_yet_landed.candidates(stuck), None):
            return replace(failing.verdicts[0], head=self._head)
        if len(parents := self._history.parents(stuck)) == 2:
            denied = judge(self._history, parents[1], replace(self._target, queue=False))
            if not denied.ok:
                return replace(denied, head=self._head)
        return self.round_from(self._fork)

    def _before_the_push(self) -> Verdict | None:
        """Judge a clone's copy of the target branch, if rounds have been landed on it here."""
        commit = self._head
        while not reaches(self._history, self._target.tip, commit):
            steps, stuck = self._steps(commit)
            if stuck is None and commit == self._head:
                if not self._afresh and any(step.replayed for step in steps):
                    return self._landed(steps)
            elif stuck is None and steps[0].replayed:
                return self.round_from(commit)
            if not (parents := self._history.parents(stuck or commit)):
                break
            commit = parents[0]
        return None

    def _steps(self, commit: str) -> tuple[list[Landing], str | None]:
        """Return the passing landings from a commit down to the target, and where they ran out."""
        steps: list[Landing] = []
        while not reaches(self._history, self._target.tip, commit):
            if (landing := self._not_yet_landed.find(commit)) is None:
                return steps, commit
            steps.append(landing)
            commit = landing.before
        return steps, None

    def _landed(self, landings: Sequence[Landing]) -> Verdict:
        heads = [v.round.head for landing in landings if landing.replayed for v in landing.verdicts]
        changed = self._changes_policy(landings[-1].before)
        return replace(
            landings[0].verdicts[0], head=self._head, landed_from=heads, changes_policy=changed
        )

    def _changes_policy(self, base: str) -> bool:
        return self._trunk.policies.file(base) != self._trunk.policies.file(self._head)

    def _notices(self, verdict: Verdict) -> list[str]:
        policies = self._trunk.policies
        if not policies.file(self._trunk.tip):
            return [f"Trunk has no policy yet, so head's own {FILE} judges this round."]
        notices = []
        if verdict.changes_policy:
            notices.append(f"This round changes {FILE}. Trunk's version judges it.")
        if verdict.round.commits and policies.file(self._head):
            proposed = policies.valid_at(self._head)
            if proposed is None:
                notices.append(f"Head's {FILE} is not valid. Once it lands, no check can run.")
            elif proposed.missing:
                lacking = f"Head lacks {proposed.missing[0]}, which its {FILE} lists as context."
                notices.append(f"{lacking} While trunk does, no review counts.")
        return notices
