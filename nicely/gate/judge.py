"""The one judge. It works out which round a head is, and puts that round to the rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from nicely.gate import changes, replay, rules, soundness
from nicely.gate.case import Case, Round, TrackedContest
from nicely.gate.evidence import Evidence
from nicely.gate.history import History, reaches
from nicely.gate.landings import Landing, Landings
from nicely.gate.links import with_lower_rounds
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
    lower: str | None = None
    """The only head on which a new review may rest. If that is head itself, it rests on none."""
    queue: bool = False
    """Whether head is a merge queue's commit."""
    checked_out: bool = False
    """Whether head is this clone's own copy of the target branch, so a push will land it."""
    contests: Sequence[TrackedContest] = ()
    """The contests by comment that count."""
    dirty: Sequence[str] = ()
    can_review: Callable[[str], bool] = bool
    """Tells whether there is a reviewing harness of that name."""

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


def judge_gap(history: History, commit: str, target: Target, *, run: bool = False) -> Verdict:
    """Return the verdict on just what one commit brought to trunk, for a waiver of it.

    With `run`, that includes the gaps right below it, but never a round that passed.
    """
    judge, base = Judge(history, commit, target, afresh=True), history.parents(commit)[0]
    if obstacle := judge.obstacle():
        return obstacle
    while run and not judge.is_covered(base):
        base = history.parents(base)[0]
    return judge.round_from(base)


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
    def __init__(
        self,
        history: History,
        head: str,
        target: Target,
        afresh: bool,
        above: "Judge | None" = None,
    ) -> None:
        """`above` is the judge of a later commit of the branch, whose reading is shared."""
        self._history, self._head, self._target, self._afresh = history, head, target, afresh
        self._trunk: Trunk = above._trunk if above else Trunk(history, target.trunk, head)
        self._evidence: Evidence = above._evidence if above else Evidence(history)
        self._landings = Landings(self._trunk, self._evidence, "either")
        self._not_yet_landed = Landings(self._trunk, self._evidence, "today")
        self._fork = history.merge_base(head, target.tip)

    def verdict(self) -> Verdict:
        if obstacle := self.obstacle():
            return obstacle
        assert self._fork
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
            if not (self._afresh or verdict.ok):
                verdict = self._carried(verdict)
        problems = verdict.problems
        if self._fork != self._head and not self._target.release:
            problems = [
                *soundness.policy_invalid(
                    self._trunk, self._head, self._fork, self._target.can_review
                ),
                *problems,
            ]
        return replace(
            verdict, problems=problems, notices=[*self._notices(verdict), *verdict.notices]
        )

    def round_from(self, base: str | None) -> Verdict:
        """Return the verdict on the commits after `base`."""
        history, head, target, today = self._history, self._head, self._target, self._trunk.today
        assert base and today
        standards, tree, start = today, history.tree(head), history.tree(base)
        on_target = self._fork == head
        whole_branch = not on_target and base == self._fork
        if on_target:
            commits = history.range([head], [base, self._trunk.first_boundary])
            if not target.release:
                standards = self._trunk.when_landed(base, head) or today
        else:
            commits = history.range([head], [base, target.tip] if whole_branch else [base])
        if not commits:
            return self._no_round("The round has no commits.", Remedy(Action.CHECK_AGAIN), "base")
        if whole_branch and base != target.tip:
            # Criss-cross merges leave more than one merge base.
            start = changes.common_tree(history, changes.merge_bases(history, commits))
        twins = self._landings.judging.twins(start, tree, today.policy)
        round = Round(
            base,
            head,
            tree,
            commits,
            standards,
            today.policy,
            diff=(start, tree),
            twins=[twin for twin in twins if twin != head],
            merges_into=target.tip if whole_branch else None,
            landed_as=head if on_target else None,
            named_base_counts=bool(target.base) or self._landings.named_base_counts(head, base),
        )
        case = Case(self._evidence, round, target.contests, self._afresh)
        verdict = None if self._afresh else rules.decide(case)
        # What the next review would rest on changes what a denial lists only under these settings.
        matters = today.policy.paths or today.policy.carry_approval
        if target.lower != head and (verdict is None or (matters and not verdict.counts)):
            chained = with_lower_rounds(case, self._lower, target.lower)
            verdict = rules.decide(chained) if chained else verdict
        return replace(verdict or rules.decide(case), changes_policy=self._changes_policy(base))

    def obstacle(self) -> Verdict | None:
        """Return the denial of a head that can have no round."""
        history, trunk = self._history, self._trunk
        if trunk.today is None or not trunk.policies.valid_at(trunk.tip):
            mends = (
                self._fork and self._changes_policy(self._fork) and trunk.policies.file(self._head)
            )
            if not (mends and trunk.today):
                soundness.require_valid(trunk)
            if trunk.today is None or not (mends or trunk.is_being_adopted):
                return self._no_round(f"Trunk has no {FILE}.", Remedy(Action.ADOPT))
        boundary, move = trunk.boundary, Remedy(Action.MOVE_BOUNDARY, trunk.tip)
        if not boundary:
            return self._no_round("The policy records no boundary.", move)
        adopted = trunk.policies.file(trunk.tip)
        if not (history.has(boundary) and (adopted or reaches(history, trunk.tip, boundary))):
            return self._no_round(
                f"The policy's boundary, {short(boundary)}, is not on trunk.", move
            )
        boundary = trunk.first_boundary
        if trunk.is_legacy(self._head):
            message = f"Legacy: this commit is not after the boundary, {short(boundary)}."
            return replace(self._no_round(message, Remedy(Action.START_SESSION)), legacy=True)
        if self._fork and (self._target.release or trunk.follows_boundary(self._fork)):
            return None
        message = f"This branch left trunk before the boundary, {short(boundary)}."
        return self._no_round(
            f"{message} It must start a new captured round.", Remedy(Action.REBASE)
        )

    def is_covered(self, commit: str) -> bool:
        return (
            self._trunk.is_legacy(commit)
            or self._landings.is_covered(commit)
            or not self._history.parents(commit)
        )

    def _lower(self, commit: str) -> Verdict:
        """Return the verdict on an earlier commit of the branch."""
        target = replace(self._target, lower=commit, checked_out=False)
        return Judge(self._history, commit, target, afresh=False, above=self).verdict()

    def _carried(self, denied: Verdict) -> Verdict:
        """Return the approval that head is a replay of, if the policy carries it, or the denial."""
        round, tip = denied.round, self._target.tip
        if not (round.merges_into and round.base and round.diff):
            return denied
        judging, contests = self._not_yet_landed.judging, self._target.contests
        for verdict in judging.carried(
            round.base, self._head, round.commits, contests, anyway=True
        ):
            if not (verdict.ok and verdict.counts and verdict.review):
                continue
            review = verdict.review.receipt
            if tip != round.base and not replay.would_land(
                self._evidence, review, tip, round.diff, idle=False
            ):
                continue
            if round.policy.carry_approval:
                changed = denied.changes_policy
                return replace(
                    verdict, head=self._head, carried_onto=round.base, changes_policy=changed
                )
            notice = (
                f"This is a clean replay of the approved {short(review.commit)}. With "
                f"`carry_approval = true` in {FILE}, it would pass with no new review."
            )
            return replace(denied, notices=[notice])
        return denied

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
        return self._trunk.first_boundary if legacy else base

    def _on_target(self) -> Verdict:
        """Judge a head that is on the target already."""
        candidates = []
        for landing in () if self._afresh else self._landings.candidates(self._head):
            first = landing.verdicts[0]
            decided = [first.review] if first.counts else first.waivers[-1:]
            said = next((signed.receipt.circumstances for signed in decided if signed), None)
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
        decisions = [signed.receipt for signed in self._evidence.decisions_at(self._head)]
        bases = dict.fromkeys(base for each in decisions for base in (each.base, each.start))
        reviewed = [
            self.round_from(base)
            for base in bases
            if base != self._head
            and reaches(self._history, self._head, base)
            and self._landings.is_settled(base)
        ]
        if counted := [verdict for verdict in reviewed if verdict.counts or verdict.ok]:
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
                break
        else:
            return trunk.first_boundary
        return (
            trunk.first_boundary if reaches(history, self._head, trunk.first_boundary) else commit
        )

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
        verdicts = [verdict for landing in landings for verdict in landing.verdicts]
        verdicts.sort(key=lambda verdict: verdict.exempt)  # it is exempt only if all are
        replayed = (v for landing in landings if landing.replayed for v in landing.verdicts)
        return replace(
            verdicts[0],
            head=self._head,
            waivers=[waiver for verdict in verdicts for waiver in verdict.waivers],
            beside=verdicts[1:],
            landed_from=[v.round.head for v in replayed if not v.round.exempt_landing],
            changes_policy=self._changes_policy(landings[-1].before),
        )

    def _changes_policy(self, base: str) -> bool:
        return self._trunk.policies.file(base) != self._trunk.policies.file(self._head)

    def _notices(self, verdict: Verdict) -> Iterator[str]:
        trunk = self._trunk
        if trunk.is_being_adopted:
            yield f"Trunk has no policy yet, so head's own {FILE} judges this round."
        elif not trunk.policies.valid_at(trunk.tip):
            yield f"Trunk's {FILE} is broken, so its last good version judges this round."
        elif verdict.changes_policy:
            yield f"This round changes {FILE}. Trunk's version judges it."
        for path in soundness.stray_policies(verdict.case)[:3]:
            yield (
                f"{path} has no effect: only the {FILE} at the top counts. "
                "To give a folder its own rules, use [[paths]] there."
            )
