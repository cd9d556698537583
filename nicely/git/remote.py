"""The remote: fetching its trunk and notes into private refs, and pushing notes without force."""

import hashlib
import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from nicely.git.objects import Unreadable
from nicely.git.repo import GitFailed, Repo
from nicely.store import local
from nicely.store.notes import Notes
from nicely.system import secrets
from nicely.system.errors import Unavailable, UsageError

USUAL_TRUNKS = ("main", "master", "trunk", "develop")
_FETCH = (
    "fetch --quiet --no-tags --prune --no-prune-tags --refmap= --no-write-fetch-head"
    " --no-recurse-submodules --no-auto-maintenance"
)
_PUSH = "push --quiet --no-verify --no-follow-tags --recurse-submodules=no --no-signed"
_PATIENCE_SECONDS = 300
T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """The remote at one fetch."""

    trunk: str | None
    notes: Notes
    seen: Notes
    """The union of every receipt set that this clone has seen there."""
    refs: dict[str, str]
    """The other refs that were asked for and exist."""


@dataclass
class Remote:
    repo: Repo
    name: str
    """A configured remote's name, or a URL."""
    env: dict[str, str] = field(default_factory=dict)
    complete: bool = False
    """Also fetch everything that a partial clone left out, once."""
    _headless: bool = False

    def __post_init__(self) -> None:
        secrets.learn_url(self.url)

    @classmethod
    def of(cls, repo: Repo) -> "Remote | None":
        names = [m[1] for key in repo.config if (m := re.fullmatch(r"remote\.(.+)\.url", key))]
        chosen = repo.config.get("nicely.remote") or ("origin" if "origin" in names else None)
        if chosen in names or (chosen is None and len(names) == 1):
            return cls(repo, chosen or names[0])
        if not names:
            return None
        message = f"Which remote holds trunk? This repository has: {', '.join(names)}."
        raise UsageError("which-remote", message, f"git config nicely.remote {names[0]}")

    @classmethod
    def for_receipts(cls, repo: Repo) -> "Remote | None":
        """Where this user publishes: a contributor's is their fork, not the one with trunk."""
        name = repo.config.get("remote.pushdefault")
        return cls(repo, name) if name else cls.of(repo)

    @property
    def url(self) -> str:
        return self.repo.config.get(f"remote.{self.name}.url", self.name)

    def tracking(self, ref: str) -> str:
        folder = self.name
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", folder):
            folder = hashlib.sha256(secrets.redact(folder).encode(errors="replace")).hexdigest()[
                :20
            ]
        return f"refs/nicely/remotes/{folder}/{ref.removeprefix('refs/')}"

    def fetch(self, also: Sequence[str] = (), commits: Sequence[str] = ()) -> Snapshot:
        wanted = dict.fromkeys([local.SESSIONS, *also])
        # A pattern that matches nothing is no error, so an absent ref differs from a failed fetch.
        specs = [*(f"+{ref}*:{self.tracking(ref)}*" for ref in wanted), *commits]
        trunk: str | None = "HEAD"
        try:
            if not self._headless:
                self._fetch(f"+HEAD:{self.tracking('trunk')}", *specs)
        except GitFailed as error:
            if "couldn't find remote ref HEAD" not in error.stderr:
                raise self._unreachable(error) from None
            self._headless = True
        try:
            if self._headless:
                trunk = self._usual_trunk()
                self._fetch(
                    *specs, *([f"+refs/heads/{trunk}:{self.tracking('trunk')}"] if trunk else [])
                )
        except GitFailed as error:
            raise self._unreachable(error) from None
        # Some old branch may want objects that the remote no longer has.
        if self.complete and not self._fetch_missing("--all"):
            self._fetch_missing("HEAD", f"--glob={self.tracking('')}")
        self.complete = False
        return self._snapshot(also, has_trunk=trunk is not None)

    def remembered(self, also: Sequence[str] = ()) -> Snapshot:
        """The remote as last fetched, by nicely or by git."""
        snapshot = self._snapshot(also, has_trunk=True)
        names = [f"refs/remotes/{self.name}/{name}" for name in ("HEAD", *trunk_names(self.repo))]
        refs = self.repo.refs(*names, *(self._plain(ref) for ref in also))
        trunk = next((refs[name] for name in names if name in refs), None)
        if snapshot.trunk and not (trunk and self.repo.objects.reaches(trunk, snapshot.trunk)):
            trunk = snapshot.trunk
        plain = {ref: refs[self._plain(ref)] for ref in also if self._plain(ref) in refs}
        return Snapshot(trunk, snapshot.notes, snapshot.seen, snapshot.refs | plain)

    def notes_only(self) -> Notes:
        """Its receipts, leaving no trace in ours: for a fork."""
        ref = self.tracking(local.SESSIONS)
        try:
            self._fetch(f"+{local.SESSIONS}*:{ref}*", deepen=False)
        except GitFailed as error:
            raise self._unreachable(error) from None
        return Notes(self.repo.objects, self.repo.refs(ref).get(ref))

    def trunk_name(self) -> str | None:
        try:
            listed = self.repo.run("ls-remote", "--symref", "--", self.name, "HEAD", env=self.env)
            named = re.search(r"^ref: refs/heads/(\S+)\tHEAD\n[0-9a-f]{40}\tHEAD", listed, re.M)
            return named[1] if named else self._usual_trunk()
        except GitFailed as error:
            raise self._unreachable(error) from None

    def publish(self, ref: str, build: Callable[[Snapshot], Notes]) -> Snapshot:
        """Push what `build` makes of the remote's state, again after a lost race; confirm it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pushed: str | None = None
        tips: list[str | None] = []
        failure = "The remote does not show what was pushed."
        while True:
            started, snapshot = time.monotonic(), self.fetch([ref])
            tips.append(snapshot.refs.get(ref))
            theirs = Notes(self.repo.objects, tips[-1])
            if pushed and theirs.follows(pushed):
                return snapshot
            if tips[-4:] == [tips[-1]] * 4 or started > deadline:  # so no race is to blame
                message = f"Could not publish {ref}; nothing is lost here. {failure}"
                raise Unavailable("push", message, "nicely sync" if ref == local.SESSIONS else None)
            pushed = self.with_whole_notes(partial(build, snapshot)).tip
            if pushed is None or pushed == theirs.tip:
                return snapshot
            try:
                self.push(pushed, ref, over=None if theirs.tip else tips[-1])
            except GitFailed as error:
                failure = error.message
                crowd = min(2 ** len(set(tips)), 32)  # lost races tell how many others are trying
                time.sleep(random.uniform(0, min(crowd * (time.monotonic() - started), 30)))

    def with_whole_notes(self, work: Callable[[], T]) -> T:
        """In a partial clone, a plain `git fetch` of the notes leaves their contents behind."""
        try:
            return work()
        except Unreadable:
            tips = (
                local.SESSIONS,
                local.KEPT,
                self.tracking("seen"),
                self.tracking(local.SIGNOFFS),
            )
            if not (self.repo.partial and self._fetch_missing(*tips)):
                raise
            return work()

    def push(self, commit: str, ref: str, over: str | None = None) -> None:
        """`over` is an object that is no commit: it holds no receipts, and only force moves it."""
        flags = [*_PUSH.split(), *([f"--force-with-lease={ref}:{over}"] if over else [])]
        if self.name != self.url:  # a mirror's remote would refuse a refspec
            flags = ["-c", f"remote.{self.name}.mirror=false", *flags]
        # A remote on this machine is written by our own child, which must not die holding a lock.
        nearby = self.url.startswith("file://") or ":" not in self.url
        self.repo.run(*flags, "--", self.name, f"{commit}:{ref}", env=self.env, detached=nearby)

    def fetch_objects(self, ids: Sequence[str]) -> None:
        """Objects that a partial clone left out, in one request."""
        flags = ("-c", "fetch.negotiationAlgorithm=noop", *_FETCH.split(), "--no-filter")
        self.repo.run(*flags, "--stdin", self.name, stdin="\n".join(ids).encode(), env=self.env)

    def _fetch(self, *specs: str, deepen: bool = True) -> None:
        for attempt in range(30):
            flags = _FETCH.split()
            flags += ["--no-filter"] if self.repo.partial else []
            flags += ["--unshallow"] if deepen and self.repo.shallow else []
            try:
                self.repo.run(*flags, "--", self.name, *specs, env=self.env)
            except GitFailed as error:
                if attempt == 29 or not self.repo.contended(error):
                    raise
                time.sleep(random.uniform(0, 0.02 * attempt))
            else:
                return

    def _fetch_missing(self, *tips: str) -> bool:
        """`fetch --refetch` would not do: it passes over each ref that is up to date."""
        flags = "--objects --missing=print --quiet --ignore-missing"
        try:
            if listed := self.repo.run("rev-list", *flags.split(), *tips, "--"):
                self.fetch_objects(listed.replace("?", "").split())
        except GitFailed:
            return False
        return True

    def _snapshot(self, also: Sequence[str], *, has_trunk: bool) -> Snapshot:
        refs = self.repo.refs(self.tracking("").rstrip("/"))
        tip = refs.get(self.tracking(local.SESSIONS))
        return Snapshot(
            refs.get(self.tracking("trunk")) if has_trunk else None,
            Notes(self.repo.objects, tip),
            local.advance(self.repo, [self.tracking("seen")], [tip], known=refs),
            {ref: refs[self.tracking(ref)] for ref in also if self.tracking(ref) in refs},
        )

    def _plain(self, ref: str) -> str:
        return f"refs/remotes/{self.name}/{ref.removeprefix('refs/heads/')}"

    def _usual_trunk(self) -> str | None:
        """For a remote whose HEAD names no branch, as after `git init --bare`."""
        heads = self.repo.run("ls-remote", "--heads", "--", self.name, env=self.env).split()
        return next(
            (name for name in trunk_names(self.repo) if f"refs/heads/{name}" in heads), None
        )

    def _unreachable(self, error: GitFailed) -> Unavailable:
        return Unavailable(
            "fetch", secrets.redact(f"Could not fetch from {self.name}. {error.message}")
        )


def trunk_names(repo: Repo) -> list[str]:
    configured = (repo.config.get("nicely.trunk"), repo.config.get("init.defaultbranch"))
    return [name for name in (*configured, *USUAL_TRUNKS) if name]


def local_trunk(repo: Repo) -> tuple[str, str] | None:
    """The local default branch and its tip."""
    branches = {
        ref.removeprefix("refs/heads/"): sha for ref, sha in repo.refs("refs/heads").items()
    }
    names = [name for name in trunk_names(repo) if name in branches] or list(branches)
    if names and (len(names) == 1 or names[0] in trunk_names(repo)):
        return names[0], branches[names[0]]
    return None


def known_trunk(repo: Repo) -> str | None:
    """Trunk's tip, as far as that is known without the network."""
    remote = Remote.of(repo)
    published = remote.remembered().trunk if remote else None
    return published or (local_trunk(repo) or (None, None))[1]
