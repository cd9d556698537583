"""Accounting for commits: each is legacy, the adoption, in a passing round, landed, or a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from nicely.gate.evidence import Evidence
from nicely.gate.history import History
from nicely.gate.judge import Target, judge
from nicely.gate.landings import Landing, Landings
from nicely.gate.policy import FILE
from nicely.gate.trunk import Trunk
from nicely.gate.verdict import Verdict
from nicely.receipts import lines
from nicely.system.errors import Denied
from nicely.system.text import short

State = Literal["reviewed", "landed", "adoption", "gap", "legacy", "unreviewed"]
_BATCH = 2000
_LATER_ROUNDS_TRIED = 3
_LATER_COMMITS_TRIED = 10_000


@dataclass(frozen=True)
class Account:
    state: State
    commits: Sequence[str]
    verdicts: Sequence[Verdict] = ()
    """The passing rounds that account for them."""


class Accounts:
    """Answers for `audit` and `log`, with the landings that the judge uses for a trunk commit."""

    def __init__(self, history: History, head: str | None, target: Target) -> None:
        self._history, self._target = history, target
        self.evidence = Evidence(history)
        self.trunk = Trunk(history, target.trunk, head)
        self._landings = Landings(self.trunk, self.evidence, "then")
        self._found: dict[str, Landing | None] = {}
        if not (self.trunk.boundary and history.has(self.trunk.boundary)):
            raise Denied("boundary", f"Trunk has no {FILE} with a boundary.", "nicely adopt")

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
                            yield Account(account.state, mine, account.verdicts)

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
                order = history.range([trunk.tip], [trunk.boundary], long=True)
        missing = set(wanted)
        for start, commit in enumerate(order):
            if commit in missing:
                found[commit] = self._on_trunk(commit, order[start : start + _LATER_COMMITS_TRIED])
        return found

    def why_a_gap(self, commit: str) -> str:
        for landing in self._landings.candidates(commit):
            verdict = landing.verdicts[0]
            broken = ", ".join(dict.fromkeys(problem.rule for problem in verdict.problems))
            return f"The round of {short(verdict.head)} did not pass: {broken}."
        if self.evidence.note(commit).is_recorded:
            return "Recorded, but no passing round covers it."
        return "No receipt, and no reviewed round gives this tree."

    def _accounts(self, commit: str, landing: Landing | None) -> Iterator[Account]:
        if landing is None:
            yield Account("adoption" if self.trunk.is_adoption(commit) else "gap", [commit])
            return
        if landing.replayed:
            yield Account("landed", landing.commits, landing.verdicts)
        for verdict in landing.verdicts:  # a merge also brings the round's own commits
            yield Account("reviewed", verdict.round.commits, [verdict])

    def _off_trunk(self, commits: set[str], head: str | None) -> dict[str, Account]:
        history, found = self._history, dict[str, Account]()
        later = history.range([head], [self.trunk.tip]) if head else []
        self.evidence.load([*later, *commits])
        not_yet_landed = Landings(self.trunk, self.evidence, "today")
        for tip in dict.fromkeys([*reversed(later), *commits]):
            if found.keys() >= commits:
                break
            accounts: list[Account] = []
            if self._target.checked_out and tip not in found:  # rounds may have been landed here
                landing = not_yet_landed.find(tip)
                accounts += self._accounts(tip, landing) if landing and landing.replayed else ()
            if self.evidence.reviews_at(tip) and (verdict := judge(history, tip, self._target)).ok:
                accounts.append(Account("reviewed", verdict.round.commits, [verdict]))
            found = {c: account for account in accounts for c in account.commits} | found
        return {commit: found.get(commit) or Account("unreviewed", [commit]) for commit in commits}

    def _on_trunk(self, commit: str, later: Sequence[str]) -> Account:
        for hurried in (True, False):
            for landing in islice(self._landings_over(commit, later, hurried), _LATER_ROUNDS_TRIED):
                for account in self._accounts(commit, landing):
                    if commit in account.commits:
                        return account
        return next(self._accounts(commit, None))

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
                if landing := self._found[other]:
                    yield landing
