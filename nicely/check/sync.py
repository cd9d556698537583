"""`nicely sync`: exchange receipts with the remote, put back what was removed, refresh statuses."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from nicely.check import outgoing, snapshot, statuses
from nicely.check.history import GitHistory
from nicely.check.host import Host
from nicely.check.signoff import signoff
from nicely.check.snapshot import CONTEXT, Question
from nicely.gate import index
from nicely.gate.evidence import Evidence
from nicely.receipts import lines
from nicely.receipts.types import Receipt, Review
from nicely.store import exchange, local
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system import Progress
from nicely.system.errors import NicelyError
from nicely.system.text import short

_MOST_HEADS = 20
_OPINIONS = ("review", "contest", "waiver")


@dataclass(frozen=True)
class Synced:
    notes: Notes
    """What the remote holds now; with no remote, what this clone holds."""
    before: Published | None = None
    private: set[str] = field(default_factory=set)
    """The commits whose receipts stayed here."""

    @property
    def published(self) -> bool:
        return self.before is not None and self.before.notes.tip != self.notes.tip

    @property
    def restored(self) -> int:
        removed = self.before.held.beyond(self.before.notes) if self.before else {}
        return len(set[bytes]().union(*removed.values()))


def sync(host: Host, given: outgoing.Given = tuple, trim: str | None = None) -> Synced:
    """Merge in the remote's receipts, and publish those whose code is published or `given`."""
    repo, remote, attempts = host.repo, host.remote, list[Synced]()
    cut, message = {trim: set[bytes]()} if trim else {}, f"Trim the note on {trim}"
    if remote is None:
        return Synced(local.add(repo, cut, message))

    def merged(published: Published) -> Notes:
        ours = local.current(repo, published.held)
        ours = local.add(repo, cut, message) if trim else ours
        notes, private = snapshot.with_whole_clone(
            host, Question(), lambda: outgoing.select(remote, published, ours, given)
        )
        attempts.append(Synced(notes.adding(cut, message), published, private))
        return attempts[-1].notes

    exchange.publish(remote, local.SESSIONS, merged)
    if (done := attempts[-1]).private and done.before:
        outgoing.remember_search(remote, done.before)
    return done


def refresh(host: Host, synced: Synced, progress: Progress, done: int | None = None) -> list[str]:
    """Sign off again wherever a status stands, as pushing notes starts no workflow.

    Returns what to tell the user. `done` is a pull request whose status the caller sees to.
    """
    try:
        questions = _affected(host, synced) if synced.published else []
    except NicelyError as error:
        return [_not_refreshed(Question(), error)]
    return [
        notice
        for question in questions
        if done is None or question.pull != done
        for notice in sign_off_again(host, question, progress)[0]
    ]


def sign_off_again(
    host: Host, question: Question, progress: Progress, *, create: bool = False
) -> tuple[Sequence[str], NicelyError | None]:
    """Return what to tell the user, and the error if the status could not be refreshed."""
    try:
        report = signoff(host, question, progress, refresh=True, only_standing=not create)
        if report.error:
            raise report.error
    except NicelyError as error:
        return [_not_refreshed(question, error)], error
    if status := report.status:
        report = report.noting(
            f"{status.context} on {short(report.snapshot.head)} is now {status.state}."
        )
    return report.notices, None


def _not_refreshed(question: Question, error: NicelyError) -> str:
    options = {"--pr": question.pull, "--commit": question.revision, "--base": question.base}
    words = [str(word) for option in options.items() if option[1] for word in option]
    steps = " && ".join(filter(None, [error.fix, shlex.join(["nicely", "signoff", *words])]))
    return (
        f"Could not refresh {CONTEXT}, so it does not yet reflect these receipts. "
        f"{error.message} Re-run CI, or run: {steps}"
    )


def _affected(host: Host, synced: Synced) -> list[Question]:
    """Return a signoff for each status that the published receipts may have changed."""
    assert synced.before
    objects, trunk = host.repo.objects, synced.before.trunk
    evidence = Evidence(GitHistory(host.repo, synced.notes))
    new = synced.notes.beyond(synced.before.notes)
    opinions = (x for added in new.values() for x in added if lines.heading(x)[0] in _OPINIONS)
    entries = lines.read_all(opinions).values()
    reviews = [signed.receipt for signed in lines.only(Review, entries)]
    anchored = {
        commit for review in reviews for id in review.anchors for commit in review.anchor(id)
    }
    reviewed, touched = (
        {signed.receipt.commit for signed in lines.only(Receipt, entries)},
        new.keys() | anchored,
    )

    def newest(commits: set[str]) -> list[str]:
        known = filter(objects.has, commits)
        return sorted(known, key=lambda sha: -objects.commit(sha).commit_time)[:_MOST_HEADS]

    recent = [*newest(reviewed), *newest(anchored - reviewed)]
    unmerged = [sha for sha in recent if not (trunk and objects.reaches(trunk, sha))]

    def follows(head: str) -> bool:
        if head in reviewed or (
            objects.has(head) and any(objects.reaches(head, c) for c in unmerged)
        ):
            return True
        # Its reviews list its round, even where this clone lacks head or a rebase has replaced it.
        evidence.forget()
        listed = evidence.decisions_at(head)
        if not listed and trunk and objects.has(head) and (base := objects.merge_base(head, trunk)):
            # A head that an approval is carried to has only the reviews of that same change.
            trees = objects.tree_id(base), objects.tree_id(head)
            listed = evidence.indexed(index.change_key(evidence.history, *trees))
        round = [sha for signed in listed for sha in signed.receipt.commits]
        return not touched.isdisjoint(evidence.lineage(round, "drops"))

    current = host.repo.find("HEAD")
    heads = dict.fromkeys([*recent, *([current] if current and follows(current) else [])])
    if not (heads or reviewed):
        return []
    sink = statuses.sink(host)
    # A round that was squashed onto trunk is published only once trunk has been pushed.
    for tip in {trunk, current} - {None, *heads} if reviewed else ():
        if (standing := sink.read(str(tip), CONTEXT)) and standing.state == "failure":
            heads[str(tip)] = None
    pulls = [pull for pull in (host.forge.pulls() if host.location else []) if follows(pull.head)]
    return [Question(pull=pull.number) for pull in pulls] + [
        Question(head, base=context.removeprefix(CONTEXT).removeprefix("/") or None)
        for head in heads
        if all(pull.head != head for pull in pulls)
        for context in sink.contexts(head)
    ]
