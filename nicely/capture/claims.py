"""Which sessions made which commits, from every source: traces, git hooks and old journals."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from nicely.capture import identity, made
from nicely.capture.committers import Committers
from nicely.capture.journal import Claim, Session
from nicely.capture.made import Made
from nicely.capture.pending import Pending
from nicely.git.repo import Repo

_COMMITS_IN_A_MOMENT = 32


class Participant(NamedTuple):
    """A session, with what a receipt says about how it was recorded."""

    session: Session
    capture: Literal["launcher", "hooks"]
    key: str | None = None
    """The key that it was launched with."""


class Committed(NamedTuple):
    made: Made
    by: Participant | None
    """None where only the harness is known."""
    harness: str | None = None
    journal: Path | None = None
    """That of the launch that it was made in."""


def traced(journals: Sequence[Pending], committers: Committers) -> Iterator[Committed]:
    """Yield the commits that the git processes of launched sessions made."""
    running = [(each, process) for each in journals for process in each.journal.processes]
    found = committers.match([(process, each.journal.head) for each, process in running])
    for launch, process in running:
        if session := launch.journal.session_at(process.offset + 1):
            who = Participant(session, "launcher", launch.journal.key)
            for each in found.get(process.id, ()):
                timed = each._replace(written=each.written or min(process.end, each.latest))
                yield Committed(timed, who, journal=launch.path)


def reported(
    repo: Repo, journals: Sequence[Pending], logged: Mapping[str, Made]
) -> Iterator[Committed]:
    """Yield the commits that a git hook, or the ref trace of release 0.1, has reported."""
    select = cache(lambda marks: identity.select(repo, marks))
    for pending in journals:
        for claim in pending.claims:
            if claim.marks is None:
                session, each = pending.journal.session_at(claim.end), logged.get(claim.commit)
                if session and each and each.message.strip() == (claim.message or "").strip():
                    yield Committed(each, Participant(session, "launcher", pending.journal.key))
            elif repo.objects.has(commit := _meant(repo, claim)):
                each = logged.get(commit) or made.unlogged(repo, commit)
                for session in select(claim.marks):
                    yield Committed(each, Participant(session, "hooks"))
                for harness in identity.nameless(claim.marks, select(claim.marks)):
                    yield Committed(each, None, harness)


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
