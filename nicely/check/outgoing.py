"""Which receipts may leave the clone: those about code that the remote has or is being given.

A review quotes the code that it read, so the receipts of a private branch stay private too.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from nicely.check.history import GitHistory
from nicely.gate import filing, findings
from nicely.gate.evidence import Evidence
from nicely.gate.landings import Landings
from nicely.gate.trunk import Trunk
from nicely.git.remote import Remote
from nicely.receipts import lines
from nicely.receipts.lines import INDEX, Signed
from nicely.receipts.types import Review
from nicely.store import signing
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

Given = Callable[[], Sequence[str]]
"""Returns the commits that the user is pushing or has named. It is asked only if that matters."""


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
    search = _Search(remote, published, GitHistory(remote.repo, ours))
    if not (private := search.private(commits, given)):
        return Outgoing(ours, private)
    additions = {
        key: allowed
        for key, new in pending.items()
        if key not in private and (allowed := {line for line in new if about[line] not in private})
    }
    for key, excerpt in search.excerpts(private, pending):
        additions.setdefault(key, set()).update(excerpt)
    # Our own history holds the private lines, so these go on top of the remote's instead.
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
        """Return those of the commits whose code the remote neither has nor is being given."""
        remote, held = self._remote, self._published.held
        # An author's receipt is only ever published with its commit.
        left = {
            c for c in commits if all(lines.heading(x)[0] != "author" for x in held.unlimited(c))
        }
        tips: list[str] = []
        for more in (lambda: remote.tips(ask=False), given, lambda: remote.tips(ask=True)):
            if left and (found := more()):
                tips += found if more is given else []
                left -= self._sources(commits - self._unreached(left, found), left)
        return left - self._sources(self._landed(left, tips), left) if left else left

    def excerpts(
        self, private: set[str], pending: dict[str, set[bytes]]
    ) -> Iterable[tuple[str, set[bytes]]]:
        """Yield the lines that keep a private review's findings on published code, without text."""
        for signed in self._reviews(private):
            review, anchors = signed.receipt, {}
            if not review.blocks or review.excerpt_of:
                continue
            if review.version == 1:  # which holds the commits that it was copied to
                copied = [
                    n for n, c in enumerate(review.commits) if signed.line in pending.get(c, ())
                ]
                stated = findings.statements(review.answer, 1, {}, 0)
                anchors = {id: copied for id, _, blocks in stated if blocks}
            anchors = {
                id: places
                for id, places in (anchors or review.anchors).items()
                if not private.issuperset(
                    self._evidence.lineage([review.commits[n] for n in places] or review.commits)
                )
            }
            if anchors and (signer := signing.signer()).key == review.key:
                excerpt = lines.sign(filing.excerpt(signed, anchors), signer)
                for key, found in filing.bare_entries(excerpt, signer).items():
                    if key not in private:
                        yield key, found
                yield review.commit, {excerpt.line}

    def _unreached(self, commits: set[str], tips: Sequence[str]) -> set[str]:
        here = set(filter(self._history.has, commits))
        asked = "\n".join([*here, *(f"^{tip}" for tip in set(tips))]).encode()
        listed = self._remote.repo.run("rev-list", "--ignore-missing", "--stdin", stdin=asked)
        return (commits - here) | here.intersection(listed.split())

    def _sources(self, commits: Collection[str], wanted: set[str]) -> set[str]:
        """Return the commits and, if any of `wanted` is left, all that they were made from."""
        return set(commits if wanted.issubset(commits) else self._evidence.lineage(commits))

    def _reviews(self, heads: set[str]) -> list[Signed[Review]]:
        def reviewed(head: str) -> bool:
            return any(lines.heading(line)[0] == "review" for line in self._history.note(head))

        return [
            signed for head in filter(reviewed, heads) for signed in self._evidence.reviews_at(head)
        ]

    def _landed(self, private: set[str], given: Sequence[str]) -> set[str]:
        """Return the commits of the private rounds that a squash or a rebase has made public."""
        history, repo, trunk = self._history, self._remote.repo, self._published.trunk
        bases = set(filter(history.has, {signed.receipt.base for signed in self._reviews(private)}))
        tips = [*filter(None, [trunk]), *given]
        if not (bases and tips):
            return set()
        if (head := repo.find("HEAD")) and not self._unreached(
            {head}, self._remote.tips(ask=False)
        ):
            tips.append(head)  # a release branch, perhaps
        searched = list(repo.refs(self._remote.tracking("searched")).values())
        landings = Landings(Trunk(history, tips[0], tips[0]), self._evidence)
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
