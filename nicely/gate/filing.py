"""What a review signs about its round, and where it is filed so that the gate finds it again.

A review is stored once, on its head. Anchors and pointers lead to it from everywhere else.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nicely.gate import chains, changes, findings, foresight, index, replay
from nicely.gate.anchors import Anchoring
from nicely.gate.case import review_id
from nicely.gate.findings import TrackedFinding
from nicely.gate.verdict import Verdict
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.signatures import Signer
from nicely.receipts.types import (
    Anchor,
    Answer,
    Circumstances,
    Decision,
    Finding,
    Paths,
    Pointer,
    Review,
    Waiver,
)

# These keep a receipt within its limit. Past them an anchor is wider, or a text is not repeated.
_MOST_POSITIONS = 50_000
_MOST_TEXT = 128 * 1024


class _Place(NamedTuple):
    """The fields of an anchor receipt, and whether it is filed on its commit too."""

    commit: str
    anchor: str
    first: str
    marks: tuple[str, ...]
    on_it: bool


def askable(verdict: Verdict) -> dict[str, Finding]:
    """Return the open findings that can be put to a reviewer, which are those with a text."""
    return {t.id: t.finding for t in verdict.open_findings if t.finding}


def review_receipt(
    verdict: Verdict, answer: Answer, circumstances: Mapping[str, Any], **fields: Any
) -> Review:
    """Return the receipt for an answer, given the fresh verdict for head.

    The caller gives the fields that only it can know.
    """
    standards = verdict.round.standards
    anchors, upheld = _anchored(verdict, answer)
    return Review(
        **_described(verdict, circumstances),
        chain=list(verdict.round.chain),
        rubrics_digest=standards.policy.rubrics_digest,
        context_digest=standards.context_digest,
        answer=answer,
        anchors=anchors,
        upheld=upheld,
        **fields,
    )


def waiver_receipt(verdict: Verdict, circumstances: Mapping[str, Any], **fields: Any) -> Waiver:
    """Return a waiver, given the fresh verdict for head."""
    nothing = Paths.of(())
    unshown = {"excluded": nothing, "unreadable": nothing, "part": None}
    return Waiver(**_described(verdict, {**circumstances, **unshown}), **fields)


def _described(verdict: Verdict, circumstances: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields with which a decision describes the whole branch."""
    case, round, diff = verdict.case, verdict.round, replay.reviewers_diff(verdict.case)
    assert round.base
    seen = {review_id(signed) for signed in case.relevant_reviews}
    seen |= {contest.id for contest in case.contests} | {line.id for _, line in case.damaged}
    said = Circumstances(
        late=round.landed_as is not None,
        merged=diff.merged,
        diff_from=diff.old,
        idle_commits=foresight.may_cancel_out(verdict.case),
        code=changes.code_digests(case.history, diff.old, diff.new),
        asked=sorted(id for id, tracked in verdict.findings.items() if tracked.held_by),
        changed=Paths.of(chains.next_paths(case)),
        **circumstances,
    )
    return {
        "commit": round.head,
        "base": round.base,
        "tree": round.tree,
        "commits": list(round.commits),
        "saw": sorted(seen),
        "circumstances": said,
    }


def entries(verdict: Verdict, signed: Signed[Decision], signer: Signer) -> dict[str, set[bytes]]:
    """Return every line to add to the notes for a decision, given its head's fresh verdict."""
    decision, history = signed.receipt, verdict.case.history
    review = decision if isinstance(decision, Review) else None
    pointer = lines.sign(Pointer(commit=decision.commit, key=signer.key), signer).line
    keys = set(foresight.landing_keys(verdict.case, decision))
    if review and review.blocks:
        keys |= {index.blockers_key(review.commits[0])}
        keys |= {index.twin_key(history.tree(review.base), review.tree)}
    found = {key: {pointer} for key in keys if key} | {decision.commit: {signed.line}}
    for anchor, on_its_commit in _anchor_receipts(verdict, decision, signer.key):
        places = [anchor.commit] if on_its_commit else []
        line = lines.sign(anchor, signer).line
        for key in [*places, *map(index.mark_key, anchor.marks[:1])]:
            found.setdefault(key, set()).add(line)
    return found


