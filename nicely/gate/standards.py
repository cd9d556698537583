"""The policy and its context documents, as they stand at a commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nicely.gate import policy
from nicely.gate.history import File, History
from nicely.gate.policy import Policy
from nicely.receipts.types import digest
from nicely.system import limits
from nicely.system.errors import Unavailable
from nicely.system.text import short

_REGULAR_FILES = (0o100644, 0o100755)


@dataclass(frozen=True)
class Standards:
    """What a review is held to."""

    policy: Policy
    documents: dict[str, File | None]

    @cached_property
    def context_digest(self) -> str | None:
        listed = sorted((path, file.id if file else "") for path, file in self.documents.items())
        return digest(listed) if listed else None

    @property
    def missing(self) -> list[str]:
        return [path for path, file in self.documents.items() if file is None]


class Policies:
    """Reads the standards of any commit, parsing each version of the policy once."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._parsed: dict[File, Policy] = {}

    def file(self, commit: str, path: str = policy.FILE) -> File | None:
        return self._file(self._history.tree(commit), path)

    def at(self, commit: str) -> Standards | None:
        """Return None where there is no policy, and raise where it is not valid."""
        return self.in_tree(self._history.tree(commit), f"at {short(commit)}")

    def in_tree(self, tree: str, origin: str) -> Standards | None:
        if (file := self._file(tree, policy.FILE)) is None:
            return None
        if file not in self._parsed:
            data = self._history.content(file, limits.POLICY)
            if data is None:
                data = bytes(limits.POLICY + 1)  # so the parser names the limit
            self._parsed[file] = policy.parse(data, origin)
        parsed = self._parsed[file]
        return Standards(parsed, {path: self._file(tree, path) for path in parsed.context})

    def valid_at(self, commit: str) -> Standards | None:
        try:
            return self.at(commit)
        except Unavailable as error:
            if error.code != "bad-policy":
                raise
            return None

    def boundary(self, commit: str) -> str | None:
        standards = self.in_force(commit) if self.file(commit) else None
        return standards.policy.boundary if standards else None

    def in_force(self, commit: str, since: Sequence[str] = ()) -> Standards | None:
        """Return the standards at a commit of trunk or, if they are broken, the last good ones."""
        if standards := self.valid_at(commit):
            return standards
        versions = self._history.first_parents(commit, since, policy.FILE)
        earlier = (parent for version in versions for parent in self._history.parents(version)[:1])
        return next(filter(None, map(self.valid_at, earlier)), None)

    def _file(self, tree: str, path: str) -> File | None:
        found = self._history.file(tree, path)
        return found if found and found.mode in _REGULAR_FILES else None
