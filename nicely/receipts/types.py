"""Everything that nicely signs. docs/contract.md describes each field for users.

Each kind of receipt has its own version. A field that an older reader may ignore goes under
`extra`. Any other new field, and any new kind, needs a new version, which older readers refuse
unless the receipt says that it is `optional`.
"""

import hashlib
from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from nicely.receipts.signatures import KEY_PATTERN
from nicely.receipts.strict import Strict, dumps
from nicely.system.text import plain

_MOST_PATHS = 1000

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}(?:[0-9a-f]{24})?$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ShortId = Annotated[str, Field(pattern=r"^[0-9a-f]{10}$")]
Key = Annotated[str, Field(pattern=f"^{KEY_PATTERN}$")]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9._:+-]+$", max_length=128)]
Count = Annotated[int, Field(ge=0, le=2**53)]
Lines = dict[str, list[Annotated[list[Count], Field(min_length=2, max_length=2)]]]
"""For each file that a session changed, the first and last line of each run that it wrote."""


def digest(value: object) -> str:
    return hashlib.sha256(dumps(value)).hexdigest()


def short_id(value: object) -> str:
    return digest(value)[:10]


class Receipt(Strict):
    """The fields that every kind and version has. A kind's `version` defaults to its newest."""

    ADDED_IN_2: ClassVar[frozenset[str]] = frozenset()
    """The fields that a receipt of version 1 cannot have."""

    version: int = 1
    kind: str
    commit: Sha
    key: Key
    optional: bool = False
    extra: dict[str, Any] | None = None

    def belongs_on(self, commit: str) -> bool:
        """Return whether this receipt means anything in that commit's note."""
        return commit == self.commit


class Author(Strict):
    """A session that had a part in a commit."""

    session: Word
    harness: Word
    key: Key

    @staticmethod
    def named_by(said: "Author | Authorship") -> "Author":
        return Author(session=said.session, harness=said.harness, key=said.key)


class Writer(Author):
    """An author, with its lines where they are known."""

    lines: Lines | None = None


class Authorship(Receipt):
    """The statement that one session had a part in `commit`."""

    ADDED_IN_2 = frozenset({"role", "lines", "resembles", "partial"})

    version: int = 2
    kind: Literal["author"] = "author"
    session: Word
    harness: Word
    harness_version: Word
    capture: Literal["launcher", "hooks"]
    replaces: list[Sha]
    """The commits that this one was made from. They pass on their authors and their findings."""
    drops: list[Sha]
    """The commits that the same rewrite left out."""
    carried: list[Writer]
    """The authors of those commits."""
    resembles: list[Sha] | None = None
    """The commits whose work seems to be in this one. They pass on their authors alone."""
    role: Literal["committer", "editor", "taker"] = "committer"
    lines: Lines | None = None
    """None if the session's edits were not recorded."""
    partial: bool = False
    """Whether this is an editor of a commit that someone unrecorded has changed too."""

    @property
    def sessions(self) -> "list[Authorship | Writer]":
        """Its own session, and those that it carries."""
        return [self, *self.carried]

    @property
    def writers(self) -> "list[Authorship | Writer]":
        """Those that may have written the commit. A taker is one only if it is carried too."""
        return self.sessions[self.role == "taker" :]


class RoundLines(Receipt):
    """Who wrote the lines of a reviewed round's head. It decides nothing, and serves `blame`."""

    version: int = 2
    kind: Literal["lines"] = "lines"
    files: dict[str, Sha]
    """The content in which each path's lines are counted."""
    writers: list[Writer]


class RubricVerdict(Strict):
    rubric: Word
    verdict: Literal["approve", "block"]


class Finding(Strict):
    rubric: Word
    path: str | None
    line: Annotated[int, Field(ge=1, le=2**31)] | None
    required: bool
    confidence: Annotated[float, Field(ge=0, le=1)]
    title: Annotated[str, Field(min_length=1)]
    detail: str

    @property
    def id(self) -> str:
        return short_id([self.rubric, self.path, self.line, self.title, self.detail])

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""