def bare_entries(signed: Signed[Review], signer: Signer) -> dict[str, set[bytes]]:
    """Return the lines that keep a review's findings on its own commits, reading nothing."""
    review, first = signed.receipt, signed.receipt.commits[0]
    found = {review.commit: {signed.line}}
    if review.blocks:
        pointer = Pointer(commit=review.commit, key=signer.key)
        found[index.blockers_key(first)] = {lines.sign(pointer, signer).line}
    for commit in {commit for id in review.anchors for commit in review.anchor(id)}:
        anchor = Anchor(commit=commit, key=signer.key, anchor=commit, first=first, marks=[])
        found.setdefault(commit, set()).add(lines.sign(anchor, signer).line)
    return found


def _anchored(verdict: Verdict, answer: Answer) -> tuple[dict[str, list[int]], list[Finding]]:
    """Return the anchor of each finding that an answer raises or upholds, and texts to repeat."""
    case, commits, links = verdict.case, verdict.round.commits, verdict.round.chain
    anchoring, asked = Anchoring(case), askable(verdict)
    below = commits.index(links[-1].head) + 1 if links else 0
    position = {commit: number for number, commit in enumerate(commits)}
    anchors: dict[str, list[int]] = {}
    upheld, positions_left, text_left = [], _MOST_POSITIONS, _MOST_TEXT
    for id, finding, blocks in findings.statements(answer, 2, asked, case.policy.min_confidence):
        if not blocks or id in anchors:
            continue
        if finding is asked.get(id):
            anchor = anchoring.of_upheld(verdict.findings[id])
            # An earlier review of this very round is always read beside this one.
            told = verdict.findings[id].told_by.receipt
            at_hand = told.version > 1 and told.commits[0] == commits[0] and told.commit in position
            if not at_hand and (text_left := text_left - len(finding.model_dump_json())) > 0:
                upheld.append(finding)
        else:
            anchor = anchoring.of_new(finding, commits[below:], commits[:below])
        exact = len(anchor) < min(positions_left, len(commits))
        anchors[id] = [position[commit] for commit in anchor] if exact else []
        positions_left -= len(anchors[id])
    return anchors, upheld


def _anchor_receipts(
    verdict: Verdict, decision: Decision, key: str
) -> Iterator[tuple[Anchor, bool]]:
    """Yield each anchor receipt once, and whether it goes on its commit as well as in the index."""
    review = decision if isinstance(decision, Review) else None
    settled = _settled(verdict, decision)
    if not (settled or (review and review.anchors)):
        return
    history, anchoring = verdict.case.history, Anchoring(verdict.case)
    files = history.changes(history.tree(decision.base), decision.tree)
    surviving = changes.changed_lines(history, files) | changes.new_pairs(history, files)
    found = dict.fromkeys(_on_blocked_code(verdict, review, anchoring, surviving) if review else ())
    for tracked in settled:
        blocker = tracked.blocked_by[-1].receipt
        anchor = blocker.anchor(tracked.id)[-1]
        for marks in anchoring.undoings(tracked, surviving):
            found[_Place(anchor, anchor, blocker.commits[0], tuple(marks), on_it=False)] = None
    assert decision.circumstances
    for commit, anchor, first, sample, on_it in found:
        extra = None if on_it else {"target": decision.circumstances.target}
        made = Anchor(
            commit=commit, key=key, anchor=anchor, first=first, marks=[*sample], extra=extra
        )
        yield made, on_it


def _on_blocked_code(
    verdict: Verdict, review: Review, anchoring: Anchoring, surviving: set[changes.Line]
) -> Iterator[_Place]:
    texts = askable(verdict) | {finding.id: finding for finding in review.answer.findings}
    for id in review.anchors:
        finding, tracked = texts.get(id), verdict.findings.get(id)
        # What an earlier anchor was made from leads to the finding already.
        led = verdict.case.evidence.lineage(anchoring.earlier(tracked)) if tracked else {}
        for anchor in review.anchor(id):
            sources = [] if anchor in led else anchoring.sources(finding, anchor)
            for commit in [anchor, *(source for source in sources if source not in led)]:
                marks = anchoring.marks(finding, commit, surviving)
                yield _Place(commit, anchor, review.commits[0], tuple(marks), on_it=True)


def _settled(verdict: Verdict, decision: Decision) -> list[TrackedFinding]:
    """Return the open findings that it resolves or waives. A fix may have come before either."""
    ids = set(decision.findings if isinstance(decision, Waiver) else ())
    if isinstance(decision, Review):
        ids = {ruling.id for ruling in decision.answer.rulings if ruling.ruling == "resolved"}
    return [tracked for tracked in verdict.open_findings if tracked.id in ids]
