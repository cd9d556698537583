"""Turning all that was captured into author receipts. Running it again adds nothing twice."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from nicely.capture import claims, identity, imports, journal, ledger, made, pending, snapshots
from nicely.capture.authorships import Authorships, Part
from nicely.capture.claims import Committed, Participant
from nicely.capture.committers import Committers
from nicely.capture.credit import Creditor
from nicely.capture.edits import Tracker
from nicely.capture.imports import Import
from nicely.capture.journal import Session
from nicely.capture.ledger import Ledger
from nicely.capture.lineage import Sources
from nicely.capture.made import Made
from nicely.capture.partial_history import PartialHistory
from nicely.capture.pieces import Cutter
from nicely.capture.snapshots import Event, EventFile
from nicely.capture.sources import Tracer
from nicely.check import writers
from nicely.git.objects import Unreadable
from nicely.git.reflog import Reflogs
from nicely.git.remote import Remote
from nicely.git.repo import Repo
from nicely.receipts.types import Author
from nicely.store import local
from nicely.store.exchange import with_whole_notes

_REFLOG_ENTRIES = 2000
_TRACED_BYTES_A_COMMIT = 1000
_IMPORTS_KEPT = 50


def record(repo: Repo, taken: Sequence[str] = (), taker: Session | None = None) -> None:
    """Record what is waiting, and have `taker` take those commits."""
    try:
        _record(repo, taken, taker)
    except Unreadable:
        if (remote := Remote.of(repo)) is None:
            raise
        with_whole_notes(remote, lambda: _record(repo, taken, taker))


def _record(repo: Repo, taken: Sequence[str], taker: Session | None) -> None:
    began = time.time() - 0.02  # by the files' coarser clock
    with ledger.opened(snapshots.folder(repo)) as edits:
        recording = _Recording(repo, edits)
        committed = recording.run(taken, taker)
        edits.prune()
        is_watched = recording.tracker.is_busy or edits.oldest() is not None
    for each in recording.journals:
        if own := [f"recorded {c.made.commit}" for c in committed if c.journal == each.path]:
            journal.append(each.path, *own)
        each.mark_done()
    snapshots.watch(repo, recording.head_logs if is_watched else None)
    snapshots.prune(repo, recording.entered, recording.tracker.contents_needed, began)


class _Recording:
    def __init__(self, repo: Repo, edits: Ledger) -> None:
        self._repo, self._ledger = repo, edits
        # Journals come first, so that the reflogs have the commits of every process that ended.
        self.journals = pending.unrecorded(repo)
        traced = sum(each.size for each in self.journals if each.journal.processes)
        most = _REFLOG_ENTRIES + traced // _TRACED_BYTES_A_COMMIT
        most += 4 * sum(len(each.claims) for each in self.journals)
        self._files = snapshots.listed(repo)
        for _ in range(3):  # a commit is credited from the snapshots on both sides of it
            self.head_logs = snapshots.head_logs(repo)
            self._reflogs = Reflogs(repo, most)
            if self._files == (files := snapshots.listed(repo)):
                break
            self._files = files
        self._objects = PartialHistory(repo)
        self._logged = made.logged(repo, self._reflogs)
        self._cutter = Cutter(self._objects, snapshots.folder(repo) / "objects")
        heads = {name: log[-1].new if log else None for name, log in self._reflogs.heads.items()}
        self.tracker = Tracker(edits, self._cutter, heads)
        self.entered: list[EventFile] = []

    def run(self, taken: Sequence[str], taker: Session | None) -> list[Committed]:
        seen = self._ledger.facts("commit")
        committers = Committers(self._repo, self._reflogs, self._logged)
        committers.certain |= {commit: process for commit, process in seen.items() if process}
        committed = [
            *claims.traced(self.journals, committers),
            *claims.reported(self._repo, self.journals, self._logged),
        ]
        new = {c: each for c, each in self._logged.items() if c not in seen}
        new |= {each.made.commit: each.made for each in committed}
        new = {commit: each for commit, each in new.items() if self._objects.has(commit)}
        self._track(list(new.values()), committers)
        self._ledger.keep("commit", {commit: committers.certain.get(commit, "") for commit in new})
        parts = self._committers(committed)
        # A commit by hand is of interest only if it can hold a recorded edit.
        oldest = self._ledger.oldest()
        wanted = {
            c: m
            for c, m in new.items()
            if c in parts or self.tracker.resolved.get(c) or (oldest and m.latest >= oldest)
        }
        if taker:
            for commit in taken:
                wanted[commit] = self._when(commit)
                parts.setdefault(commit, []).append(self._taking(commit, taker))
        if wanted:
            self._sign(wanted, parts, set(taken))
        return committed

    def _track(self, commits: Sequence[Made], committers: Committers) -> None:
        traced = (
            imports.of(process.verb, process.arguments, process.start, committers.worktree(process))
            for each in self.journals
            for process in each.journal.processes
            if not committers.is_elsewhere(process)
        )
        self.tracker.run(self._events(), commits, [each for each in traced if each])
        if new := self.tracker.imports[-_IMPORTS_KEPT:]:
            kept = [
                *self._imports(),
                *(imports.resolved(i, self._repo, self._reflogs) for i in new),
            ]
            self._ledger.keep("imports", {"": json.dumps(kept[-_IMPORTS_KEPT:])})
        self._ledger.forget("event")  # a file that a crash leaves behind must not count twice
        self._ledger.keep("event", {f"{file.written} {file.process}": "" for file in self.entered})
        for id, event in self.tracker.sessions.items():
            who = self._editor(id) or self._identify(id, event)
            self._ledger.keep("session", {id: json.dumps(who)})

    def _events(self) -> Iterator[Event]:
        earlier = self._ledger.facts("event")
        for file in self._files:
            if f"{file.written} {file.process}" in earlier:
                self.entered.append(file)
            elif event := snapshots.read(file):
                self.entered.append(file)
                yield event

    def _identify(self, id: str, event: Event) -> Participant:
        path = self._repo.journals / f"{event.launch}{journal.SUFFIX}"
        if event.launch and path.exists():
            launch = journal.read(path)
            unreported = Session(id, event.harness, launch.version or "unknown")
            session = next((each for each in launch.sessions if each.id == id), unreported)
            return Participant(session, "launcher", launch.key)
        return Participant(Session(id, event.harness, identity.version(event.harness)), "hooks")

    def _editor(self, id: str) -> Participant | None:
        """Return a session whose edits are recorded."""
        if (saved := self._ledger.fact("session", id)) is None:
            return None
        session, *rest = json.loads(saved)
        return Participant(Session(*session), *rest)

    def _committers(self, committed: Sequence[Committed]) -> dict[str, list[Part]]:
        found: dict[str, dict[str, Part]] = {}
        for each in committed:
            # A harness that does not tell its commands their session had a call open at the time.
            calls = self.tracker.open_at.get(each.made.commit, ())
            running = [self._editor(call.author) for call in calls if call.harness == each.harness]
            for who in filter(None, [each.by, *running]):
                parts = found.setdefault(each.made.commit, {})
                parts.setdefault(who.session.id, Part(who, "committer"))
        return {commit: list(parts.values()) for commit, parts in found.items()}

    def _taking(self, commit: str, taker: Session) -> Part:
        here = commit in self._logged
        session = identity.taker_of_own_commit(self._repo, taker) if here else taker
        return Part(Participant(session, "launcher"), "taker", {}, may_have_written=here)

    def _when(self, commit: str) -> Made:
        return self._logged.get(commit) or made.unlogged(self._repo, commit)

    def _sign(
        self, wanted: Mapping[str, Made], parts: Mapping[str, list[Part]], taken: set[str]
    ) -> None:
        receipts, objects = Authorships(local.current(self._repo)), self._objects

        def has_receipts(commit: str) -> bool:
            return commit in parts or bool(receipts.on(commit))

        tracer = Tracer(
            self._repo, objects, self._cutter, self._reflogs, self._logged, has_receipts
        )
        unwatched = taken | {commit for commit, each in wanted.items() if not each.message}
        unwatched |= {c.commit for each in self.journals for c in each.claims if c.marks is None}
        launched = {
            c for c, found in parts.items() if any(p.who.capture == "launcher" for p in found)
        }
        journals = [each.journal for each in self.journals]
        traced = tracer.trace(
            wanted.values(), journals, self._imports(), unwatched, wanted.keys() - launched
        )
        creditor = Creditor(
            objects,
            self._cutter,
            self._ledger,
            receipts.lines,
            self._when,
            lambda: tracer.trunk,
        )
        editor = cache(self._editor)
        for commit in _sources_first(wanted, traced):
            sources = traced[commit]
            recorded = bool(sources.authored) and all(map(receipts.on, sources.authored))
            top = self._reflogs.worktrees.get(wanted[commit].worktree or "")
            credit = creditor.credit(wanted[commit], top, sources, recorded=recorded)
            for id, paths in self.tracker.resolved.get(commit, {}).items():
                for path in paths:
                    credit.edited.setdefault(id, {}).setdefault(writers.name(path), set())
            edited, all_parts = dict(credit.edited), []
            for part in parts.get(commit, ()):
                id = part.who.session.id
                written = edited.pop(id, {} if editor(id) else part.written)
                all_parts.append(part._replace(written=written))
            all_parts += [Part(who, "editor", edited[id]) for id in edited if (who := editor(id))]
            carried: dict[str, set[Author]] = {
                source: receipts.authors(source)
                | {
                    receipts.author(part.who)
                    for part in parts.get(source, ())
                    if part.role != "taker"
                }
                for source in sources.authored
            }
            receipts.add(commit, all_parts, sources, credit, carried)
        if receipts.additions:
            local.add(self._repo, receipts.additions, "Record authors")

    def _imports(self) -> list[Import]:
        return [Import(*each) for each in json.loads(self._ledger.fact("imports") or "[]")]


def _sources_first(wanted: Mapping[str, Made], traced: Mapping[str, Sources]) -> list[str]:
    """Return the commits in order of time, but each after those that it was made from."""
    order: dict[str, None] = {}
    for first in sorted(wanted, key=lambda commit: wanted[commit].latest):
        stack, entered = [first], set()
        while stack:
            commit = stack[-1]
            if commit in order or commit in entered:
                order[stack.pop()] = None
            else:
                entered.add(commit)
                earlier = traced[commit].authored & wanted.keys()
                stack += sorted(earlier - entered - order.keys(), key=lambda c: -wanted[c].latest)
    return list(order)