class Ruling(Strict):
    id: ShortId
    kind: Literal["finding", "contest"]
    ruling: Literal["resolved", "stands"]
    reason: str


class Answer(Strict):
    summary: str
    verdicts: list[RubricVerdict]
    findings: list[Finding]
    rulings: list[Ruling]


class Cost(Strict):
    usd: Annotated[float, Field(ge=0)] | None
    input_tokens: Count | None
    output_tokens: Count | None


class Paths(Strict):
    """Some paths of a round. A very long list is cut, and `total` says how long it was."""

    listed: list[str]
    total: Count

    @staticmethod
    def of(paths: Collection[str]) -> "Paths":
        return Paths(listed=[*map(Paths.shown, sorted(paths)[:_MOST_PATHS])], total=len(paths))

    @staticmethod
    def shown(path: str) -> str:
        """Return a path as a receipt lists it."""
        return plain(path)[:300]


class PartOf(Strict):
    """Where one session's receipt stands in a review that was made in parts."""

    attempt: ShortId
    """What the parts of one review share. A second review of the same diff has another."""
    diff: Digest
    number: Annotated[int, Field(ge=1)]
    of: Annotated[int, Field(ge=1)]


class Circumstances(Strict):
    """How a decision of version 2 came about, and what a reviewer was shown for it."""

    made_at: Count
    """Seconds since 1970. It is for reports: clocks decide nothing."""
    target: Sha
    """Where the branch that the round is for stood."""
    late: bool
    """Whether head was on that branch already."""
    merged: Sha | None
    """The tree that merging head into `target` gave, unless `target` is the base or conflicts."""
    diff_from: Sha
    """The tree on the old side of the reviewer's diff."""
    idle_commits: bool
    """Whether a rebase may make commits that together change nothing, as one and its revert do."""
    code: list[Digest]
    """Digests of the change without its whitespace. Reviews that share one saw the same code."""
    asked: list[ShortId]
    """The findings that no ruling had settled. Those not waived were put to the reviewer."""
    excluded: Paths
    unreadable: Paths
    part: list[str] | None
    """The paths that it answers for, if it is one part of a review."""
    receipt_set: Sha | None
    changed: Paths | None = None
    """The paths that this round of the chain changes, which decide how many reviews it needs."""


class Source(Strict):
    """The reviewed branch from which an approval was carried."""

    base: Sha
    head: Sha
    tree: Sha
    commits: Annotated[list[Sha], Field(min_length=1)]
    changed: Paths
    """The paths that its replay changes."""


class Link(Strict):
    """The end of a lower round of a chain, which had passed when the next one was reviewed."""

    head: Sha
    tree: Sha
    carried_from: Source | None = None


class Decision(Receipt):
    """A review or a waiver of the branch that ends at `commit`.

    It describes the whole branch, so that it can be judged after the branch is gone.
    """

    version: int = 2
    base: Sha
    tree: Sha
    commits: Annotated[list[Sha], Field(min_length=1)]
    """Oldest first, and those of a lower round before those of a higher one."""
    saw: list[Digest]
    circumstances: Circumstances | None = None
    """None in version 1."""
    chain: list[Link] = Field(default_factory=list)
    """The lower rounds, oldest first. The reviewer was shown what came after the last."""

    @property
    def start(self) -> str:
        """The base of its own round."""
        return self.chain[-1].head if self.chain else self.base

    def commits_after(self, base: str | None) -> list[str] | None:
        """Return the branch above its base or above a link, and None for any other commit."""
        if base == self.base:
            return self.commits
        is_link = any(link.head == base for link in self.chain)
        return self.commits[self.commits.index(str(base)) + 1 :] if is_link else None

    @model_validator(mode="after")
    def _links_lie_in_order(self) -> Self:
        lower = iter(self.commits[:-1] if self.chain else ())
        if not all(link.head in lower for link in self.chain):
            raise ValueError("a link of its chain lies outside the branch")
        return self


