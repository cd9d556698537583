"""Signing the author receipts of new commits. Nothing that a receipt says already is said again."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from nicely.capture.claims import Participant
from nicely.capture.credit import Credit
from nicely.capture.journal import Session
from nicely.capture.lineage import Sources
from nicely.check import writers
from nicely.check.writers import Written
from nicely.receipts import lines
from nicely.receipts.signatures import KEY_PATTERN, Signer
from nicely.receipts.types import Author, Authorship
from nicely.store import signing
from nicely.store.notes import Notes
from nicely.system.errors import Unavailable


class Part(NamedTuple):
    """What one session had to do with a commit."""

    who: Participant
    role: Literal["committer", "editor", "taker"]
    written: Written | None = None
    """None if its edits were not recorded."""
    may_have_written: bool = False
    """Whether a taker takes a commit that was made in its own clone."""


class Authorships:
    """The author receipts of this clone, and those that are about to be added."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.on = cache(self._read)
        self._signers = cache(_signer)
        self.additions: dict[str, set[bytes]] = {}

    def lines(self, commit: str) -> dict[Author, Written]:
        return writers.of_commit(self.on(commit))

    def add(
        self,
        commit: str,
        parts: Sequence[Part],
        sources: Sources,
        credit: Credit,
        carried: Mapping[str, set[Author]],
    ) -> None:
        """`carried` has the authors of the sources, which may have no receipts yet."""
        if not parts and credit.inherited:  # a rewrite by hand, in which earlier lines live on
            author, written = min(credit.inherited.items(), key=lambda item: item[0].session)
            who = Participant(
                Session(author.session, author.harness, "unknown"), "hooks", author.key
            )
            parts = [Part(who, "editor", written)]
        # A rewrite by hand of what a session committed is for `take` to own up to.
        rewrites = any(r.role != "editor" for source in sources.replaces for r in self.on(source))
        partial = not (credit.whole and (credit.edited or not rewrites))
        inherited = {author: None for source in sources.authored for author in carried[source]}
        for position, part in enumerate(parts):
            tells_lineage = position == 0 or part.role != "editor"
            signer, author = self._signers(part.who.key), self.author(part.who)
            named: dict[Author, Written | None] = (
                {**inherited, **credit.inherited} if tells_lineage else {}
            )
            if author.key != signer.key or part.may_have_written:
                named.setdefault(author, None)
            lineage = sources if tells_lineage else Sources()
            receipt = Authorship(
                commit=commit,
                key=signer.key,
                session=author.session,
                harness=author.harness,
                harness_version=part.who.session.version,
                capture=part.who.capture,
                replaces=sorted(lineage.replaces),
                resembles=sorted(lineage.resembles) or None,
                drops=sorted(lineage.drops),
                carried=writers.listed(named),
                role=part.role,
                lines=None if part.written is None else writers.as_ranges(part.written),
                partial=partial and part.role == "editor",
            )
            if not any(_covers(earlier, receipt) for earlier in self.on(commit)):
                self.on(commit).append(receipt)
                self.additions.setdefault(commit, set()).add(lines.sign(receipt, signer).line)

    def author(self, who: Participant) -> Author:
        """Return a session with its own key, which is the signer's unless that is not at hand."""
        is_key = who.key and re.fullmatch(KEY_PATTERN, who.key)
        key = who.key if who.key and is_key else self._signers(None).key
        return Author(session=who.session.id, harness=who.session.harness, key=key)

    def authors(self, commit: str) -> set[Author]:
        return {Author.named_by(who) for each in self.on(commit) for who in each.writers}

    def _read(self, commit: str) -> list[Authorship]:
        found: list[Authorship] = []
        for line in self._notes.unlimited(commit):
            with contextlib.suppress(Unavailable):  # a newer format must not stop the recording
                if lines.heading(line)[0] in ("author", ""):
                    found += [s.receipt for s in lines.only(Authorship, [lines.read(line)])]
        return [each for each in found if each.belongs_on(commit)]


def _signer(key: str | None) -> Signer:
    signer = signing.signer()
    return signer if key in (None, signer.key) else signing.stored()


def _covers(earlier: Authorship, new: Authorship) -> bool:
    def within(some: Iterable[str] | None, *others: Iterable[str] | None) -> bool:
        return set(some or ()) <= {item for other in others for item in other or ()}

    return (
        earlier.session == new.session
        and (new.role == "editor" or earlier.role != "editor")
        and earlier.partial <= new.partial
        and within(new.lines, earlier.lines)
        and within(new.replaces, earlier.replaces)
        and within(new.resembles, earlier.resembles, earlier.replaces)
        and within(new.drops, earlier.drops, earlier.replaces)
    )
