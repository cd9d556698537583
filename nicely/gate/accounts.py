"""Accounting for commits: each is legacy, the adoption, covered by a passing round, or a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from nicely.gate import soundness
from nicely.gate.evidence import Evidence
from nicely.gate.history import History
from nicely.gate.judge import Target, judge
from nicely.gate.landings import Landing, Landings
from nicely.gate.policy import FILE
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import CLAIM, Verdict
from nicely.receipts import lines
from nicely.system.errors import Denied
from nicely.system.text import short

Covered = Literal["reviewed", "landed", "carried", "waived", "exempt", "adoption"]
State = Covered | Literal["gap", "legacy", "unreviewed", "blocked"]
_BATCH = 2000
_LATER_ROUNDS_TRIED = 3
_LATER_COMMITS_TRIED = 10_000


@dataclass(frozen=True)
class Account:
    state: State
    commits: Sequence[str]
    verdicts: Sequence[Verdict] = ()
    """The passing rounds that account for them."""
    replayed: bool = False
    """Whether they are a merge, a squash or a copy of those rounds, and not their own commits."""


class Accounts:
    """Answers for `audit` and `log`, with the landings that the judge uses for a trunk commit."""

    def __init__(self, history: History, head: str | None, target: Target) -> None:
        self._history, self._target = history, target
        self.evidence = Evidence(history)
        self.trunk = Trunk(history, target.trunk, head)
        self._landings = Landings(self.trunk, self.evidence, "then")
        self._found: dict[str, Landing | None] = {}
        if self.trunk.today is None:
            soundness.require_valid(self.trunk)
        if not (boundary := self.trunk.boundary):
            raise Denied("boundary", f"Trunk has no {FILE} with a boundary.", "nicely adopt")
        if not history.has(boundary):
            message = f"The policy's boundary, {short(boundary)}, is not on trunk."
            raise Denied("boundary", message, f"nicely adopt --boundary {target.trunk}")

    def walk(self, commits: Sequence[str]) -> Iterator[Account]:
        """Account for trunk commits, which are given children first."""
        left = set(commits)
        for start in range(0, len(commits), _BATCH):
            batch = commits[start : start + _BATCH]
            self.evidence.forget()
            self.evidence.load(commit for commit in batch if commit in left)
            for commit in batch:
                if commit in left:
                    for account in self._accounts(commit, self._landings.find(commit)):
                        if mine := [c for c in account.commits if c in left]:
                            left.difference_update(mine)
                            yield replace(account, commits=mine)

    def locate(self, commits: Sequence[str], head: str | None) -> dict[str, Account]:
        """Account for a few commits, which are given oldest first. Any off trunk lead to `head`."""
        history, trunk = self._history, self.trunk
        found = {c: Account("legacy", [c]) for c in commits if trunk.is_legacy(c)}
        if not (wanted := [commit for commit in commits if commit not in found]):
            return found
        order = history.range([trunk.tip], history.parents(wanted[0]), long=True)
        if elsewhere := set(wanted).difference(order):
            off_trunk = elsewhere.intersection(history.range([*elsewhere], [trunk.tip], long=True))
            found |= self._off_trunk(off_trunk, head)
            if elsewhere != off_trunk:  # the first was not the oldest after all
                order = history.range([trunk.tip], [trunk.first_boundary], long=True)
        missing = set(wanted)
        for start, commit in enumerate(order):
            if commit in missing:
                found[commit] = self._on_trunk(commit, order[start : start + _LATER_COMMITS_TRIED])
        return found

    def denial(self, commit: str) -> Verdict | None:
        """Return the verdict on a round that a gap ends or landed, although it did not pass."""
        return next((landing.verdicts[0] for landing in self._landings.candidates(commit)), None)

    def why_a_gap(self, commit: str) -> str:
        if verdict := self.denial(commit):
            broken = ", ".join(dict.fromkeys(problem.rule for problem in verdict.problems))
            return f"The round of {short(verdict.head)} did not pass: {broken}."
        if self.evidence.note(commit).is_recorded:
            return "Recorded, but no passing round covers it."
        return "No receipt, and no reviewed round gives this tree."

    def _accounts(self, commit: str, landing: Landing | None) -> Iterator[Account]:
        if landing is None:
            yield Account("adoption" if self.trunk.is_adoption(commit) else "gap", [commit])
            return
        first = landing.verdicts[0]
        own = {*first.round.commits, *first.round.copies}
        if landing.replayed and (made := [c for c in landing.commits if c not in own]):
            yield Account(_state(landing.verdicts, "landed"), made, landing.verdicts, replayed=True)
        for verdict in landing.verdicts:  # a merge also brings the round's own commits
            yield from _own_accounts(verdict)

    def _off_trunk(self, commits: set[str], head: str | None) -> dict[str, Account]:
        history, found, blocked = self._history, dict[str, Account](), set[str]()
        later = history.range([head], [self.trunk.tip]) if head else []
        self.evidence.load([*later, *commits])
        heads = {head}
        not_yet_landed = Landings(self.trunk, self.evidence, "today")
        for tip in dict.fromkeys([*reversed(later), *commits]):
            if found.keys() >= commits:
                break
            accounts: list[Account] = []
            if self._target.checked_out and tip not in found:  # rounds may have been landed here
                landing = not_yet_landed.find(tip)
                accounts += self._accounts(tip, landing) if landing and landing.replayed else ()
            # A head may pass with no receipt of its own, and so may one that a chain rests on.
            decisions = self.evidence.decisions_at(tip)
            if tip not in found and (decisions or tip in heads):
                heads.update(link.head for signed in decisions for link in signed.receipt.chain)
                verdict = judge(history, tip, replace(self._target, lower=tip))
                accounts += _own_accounts(verdict) if verdict.ok else ()
                blocked.update(_blocked(verdict) if tip not in blocked else ())
            found = {c: account for account in accounts[::-1] for c in account.commits} | found
        return {
            commit: found.get(commit)
            or Account("blocked" if commit in blocked else "unreviewed", [commit])
            for commit in commits
        }

    def _on_trunk(self, commit: str, later: Sequence[str]) -> Account:
        for hurried in (True, False):
            for landing in islice(self._landings_over(commit, later, hurried), _LATER_ROUNDS_TRIED):
                for account in self._accounts(commit, landing):
                    if commit in account.commits:
                        return account
        return next(self._accounts(commit, self._found.get(commit)))

    def _landings_over(self, commit: str, later: Sequence[str], hurried: bool) -> Iterator[Landing]:
        """Yield the passing rounds that the commit or its descendants end or landed.

        `hurried` skips commits that have only an author's receipt, which seldom land a round.
        """
        descendants = {commit}
        for other in later:
            if other == commit or not descendants.isdisjoint(self._history.parents(other)):
                descendants.add(other)
                kinds = {lines.heading(line)[0] for line in self._history.note(other)}
                if hurried and kinds == {"author"}:
                    continue
                if other not in self._found:
                    self._found[other] = self._landings.find(other)
                landing = self._found[other]
                # A commit that is exempt by itself may yet belong to a reviewed round.
                if landing and not (landing.verdicts[0].exempt and landing.commits == (other,)):
                    yield landing


def _own_accounts(verdict: Verdict) -> Iterator[Account]:
    """Yield the accounts of a passing round's own commits, and of those that it is carried to."""
    round = verdict.round
    if verdict.replayed:
        yield Account(_state([verdict], "carried"), verdict.replayed, [verdict])
    replayed = set(verdict.replayed)
    yield Account(
        _state([verdict], "reviewed"), [c for c in round.commits if c not in replayed], [verdict]
    )
    if copies := [commit for commit in round.copies if commit not in round.commits]:
        yield Account(_state([verdict], "carried"), copies, [verdict], replayed=True)


def _state(verdicts: Sequence[Verdict], usual: Covered) -> Covered:
    claims = {verdict.claim for verdict in verdicts}
    return "waived" if "waived" in claims else usual if CLAIM in claims else "exempt"


def _blocked(verdict: Verdict) -> Iterator[str]:
    """Yield the commits of a round that a review with a finding still open has read."""
    for tracked in verdict.open_findings:
        for signed in tracked.blocked_by[-1:]:
            read = set(signed.receipt.commits_after(signed.receipt.start) or ())
            lineage = verdict.case.evidence.lineage
            yield from (c for c in verdict.round.commits if not read.isdisjoint(lineage([c])))
