"""A journal is a file to which start hooks' payloads and git's ref trace are appended live.

Our own lines begin with `nicely`. Everything else is git's GIT_TRACE_REFS and GIT_TRACE_SETUP
output, a debug format that `launcher.self_test` checks for each git version.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nicely import harnesses
from nicely.git.repo import ZERO
from nicely.receipts import strict

if TYPE_CHECKING:
    from nicely.harnesses.base import Start

VARIABLE = "NICELY_JOURNAL"
SUFFIX = ".journal"
HOOKS = f"hooks{SUFFIX}"
SHELL = "shell"

_CREATES = re.compile(
    r"(commit( \(.*?\))?|am|revert): |cherry-pick: (?!fast-forward$)"
    r"|(rebase|pull)((?!: ).)* \((pick|squash|fixup|reword|edit|continue|merge)\): "
    r"|(merge|pull|rebase)((?!: ).)*: (Merge made by |In-index merge$)"
)
_LINE = re.compile(
    r"^(?:nicely (?P<verb>[a-z]+) (?P<rest>.*)|(?:[\d:.]{15} \S+ +)?(?:"
    r'\d+: (?P<ref>\S+) (?P<old>[0-9a-f]{40}) -> (?P<new>[0-9a-f]{40}) \(F=[^)\n]*\) "(?P<why>.*)"'
    r"|read_raw_ref: (?P<read>CHERRY_PICK_HEAD|refs/(?:tags|heads|remotes)/\S+): "
    r"(?P<value>[0-9a-f]{40}|-1) .*"
    r"|setup: (?P<setup>git_common_dir|cwd): (?P<place>.*)))\n",
    re.M | re.ASCII,
)
_SHA = re.compile("[0-9a-f]{40}")
_WORD = re.compile(r"[A-Za-z0-9._:+-]{1,128}")


class Session(NamedTuple):
    id: str
    harness: str
    version: str
    source: str = "startup"


class Move(NamedTuple):
    ref: str
    old: str
    new: str
    message: str

    @property
    def creates(self) -> bool:
        branch = self.ref == "HEAD" or self.ref.startswith("refs/heads/")
        return branch and self.new != ZERO and bool(_CREATES.match(self.message))


class Named(NamedTuple):
    """A git command was given this revision."""

    revision: str


class Picked(NamedTuple):
    commit: str


class Merging(NamedTuple):
    """`git merge` started on `head`. With --squash, this is all that it leaves in the trace."""

    head: str
    revisions: tuple[str, ...]


Event = Move | Named | Picked | Merging


@dataclass(frozen=True)
class Claim:
    """A claim says that a commit was made, and which sessions were running then."""

    commit: str
    sessions: list[Session]
    """This is empty where no start hook had fired."""
    end: int
    """This is the offset in the journal at which the claim's line ends."""
    move: Move | None = None
    elsewhere: bool = False
    """The git process seems to have run in another repository."""
    marks: str | None = None
    """A git hook sets this: its folder, then the variables that select among reported sessions."""
    onto: str | None = None
    """A git hook sets this to where HEAD stood when the commit began."""


@dataclass
class Journal:
    key: str | None = None
    sessions: list[Session] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    rewrote: dict[str, set[str]] = field(default_factory=dict)
    """This maps a commit to the commits that git says it replaces."""
    staged: dict[str, set[str]] = field(default_factory=dict)
    """This maps a commit to the commits whose work was waiting in the index on top of it."""


@dataclass(frozen=True)
class Pending:
    """A journal with something in it that is not yet a receipt."""

    path: Path
    journal: Journal
    claims: list[Claim]
    """The claims that are new."""
    end: int

    @property
    def from_hooks(self) -> bool:
        return self.path.name == HOOKS

    def mark_done(self) -> None:
        # A mark that is lost, or overwritten by an earlier one, only repeats harmless work.
        if self.path.exists():
            progress_file(self.path).write_text(str(self.end))


def progress_file(path: Path) -> Path:
    """Return the file that says how much of a journal has been recorded."""
    return path.with_suffix(".done")


def environment(path: Path) -> dict[str, str]:
    return dict.fromkeys(("GIT_TRACE_REFS", "GIT_TRACE_SETUP", VARIABLE), str(path))


def start_hook(harness: str, path: Path) -> str:
    """Return a shell command that journals a start. It is silent: the model would see output."""
    payload = "\"$(tr -d '\\r\\n')\""
    return f"printf '\\nnicely start {harness} %s\\n' {payload} >> {shlex.quote(str(path))}"


def append(path: Path, *lines: str) -> None:
    with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write("".join(f"\nnicely {line}\n" for line in lines))


def text_of(data: bytes) -> str:
    """Decode one character a byte, so that a position in the text is an offset in the file."""
    return data.decode("latin-1")


def read(path: Path, common_dir: Path | None = None) -> Journal:
    return parse(text_of(path.read_bytes()), common_dir)


