"""Where checking starts: the policy in force today, the boundary, and the adoption."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from nicely.gate import changes
from nicely.gate.history import History, reaches
from nicely.gate.policy import FILE
from nicely.gate.standards import Policies, Standards


class Move(NamedTuple):
    """A commit of trunk that gave the policy another boundary."""

    commit: str
    old: str
    new: str


class Trunk:
    def __init__(self, history: History, tip: str, head: str | None) -> None:
        """`head` is the commit whose policy serves for what trunk's has never had, or has lost."""
        self.history, self.tip, self._head = history, tip, head
        self.policies = Policies(history)

    @cached_property
    def today(self) -> Standards | None:
        """The standards that judge every branch. If trunk's are broken, the last good ones."""
        if self.is_being_adopted:
            return self.policies.at(self._head) if self._head else None
        return self.policies.in_force(self.tip)

    @cached_property
    def is_being_adopted(self) -> bool:
        """Whether trunk has never had a policy."""
        return not (self.policies.file(self.tip) or self.history.first_parents(self.tip, [], FILE))

    @cached_property
    def boundary(self) -> str:
        """The commit at which rounds on trunk start afresh. It is empty if none is recorded."""
        recorded = (self.today and self.today.policy.boundary) or ""
        if self.history.has(recorded) or not self._head:
            return recorded
        # Trunk's history was rewritten, and only a branch can bring a boundary that exists.
        proposed = self.policies.boundary(self._head)
        return proposed if proposed and reaches(self.history, self.tip, proposed) else recorded

    @cached_property
    def first_boundary(self) -> str:
        """The last legacy commit. Moving the boundary makes no more commits legacy."""
        boundary = self.boundary
        while earlier := self.history.has(boundary) and self.policies.boundary(boundary):
            if not self.history.has(earlier):
                break
            boundary = earlier
        return boundary

    def follows_boundary(self, commit: str) -> bool:
        """A commit that has a policy is past the boundary, which spares a long walk."""
        has_policy = self.policies.file(commit) is not None
        return has_policy or reaches(self.history, commit, self.first_boundary)

    def is_legacy(self, commit: str) -> bool:
        return not self.policies.file(commit) and reaches(self.history, self.first_boundary, commit)

    def is_adoption(self, commit: str) -> bool:
        """Return whether this is the commit that brought the policy to trunk."""
        history, parents = self.history, self.history.parents(commit)
        if not parents or self.policies.file(parents[0]) or not self.policies.file(commit):
            return False
        if list(parents) == [self.first_boundary]:
            return True
        # An old branch gains the policy too when it merges trunk, but not on trunk's own line.
        return (
            commit in history.first_parents(self.tip, parents[:1])
            and not history.first_parents(parents[0], [], FILE)
            and (len(parents) == 1 or changes.is_clean_merge(history, commit))
        )

    def when_landed(self, before: str, commit: str) -> Standards | None:
        """Return the standards for a round on trunk.

        They are those from before it, so that a round which edits them does not stale itself by
        landing. Where none that work stood before it, they are its own.
        """
        earlier = self.in_force(before)
        return earlier if earlier and not earlier.missing else self.policies.valid_at(commit)

    def in_force(self, commit: str) -> Standards | None:
        since = [self.first_boundary] if self.history.has(self.first_boundary) else []
        return self.policies.in_force(commit, since)

    @cached_property
    def versions(self) -> list[str]:
        """The commits that changed the policy, newest first. This reads all of trunk."""
        return self.history.first_parents(self.tip, [], FILE)

    def boundaries(self) -> tuple[str, list[Move]]:
        """Return where an audit starts, and each move of the boundary."""
        history, versions = self.history, self.versions[::-1]
        moves = list(self._moves(versions))
        adoption = [parent for first in versions[:1] for parent in history.parents(first)[:1]]
        start = None
        for commit in {self.boundary, *adoption, *(c for move in moves for c in move[1:])}:
            if reaches(history, start or self.tip, commit):
                start = commit
        return start or self.boundary, moves

    def _moves(self, versions: list[str]) -> Iterator[Move]:
        old = None
        for commit in versions:
            if new := self.policies.boundary(commit):
                if old and new != old:
                    yield Move(commit, old, new)
                old = new
