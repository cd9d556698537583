"""`nicely audit`: account for every trunk commit since the boundary."""

from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple, get_args

from nicely.check import audited, policy_changes, snapshot
from nicely.check.audited import AuditedRound, Commit
from nicely.check.host import Host
from nicely.check.snapshot import Question
from nicely.check.spend import Spend
from nicely.gate.accounts import Account, Accounts, Covered
from nicely.gate.history import reaches
from nicely.gate.judge import Target
from nicely.gate.trunk import Move
from nicely.gate.verdict import CLAIM
from nicely.git.repo import Repo
from nicely.system.errors import Denied, UsageError
from nicely.system.text import short

COVERED = get_args(Covered)


class Scope(NamedTuple):
    since: str | None = None
    until: str | None = None
    offline: bool = False
    with_git_authors: bool = False
    """Whether to read every commit for its author. Otherwise a round names only its last."""
    with_lines: bool = False
    """Whether to count lines by harness, which takes a diff of every round."""


class Gap(NamedTuple):
    at: Commit
    reason: str
    fix: str


class Noted(NamedTuple):
    """Something that an auditor wants to see apart from the ordinary rounds."""

    at: Commit
    what: str


@dataclass
class Audit:
    trunk: str
    boundary: str
    receipt_set: str | None
    advisory: bool
    until: str | None
    """The last commit that is audited, if that is not trunk's tip."""
    states: Counter[str] = field(default_factory=Counter)
    days: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """Commits by date and by whether they are accounted for."""
    rounds: list[AuditedRound] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    exemptions: list[Commit] = field(default_factory=list)
    moves: list[tuple[Commit, Move]] = field(default_factory=list)
    key_changes: list[Noted] = field(default_factory=list)
    policy_changes: list[Noted] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)
    lines: Counter[str] = field(default_factory=Counter)

    @property
    def apart(self) -> dict[str, list[Noted]]:
        """Every pass that rests on more than a timely review, and every change of the rules."""
        rounds = self.rounds
        return {
            "late review": [Noted(r.at, r.at.subject) for r in rounds if r.late],
            "waiver": [Noted(r.at, str(waived)) for r in rounds for waived in r.waivers],
            "exemption": [Noted(commit, commit.subject) for commit in self.exemptions],
            "carry": [
                Noted(r.at, f"from {short(r.carried_from)}") for r in rounds if r.carried_from
            ],
            "resolved": [
                Noted(r.at, f"{id}, with no change of code: {title}")
                for r in rounds
                for id, title in r.resolved_unchanged.items()
            ],
            "policy": self.policy_changes,
            "key": self.key_changes,
            "boundary": [
                Noted(at, f"moved it from {short(move.old)} to {short(move.new)}")
                for at, move in self.moves
            ],
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.gaps,
            "claim": CLAIM,
            "trunk": self.trunk,
            "until": self.until,
            "boundary": self.boundary,
            "receipt_set": self.receipt_set,
            "advisory": self.advisory,
            "commits": self.states.total(),
            **{state: self.states[state] for state in COVERED},
            "spend": self.spend.as_json(),
            "gaps": [
                gap.at._asdict() | {"reason": gap.reason, "fix": gap.fix} for gap in self.gaps
            ],
            "exemptions": [commit._asdict() for commit in self.exemptions],
            "policy_changes": [at._asdict() | {"what": what} for at, what in self.policy_changes],
            "key_changes": [at._asdict() | {"what": what} for at, what in self.key_changes],
            "boundary_moves": [at._asdict() | move._asdict() for at, move in self.moves],
            "rounds": [round.as_json() for round in self.rounds],
        }


def audit(host: Host, scope: Scope, advance: Callable[[int, int], None]) -> Audit:
    """Return the audit. `advance` is told how many commits are done, and of how many."""
    question = Question(offline=scope.offline)
    return snapshot.with_whole_clone(host, question, lambda: _audit(host, question, scope, advance))


def _audit(
    host: Host, question: Question, scope: Scope, advance: Callable[[int, int], None]
) -> Audit:
    fetched, repo = snapshot.fetch(host, question), host.repo
    history, trunk = snapshot.history_of(host, question, fetched), fetched.trunk
    accounts = Accounts(history, repo.find("HEAD"), Target(trunk))
    if not reaches(history, trunk, accounts.trunk.boundary):  # its object may outlive a rewrite
        message = f"The policy's boundary, {short(accounts.trunk.boundary)}, is not on trunk."
        raise Denied("boundary", message, f"nicely adopt --boundary {trunk}")
    first, moves = accounts.trunk.boundaries()
    hidden = [first, *_commit_at(repo, trunk, "--since", scope.since, "00:00:00")]
    last = _commit_at(repo, trunk, "--until", scope.until, "23:59:59")
    if last and not reaches(history, trunk, last[0]):
        raise UsageError(
            "usage", f"--until must name a commit on trunk, and {short(last[0])} is not."
        )
    if scope.since and scope.until and _are_swapped(scope.since, scope.until):
        raise UsageError("usage", f"--until {scope.until} comes before --since {scope.since}.")
    # A round may end after `until`, so the walk starts at the tip all the same.
    commits = history.range([trunk], hidden, long=True)[::-1]
    wanted = set(history.range(last, hidden, long=True) if scope.until else commits)
    until = next(iter(last), first) if scope.until else None
    result = Audit(trunk, first, history.notes.tip, question.offline, until)
    result.moves = [(Commit.read(repo.objects, m.commit), m) for m in moves if m.commit in wanted]
    _note_policy_changes(result, repo, accounts, wanted)
    tally, done = _Tally(result, repo, accounts, scope, wanted), 0
    for account in accounts.walk(commits):
        if mine := [commit for commit in account.commits if commit in wanted]:
            tally.add(replace(account, commits=mine))
        done += len(account.commits)
        advance(done, len(commits))
    result.gaps = list(_with_fixes(host, accounts, result.gaps))
    return result


