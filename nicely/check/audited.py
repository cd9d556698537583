"""What an audit says of one round, for a reader who was not there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from nicely.check import writers
from nicely.check.grounds import Waived, waivers
from nicely.check.spend import Spend
from nicely.gate import changes, counting
from nicely.gate.findings import TrackedFinding
from nicely.gate.verdict import Verdict
from nicely.git.objects import Objects
from nicely.receipts.lines import only
from nicely.receipts.types import Review, RoundLines

NOT_RECORDED = "not recorded"


class Commit(NamedTuple):
    """A commit of trunk, as every list of an audit names one."""

    commit: str
    date: str
    subject: str
    git_author: str

    @classmethod
    def read(cls, objects: Objects, sha: str) -> "Commit":
        made = day_of(objects.commit(sha).commit_time)
        return cls(sha, made, objects.subject(sha), git_authors(objects, [sha])[0])


class Reviewer(NamedTuple):
    harness: str
    session: str
    key: str
    """The key's name in the policy of that time."""
    reviewed_at: str | None
    """By the reviewer's own clock. Release 0.1 did not sign it."""


class Ruled(NamedTuple):
    ruling: str
    reason: str
    key: str
    reviewed_at: str | None


class AuditedFinding(NamedTuple):
    id: str
    rubric: str
    place: str
    title: str
    detail: str
    required: bool
    raised_by: str
    outcome: str
    rulings: list[Ruled]


class AuditedRound(NamedTuple):
    at: Commit
    """Its last commit on trunk."""
    landed_from: str | None
    commits: int
    taken: int
    git_authors: list[str]
    sessions: list[tuple[str, str]]
    """The harness and the ID of each author."""
    reviewers: list[Reviewer]
    """Those whose reviews count, head's first. There is none if head's review was waived."""
    findings: list[AuditedFinding]
    spend: Spend
    resolved_unchanged: dict[str, str]
    """The title of each finding that was resolved with no change of code, by its ID."""
    claim: str
    chain: int
    """How many rounds its chain has."""
    late: bool
    carried_from: str | None
    waivers: list[Waived]

    @property
    def harnesses(self) -> list[str]:
        return sorted({harness for harness, _ in self.sessions})

    def as_json(self) -> dict[str, Any]:
        own = {name: value for name, value in self._asdict().items() if name != "at"}
        listed = [
            f._asdict() | {"rulings": [r._asdict() for r in f.rulings]} for f in self.findings
        ]
        return (
            self.at._asdict()
            | own
            | {
                "authors": self.harnesses,
                "sessions": [{"session": id, "harness": harness} for harness, id in self.sessions],
                "reviewer": self.reviewers[0].harness if self.reviewers else None,
                "reviewer_session": self.reviewers[0].session if self.reviewers else None,
                "reviewers": [reviewer._asdict() for reviewer in self.reviewers],
                "reviews": self.spend.reviews,
                "findings": len(listed),
                "required_findings": sum(finding.required for finding in self.findings),
                "finding_list": listed,
                "cost_usd": self.spend.usd,
                "spend": self.spend.as_json(),
                "waivers": [waived._asdict() for waived in self.waivers],
            }
        )


def summary(verdict: Verdict, at: Commit, by: list[str]) -> AuditedRound:
    """`by` are the Git authors of its commits on trunk."""
    case = verdict.case
    return AuditedRound(
        at=at,
        landed_from=None if at.commit == verdict.head else verdict.head,
        commits=len(case.round.commits),
        taken=len(case.taken),
        git_authors=by,
        sessions=list(dict.fromkeys((author.harness, author.session) for author in case.authors)),
        reviewers=[
            Reviewer(r.harness, r.session, _key(verdict, r), _when(r)) for r in _counting(verdict)
        ],
        findings=list(_findings(verdict)),
        spend=Spend.on(signed.receipt for signed in case.reviews),
        resolved_unchanged={t.id: t.title for t in verdict.resolved_unchanged},
        claim=verdict.claim,
        chain=len(verdict.rounds),
        late=verdict.is_late,
        carried_from=verdict.carried_from,
        waivers=waivers(verdict),
    )


def lines_by_harness(verdict: Verdict) -> Counter[str]:
    """Count the lines that a round added, by the harness that is recorded to have written each."""
    case, found = verdict.case, Counter[str]()
    stated = only(RoundLines, case.evidence.note(case.round.head).entries)[:1]
    for change, before, after in changes.versions(case.history, case.changes):
        left, written = (Counter(after[:-1]) - Counter(before[:-1])).total(), set[int]()
        for writer in (writer for signed in stated for writer in signed.receipt.writers):
            own = writers.as_numbers((writer.lines or {}).get(writers.name(change.path), ()))
            # The receipt covers the whole branch, of which a lower round may have landed already.
            found[writer.harness] += (counted := min(left, len(own - written)))
            left, written = left - counted, written | own
        found[NOT_RECORDED] += left
    return found


def git_authors(objects: Objects, commits: Iterable[str]) -> list[str]:
    people = (objects.commit(commit).author for commit in commits)
    named = dict.fromkeys(b"%b <%b>" % (who.raw_name, who.raw_email) for who in people)
    return [name.decode(errors="replace") for name in named]


def day_of(timestamp: int) -> str:
    return _moment(timestamp).date().isoformat()


def _moment(timestamp: int) -> datetime:
    return datetime.fromtimestamp(min(max(timestamp, 0), 2**37), UTC)


def _when(review: Review) -> str | None:
    said = review.circumstances
    return _moment(said.made_at).strftime("%Y-%m-%dT%H:%M:%SZ") if said else None


def _key(verdict: Verdict, review: Review) -> str:
    return verdict.case.policy.keys.get(review.key, review.key)


def _counting(verdict: Verdict) -> list[Review]:
    """Return the reviews that the pass rests on, with every part of those that had parts."""
    top = [verdict.review] if verdict.review and verdict.counts else []
    rounds = (signed for round in reversed(verdict.rounds) for signed in round.reviews)
    whole = {signed.id: signed for signed in (*top, *rounds)}.values() if top else ()
    parts = (
        s
        for signed in whole
        for s in (signed, *counting.earlier_parts(verdict.case, signed.receipt))
    )
    return [signed.receipt for signed in parts]


def _findings(verdict: Verdict) -> Iterator[AuditedFinding]:
    rulings: dict[str, list[Ruled]] = {}
    for review in (signed.receipt for signed in verdict.case.reviews):
        for said in review.answer.rulings:
            ruled = Ruled(said.ruling, said.reason, _key(verdict, review), _when(review))
            rulings.setdefault(said.id, []).append(ruled)
    for tracked in verdict.findings.values():
        if found := tracked.finding:
            yield AuditedFinding(
                *(tracked.id, found.rubric, found.place, found.title, found.detail, found.required),
                raised_by=_key(verdict, tracked.told_by.receipt),
                outcome=_outcome(tracked),
                rulings=rulings.get(tracked.id, []),
            )


def _outcome(tracked: TrackedFinding) -> str:
    if tracked.waived_by:
        return "waived"
    if tracked.resolved_by:
        return "resolved with no change of code" if tracked.resolved_unchanged else "resolved"
    return "open" if tracked.open else "optional"
