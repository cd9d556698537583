"""Chains: whether every round of a branch has the reviews that its paths need.

The review at head lists the rounds below it. Its signature vouches for their commits and trees,
which a clone may lack, and their own reviews are checked again here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nicely.gate import counting, paths
from nicely.gate.case import Case, Round
from nicely.gate.counting import Flaw
from nicely.gate.paths import Needs
from nicely.receipts.lines import Signed
from nicely.receipts.types import Link, Paths, Review, Source
from nicely.system.text import count, short


class ReviewedRound(NamedTuple):
    base: str
    head: str
    reviews: Sequence[Signed[Review]]
    """Those that count for it."""
    lacks: Needs = Needs(0)
    """What it still needs."""
    carried_from: str | None = None

    @property
    def is_complete(self) -> bool:
        return not (self.lacks.reviews or self.lacks.owners)


class Chain(NamedTuple):
    rounds: Sequence[ReviewedRound] = ()
    """Oldest first. The last is head's."""
    flaw: Flaw | None = None
    """Why a lower round no longer holds."""
    replayed: Sequence[str] = ()
    """The commits up to the last carried link, which need no receipts of their own."""

    @property
    def is_complete(self) -> bool:
        return self.flaw is None and self.rounds[-1].is_complete


def flaws(case: Case, review: Review) -> list[Flaw]:
    """Return why this review does not count for the round's head. It counts if there is none."""
    return counting.flaws(case, review) or [*filter(None, [of_review(case, review).flaw])]


def of_review(case: Case, top: Review) -> Chain:
    """Return the chain that a review of head ends."""
    return _chain(case, top.chain, top.commits, _signed_paths(top), None)


def of_next_review(case: Case) -> Chain:
    """Return the chain that a new review of head would end."""
    own = next_paths(case) if case.policy.paths else None
    return _chain(case, case.round.chain, case.round.commits, own, None)


def next_paths(case: Case) -> set[str]:
    """Return the paths that the next review's own round changes."""
    history, links = case.history, case.round.chain
    if not links:
        return case.paths
    return paths.named(history, history.changes(links[-1].tree, case.round.tree))


def shortfalls(case: Case, round: ReviewedRound) -> Iterator[Flaw]:
    """Yield what a round lacks, beyond the one review that `review-missing` is about."""
    lacks, given = round.lacks, len({signed.receipt.session for signed in round.reviews})
    if lacks.reviews and lacks.asked_by:
        wanted = count(lacks.reviews + given, "review")
        message = f"{lacks.asked_by} needs {wanted} by different sessions, and has {given}."
        yield Flaw("reviews-too-few", "reviews", message)
    for owners, path in lacks.owners:
        known = case.policy.reviewers
        names = (f"`{name}`{'' if name in known else ' (not in [reviewers])'}" for name in owners)
        message = f"{path} needs a review signed by an owner's key: {' or '.join(names)}."
        yield Flaw("owner-missing", "owners", message)


def _chain(
    case: Case,
    links: Sequence[Link],
    commits: Sequence[str],
    top_paths: set[str] | None,
    all_paths: set[str] | None,
    sources: Sequence[str] = (),
) -> Chain:
    """Check each round. Where a list of paths is None, the whole branch's paths serve.

    `sources` are the heads through which carried links led here, so that none vouches for itself.
    """
    round, inside = case.round, set(case.round.commits if links else ())
    links = [link for link in links if link.head in inside]  # the others have landed
    starts = [str(round.base), *(link.head for link in links)]
    position = {start: number for number, start in enumerate(starts)}
    needs = _needs(case, links, top_paths, all_paths)

    def covering(number: int, head: str, tree: str) -> list[Signed[Review]]:
        """Return the reviews that were shown that round, and perhaps those below it too."""
        found = _candidates(case, head, tree)
        return [s for s in found if position.get(s.receipt.start, len(starts)) <= number]

    rounds: list[ReviewedRound] = []
    for number, link in enumerate(links):
        if link.carried_from:
            below = _carried(case, link, link.carried_from, sources)
        else:
            flawed = [
                (s, _flaws_at(case, s.receipt)) for s in covering(number, link.head, link.tree)
            ]
            below = _counted(case, starts[number], link.head, flawed, needs[number])
        if below is None or not below.is_complete:
            message = f"The review rests on the round that ends at {short(link.head)}"
            return Chain(
                rounds, Flaw("review-stale", "chain", f"{message}, which no longer passes.")
            )
        rounds.append(below)
    at_head = covering(len(links), round.head, round.tree)
    flawed = [(signed, counting.flaws(case, signed.receipt)) for signed in at_head]
    rounds.append(_counted(case, starts[-1], round.head, flawed, needs[-1]))
    ends = [commits.index(link.head) + 1 for link in links if link.carried_from]
    return Chain(rounds, None, commits[: max(ends, default=0)])


