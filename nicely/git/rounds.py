"""Working out a head's round, and putting it to the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nicely.gate import counting
from nicely.gate.case import Case, Dispute, Obstacle, Round
from nicely.gate.policy import FILE, Policy
from nicely.gate.rules import decide
from nicely.gate.verdict import Verdict
from nicely.git.evidence import Evidence
from nicely.git.landings import Landing, Landings, heads_of
from nicely.git.objects import Unreadable
from nicely.git.repo import Repo
from nicely.git.terms import Terms, TermsReader
from nicely.system.errors import Unavailable, UsageError
from nicely.system.text import short

ROUNDS_RETRACED = 8
"""Further back on trunk, a round's signed base is believed, so no check walks to the boundary."""


@dataclass(frozen=True)
class Judged:
    head: str
    verdict: Verdict
    """For a head that landed a round, that round's."""
    terms: Terms
    landed_from: Sequence[str] = ()
    changes_policy: bool = False
    notices: Sequence[str] = ()

    @property
    def case(self) -> Case:
        return self.verdict.case

    @property
    def round(self) -> Round:
        return self.verdict.case.round


@dataclass
class Rounds:
    repo: Repo
    evidence: Evidence
    trunk: str
    published: bool
    """Whether `trunk` is the remote's."""
    release: str | None = None
    """The tip of the release branch that the round is for, if the policy lists one."""
    comments: Sequence[Dispute] = ()
    dirty: Sequence[str] = ()
    _passing: dict[str, list[Landing]] = field(default_factory=dict)

    @cached_property
    def terms(self) -> TermsReader:
        return TermsReader(self.repo.objects)

    @cached_property
    def landings(self) -> Landings:
        return Landings(self.repo.objects, self.evidence, self.terms)

    @property
    def target(self) -> str:
        return self.release or self.trunk

    def governing(self, head: str) -> Terms | None:
        """Trunk's terms; while trunk has never had a policy, head's own."""
        try:
            if terms := self.terms.at(self.trunk):
                return terms
        except Unavailable as error:
            if error.code == "bad-policy":
                error.message += " No round can pass until a direct push mends it on trunk."
                error.fix = f"git log -1 -p {self.trunk} -- {FILE}"
            raise
        return None if self._had_policy(self.trunk) else self.terms.at(head)

    def judge(self, head: str, named: str | None = None, *, landed: bool = True) -> Judged:
        objects = self.repo.objects
        terms = self.governing(head)
        if terms is None:
            return self._obstructed(head, Obstacle(f"Trunk has no {FILE}.", "nicely adopt"))
        fork = objects.merge_base(head, self.target)
        if obstacle := self._obstacle(head, fork, terms.policy):
            return self._obstructed(head, obstacle, terms)
        assert fork and terms.policy.boundary
        if named:
            base = self._named_base(head, named, terms.policy)
            judged = self.at_base(head, base, terms)
        elif fork != head:
            judged = self.at_base(head, fork, terms)
        else:
            judged = self._on_trunk(head, terms, landed)
        return replace(judged, notices=self._notices(judged))

    def at_base(self, head: str, base: str, today: Terms) -> Judged:
        objects = self.repo.objects
        on_trunk = objects.reaches(self.target, head)
        terms, hidden = today, [base]
        if on_trunk:
            terms = today if self.release else self.terms.for_round_on_trunk(base, head) or today
            hidden.append(today.policy.boundary or base)
        elif base == objects.merge_base(head, self.target):
            hidden.append(self.target)  # criss-cross merges leave more than one merge base
        commits, tree = objects.range([head], hidden), objects.tree_id(head)
        round = Round(
            base,
            head,
            tree,
            commits,
            terms.policy.rubrics_digest,
            terms.context_digest,
            twins=heads_of(self.landings.twins(base, tree), today.policy),
            published=on_trunk and self.published and not self.release,
        )
        notes = self.evidence.load([*commits, *round.twins])
        case = Case(round, notes, today.policy, self.comments, self.dirty)
        changes_policy = self.terms.blob(base) != self.terms.blob(head)
        return Judged(head, decide(case), terms, changes_policy=changes_policy)

    def queue(self, head: str) -> Judged:
        """A merge queue's commit: each step up from trunk must land a round that passes today."""
        objects, today = self.repo.objects, self.terms.at(self.trunk)
        verdicts: list[Verdict] = []
        commit = head
        while today and not objects.reaches(self.target, commit):
            verdict = None
            for link in self.landings.links(commit):
                verdict = self.landings.judge(link.review, today, today.policy, link.twins)
                if verdict.ok:
                    verdicts.append(verdict)
                    commit = link.before
                    break
            else:
                if verdict:
                    return Judged(head, verdict, today)
                merged = objects.parents(commit)[1:]
                if len(merged) == 1 and not (denied := self.judge(merged[0])).verdict.ok:
                    return replace(denied, head=head)
                return self.judge(head)
        if not (today and verdicts):
            return self.judge(head)
        return Judged(head, verdicts[0], today, [verdict.case.round.head for verdict in verdicts])

    def is_adoption(self, commit: str, boundary: str) -> bool:
        """Whether this is the commit that brought the policy to trunk."""
        objects, parents = self.repo.objects, self.repo.objects.parents(commit)
        if not parents or self.terms.blob(parents[0]) or not self.terms.blob(commit):
            return False
        if parents == [boundary]:
            return True
        # An old branch gains the policy too, when it merges trunk; but not on trunk's own line.
        line = self.repo.run("rev-list", "--first-parent", self.trunk, f"^{boundary}", "--")
        return (
            commit in line
            and not self._had_policy(parents[0], f"^{boundary}")
            and (len(parents) == 1 or objects.is_clean_merge(commit))
        )

    def is_legacy(self, commit: str, boundary: str) -> bool:
        return not self._names(commit, boundary) and self.repo.objects.reaches(boundary, commit)

    def _names(self, commit: str, boundary: str) -> bool:
        """A commit whose files name the boundary is newer than it. That spares a long walk."""
        terms = self.terms.valid_at(commit)
        return terms is not None and terms.policy.boundary == boundary

    def _had_policy(self, *revisions: str) -> bool:
        return bool(self.repo.run("rev-list", "-1", "--first-parent", *revisions, "--", FILE))

    def _obstacle(self, head: str, fork: str | None, policy: Policy) -> Obstacle | None:
        objects, boundary = self.repo.objects, policy.boundary
        again = f"nicely adopt --boundary {self.trunk}"
        if boundary is None:
            return Obstacle("The policy records no boundary.", again)
        if self.repo.shallow and not objects.has(boundary):
            raise Unreadable("its history ends before the boundary")
        if not objects.has(boundary) or not (
            self.terms.blob(self.trunk) or objects.reaches(self.trunk, boundary)
        ):
            return Obstacle(f"The policy's boundary, {short(boundary)}, is not on trunk.", again)
        if self.is_legacy(head, boundary):
            message = f"Legacy: this commit is not after the boundary, {short(boundary)}."
            return Obstacle(message, "nicely author shell", legacy=True)
        if fork and (
            self.release or self._names(fork, boundary) or objects.reaches(fork, boundary)
        ):
            return None
        message = f"This branch left trunk before the boundary, {short(boundary)}."
        return Obstacle(f"{message} It must start a new captured round.", "nicely take")

    def _obstructed(self, head: str, obstacle: Obstacle, terms: Terms | None = None) -> Judged:
        terms = terms or Terms(Policy(), {})
        round = Round(None, head, self.repo.objects.tree_id(head), [], obstacle=obstacle)
        return Judged(head, decide(Case(round, {}, terms.policy, dirty=self.dirty)), terms)

    def _named_base(self, head: str, named: str, policy: Policy) -> str:
        objects = self.repo.objects
        base = objects.merge_base(head, named)
        if base is None or not objects.reaches(self.target, base):
            message = f"--base must name a commit on trunk, and {short(named)} is not one."
            raise UsageError("base", message, "nicely finish")
        if policy.boundary and self.is_legacy(base, policy.boundary) and not self.release:
            return policy.boundary
        return base

    def _on_trunk(self, head: str, today: Terms, landed: bool) -> Judged:
        objects = self.repo.objects
        bases = dict.fromkeys(review.base for review in self.landings.reviews_at(head))
        reviewed = [
            self.at_base(head, base, today)
            for base in bases
            if base != head and objects.reaches(head, base) and self._is_settled(base, today)
        ]
        for judged in reviewed:
            if all(problem.rule == "worktree" for problem in judged.verdict.problems):
                return judged
        if landed and (landing := self.landings.landed(head, today)):
            verdict = decide(replace(landing.verdict.case, dirty=self.dirty))
            return Judged(head, verdict, today, [verdict.case.round.head])
        for judged in reviewed:
            review = judged.verdict.review
            if review and not counting.flaws(judged.case, review.receipt):
                return judged
        for link in self.landings.links(head) if landed else ():
            verdict = self.landings.judge(link.review, today, today.policy, link.twins)
            if removed := [p for p in verdict.problems if p.rule == "receipt-removed"]:
                return Judged(head, replace(verdict, problems=removed), today, [link.review.commit])
        return self.at_base(head, self._nearest_settled(head, today), today)

    def _nearest_settled(self, head: str, today: Terms) -> str:
        objects, boundary = self.repo.objects, today.policy.boundary
        assert boundary
        commit = objects.parent(head)
        while commit and not self._is_settled(commit, today):
            if self.is_legacy(commit, boundary):
                return boundary if objects.reaches(head, boundary) else commit
            commit = objects.parent(commit)
        return commit or boundary

    def _is_settled(self, commit: str, today: Terms, depth: int = ROUNDS_RETRACED) -> bool:
        boundary = today.policy.boundary
        assert boundary
        if commit == boundary or self.is_legacy(commit, boundary):
            return commit == boundary or depth < ROUNDS_RETRACED
        if commit not in self._passing:
            self._passing[commit] = list(self.landings.own_rounds(commit, today))
        return (
            any(
                depth == 0 or self._is_settled(own.before, today, depth - 1)
                for own in self._passing[commit]
            )
            or self.is_adoption(commit, boundary)
            or self.landings.landed(commit, today) is not None
        )

    def _notices(self, judged: Judged) -> list[str]:
        if not self.terms.blob(self.trunk):
            return [f"Trunk has no policy yet, so head's own {FILE} judges this round."]
        notices = []
        if judged.changes_policy:
            notices.append(f"This round changes {FILE}. Trunk's version judges it.")
        if judged.round.commits and self.terms.blob(judged.head):
            proposed = self.terms.valid_at(judged.head)
            if proposed is None:
                notices.append(f"Head's {FILE} is not valid. Once it lands, no check can run.")
            elif proposed.missing:
                lacking = f"Head lacks {proposed.missing[0]}, which its {FILE} lists as context."
                notices.append(f"{lacking} While trunk does, no review counts.")
        return notices
