"""`nicely sync`: exchange receipts with the remote, put back what was removed, refresh statuses."""

import contextlib
import shlex
from dataclasses import dataclass, field

from pygit2 import Blob

from nicely.check import statuses
from nicely.check.signoff import signoff
from nicely.check.snapshot import CONTEXT, Host, Question
from nicely.git.evidence import Evidence
from nicely.receipts import lines
from nicely.receipts.types import Contest, Review
from nicely.store import local
from nicely.store.exchange import Published, publish
from nicely.store.notes import Notes, key_of
from nicely.system import Progress
from nicely.system.errors import NicelyError
from nicely.system.text import short

_MOST_HEADS = 20


@dataclass
class Synced:
    notes: Notes
    before: Notes | None = None
    """What the remote held. None with no remote."""
    trunk: str | None = None
    restored: int = 0
    notices: list[str] = field(default_factory=list)

    @property
    def published(self) -> bool:
        return self.before is not None and self.before.tip != self.notes.tip


def exchange(host: Host, trim: str | None = None) -> Synced:
    repo = host.repo
    synced = Synced(local.current(repo))

    def merged(snapshot: Published | None) -> Notes:
        notes = local.current(repo, snapshot.held if snapshot else None)
        if trim:
            notes = local.add(repo, {trim: set()}, f"Trim the note on {trim}")
        synced.notes = notes
        if snapshot:
            synced.restored = len(set().union(*snapshot.held.beyond(snapshot.notes).values()))
            synced.before, synced.trunk = snapshot.notes, snapshot.trunk
        return synced.notes

    if host.remote:
        publish(host.remote, local.SESSIONS, merged)
    else:
        merged(None)
    return synced


def refresh(host: Host, synced: Synced, progress: Progress, done: int | None = None) -> None:
    """Pushing notes starts no workflow, so sign off again wherever a status already stands.

    `done` is a pull request whose status the caller sees to.
    """
    if not synced.published:
        return
    try:
        questions = [q for q in _affected(host, synced) if done is None or q.pull != done]
    except NicelyError as error:
        synced.notices.append(_not_refreshed(Question(), error))
        return
    for question in questions:
        with contextlib.suppress(NicelyError):  # the notices tell of it
            sign_off_again(host, question, progress, synced.notices)


def sign_off_again(
    host: Host, question: Question, progress: Progress, notices: list[str], *, create: bool = False
) -> None:
    try:
        outcome = signoff(host, question, progress, refresh=True, only_standing=not create)
        if outcome.error:
            raise outcome.error
    except NicelyError as error:
        notices.append(_not_refreshed(question, error))
        raise
    notices += outcome.notices
    if status := outcome.status:
        head = short(outcome.reading.judged.head)
        notices.append(f"{status['context']} on {head} is now {status['state']}.")


def _not_refreshed(question: Question, error: NicelyError) -> str:
    options = {"--pr": question.pull, "--commit": question.revision, "--base": question.base}
    words = [str(word) for option in options.items() if option[1] for word in option]
    steps = " && ".join(filter(None, [error.fix, shlex.join(["nicely", "signoff", *words])]))
    return (
        f"Could not refresh {CONTEXT}, so it does not yet reflect these receipts. "
        f"{error.message} Re-run CI, or run: {steps}"
    )


def _affected(host: Host, synced: Synced) -> list[Question]:
    """A signoff for each status that the published receipts may have changed."""
    objects, trunk, evidence = host.repo.objects, synced.trunk, Evidence(synced.notes, {})
    touched, reviewed = _news(synced)
    known = sorted(filter(objects.has, reviewed), key=lambda sha: -objects.commit(sha).commit_time)
    recent = known[:_MOST_HEADS]
    unmerged = [sha for sha in recent if not (trunk and objects.reaches(trunk, sha))]

    def follows(head: str) -> bool:
        if head in reviewed or (
            objects.has(head) and any(objects.reaches(head, sha) for sha in unmerged)
        ):
            return True
        # Its reviews list its round, even where this clone lacks head or a rebase has replaced it.
        evidence.forget()
        reviews = lines.only(Review, evidence.note(head).entries)
        round = [sha for signed in reviews for sha in signed.receipt.commits]
        return bool(round) and not touched.isdisjoint(evidence.load(round))

    current = host.repo.find("HEAD")
    heads = dict.fromkeys([*recent, *([current] if current and follows(current) else [])])
    if not (heads or reviewed):
        return []
    board = statuses.board(host)
    pulls = [pull for pull in (host.forge.pulls() if host.location else []) if follows(pull.head)]
    return [Question(pull=pull.number) for pull in pulls] + [
        Question(head, base=context.removeprefix(CONTEXT).removeprefix("/") or None)
        for head in heads
        if all(pull.head != head for pull in pulls)
        for context in board.contexts(head)
    ]


def _news(synced: Synced) -> tuple[set[str], set[str]]:
    """The notes that this exchange added to, and the heads of its reviews and contests."""
    notes, before = synced.notes, synced.before
    assert before
    new = {
        key: added
        for path, _, entry in notes.objects.changes(before.tree, notes.tree)
        if isinstance(entry, Blob)
        and (key := key_of(path))
        and (added := notes.read(entry.id) - before.unlimited(key))
    }
    others = (
        line for added in new.values() for line in added if lines.heading(line)[0] != "author"
    )
    entries = lines.read_all(others).values()
    found = (*lines.only(Review, entries), *lines.only(Contest, entries))
    return set(new), {signed.receipt.commit for signed in found}