def starts(text: str) -> Iterator[tuple[str, "Start"]]:
    for match in re.finditer(r"^nicely start (.*)\n", text, re.M):
        if started := _parse_start(match[1]):
            yield started


def parse(text: str, common_dir: Path | None = None) -> Journal:
    """Return what the journal says. A line that is torn, or that makes no sense, is skipped."""
    reader = _Reader(common_dir)
    for line in _LINE.finditer(text):
        if line["verb"]:
            reader.own_line(line["verb"], line["rest"], line.end())
        elif line["ref"]:
            move = Move(_decode_name(line["ref"]), *line.group("old", "new", "why"))
            reader.ref_update(move, line.end())
        elif line["read"]:
            reader.ref_read(line["read"], line["value"])
        else:
            reader.setup_line(line["setup"], _decode_name(line["place"]))
    return reader.journal


def _decode_name(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


def _parse_start(text: str) -> tuple[str, "Start"] | None:
    harness, _, rest = text.partition(" ")
    try:
        payload = strict.loads(rest)
    except ValueError:
        return None
    if harness not in harnesses.NAMES or not isinstance(payload, dict):
        return None
    start = harnesses.get(harness).start(payload)
    return (harness, start) if start and _WORD.fullmatch(start.session) else None


class _Reader:
    def __init__(self, common_dir: Path | None) -> None:
        self.journal = Journal()
        self._common_dir = common_dir
        self._version: str | None = None
        self._git_dir, self._cwd = "", ""
        self._tried_as_tags: set[str] = set()
        self._revisions: dict[str, None] = {}
        self._onto: dict[str, str] = {}
        self._last: tuple[str, ...] = ()

    def own_line(self, verb: str, rest: str, end: int) -> None:
        journal, words = self.journal, rest.split(" ")
        if verb == "launch" and len(words) == 3 and _WORD.fullmatch(words[0]):
            self._version, journal.key = words[0], " ".join(words[1:])
        elif verb == "session" and len(words) == 4 and all(map(_WORD.fullmatch, words)):
            journal.sessions.append(Session(*words))
        elif verb == "start" and self._version and (started := _parse_start(rest)):
            harness, start = started
            journal.sessions.append(Session(start.session, harness, self._version, start.source))
        elif verb == "made" and _SHA.fullmatch(rest):
            journal.claims.append(Claim(rest, journal.sessions[-1:], end))
        elif verb == "onto" and _SHA.fullmatch(words[0]):
            self._onto[rest[41:]] = words[0]
        elif verb in ("commit", "applied") and _SHA.fullmatch(words[0]):
            onto = self._onto.pop(rest[41:], None) if verb == "commit" else None
            journal.claims.append(Claim(words[0], [], end, marks=rest[41:], onto=onto))
        elif (
            verb in ("rewrote", "staged") and len(words) > 1 and all(map(_SHA.fullmatch, words[:2]))
        ):
            table = journal.rewrote if verb == "rewrote" else journal.staged
            table.setdefault(words[1], set()).add(words[0])

    def ref_update(self, move: Move, end: int) -> None:
        last, self._last = self._last, move
        if move[1:] == last[1:] and move.ref != last[0]:
            return  # the same update, once for HEAD and once for its branch
        events = self.journal.events
        if move.ref == "CHERRY_PICK_HEAD":
            events += [Picked(move.new)] if move.new != ZERO else []
        elif move.ref == "ORIG_HEAD" and move.message == "updating ORIG_HEAD":
            events.append(Merging(move.new, tuple(self._revisions)))
        else:
            events.append(move)
        if move.creates:
            sessions = self.journal.sessions[-1:]
            self.journal.claims.append(Claim(move.new, sessions, end, move, self._ran_elsewhere()))

    def ref_read(self, ref: str, value: str) -> None:
        """Note a ref that git read. Git tries a tag first only for a name on its command line."""
        if ref == "CHERRY_PICK_HEAD":
            self.journal.events += [Picked(value)] if value != "-1" else []
            return
        _, kind, name = ref.split("/", 2)
        if kind == "tags":
            self._tried_as_tags.add(name)
        revision = value if value != "-1" else name
        fresh = name in self._tried_as_tags and name != "HEAD" and revision not in self._revisions
        if fresh and re.fullmatch("[0-9a-f]{4,40}", revision):
            self._revisions[revision] = None
            self.journal.events.append(Named(revision))

    def setup_line(self, name: str, place: str) -> None:
        if name == "cwd":
            self._cwd = place
        else:
            self._git_dir, self._tried_as_tags, self._revisions = place, set(), {}

    def _ran_elsewhere(self) -> bool:
        if self._common_dir is None or "\0" in self._cwd + self._git_dir:
            return False
        place = os.path.join(self._cwd, self._git_dir)
        ours = str(self._common_dir)
        return place != ours and os.path.realpath(place) != os.path.realpath(ours)
