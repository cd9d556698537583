"""Which receipts may leave the clone: those about code that the remote has or is being given.

A review quotes the code that it read, so the receipts of a private branch stay private too.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from nicely.check.history import GitHistory
from nicely.gate import filing, findings
from nicely.gate.evidence import Evidence
from nicely.gate.landings import Landings
from nicely.gate.policy import Policy
from nicely.gate.standards import Policies
from nicely.gate.trunk import Trunk
from nicely.git.remote import Remote, trunk_branch
from nicely.receipts import lines
from nicely.receipts.lines import INDEX, Signed
from nicely.receipts.types import Answer, Decision, Finding, Paths, Review
from nicely.store import signing
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

Given = Callable[[], Mapping[str, str]]
"""Returns the commits that the user is pushing or has named, by the refs that they go to or by
their names. It is asked only if that matters."""


_DECISIONS = ("review", "waiver")


class Outgoing(NamedTuple):
    notes: Notes
    """What the remote should hold."""
    private: set[str]
    """The commits whose receipts stay here."""


def select(remote: Remote, published: Published, ours: Notes, given: Given) -> Outgoing:
    """Return the published notes with every line added that may leave this clone."""
    pending = ours.beyond(published.held)
    about = {line: lines.heading(line)[1] or key for key, new in pending.items() for line in new}
    commits = {name for name in (*about.values(), *pending) if not name.startswith(INDEX)}
    # A review speaks of its whole round, and a rewrite may have published only a part of that.
    rounds = {line: _listed_commits(line) for line in about if lines.heading(line)[0] in _DECISIONS}
    search = _Search(remote, published, GitHistory(remote.repo, ours))
    private = search.private(commits.union(*rounds.values()), given)
    withheld = {line for line, round in rounds.items() if not private.isdisjoint(round)}
    reviews = lines.only(Review, lines.read_all(withheld).values())
    withheld |= {line for key in private for line in pending.get(key, ())}
    additions = {
        key: {line for line in new if about[line] not in private} - withheld
        for key, new in pending.items()
    }
    for signed in reviews:
        for key, found in search.excerpt(signed, private, pending).items():
            additions.setdefault(key, set()).update(found)
    additions = {key: found for key, found in additions.items() if found}
    # Our own history may hold private lines, so these go on top of the remote's instead.
    return Outgoing(published.held.adding(additions, "Publish receipts"), private)


def remember_search(remote: Remote, published: Published) -> None:
    """Note that trunk has been searched this far for landings of this clone's private rounds."""
    if published.trunk:
        remote.repo.run("update-ref", remote.tracking("searched"), published.trunk)


