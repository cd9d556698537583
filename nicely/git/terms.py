"""The policy and context documents as they stand at a commit."""

from dataclasses import dataclass
from functools import cached_property

from pygit2 import Oid

from nicely.gate import policy as policies
from nicely.gate.policy import Policy
from nicely.git.objects import Objects
from nicely.receipts.types import digest
from nicely.system import limits
from nicely.system.errors import Unavailable
from nicely.system.text import short


@dataclass(frozen=True)
class Terms:
    """What a review is held to."""

    policy: Policy
    documents: dict[str, Oid | None]

    @cached_property
    def context_digest(self) -> str | None:
        listed = sorted((path, str(blob or "")) for path, blob in self.documents.items())
        return digest(listed) if listed else None

    @property
    def missing(self) -> list[str]:
        return [path for path, blob in self.documents.items() if blob is None]


class TermsReader:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._parsed: dict[Oid, Policy] = {}

    def blob(self, commit: str) -> Oid | None:
        return self._objects.file(commit, policies.FILE)

    def at(self, commit: str) -> Terms | None:
        """None where there is no policy. Raises where it is not valid."""
        blob = self.blob(commit)
        if blob is None:
            return None
        if blob not in self._parsed:
            data = self._objects.document(blob, limits.POLICY)
            oversized = bytes(limits.POLICY + 1)
            self._parsed[blob] = policies.parse(
                oversized if data is None else data, f"at {short(commit)}"
            )
        policy = self._parsed[blob]
        return Terms(policy, {path: self._objects.file(commit, path) for path in policy.context})

    def valid_at(self, commit: str) -> Terms | None:
        try:
            return self.at(commit)
        except Unavailable as error:
            if error.code != "bad-policy":
                raise
            return None

    def for_round_on_trunk(self, base: str, head: str) -> Terms | None:
        """Base's, so that landing does not stale a round; head's where base has none that work."""
        terms = self.valid_at(base)
        return terms if terms and not terms.missing else self.valid_at(head)
