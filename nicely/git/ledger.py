"""Each commit is legacy, the adoption, in a passing round, landed from one, or a gap."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from nicely.gate.policy import FILE
from nicely.git.landings import Landing
from nicely.git.rounds import Rounds
from nicely.receipts import lines
from nicely.system.errors import Denied

State = Literal["reviewed", "landed", "adoption", "gap", "legacy", "unreviewed"]
_BATCH = 2000
_LATER_ROUNDS_TRIED = 3
_LATER_COMMITS_TRIED = 10_000


@dataclass(frozen=True)
class Entry:
    state: State
    commits: Sequence[str]
    landing: Landing | None = None


class Ledger:
    """Every round is judged by the policy that was in force when it landed."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self._objects = rounds.repo.objects
        self._found: dict[str, Landing | None] = {}
        terms = rounds.terms.at(rounds.trunk) or rounds.governing(rounds.repo.resolve("HEAD"))
        if (
            terms is None
            or not terms.policy.boundary
            or not self._objects.has(terms.policy.boundary)
        ):
            raise Denied("boundary", f"Trunk has no {FILE} with a boundary.", "nicely adopt")
        self.boundary = terms.policy.boundary

    def between(self, tips: list[str], hidden: list[str]) -> list[str]:
        """`Objects.range`, for long ranges: git is faster there, but silent at a shallow edge."""
        repo = self._rounds.repo
        if repo.shallow or not tips:
            return self._objects.range(tips, hidden)
        asked = "\n".join([*tips, *(f"^{commit}" for commit in hidden)])
        return repo.run(
            "rev-list", "--topo-order", "--reverse", "--stdin", stdin=asked.encode()
        ).split()

    def walk(self, commits: Sequence[str]) -> Iterator[Entry]:
        """Account for trunk commits, which are given children first."""
        rounds, left = self._rounds, set(commits)
        for start in range(0, len(commits), _BATCH):
            batch = commits[start : start + _BATCH]
            rounds.evidence.forget()
            rounds.evidence.load(commit for commit in batch if commit in left)
            for commit in batch:
                if commit in left:
                    entry = self._entry(commit, rounds.landings.find(commit))
                    yield Entry(entry.state, [c for c in entry.commits if c in left], entry.landing)
                    left.difference_update(entry.commits)
                    if entry.landing:  # a merge also brings the round's own commits
                        merged = left.intersection(entry.landing.verdict.case.round.commits)
                        left -= merged
                        if merged:
                            yield Entry("reviewed", sorted(merged), entry.landing)

    def locate(self, commits: Collection[str], head: str | None = None) -> dict[str, Entry]:
        """Account for a few commits without the rest. Those off trunk lead up to `head`."""
        objects, rounds = self._objects, self._rounds
        found = {c: Entry("legacy", [c]) for c in commits if rounds.is_legacy(c, self.boundary)}
        if not (wanted := set(commits) - found.keys()):
            return found
        oldest = min(wanted, key=lambda commit: (objects.commit(commit).commit_time, commit))
        order = self.between([rounds.trunk], objects.parents(oldest))
        if elsewhere := wanted.difference(order):
            off_trunk = elsewhere.intersection(self.between(list(elsewhere), [rounds.trunk]))
            found |= self._off_trunk(off_trunk, head)
            if elsewhere != off_trunk:  # the dates misled
                order = self.between([rounds.trunk], [self.boundary])
        for start, commit in enumerate(order):
            if commit in wanted:
                found[commit] = self._on_trunk(commit, order[start : start + _LATER_COMMITS_TRIED])
        return found

    def _off_trunk(self, commits: set[str], head: str | None) -> dict[str, Entry]:
        found = {commit: Entry("unreviewed", [commit]) for commit in commits}
        later = self._objects.range([head], [self._rounds.trunk]) if head else []
        self._rounds.evidence.load([*later, *commits])
        for tip in dict.fromkeys([*reversed(later), *commits]):
            if self._rounds.landings.reviews_at(tip) and any(not e.landing for e in found.values()):
                verdict = self._rounds.judge(tip).verdict
                round = verdict.case.round
                if verdict.ok and round.base:
                    landing = Landing(verdict, round.commits, round.base, landed=False)
                    for commit in commits.intersection(round.commits):
                        if not found[commit].landing:
                            found[commit] = Entry("reviewed", round.commits, landing)
        return found

    def _on_trunk(self, commit: str, later: Sequence[str]) -> Entry:
        for hurried in (True, False):
            for landing in islice(self._landings_over(commit, later, hurried), _LATER_ROUNDS_TRIED):
                if commit in landing.commits:
                    return self._entry(commit, landing)
                if commit in landing.verdict.case.round.commits:
                    return Entry("reviewed", [commit], landing)
        return self._entry(commit, None)

    def _landings_over(self, commit: str, later: Sequence[str], hurried: bool) -> Iterator[Landing]:
        """`hurried` skips commits with only an author's receipt, which seldom land a round."""
        descendants = {commit}
        for candidate in later:
            if candidate == commit or descendants.intersection(self._objects.parents(candidate)):
                descendants.add(candidate)
                if hurried and self._only_authored(candidate):
                    continue
                if candidate not in self._found:
                    self._found[candidate] = self._rounds.landings.find(candidate)
                if landing := self._found[candidate]:
                    yield landing

    def _only_authored(self, commit: str) -> bool:
        found = self._rounds.evidence.lines(commit)
        return bool(found) and all(lines.heading(line)[0] == "author" for line in found)

    def _entry(self, commit: str, landing: Landing | None) -> Entry:
        if landing:
            return Entry("landed" if landing.landed else "reviewed", landing.commits, landing)
        if self._rounds.is_adoption(commit, self.boundary):
            return Entry("adoption", [commit])
        return Entry("gap", [commit])
