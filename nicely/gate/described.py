"""Judging a round from what a review or a waiver says of it, since its commits may be gone."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from nicely.gate import changes, index, paths, replay
from nicely.gate.case import Case, Round, TrackedContest
from nicely.gate.evidence import Evidence
from nicely.gate.history import reaches
from nicely.gate.policy import Policy
from nicely.gate.replay import Decided, TreeSource
from nicely.gate.rules import decide
from nicely.gate.standards import Standards
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Verdict
from nicely.receipts.types import Decision, Review


class Described(NamedTuple):
    """A round as a decision describes it. The rules then hold its reviews to that description."""

    base: str
    head: str
    tree: str
    commits: tuple[str, ...]

    @classmethod
    def by(cls, change: Decided) -> "Described":
        said = change.by
        return cls(
            change.base, said.commit, said.tree, tuple(said.commits_after(change.base) or ())
        )


def same_round(change: Decided) -> object:
    """Return a value that is equal for decisions on one round, in whatever order they list it."""
    described = Described.by(change)
    return described[:3], frozenset(described.commits)


class Judging:
    """Judges described rounds by the policy that was in force when they landed.

    With `either`, today's policy may pass a round too. `today` is for commits that are not on the
    target yet.
    """

    def __init__(
        self, trunk: Trunk, evidence: Evidence, policy: Literal["then", "either", "today"]
    ) -> None:
        self._trunk, self._history, self._evidence = trunk, trunk.history, evidence
        self._policy = policy

    def verdict(
        self,
        described: Described,
        before: str,
        commit: str,
        replaying: Sequence[Decision] | None = None,
        same_change: Sequence[Decision] = (),
        copies: Sequence[str] = (),
        *,
        named_base_counts: bool = False,
        comments: Sequence[TrackedContest] = (),
        anyway: bool = False,
    ) -> Verdict | None:
        """Judge a round whose change leads from `before` to `commit`, if any policy applies.

        With `copies`, a policy applies only if it carries approvals, or if that is asked `anyway`.
        """
        diff, verdict = (self._history.tree(before), self._history.tree(commit)), None
        if copies and not self._may_be_a_replay(copies, replaying or ()):
            return None
        replays = {each.commit for each in same_change}
        for standards, policy in self._policies(before, commit, described.head):
            if copies and not (policy.carry_approval or anyway):
                continue
            twins = {*_heads(same_change, policy), *self.twins(*diff, policy)} - {described.head}
            decided = set(replays if policy.carry_approval or anyway else ())
            decided.update(self._own_twins(described, policy) if before != described.base else ())
            round = Round(
                *described,
                standards,
                policy,
                diff=diff,
                twins=sorted(twins),
                landed_as=None if self._policy == "today" else commit,
                replaying=replaying,
                named_base_counts=named_base_counts,
                copies=copies,
                decided_copies=sorted(decided - {described.head}),
                landed_commits=self._history.range([commit], [before])
                if policy.exempts_paths
                else (),
            )
            if (verdict := decide(Case(self._evidence, round, comments))).ok:
                break
        return verdict

    def carried(
        self,
        base: str,
        head: str,
        copies: Sequence[str],
        comments: Sequence[TrackedContest] = (),
        *,
        anyway: bool = False,
    ) -> Iterator[Verdict]:
        """Yield the verdict on each reviewed round whose replay on `base` gives head's tree."""
        history, result = self._history, self._history.tree(head)
        matches: dict[object, list[Decided]] = {}
        for signed in self._evidence.indexed(index.change_key(history, history.tree(base), result)):
            for change in replay.decided_changes(
                self._evidence, signed.receipt, base, landed=False
            ):
                if replay.replay(history, change, base, result, TreeSource.CARRIED_BACK):
                    matches.setdefault(same_round(change), []).append(change)
                    break
        # Every review of this same change is heard, so an old approval cannot outrank a block.
        heard = [change.by for found in matches.values() for change in found]
        for found in matches.values():
            described, replaying = Described.by(found[0]), [change.by for change in found]
            if described.head != head:
                verdict = self.verdict(
                    described,
                    base,
                    head,
                    replaying,
                    heard,
                    copies,
                    comments=comments,
                    anyway=anyway,
                )
                yield from filter(None, [verdict])

    def exempt(self, described: Described) -> Verdict | None:
        """Return the verdict on commits of trunk, if all that they touch needs no review."""
        diff = self._history.tree(described.base), described.tree
        landed_as = None if self._policy == "today" else described.head
        for standards, policy in self._policies(described.base, described.head, None):
            if paths.are_exempt(self._history, policy, diff, described.commits):
                twins = self.twins(*diff, policy)
                round = Round(
                    *described, standards, policy, diff, twins, None, landed_as, exempt_landing=True
                )
                return decide(Case(self._evidence, round))
        return None

    def any_policy(
        self, before: str, commit: str, setting: Literal["carry_approval", "exempts_paths"]
    ) -> bool:
        """Return whether any policy that may judge this landing has that setting on."""
        return any(getattr(policy, setting) for _, policy in self._policies(before, commit, None))

    def twins(self, start: str, tree: str, policy: Policy) -> list[str]:
        """Return the blocked heads that go from the very same files to the very same files."""
        listed = self._evidence.indexed(index.twin_key(start, tree))
        return _heads([signed.receipt for signed in listed], policy)

    def _own_twins(self, described: Described, policy: Policy) -> list[str]:
        """Return the twins that it had as a branch. A waiver on one of them still counts."""
        known = self._history.has(described.base)
        return (
            self.twins(self._history.tree(described.base), described.tree, policy) if known else []
        )

    def _may_be_a_replay(self, copies: Sequence[str], replaying: Sequence[Decision]) -> bool:
        """A replay has no more steps than were reviewed, as one may hide what the next undoes."""
        history, most = self._history, max((len(d.commits) for d in replaying), default=0)

        def is_a_step(commit: str) -> bool:
            if (parents := history.parents(commit))[1:]:
                return not changes.is_clean_merge(history, commit)
            return history.tree(commit) != history.tree(parents[0])

        return all(map(history.parents, copies)) and sum(map(is_a_step, copies)) <= most

    def _policies(
        self, before: str, commit: str, head: str | None
    ) -> Iterator[tuple[Standards, Policy]]:
        """Yield what a landed round may be held to, and the policy that says who may decide."""
        trunk, today = self._trunk, self._trunk.today
        then = None if self._policy == "today" else trunk.when_landed(before, commit)
        if then:
            earlier = trunk.in_force(before) or then
            yield then, earlier.policy
            if earlier != then:  # a branch that mended a missing context document
                yield earlier, earlier.policy
            # A gap is closed under the policy of its own time, by a key that may be enrolled since.
            for signed in self._evidence.decisions_at(commit) if head == commit else ():
                said = signed.receipt.circumstances
                if said and said.late and self._lies_between(commit, said.target):
                    later = trunk.in_force(said.target)
                    yield from [(then, later.policy)] if later and later != earlier else ()
        if today and self._policy != "then" and today != then:
            if then and head:
                yield then, today.policy  # a review made since, by a key enrolled since
            if head or not then or not reaches(self._history, trunk.tip, commit):
                yield today, today.policy  # a round that landed on a release branch

    def _lies_between(self, commit: str, later: str) -> bool:
        history = self._history
        return reaches(history, later, commit) and reaches(history, self._trunk.tip, later)


def _heads(decisions: Sequence[Decision], policy: Policy) -> list[str]:
    """Return the heads at which the reviews among these may have left a finding open."""
    enrolled = (d for d in decisions if isinstance(d, Review) and d.key in policy.keys)
    return sorted({r.commit for r in enrolled if r.blocks or r.version == 1})
