"""`nicely sync`: exchange receipts with the remote, put back what was removed, refresh statuses."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nicely.check import outgoing, snapshot, statuses
from nicely.check.history import GitHistory
from nicely.check.host import Host
from nicely.check.signoff import signoff
from nicely.check.snapshot import CONTEXT, Question
from nicely.gate import index
from nicely.gate.evidence import Evidence
from nicely.receipts import lines
from nicely.receipts.lines import Entry
from nicely.receipts.types import Contest, Receipt, Review
from nicely.store import exchange, local
from nicely.store.exchange import Published
from nicely.store.notes import Notes
from nicely.system import Progress
from nicely.system.errors import NicelyError, Unavailable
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
    published: bool = False
    tips: Sequence[str] = ()
    """Where the remote's branches stood before, as far as this clone knew."""

    @property
    def restored(self) -> int:
        removed = self.before.held.beyond(self.before.notes) if self.before else {}
        return len(set[bytes]().union(*removed.values()))


def sync(host: Host, given: outgoing.Given = dict, trim: str | None = None) -> Synced:
    """Merge in the remote's receipts, and publish those whose code is published or `given`."""
    repo, remote, attempts = host.repo, host.remote, list[Synced]()
    cut, message = {trim: set[bytes]()} if trim else {}, f"Trim the note on {trim}"
    if remote is None:
        return Synced(local.add(repo, cut, message))

    remote.pushed.pop(local.SESSIONS, None)

    def merged(published: Published) -> Notes:
        ours = local.current(repo, published.held)
        ours = local.add(repo, cut, message) if trim else ours
        notes, private = snapshot.with_whole_clone(
            host, Question(), lambda: outgoing.select(remote, published, ours, given)
        )
        attempts.append(Synced(notes.adding(cut, message), published, private))
        return attempts[-1].notes

    now = exchange.publish(remote, local.SESSIONS, merged)
    local.current(repo, now.held)
    pushed = local.SESSIONS in remote.pushed
    done = replace(
        attempts[-1],
        notes=now.notes,
        published=pushed,
        tips=remote.tips(ask=False) if pushed else (),
    )
    if done.private and done.before:
        outgoing.remember_search(remote, done.before)
    return done


class Refreshed(NamedTuple):
    notices: Sequence[str] = ()
    error: NicelyError | None = None
    """Set if a blocker is published while a status that it should turn red may still be green."""


def refresh(host: Host, synced: Synced, progress: Progress, done: int | None = None) -> Refreshed:
    """Sign off again wherever a status stands, as pushing notes starts no workflow.

    `done` is a pull request whose status the caller sees to.
    """
    notices: list[str] = []
    failures: list[Unavailable] = []
    try:
        questions = _affected(host, synced) if synced.published else []
    except NicelyError as error:
        questions, failures = [], [_not_refreshed(Question(), error)]
    for question in questions:
        if done is None or question.pull != done:
            told, failure = sign_off_again(host, question, progress)
            notices += told
            failures += filter(None, [failure])
    if failures and _blocks_published_code(host, synced):
        first, *others = failures
        message = f"A blocker is published, but a green status may let it merge. {first.message}"
        left_green = Unavailable("not-refreshed", message, first.fix)
        return Refreshed([*notices, *map(as_notice, others)], left_green)
    return Refreshed([*notices, *map(as_notice, failures)])


def sign_off_again(
    host: Host, question: Question, progress: Progress, *, create: bool = False
) -> tuple[Sequence[str], Unavailable | None]:
    """Return what to tell the user, and the error if the status could not be refreshed."""
    try:
        report = signoff(host, question, progress, refresh=True, only_standing=not create)
        if report.error:
            raise report.error
    except NicelyError as error:
        return [], _not_refreshed(question, error)
    if status := report.status:
        report = report.noting(
            f"{status.context} on {short(report.snapshot.head)} is now {status.state}."
        )
    return report.notices, None


def as_notice(error: NicelyError) -> str:
    return f"{error.message} Re-run CI, or run: {error.fix}"


def _not_refreshed(question: Question, error: NicelyError) -> Unavailable:
    options = {"--pr": question.pull, "--commit": question.revision, "--base": question.base}
    words = [str(word) for option in options.items() if option[1] for word in option]
    again = shlex.join(
        ["nicely", "signoff", *(words or ["--open"] * error.code.startswith("forge"))]
    )
    message = (
        f"Could not refresh {CONTEXT}, so it does not yet reflect these receipts. {error.message}"
    )
    return Unavailable(error.code, message, " && ".join(filter(None, [error.fix, again])))


def _new_opinions(synced: Synced) -> list[Entry]:
    assert synced.before
    new = synced.notes.beyond(synced.before.notes).values()
    opinions = (line for added in new for line in added if lines.heading(line)[0] in _OPINIONS)
    return list(lines.read_all(opinions).values())


def _blocks_published_code(host: Host, synced: Synced) -> bool:
    """Return whether a new finding or contest is about commits that could have a status already."""
    entries = _new_opinions(synced)
    reviews = lines.only(Review, entries)
    answered = {id for signed in reviews if not signed.receipt.blocks for id in signed.receipt.saw}
    about = {s.receipt.commit for s in lines.only(Contest, entries) if s.id not in answered}
    for signed in (signed for signed in reviews if signed.id not in answered):
        about.update(
            commit for id in signed.receipt.anchors for commit in signed.receipt.anchor(id)
        )
    made_from = Evidence(GitHistory(host.repo, synced.notes)).lineage(about)
    return bool(
        _on_the_remote(host, set(made_from), synced.tips)
        or not all(map(host.repo.objects.has, about))
    )


def _on_the_remote(host: Host, commits: set[str], tips: Sequence[str]) -> set[str]:
    here = [commit for commit in commits if host.repo.objects.has(commit)]
    return set(here).difference(host.repo.objects.range(here, list(tips)))


def _affected(host: Host, synced: Synced) -> list[Question]:
    """Return a signoff for each status that the published receipts may have changed."""
    assert synced.before
    objects, trunk = host.repo.objects, synced.before.trunk
    evidence = Evidence(GitHistory(host.repo, synced.notes))
    new = synced.notes.beyond(synced.before.notes)
    entries = _new_opinions(synced)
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
    # A push that is still under way has no status yet, and its own job will give it one.
    tips = host.require_remote().tips(ask=False)
    there = _on_the_remote(host, {*heads, *filter(None, [current])}, tips)
    heads, current = (
        {head: None for head in heads if head in there},
        current if current in there else None,
    )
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
