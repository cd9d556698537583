"""`nicely audit`: account for every trunk commit since the boundary."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, get_args

from nicely.check import snapshot
from nicely.check.grounds import Waived, waivers
from nicely.check.host import Host
from nicely.check.snapshot import Question
from nicely.gate.accounts import Accounts, Covered
from nicely.gate.history import reaches
from nicely.gate.judge import Target
from nicely.gate.verdict import CLAIM, Verdict
from nicely.git.repo import Repo
from nicely.system.errors import Denied, UsageError
from nicely.system.text import short

COVERED = get_args(Covered)


class AuditedRound(NamedTuple):
    commit: str
    """Its last commit on trunk."""
    landed_from: str | None
    subject: str
    date: str
    commits: int
    taken: int
    authors: list[str]
    reviewer: str | None
    """None if head's review was waived."""
    reviewer_session: str | None
    reviews: int
    findings: int
    required_findings: int
    cost_usd: float | None
    resolved_unchanged: dict[str, str]
    """The title of each finding that was resolved with no change of code, by its ID."""
    claim: str
    chain: int
    """How many rounds its chain has."""
    late: bool
    carried_from: str | None
    waivers: list[Waived]


class Gap(NamedTuple):
    commit: str
    subject: str
    date: str
    reason: str
    fix: str


class BoundaryMove(NamedTuple):
    commit: str
    date: str
    old: str
    new: str


@dataclass
class Audit:
    trunk: str
    boundary: str
    receipt_set: str | None
    advisory: bool
    states: Counter[str] = field(default_factory=Counter)
    days: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """Commits by date and by whether they are accounted for."""
    rounds: list[AuditedRound] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    moves: list[BoundaryMove] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.gaps,
            "claim": CLAIM,
            "trunk": self.trunk,
            "boundary": self.boundary,
            "receipt_set": self.receipt_set,
            "advisory": self.advisory,
            "commits": self.states.total(),
            **{state: self.states[state] for state in COVERED},
            "gaps": [gap._asdict() for gap in self.gaps],
            "boundary_moves": [move._asdict() for move in self.moves],
            "rounds": [
                round._asdict() | {"waivers": [waived._asdict() for waived in round.waivers]}
                for round in self.rounds
            ],
        }


def audit(
    repo: Repo, since: str | None, offline: bool, advance: Callable[[int, int], None]
) -> Audit:
    """Return the audit. `advance` is told how many commits are done, and of how many."""
    host, question = Host(repo), Question(offline=offline)
    return snapshot.with_whole_clone(host, question, lambda: _audit(host, question, since, advance))


def _audit(
    host: Host, question: Question, since: str | None, advance: Callable[[int, int], None]
) -> Audit:
    fetched, objects = snapshot.fetch(host, question), host.repo.objects
    history, trunk = snapshot.history_of(host, question, fetched), fetched.trunk
    accounts = Accounts(history, host.repo.find("HEAD"), Target(trunk))
    if not reaches(history, trunk, accounts.trunk.boundary):  # its object may outlive a rewrite
        message = f"The policy's boundary, {short(accounts.trunk.boundary)}, is not on trunk."
        raise Denied("boundary", message, f"nicely adopt --boundary {trunk}")
    first, moves = accounts.trunk.boundaries()
    commits = history.range([trunk], [first, *_start(host.repo, trunk, since)], long=True)[::-1]
    result = Audit(trunk, first, history.notes.tip, question.offline)
    for commit, old, new in (move for move in moves if move.commit in commits):
        result.moves.append(
            BoundaryMove(commit, day_of(objects.commit(commit).commit_time), old, new)
        )
    done, listed = 0, set()
    for account in accounts.walk(commits):
        tip = account.commits[-1]
        day, subject = day_of(objects.commit(tip).commit_time), objects.subject(tip)
        result.states[account.state] += len(account.commits)
        result.days[day, account.state != "gap"] += len(account.commits)
        if account.state == "gap":
            result.gaps.append(Gap(tip, subject, day, accounts.why_a_gap(tip), ""))
        for verdict in account.verdicts if account.state != "exempt" else ():
            if account.state == "landed" or verdict.head not in listed:
                listed.add(verdict.head)
                result.rounds.append(_summary(verdict, tip, subject, day))
        done += len(account.commits)
        advance(done, len(commits))
    result.gaps = list(_with_fixes(host, accounts, result.gaps))
    return result


def day_of(timestamp: int) -> str:
    return datetime.fromtimestamp(min(max(timestamp, 0), 2**37), UTC).date().isoformat()


def _with_fixes(host: Host, accounts: Accounts, gaps: list[Gap]) -> Iterator[Gap]:
    """One review covers a run of gaps, from the covered commit below it."""
    parents, fixes = accounts.evidence.history.parents, dict[str, str]()
    uncovered = {gap.commit for gap in gaps}
    for gap in gaps:
        if (fix := fixes.get(base := gap.commit)) is None:
            while base in uncovered and parents(base):
                base = parents(base)[0]
            fix = _fix(host, accounts, gap.commit, base)
        fixes |= dict.fromkeys(parents(gap.commit), fix)
        yield gap._replace(fix=fix)


def _fix(host: Host, accounts: Accounts, gap: str, base: str) -> str:
    denial, today = accounts.denial(gap), accounts.trunk.today
    if denial and denial.is_late and (found := denial.problem("finding-open")):
        return f'git switch --detach {gap} && nicely contest {found.id} -m "why"'
    by_hand = " shell" if today and today.policy.harnesses == ["shell"] else ""
    review = f"nicely review{by_hand} --take --commit {gap} --base {base}"
    return review + " && nicely sync" * bool(host.remote)


def _start(repo: Repo, trunk: str, since: str | None) -> list[str]:
    if since is None:
        return []
    if commit := repo.find(since):
        return [commit]
    try:
        midnight = f"{date.fromisoformat(since)} 00:00:00 +0000"
    except ValueError:
        raise UsageError(
            "usage", f"--since takes a commit or a date like 2027-01-31, not `{since}`."
        ) from None
    return repo.run("rev-list", "-1", "--first-parent", f"--before={midnight}", trunk).split()


def _summary(verdict: Verdict, commit: str, subject: str, day: str) -> AuditedRound:
    case, findings = verdict.case, [t.finding for t in verdict.findings.values() if t.finding]
    review = verdict.review.receipt if verdict.review and verdict.counts else None
    costs = [s.receipt.cost.usd for s in case.reviews if s.receipt.cost.usd is not None]
    return AuditedRound(
        commit=commit,
        landed_from=None if commit == verdict.head else verdict.head,
        subject=subject,
        date=day,
        commits=len(case.round.commits),
        taken=len(case.taken),
        authors=sorted({author.harness for author in case.authors}),
        reviewer=review.harness if review else None,
        reviewer_session=review.session if review else None,
        reviews=len(case.reviews),
        findings=len(findings),
        required_findings=sum(finding.required for finding in findings),
        cost_usd=sum(costs) if costs else None,
        resolved_unchanged={t.id: t.title for t in verdict.resolved_unchanged},
        claim=verdict.claim,
        chain=len(verdict.rounds),
        late=verdict.is_late,
        carried_from=verdict.carried_from,
        waivers=waivers(verdict),
    )
