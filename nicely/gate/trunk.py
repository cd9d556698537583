"""Where checking starts: the policy in force today, the boundary, and the adoption."""

from functools import cached_property

from nicely.gate import changes
from nicely.gate.history import History, reaches
from nicely.gate.policy import FILE
from nicely.gate.standards import Policies, Standards
from nicely.system.errors import Unavailable


class Trunk:
    def __init__(self, history: History, tip: str, head: str | None) -> None:
        """`head` is the commit whose policy serves while trunk has never had one."""
        self.history, self.tip, self._head = history, tip, head
        self.policies = Policies(history)

    @cached_property
    def today(self) -> Standards | None:
        """The standards that judge every branch."""
        try:
            if standards := self.policies.at(self.tip):
                return standards
        except Unavailable as error:
            if error.code == "bad-policy":
                error.message += " No round can pass until a direct push mends it on trunk."
                error.fix = f"git log -1 -p {self.tip} -- {FILE}"
            raise
        if self._head is None or self.history.first_parents(self.tip, [], FILE):
            return None
        return self.policies.at(self._head)

    @cached_property
    def boundary(self) -> str:
        """The last legacy commit. It is empty if the policy records none."""
        return (self.today and self.today.policy.boundary) or ""

    def follows_boundary(self, commit: str) -> bool:
        return self._names_boundary(commit) or reaches(self.history, commit, self.boundary)

    def is_legacy(self, commit: str) -> bool:
        return not self._names_boundary(commit) and reaches(self.history, self.boundary, commit)

    def is_adoption(self, commit: str) -> bool:
        """Return whether this is the commit that brought the policy to trunk."""
        history, parents = self.history, self.history.parents(commit)
        if not parents or self.policies.file(parents[0]) or not self.policies.file(commit):
            return False
        if list(parents) == [self.boundary]:
            return True
        # An old branch gains the policy too when it merges trunk, but not on trunk's own line.
        return (
            commit in history.first_parents(self.tip, [self.boundary])
            and not history.first_parents(parents[0], [self.boundary], FILE)
            and (len(parents) == 1 or changes.is_clean_merge(history, commit))
        )

    def _names_boundary(self, commit: str) -> bool:
        """A commit whose policy names the boundary is newer than it, which spares a long walk."""
        standards = self.policies.valid_at(commit)
        return standards is not None and standards.policy.boundary == self.boundary