def _needs(
    case: Case, links: Sequence[Link], top_paths: set[str] | None, all_paths: set[str] | None
) -> list[Needs]:
    """Return what each round needs, head's last."""
    if not case.policy.paths:
        return [Needs()] * (len(links) + 1)
    whole = case.paths if all_paths is None else all_paths
    starts = [str(case.round.base), *(link.head for link in links)]
    listed = [_link_paths(case, link, start) for link, start in zip(links, starts, strict=False)]
    listed.append(top_paths if links else whole)
    # A path that no round lists, as after trunk has renamed a file, counts for every round.
    unlisted = whole.difference(*filter(None, listed))
    return [paths.needs(case.policy, whole if own is None else own | unlisted) for own in listed]


def _candidates(case: Case, head: str, tree: str) -> list[Signed[Review]]:
    return [signed for signed in case.evidence.reviews_at(head) if signed.receipt.tree == tree]


def _counted(
    case: Case,
    base: str,
    head: str,
    flawed: Iterable[tuple[Signed[Review], Sequence[Flaw]]],
    needs: Needs,
) -> ReviewedRound:
    """Return a round with those of its reviews that count, and with what it still lacks."""
    usable = [(s, found) for s, found in flawed if all(flaw.still_an_owner for flaw in found)]
    reviews = _each_once([signed for signed, found in usable if not found])
    signers, reviewers = {signed.receipt.key for signed, _ in usable}, case.policy.reviewers
    lacks = Needs(
        max(0, needs.reviews - len({signed.receipt.session for signed in reviews})),
        needs.asked_by,
        [
            (owners, path)
            for owners, path in needs.owners
            if signers.isdisjoint(reviewers[n].public_key for n in owners if n in reviewers)
        ],
    )
    return ReviewedRound(base, head, reviews, lacks)


def _each_once(reviews: Sequence[Signed[Review]]) -> list[Signed[Review]]:
    """Return the reviews. Of one in parts, only the latest part stands for the whole."""
    by_age = sorted(reviews, key=lambda signed: len(signed.receipt.saw))
    latest = {s.receipt.part_of.attempt: s.id for s in by_age if s.receipt.part_of}
    return [s for s in reviews if not s.receipt.part_of or s.id in latest.values()]


def _flaws_at(case: Case, review: Review) -> list[Flaw]:
    """Return the flaws of a lower round's review. Its reviewer may have written a higher one."""
    if not any(counting.lasting_flaws(case, review)):
        return []
    lower = Case(case.evidence, _described(case.round, review.base, review.commit, review))
    return list(counting.lasting_flaws(lower, review))


def _carried(
    case: Case, link: Link, source: Source, sources: Sequence[str]
) -> ReviewedRound | None:
    """Return a carried link, if the policy still allows it and its source still has its reviews."""
    reviews = [signed.receipt for signed in _candidates(case, source.head, source.tree)]
    round = _described(case.round, source.base, source.head, source)
    lower = Case(case.evidence, replace(round, replaying=reviews))
    for top in reviews if case.policy.carry_approval and source.head not in sources else ():
        if not counting.flaws(lower, top):
            chain = _chain(
                lower,
                top.chain,
                top.commits,
                _signed_paths(top),
                _all(source.changed),
                [*sources, source.head],
            )
            if chain.is_complete:
                counted = chain.rounds[-1].reviews
                return ReviewedRound(
                    str(case.round.base), link.head, counted, Needs(0), source.head
                )
    return None


def _described(whole: Round, base: str, head: str, said: Review | Source) -> Round:
    return Round(base, head, said.tree, said.commits, whole.standards, whole.policy, whole.diff)


def _link_paths(case: Case, link: Link, start: str) -> set[str] | None:
    """Return the paths of a lower round, if the reviews of just that round all list them."""
    if link.carried_from:
        return _all(link.carried_from.changed)
    reviews = (signed.receipt for signed in _candidates(case, link.head, link.tree))
    lists = [_signed_paths(r) for r in reviews if r.start == start and r.key in case.policy.keys]
    return set[str]().union(*filter(None, lists)) if lists and None not in lists else None


def _signed_paths(review: Review) -> set[str] | None:
    return _all(review.circumstances.changed if review.circumstances else None)


def _all(signed: Paths | None) -> set[str] | None:
    return set(signed.listed) if signed and signed.total == len(signed.listed) else None