class Review(Decision):
    """A reviewer's answer."""

    ADDED_IN_2 = frozenset({"circumstances", "chain", "anchors", "upheld", "excerpt_of"})

    kind: Literal["review"] = "review"
    base_named: bool
    """Whether `--base` chose another base than the gate would have."""
    session: Word
    harness: Word
    harness_version: Word
    source: Word
    completed: bool
    shortfalls: list[str]
    """Why it did not complete or, if it did, why it is only advisory."""
    nicely: Word
    rubrics: list[Word]
    rubrics_digest: Digest | None
    context_digest: Digest | None
    description_digest: Digest | None
    """A digest of the pull request's description, if the reviewer was shown one."""
    answer: Answer
    dropped: Count
    cost: Cost
    anchors: dict[ShortId, list[Count]] = Field(default_factory=dict)
    """For each finding that it raises or upholds, positions in `commits`. Empty means all."""
    upheld: list[Finding] = Field(default_factory=list)
    """The text of anchored findings that neither its answer nor an earlier review gives."""
    excerpt_of: Digest | None = None
    """The ID of an unpublished review, of which this keeps what concerns published code."""

    @model_validator(mode="after")
    def _anchors_lie_in_the_round(self) -> Self:
        if any(max(places, default=0) >= len(self.commits) for places in self.anchors.values()):
            raise ValueError("an anchor lies outside the round")
        return self

    def belongs_on(self, commit: str) -> bool:
        # Version 1 filed copies of a blocking review on other commits of its round.
        return commit == self.commit or (self.version == 1 and commit in self.commits)

    def anchor(self, finding: str) -> list[str]:
        """Return the commits that one of its findings is about."""
        return [self.commits[place] for place in self.anchors.get(finding, ())] or self.commits

    @cached_property
    def part_of(self) -> PartOf | None:
        """It stands under `extra`, since a reader that ignores it counts no part as a review."""
        try:
            return PartOf.model_validate(self.extra["part_of"]) if self.extra else None
        except (KeyError, ValueError):
            return None

    @cached_property
    def blocks(self) -> bool:
        """Return whether it may leave a finding open."""
        return (
            bool(self.anchors)
            or any(finding.required for finding in self.answer.findings)
            or any(verdict.verdict == "block" for verdict in self.answer.verdicts)
            or any(ruling.ruling == "stands" for ruling in self.answer.rulings)
        )


class Pointer(Receipt):
    """An entry of the index, which says that the note on `commit` holds a review to read."""

    version: int = 2
    kind: Literal["pointer"] = "pointer"


class Anchor(Receipt):
    """The statement that `commit` holds code that a finding is about.

    It names no finding, so it is written once however many reviews block the commit.
    """

    version: int = 2
    kind: Literal["anchor"] = "anchor"
    anchor: Sha
    """The commit that the reviews name: `commit` itself, or a rewrite of it."""
    first: Sha
    """The first commit of the blocked round. The index lists its blocking reviews."""
    marks: list[ShortId]
    """Digests of a few changed lines, by which the same change is known on another branch."""

    @property
    def target(self) -> str:
        """Where the target branch stood, if the marks are those of undoing a fix."""
        return str((self.extra or {}).get("target", ""))


class Contest(Receipt):
    kind: Literal["contest"] = "contest"
    first: Sha
    """The round's first commit, on which it is filed too."""
    finding: ShortId
    text: str
    saw: list[Digest]

    def belongs_on(self, commit: str) -> bool:
        return commit in (self.commit, self.first)


class Waiver(Decision):
    """A maintainer's decision to do without something. It is never a review."""

    kind: Literal["waiver"] = "waiver"
    waives: Literal["findings", "head", "gap"]
    """`head` and `gap` excuse the missing reviews and receipts of exactly these commits."""
    findings: list[ShortId]
    reason: Annotated[str, Field(min_length=1)]


class Signoff(Receipt):
    """A status on a plain Git remote. It is a result, never evidence."""

    kind: Literal["signoff"] = "signoff"
    context: str
    state: Literal["success", "failure"]
    description: str
    receipt_set: Sha | None
    saw: list[Digest]