class _Tally:
    """Adds accounts to an audit. A round is listed once, and a review is paid for once."""

    def __init__(
        self, result: Audit, repo: Repo, accounts: Accounts, scope: Scope, wanted: Set[str]
    ) -> None:
        self._result, self._objects, self._accounts = result, repo.objects, accounts
        self._scope, self._wanted = scope, wanted
        self._listed, self._paid = set[str](), set[str]()

    def add(self, account: Account) -> None:
        result, at = self._result, Commit.read(self._objects, account.commits[-1])
        result.states[account.state] += len(account.commits)
        result.days[at.date, account.state != "gap"] += len(account.commits)
        if account.state == "gap":
            result.gaps.append(Gap(at, self._accounts.why_a_gap(at.commit), ""))
        elif account.state == "exempt":
            result.exemptions += [Commit.read(self._objects, c) for c in account.commits[::-1]]
            return
        for verdict in account.verdicts:
            if account.state == "landed" or verdict.head not in self._listed:
                self._listed.add(verdict.head)
                # After a squash or a rebase, only the copies are in every clone.
                own = [c for c in verdict.round.commits if c in self._wanted] or account.commits
                read = own if self._scope.with_git_authors else []
                by = audited.git_authors(self._objects, read) or [at.git_author]
                result.rounds.append(audited.summary(verdict, at, by))
                new = {s.id: s.receipt for s in verdict.case.reviews if s.id not in self._paid}
                self._paid.update(new)
                result.spend = result.spend.plus(Spend.on(new.values()))
                result.lines.update(
                    audited.lines_by_harness(verdict) if self._scope.with_lines else ()
                )


def _note_policy_changes(result: Audit, repo: Repo, accounts: Accounts, wanted: Set[str]) -> None:
    trunk = accounts.trunk
    for commit in (c for c in trunk.versions if c in wanted):
        at = Commit.read(repo.objects, commit)
        keys, rest = policy_changes.described(trunk.policies, repo.objects.parent(commit), commit)
        result.key_changes += [Noted(at, what) for what in keys]
        result.policy_changes += [Noted(at, what) for what in rest]


def _with_fixes(host: Host, accounts: Accounts, gaps: list[Gap]) -> Iterator[Gap]:
    """One review covers a run of gaps, from the covered commit below it."""
    parents, fixes = accounts.evidence.history.parents, dict[str, str]()
    uncovered = {gap.at.commit for gap in gaps}
    for gap in gaps:
        if (fix := fixes.get(base := gap.at.commit)) is None:
            while base in uncovered and parents(base):
                base = parents(base)[0]
            fix = _fix(host, accounts, gap.at.commit, base)
        fixes |= dict.fromkeys(parents(gap.at.commit), fix)
        yield gap._replace(fix=fix)


def _fix(host: Host, accounts: Accounts, gap: str, base: str) -> str:
    denial, today = accounts.denial(gap), accounts.trunk.today
    if denial and denial.is_late and (found := denial.problem("finding-open")):
        return f'git switch --detach {gap} && nicely contest {found.id} -m "why"'
    by_hand = " shell" if today and today.policy.harnesses == ["shell"] else ""
    review = f"nicely review{by_hand} --take --commit {gap} --base {base}"
    return review + " && nicely sync" * bool(host.remote)


def _are_swapped(since: str, until: str) -> bool:
    try:
        return date.fromisoformat(until) < date.fromisoformat(since)
    except ValueError:  # one of them is a commit
        return False


def _commit_at(repo: Repo, trunk: str, option: str, given: str | None, time: str) -> list[str]:
    """Return the commit that was named, or where trunk stood at that time of that day in UTC."""
    if given is None:
        return []
    if commit := repo.find(given):
        return [commit]
    try:
        moment = f"{date.fromisoformat(given)} {time} +0000"
    except ValueError:
        message = f"{option} takes a commit or a date like 2027-01-31, not `{given}`."
        raise UsageError("usage", message) from None
    return repo.run("rev-list", "-1", "--first-parent", f"--before={moment}", trunk).split()
