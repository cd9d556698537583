"""`nicely audit`: account for every trunk commit since the boundary."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from nicely.check.snapshot import Host, Question, Survey
from nicely.gate.verdict import CLAIM
from nicely.git.landings import Landing, Link
from nicely.git.ledger import Ledger
from nicely.git.repo import Repo
from nicely.git.rounds import Rounds
from nicely.system.errors import UsageError
from nicely.system.text import short


class AuditedRound(NamedTuple):
    commit: str
    """Its last commit on trunk."""
    landed_from: str | None
    subject: str
    date: str
    commits: int
    taken: int
    authors: list[str]
    reviewer: str
    reviewer_session: str
    reviews: int
    findings: int
    required_findings: int
    cost_usd: float | None


class Gap(NamedTuple):
    commit: str
    subject: str
    date: str
    reason: str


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

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.gaps,
            "claim": CLAIM,
            "trunk": self.trunk,
            "boundary": self.boundary,
            "receipt_set": self.receipt_set,
            "advisory": self.advisory,
            "commits": self.states.total(),
            **{state: self.states[state] for state in ("reviewed", "landed", "adoption")},
            "gaps": [gap._asdict() for gap in self.gaps],
            "rounds": [round._asdict() for round in self.rounds],
        }


def audit(
    repo: Repo, since: str | None, offline: bool, advance: Callable[[int, int], None]
) -> Audit:
    """`advance` is told how many commits are done, and of how many."""
    survey = Survey(Host(repo), Question(offline=offline))
    return survey.completing(lambda: _audit(survey.rounds(), since, offline, advance))


def _audit(
    rounds: Rounds, since: str | None, offline: bool, advance: Callable[[int, int], None]
) -> Audit:
    ledger, objects = Ledger(rounds), rounds.repo.objects
    commits = ledger.between([rounds.trunk], [ledger.boundary, *_start(rounds, since)])[::-1]
    result = Audit(rounds.trunk, ledger.boundary, rounds.evidence.notes.tip, offline)
    done, last = 0, None
    for entry in ledger.walk(commits):
        tip = entry.commits[-1]
        day, subject = day_of(objects.commit(tip).commit_time), objects.subject(tip)
        result.states[entry.state] += len(entry.commits)
        result.days[day, entry.state != "gap"] += len(entry.commits)
        if entry.state == "gap":
            result.gaps.append(Gap(tip, subject, day, why_a_gap(rounds, tip)))
        elif entry.landing and entry.landing is not last:
            result.rounds.append(_summary(entry.landing, subject, day))
        done, last = done + len(entry.commits), entry.landing
        advance(done, len(commits))
    return result


def day_of(timestamp: int) -> str:
    return datetime.fromtimestamp(min(max(timestamp, 0), 2**37), UTC).date().isoformat()


def why_a_gap(rounds: Rounds, commit: str) -> str:
    landings = rounds.landings
    own = [Link(review, [], review.base, ()) for review in landings.reviews_at(commit)]
    for review, _, before, twins in own or landings.links(commit):
        terms = (
            rounds.terms.for_round_on_trunk(before, commit)
            if rounds.repo.objects.has(before)
            else None
        )
        if terms and (problems := landings.judge(review, terms, terms.policy, twins).problems):
            broken = ", ".join(dict.fromkeys(problem.rule for problem in problems))
            return f"The round of {short(review.commit)} did not pass: {broken}."
    if rounds.evidence.note(commit).authors:
        return "Recorded, but no passing round covers it."
    return "No receipt, and no reviewed round gives this tree."


def _start(rounds: Rounds, since: str | None) -> list[str]:
    if since is None:
        return []
    if commit := rounds.repo.find(since):
        return [commit]
    try:
        midnight = f"{date.fromisoformat(since)} 00:00:00 +0000"
    except ValueError:
        raise UsageError(
            "usage", f"--since takes a commit or a date like 2027-01-31, not `{since}`."
        ) from None
    return rounds.repo.run(
        "rev-list", "-1", "--first-parent", f"--before={midnight}", rounds.trunk
    ).split()


def _summary(landing: Landing, subject: str, day: str) -> AuditedRound:
    verdict, case = landing.verdict, landing.verdict.case
    assert verdict.review
    costs = [s.receipt.cost.usd for s in case.reviews if s.receipt.cost.usd is not None]
    return AuditedRound(
        commit=landing.commits[-1],
        landed_from=case.round.head if landing.landed else None,
        subject=subject,
        date=day,
        commits=len(case.round.commits),
        taken=len(case.taken),
        authors=sorted({writer.harness for writer in case.writers}),
        reviewer=verdict.review.receipt.harness,
        reviewer_session=verdict.review.receipt.session,
        reviews=len(case.reviews),
        findings=len(verdict.findings),
        required_findings=sum(story.finding.required for story in verdict.findings.values()),
        cost_usd=sum(costs) if costs else None,
    )
