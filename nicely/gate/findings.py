"""Which findings hold a round, and whether a ruling has settled each of them for it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from nicely.gate import changes
from nicely.gate.case import Case, TrackedContest, review_id
from nicely.gate.history import Change, reaches
from nicely.receipts.lines import Signed
from nicely.receipts.types import Answer, Decision, Finding, Review, Waiver

Reviews = Sequence[Signed[Review]]


@dataclass
class TrackedFinding:
    id: str
    finding: Finding | None
    """None if its text is only in a review that is not here."""
    told_by: Signed[Review]
    """The review that has its text."""
    blocked_by: list[Signed[Review]] = field(default_factory=list)
    """The reviews that raised or upheld it on code that this round holds, earliest first."""
    held_by: Signed[Review] | None = None
    """The latest of those that no ruling has answered."""
    resolved_by: Signed[Review] | None = None
    waived_by: Signed[Waiver] | None = None

    @property
    def title(self) -> str:
        """Its place and title, as far as they are known."""
        return (
            f"{self.finding.place}: {self.finding.title}".removeprefix(": ") if self.finding else ""
        )

    @property
    def open(self) -> bool:
        return self.held_by is not None and self.waived_by is None

    @property
    def resolved_unchanged(self) -> bool:
        """Whether it was resolved although the code was still what had been blocked."""
        ruling = self.resolved_by
        return bool(
            ruling and any(same_code(ruling.receipt, s.receipt, self.id) for s in self.blocked_by)
        )


def track(
    case: Case,
    counting: Reviews,
    at_head: Signed[Review] | None,
    waiver: Signed[Waiver] | None,
    *,
    exempt: bool,
) -> dict[str, TrackedFinding]:
    """Return the findings by enrolled keys that bear on the round, by ID.

    `counting` are the reviews whose rulings count, and `at_head` is the one that counts at head.
    Without one, head's `waiver` says what was known at the time. An `exempt` round may have
    neither.
    """
    relevant = [
        signed for signed in case.relevant_reviews if signed.receipt.key in case.policy.keys
    ]
    told = {
        finding.id: (finding, signed)
        for signed in relevant
        for finding in (*signed.receipt.upheld, *signed.receipt.answer.findings)
    }
    texts = {id: finding for id, (finding, _) in told.items()}
    at_head, decided = (None, None) if case.afresh else (at_head, at_head or waiver)
    rulings = _Rulings(case, counting, decided.receipt if decided else None, exempt=exempt)
    own = {signed.id for signed in case.reviews}
    found: dict[str, TrackedFinding] = {}
    for signed in relevant:
        review = signed.receipt
        stated: Iterable[tuple[str, Finding | None, bool]]
        if review.excerpt_of:
            stated = ((id, None, True) for id in review.anchors)
        else:
            stated = statements(review.answer, review.version, texts, case.policy.min_confidence)
        for id, finding, blocks in stated:
            holds = blocks and rulings.holds(signed, id, filed_here=signed.id in own)
            if finding and id not in texts:
                texts[id], told[id] = finding, (finding, signed)
            if holds or (not blocks and signed.id in own):
                if id not in found or found[id].finding is None:
                    text, teller = told.get(id, (None, signed))
                    earlier = found[id].blocked_by if id in found else []
                    found[id] = TrackedFinding(id, text, teller, earlier)
                found[id].blocked_by += [signed] if holds else []
    for tracked in found.values():
        rulings.settle(tracked)
    if at_head:
        # Silence resolves nothing, even where the review that raised the finding is out of reach.
        for id in _passed_over(case, at_head.receipt) - found.keys():
            found[id] = TrackedFinding(id, None, at_head, [at_head], held_by=at_head)
    for waived in case.waivers:
        for id in found.keys() & waived.receipt.findings:
            found[id].waived_by = waived if found[id].held_by else None
    return found


def _passed_over(case: Case, review: Review) -> set[str]:
    """Return the findings that were put to a review and that it gave no ruling on."""
    asked = review.circumstances.asked if review.circumstances else ()
    if not (silent := set(asked) - {ruling.id for ruling in review.answer.rulings}):
        return silent
    # A waived finding was put to nobody. Its waiver may be on a lower round that has since landed.
    waivers = case.waivers_of(case.evidence.lineage(review.commits))
    return silent.difference(*(signed.receipt.findings for signed in waivers))


def statements(
    answer: Answer, version: int, texts: Mapping[str, Finding], min_confidence: float
) -> Iterator[tuple[str, Finding, bool]]:
    """Yield the ID and text of what an answer raises or upholds, and whether each blocks."""
    explained: set[str | None] = set()
    for finding in answer.findings:
        blocks = finding.required and finding.confidence >= min_confidence
        explained |= {finding.rubric} if blocks else set()
        yield finding.id, finding, blocks
    for ruling in answer.rulings:
        if ruling.kind == "finding" and ruling.ruling == "stands":
            known = texts.get(ruling.id)
            upheld = known or _bare("ruling", "Upheld", ruling.reason)
            explained.add(upheld.rubric if known or version == 1 else None)
            yield ruling.id, upheld, True
    # A verdict that blocks for no stated reason is a finding. An unknown text may be the reason.
    for verdict in answer.verdicts if None not in explained else ():
        if verdict.verdict == "block" and verdict.rubric not in explained:
            finding = _bare(verdict.rubric, f"Blocked on {verdict.rubric}", answer.summary)
            yield finding.id, finding, True


def same_code(later: Review, block: Review, finding: str) -> bool:
    """Return whether a review saw the code that another blocked. Whitespace is no change."""
    now, then = later.circumstances, block.circumstances
    if not (now and then):
        return later.tree == block.tree
    # If only the base has moved, the code is the same unless it has landed, itself or as a copy.
    landed = changes.changes_nothing(now.code) or set(block.anchor(finding)) - set(later.commits)
    if later.tree == block.tree and not landed:
        return True
    return not set(now.code).isdisjoint(then.code)


def unanswered(
    case: Case, counting: Reviews, tracked: Mapping[str, TrackedFinding]
) -> list[TrackedContest]:
    """Return the contests on this round, or on a finding that holds it, that await a ruling."""
    return [
        contest
        for contest in case.contests
        if contest.commit in case.lineage or contest.finding in tracked
        if not (contest.finding in tracked and tracked[contest.finding].waived_by)
        if not any(
            contest.id in signed.receipt.saw
            and any(ruling.id == contest.short_id for ruling in signed.receipt.answer.rulings)
            for signed in counting
        )
    ]


def _bare(rubric: str, title: str, detail: str) -> Finding:
    return Finding(
        rubric=rubric, path=None, line=None, required=True, confidence=1, title=title, detail=detail
    )


class _Rulings:
    """The rulings that count for one round, and what each of them settles there."""

    def __init__(
        self, case: Case, counting: Reviews, at_head: Decision | None, *, exempt: bool
    ) -> None:
        self._case, self._at_head, self._exempt = case, at_head, exempt
        said = at_head and at_head.circumstances
        self._asked = set(said.asked if said else ())
        self._resolving: dict[str, list[Signed[Review]]] = {}
        for signed in reversed(counting):
            for ruling in signed.receipt.answer.rulings:
                if ruling.ruling == "resolved":
                    self._resolving.setdefault(ruling.id, []).append(signed)
        self._unreviewed: dict[str, set[str]] = {}

    def holds(self, blocker: Signed[Review], finding: str, *, filed_here: bool) -> bool:
        """Return whether a review's finding is about code that the round holds."""
        case, round, review = self._case, self._case.round, blocker.receipt
        if review.version == 1:
            return filed_here  # version 1 has no anchors, and holds wherever it was filed
        said, anchor = review.circumstances, review.anchor(finding)

        def raised_later() -> bool:
            landed = round.landed_as
            return bool(said and landed and reaches(case.history, said.target, landed))

        if review.commit == round.head:
            return True
        if review.commit in round.twins:  # unless it is a new attempt, made after this one landed
            return bool(said and said.late) or not raised_later()
        if round.landed_as and self._at_head and finding not in self._asked:
            # What passed when it landed stays covered, unless the finding was known by then
            # and can only be about this round.
            own = self._at_head.circumstances
            is_news = not (own and own.late) and raised_later()
            return not is_news and all(commit in case.lineage for commit in anchor)
        if round.landed_as and round.exempt_landing:
            return not raised_later() and case.contained.issuperset(anchor)
        return not case.contained.isdisjoint(anchor)

    def settle(self, tracked: TrackedFinding) -> None:
        """Find a ruling for each time that the finding was raised or upheld, or else hold it."""
        rulings = [r for r in self._resolving.get(tracked.id, ()) if self._lasts(r, tracked)]
        answers = []
        for blocker in reversed(tracked.blocked_by):
            answers.append(
                next((r for r in rulings if self._answers(r, blocker, tracked.id)), None)
            )
            if answers[-1] is None:
                tracked.held_by = blocker
                return
        tracked.resolved_by = next(iter(answers), None)

    def _answers(self, ruler: Signed[Review], blocker: Signed[Review], finding: str) -> bool:
        """Return whether a ruling of `resolved` outweighs one review that blocked."""
        case, ruling, block = self._case, ruler.receipt, blocker.receipt
        saw, unchanged = review_id(blocker) in ruling.saw, same_code(ruling, block, finding)
        # While the code is unchanged, another key's opinion is no answer.
        if unchanged and ruling.key != block.key and block.key in case.policy.approving_keys:
            return False
        if ruler.id not in self._unreviewed:  # the branch's commits that the ruling's round lacked
            mine, theirs = map(case.evidence.lineage, (case.round.commits, ruling.commits))
            self._unreviewed[ruler.id] = mine.keys() - theirs
        unreviewed = self._unreviewed[ruler.id]
        if self._at_head and self._at_head.version == 1:  # so that it means what it meant
            undone = not unchanged and case.round.tree == block.tree
            return saw and block.commit not in unreviewed and not undone
        # A block that it did not see outweighs it, unless that was of older or other code.
        if not saw and (
            unchanged or block.commit in unreviewed or block.commit in case.round.twins
        ):
            return False
        return unreviewed.isdisjoint(block.anchor(finding))

    def _lasts(self, ruler: Signed[Review], tracked: TrackedFinding) -> bool:
        """Return whether the fix that a ruling accepted is still in place at head."""
        case, ruling = self._case, ruler.receipt
        if ruling.tree == case.round.tree or not tracked.blocked_by:
            return True
        if self._at_head:
            # This was worked out when head was reviewed, and whatever had lapsed was asked again.
            # Relying on that gives one answer in every clone, whichever old commits each has.
            seen_then = self._at_head.saw
            knew = review_id(ruler) in seen_then and any(
                review_id(s) in seen_then for s in tracked.blocked_by
            )
            return self._at_head.version == 1 or (knew and tracked.id not in self._asked)
        seen = [signed for signed in tracked.blocked_by if review_id(signed) in ruling.saw]
        block = (seen or tracked.blocked_by)[-1].receipt
        if block.tree == ruling.tree:
            return True
        history, trees = case.history, (block.tree, ruling.tree, case.round.tree)
        here = (
            history.has(block.base)
            and history.has(ruling.base)
            and all(map(history.has_tree, trees))
        )
        if self._exempt:  # no review will settle it for all, so use only what every clone has
            here = here and {block.commit, ruling.commit}.issubset(case.round.commits)
        if not (case.round.base and history.has(case.round.base) and here):
            return ruling.version == 1 and case.round.tree != block.tree  # as version 1 had it
        fix = self._own_part(block.base, block.tree, ruling.base, ruling.tree)
        since = self._own_part(ruling.base, ruling.tree, case.round.base, case.round.tree)
        return not changes.goes_back(case.history, fix, since)

    def _own_part(self, old_base: str, old: str, new_base: str, new: str) -> list[Change]:
        """Return the changes between two heads' trees, less what only their bases changed."""
        history = self._case.history
        found = history.changes(old, new)
        if old_base == new_base:
            return found
        was, now = history.tree(old_base), history.tree(new_base)
        return [c for c in found if (history.file(was, c.path), history.file(now, c.path)) != c[1:]]