class _Search:
    def __init__(self, remote: Remote, published: Published, history: GitHistory) -> None:
        self._remote, self._published, self._history = remote, published, history
        self._evidence = Evidence(history)

    def private(self, commits: set[str], given: Given) -> set[str]:
        """Return those of the commits whose code the remote never had and is not being given."""
        remote, held = self._remote, self._published.held
        # An author's receipt is only ever published with its commit.
        left = {
            c for c in commits if all(lines.heading(x)[0] != "author" for x in held.unlimited(c))
        }
        cheapest_first: list[Callable[[], Collection[str]]] = [
            partial(remote.tips, ask=False),
            lambda: given().values(),
            remote.former_tips,
            partial(remote.tips, ask=True),
        ]
        for more in cheapest_first:
            if left and (found := more()):
                left -= self._sources(commits - self._unreached(left, [*found]), left)
        if not left:
            return left
        # A round's head may be public through a squash that names it, while its merges are not.
        reviews = (signed.receipt for signed in self._decisions(commits))
        bases = {review.base for review in reviews if not left.isdisjoint(review.commits)}
        return left - self._sources(self._landed(bases, given()), left)

    def excerpt(
        self, signed: Signed[Review], private: set[str], pending: Mapping[str, set[bytes]]
    ) -> dict[str, set[bytes]]:
        """Return the lines that say what a withheld review means for published code, if anything.

        A finding keeps its text only if all of its anchor is published. Otherwise it still holds
        the published commits, but without a word of what it says.
        """
        review, signer = signed.receipt, signing.signer()
        if review.excerpt_of:
            return {}
        known = {finding.id: finding for finding in review.upheld}
        stated = list(findings.statements(review.answer, review.version, known, 0))
        texts, anchors = known | {f.id: f for _, f, _ in stated}, review.anchors
        if review.version == 1:  # which holds the commits that it was copied to
            copied = [n for n, c in enumerate(review.commits) if signed.line in pending.get(c, ())]
            anchors, texts = {id: copied for id, _, blocks in stated if blocks}, {}
        about = {id: [review.commits[n] for n in anchors[id]] or review.commits for id in anchors}
        anchors = {
            id: anchors[id]
            for id in about
            if not private.issuperset(self._evidence.lineage(about[id]))
        }
        if not anchors and review.commit in private:
            return {}
        told = [texts[id] for id in anchors if id in texts and private.isdisjoint(about[id])]
        excerpt = lines.sign(_wordless(signed, anchors, told, signer.key), signer)
        entries = filing.bare_entries(excerpt, signer).items()
        return {key: found for key, found in entries if key not in private} | {
            review.commit: {excerpt.line}
        }

    def _unreached(self, commits: set[str], tips: Sequence[str]) -> set[str]:
        here = set(filter(self._history.has, commits))
        asked = "\n".join([*here, *(f"^{tip}" for tip in set(tips))]).encode()
        listed = self._remote.repo.run("rev-list", "--ignore-missing", "--stdin", stdin=asked)
        return (commits - here) | here.intersection(listed.split())

    def _sources(self, commits: Collection[str], wanted: set[str]) -> set[str]:
        """Return the commits and, if any of `wanted` is left, all that they were made from."""
        return set(commits if wanted.issubset(commits) else self._evidence.lineage(commits))

    def _decisions(self, heads: set[str]) -> list[Signed[Decision]]:
        def decided(head: str) -> bool:
            return any(lines.heading(line)[0] in _DECISIONS for line in self._history.note(head))

        return [s for head in filter(decided, heads) for s in self._evidence.decisions_at(head)]

    def _landed(self, bases: set[str], given: Mapping[str, str]) -> set[str]:
        """Return the commits of the rounds that a squash or a rebase landed after those bases."""
        history, repo, trunk = self._history, self._remote.repo, self._published.trunk
        bases = set(filter(history.has, bases))
        if not (bases and (trunk or given)):
            return set()
        searched = list(repo.refs(self._remote.tracking("searched")).values())
        first = trunk or next(iter(given.values()))
        standards = Policies(history).valid_at(first)
        policy, prefix = (
            standards.policy if standards else Policy(),
            f"refs/remotes/{self._remote.name}/",
        )
        branches = {ref.removeprefix(prefix): tip for ref, tip in repo.refs(prefix[:-1]).items()}
        branches |= {ref.removeprefix("refs/heads/"): tip for ref, tip in given.items()}
        # The same change on any other branch lands nothing, unless approvals are carried.
        landing = [tip for name, tip in branches.items() if policy.lists_branch(name)]
        tips = [
            first,
            *landing,
            *filter(None, [branches.get(trunk_branch(repo, self._remote) or "")]),
        ]
        if policy.carry_approval:
            tips += given.values()
            tips += set(repo.refs("refs/heads").values()).intersection(self._remote.tips(ask=False))
        landings = Landings(Trunk(history, tips[0], tips[0]), self._evidence, "either")
        found: set[str] = set()
        for commit in {c for base in bases for c in history.range(tips, [base, *searched])}:
            try:
                rounds = [
                    v.round for landing in landings.candidates(commit) for v in landing.verdicts
                ]
            except Unavailable as error:
                if error.code != "bad-policy":
                    raise
                continue
            found.update(commit for round in rounds for commit in round.commits)
        return found


def _listed_commits(review: bytes) -> list[str]:
    """Return the commits that a review's line lists, without the cost of verifying it."""
    listed = re.search(rb'"commits":\[([0-9a-f",]*)\]', review)
    return re.findall("[0-9a-f]+", listed[1].decode()) if listed else []


def _wordless(
    signed: Signed[Review], anchors: dict[str, list[int]], told: list[Finding], key: str
) -> Review:
    """Return a review with only those findings, and with none of its other words."""
    review, none = signed.receipt, Paths(listed=[], total=0)
    rulings = [ruling.model_copy(update={"reason": ""}) for ruling in review.answer.rulings]
    said = review.circumstances
    changed = {
        "version": 2,
        "excerpt_of": signed.id,
        "key": key,
        "completed": review.completed and key == review.key,  # no ruling borrows another key
        "answer": Answer(summary="", verdicts=review.answer.verdicts, findings=[], rulings=rulings),
        "anchors": anchors,
        "upheld": told,
        "shortfalls": ["Its reasons are not published."] if review.shortfalls else [],
        "circumstances": said
        and said.model_copy(update={"excluded": none, "unreadable": none, "changed": None}),
        "chain": [],
    }
    return review.model_copy(update=changed)
