"""Turning journals into author receipts. Running it again, or in parallel, adds nothing twice."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from nicely.capture import plain_sessions
from nicely.capture.journal import Claim, Pending, Session
from nicely.capture.lineage import Sources
from nicely.capture.sources import Tracer
from nicely.git.repo import ZERO, Repo
from nicely.receipts import lines
from nicely.receipts.signatures import KEY_PATTERN, Signer
from nicely.receipts.types import Author, Authorship
from nicely.store import local, signing
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable

_COMMITS_IN_A_MOMENT = 32


@dataclass(frozen=True)
class _Draft:
    commit: str
    session: Session
    capture: Literal["launcher", "hooks"]
    signer: Signer
    key: str
    """The session's own key. It differs from the signer's only if that key is not at hand."""
    sources: Sources

    @property
    def author(self) -> Author:
        return Author(session=self.session.id, harness=self.session.harness, key=self.key)


def record(repo: Repo, journals: Sequence[Pending]) -> None:
    claims = [(pending, _claims(repo, pending)) for pending in journals]
    if any(found for _, found in claims):
        notes = local.current(repo)
        authors = cache(lambda commit: _authors(notes, commit))
        claimed = {claim.commit for _, found in claims for claim in found}
        tracer = Tracer(repo, lambda sha: sha in claimed or bool(authors(sha)), len(claimed))
        drafts = [draft for pending, found in claims for draft in _drafts(pending, found, tracer)]
        earlier = {
            commit: authors(commit)
            for draft in drafts
            for commit in (draft.commit, *draft.sources.authored)
        }
        if additions := _signed(drafts, earlier):
            local.add(repo, additions, "Record authors")
    for pending in journals:
        pending.mark_done()


def _claims(repo: Repo, pending: Pending) -> list[Claim]:
    select = cache(lambda marks: plain_sessions.select(repo, marks))
    claims = [
        claim
        if claim.marks is None
        else replace(claim, commit=_meant(repo, claim), sessions=select(claim.marks))
        for claim in pending.claims
    ]
    return [claim for claim in claims if claim.sessions and created(repo, claim)]


def _meant(repo: Repo, claim: Claim) -> str:
    """Return the commit that a hook meant. It reads HEAD late, when others may be on top."""
    commit = claim.commit
    for _ in range(_COMMITS_IN_A_MOMENT if claim.onto else 0):
        parents = repo.objects.parents(commit) if repo.objects.has(commit) else []
        if claim.onto in parents:
            return commit
        if len(parents) != 1:
            break
        commit = parents[0]
    return claim.commit


def created(repo: Repo, claim: Claim) -> bool:
    """Return whether the commit is here, and a child, merge or amendment of the tip."""
    objects, move = repo.objects, claim.move
    if not objects.has(claim.commit):
        return False
    parents = objects.parents(claim.commit)
    return (
        move is None
        or move.old in (ZERO, *parents)
        or len(parents) > 1  # an octopus merge leaves out a tip that its other parents hold
        or (objects.has(move.old) and objects.parents(move.old) == parents)
    )


def _authors(notes: Notes, commit: str) -> list[Authorship]:
    found: list[Authorship] = []
    for line in notes.unlimited(commit):
        with contextlib.suppress(Unavailable):  # a newer format must not stop the recording
            found += [s.receipt for s in lines.only(Authorship, [lines.read(line)])]
    return [author for author in found if author.belongs_on(commit)]


def _drafts(pending: Pending, claims: list[Claim], tracer: Tracer) -> list[_Draft]:
    claims = [claim for claim in claims if not claim.elsewhere or tracer.made_here(claim.commit)]
    if not claims:
        return []
    traced = tracer.trace(pending.journal, {claim.commit for claim in claims})
    signer, key = signing.signer(), pending.journal.key
    if key not in (None, signer.key):
        signer = signing.stored()
    if key is None or not re.fullmatch(KEY_PATTERN, key):
        key = signer.key
    capture: Literal["launcher", "hooks"] = "hooks" if pending.from_hooks else "launcher"
    return [
        _Draft(claim.commit, session, capture, signer, key, traced[claim.commit])
        for claim in claims
        for session in claim.sessions
    ]


def _signed(drafts: list[_Draft], earlier: Mapping[str, list[Authorship]]) -> dict[str, set[bytes]]:
    wrote = {commit: _sessions_in(authors) for commit, authors in earlier.items()}
    for draft in drafts:
        wrote[draft.commit].add(draft.author)
    known = -1
    while known != (known := sum(map(len, wrote.values()))):  # journals come in any order
        for draft in drafts:
            wrote[draft.commit].update(*(wrote[source] for source in draft.sources.authored))
    additions: dict[str, set[bytes]] = {}
    said = {commit: list(authors) for commit, authors in earlier.items()}
    for draft in drafts:
        if any(_covers(author, draft) for author in said[draft.commit]):
            continue
        carried = {author for source in draft.sources.authored for author in wrote[source]}
        carried |= {draft.author} if draft.key != draft.signer.key else set()
        author = Authorship(
            commit=draft.commit,
            key=draft.signer.key,
            session=draft.session.id,
            harness=draft.session.harness,
            harness_version=draft.session.version,
            capture=draft.capture,
            replaces=sorted(draft.sources.replaces),
            resembles=sorted(draft.sources.resembles) or None,
            drops=sorted(draft.sources.drops),
            carried=sorted(
                carried, key=lambda author: (author.session, author.harness, author.key)
            ),
        )
        said[draft.commit].append(author)
        additions.setdefault(draft.commit, set()).add(lines.sign(author, draft.signer).line)
    return additions


def _sessions_in(authors: Iterable[Authorship]) -> set[Author]:
    found: set[Author] = set()
    for author in authors:
        found.add(Author(session=author.session, harness=author.harness, key=author.key))
        found.update(author.carried)
    return found


def _covers(author: Authorship, draft: _Draft) -> bool:
    return (
        author.session == draft.session.id
        and draft.sources.replaces <= set(author.replaces)
        and draft.sources.resembles <= {*(author.resembles or ()), *author.replaces}
        and draft.sources.drops <= {*author.drops, *author.replaces}
    )
