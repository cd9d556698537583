"""A remote: fetching its refs into private ones, pushing, and finding its trunk."""

import hashlib
import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.system import secrets
from nicely.system.errors import Unavailable, UsageError

USUAL_TRUNKS = ("main", "master", "trunk", "develop")
FETCH = (
    "fetch --quiet --no-tags --prune --no-prune-tags --refmap= --no-write-fetch-head"
    " --no-recurse-submodules --no-auto-maintenance"
)
_PUSH = "push --quiet --no-verify --no-follow-tags --recurse-submodules=no --no-signed"


@dataclass(frozen=True)
class Fetched:
    """A remote's refs at one fetch."""

    trunk: str | None
    refs: dict[str, str]
    """The refs that were asked for and exist."""
    private: dict[str, str]
    """All the refs that this clone keeps for the remote, by their local names."""


@dataclass
class Remote:
    repo: Repo
    name: str
    """A configured remote's name, or a URL."""
    env: dict[str, str] = field(default_factory=dict)
    pushed: dict[str, str] = field(default_factory=dict)
    """What this process last tried to push to each ref."""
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
    def for_receipts(cls, repo: Repo, name: str | None = None) -> "Remote | None":
        """Return the repository that this user pushes to, which may be their fork."""
        name = name or repo.config.get("remote.pushdefault")
        remote = cls(repo, name) if name else cls.of(repo)
        if remote is None or remote.name == remote.url:
            return remote
        if not any(key.endswith((".pushurl", ".pushinsteadof")) for key in repo.config):
            return remote
        pushed_to = repo.run("remote", "get-url", "--push", "--", remote.name)
        return remote if _place(pushed_to) == _place(remote.fetch_url) else cls(repo, pushed_to)

    @property
    def url(self) -> str:
        """As it is written. Of several, git fetches from the first."""
        key = f"remote.{self.name}.url"
        return next((value for name, value in self.repo.settings({}) if name == key), self.name)

    @cached_property
    def fetch_url(self) -> str:
        """Where git really fetches from."""
        if not any(key.endswith(".insteadof") for key in self.repo.config):
            return self.url
        secrets.learn_url(url := self.repo.run("ls-remote", "--get-url", "--", self.name))
        return url

    def is_the_same(self, other: "Remote") -> bool:
        return _place(self.fetch_url) == _place(other.fetch_url)

    @property
    def folder(self) -> str:
        """A name for this remote that is safe in a path and holds no login."""
        if re.fullmatch(r"[A-Za-z0-9_-]{1,100}", self.name):
            return self.name
        return hashlib.sha256(secrets.redact(self.name).encode(errors="replace")).hexdigest()[:20]

    def tracking(self, ref: str) -> str:
        """Return the private ref into which that ref of the remote is fetched.

        A branch's name is flattened, so that a deleted `fix` never stands in `fix/parser`'s way.
        """
        if branch := ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None:
            ref = f"heads/{branch.replace('%', '%25').replace('/', '%2F')}"
        return f"refs/nicely/remotes/{self.folder}/{ref.removeprefix('refs/')}"

    def fetch(self, refs: Sequence[str] = (), commits: Sequence[str] = ()) -> Fetched:
        """Fetch trunk, and those refs and commits."""
        wanted = dict.fromkeys(refs)
        # A pattern that matches nothing is no error, so an absent ref differs from a failed fetch.
        specs = [*(f"+{ref}*:{self.tracking(ref)}*" for ref in wanted), *commits]
        trunk: str | None = "HEAD"
        try:
            if not self._headless:
                self._fetch(f"+HEAD:{self.tracking('trunk')}", *specs)
        except GitFailed as error:
            if "couldn't find remote ref HEAD" not in error.stderr:
                raise self.unreachable(error) from None
            self._headless = True
        try:
            if self._headless:
                trunk = self._usual_trunk()
                self._fetch(
                    *specs, *([f"+refs/heads/{trunk}:{self.tracking('trunk')}"] if trunk else [])
                )
        except GitFailed as error:
            raise self.unreachable(error) from None
        return self._fetched(refs, has_trunk=trunk is not None)

    def remembered(self, refs: Sequence[str] = ()) -> Fetched:
        """Return the remote as it was last fetched, by nicely or by git."""
        ours = self._fetched(refs, has_trunk=True)
        names = [f"refs/remotes/{self.name}/{name}" for name in ("HEAD", *trunk_names(self.repo))]
        known = self.repo.refs(*names, *map(self._plain, refs))
        trunk = next((known[name] for name in names if name in known), None)
        if ours.trunk and not (trunk and self.repo.objects.reaches(trunk, ours.trunk)):
            trunk = ours.trunk
        plain = {ref: known[self._plain(ref)] for ref in refs if self._plain(ref) in known}
        return replace(ours, trunk=trunk, refs=ours.refs | plain)

    def fetch_ref(self, ref: str) -> str | None:
        """Fetch that ref alone, and return where it stands."""
        private = self.tracking(ref)
        try:
            self._fetch(f"+{ref}*:{private}*", deepen=False)
        except GitFailed as error:
            raise self.unreachable(error) from None
        return self.repo.refs(private).get(private)

    def former_tips(self) -> list[str]:
        """Return where the remote's branches recently stood. Others may have copied from there."""
        return self.repo.run("rev-list", "-g", "-2000", f"--remotes={self.name}", "--").split()

    def tips(self, *, ask: bool) -> list[str]:
        """Return the remote's tips as last fetched; with `ask`, its branches and tags now."""
        if ask:
            listed = self.repo.run("ls-remote", "--heads", "--tags", "--", self.name, env=self.env)
            return [line.split()[0] for line in listed.splitlines()]
        kinds = ("trunk", "heads", "pull", "merge-requests")
        return list(
            self.repo.refs(f"refs/remotes/{self.name}", *map(self.tracking, kinds)).values()
        )

    def trunk_name(self) -> str | None:
        try:
            listed = self.repo.run("ls-remote", "--symref", "--", self.name, "HEAD", env=self.env)
            named = re.search(r"^ref: refs/heads/(\S+)\tHEAD\n[0-9a-f]{40}\tHEAD", listed, re.M)
            return named[1] if named else self._usual_trunk()
        except GitFailed as error:
            raise self.unreachable(error) from None

    def push(self, commit: str, ref: str, over: str | None = None) -> None:
        """Move a ref forwards. `over` is its value if that is no commit, and so needs force."""
        self.pushed[ref] = commit
        flags = [*_PUSH.split(), *([f"--force-with-lease={ref}:{over}"] if over else [])]
        if self.name != self.url:  # a mirror's remote would refuse a refspec
            flags = ["-c", f"remote.{self.name}.mirror=false", *flags]
        # A remote on this machine is written by our own child, which must not die holding a lock.
        nearby = self.url.startswith("file://") or ":" not in self.url
        self.repo.run(*flags, "--", self.name, f"{commit}:{ref}", env=self.env, detached=nearby)

    def fetch_objects(self, ids: Sequence[str]) -> None:
        """Fetch objects that a partial clone left out, in one request."""
        flags = ("-c", "fetch.negotiationAlgorithm=noop", *FETCH.split(), "--no-filter")
        self.repo.run(*flags, "--stdin", self.name, stdin="\n".join(ids).encode(), env=self.env)

    def _fetch(self, *specs: str, deepen: bool = True) -> None:
        # A check fetches the blobs that it needs. After an unfiltered fetch, git would read every
        # tree of a partial clone. Notes are wanted whole, though, and so are trees.
        blobless = self.repo.config.get(f"remote.{self.name}.partialclonefilter") == "blob:none"
        as_cloned = blobless and not any("refs/notes/" in spec for spec in specs)
        for attempt in range(30):
            flags = FETCH.split()
            flags += ["--no-filter"] if self.repo.partial and not as_cloned else []
            flags += ["--unshallow"] if deepen and self.repo.shallow else []
            try:
                self.repo.run(*flags, "--", self.name, *specs, env=self.env)
            except GitFailed as error:
                if attempt == 29 or not self.repo.contended(error):
                    raise
                time.sleep(random.uniform(0, 0.02 * attempt))
            else:
                return

    def fetch_missing(self, *tips: str) -> bool:
        """Fetch all that a partial clone lacks of those tips, and return whether that worked."""
        # `fetch --refetch` would not do: it passes over each ref that is up to date.
        flags = "--objects --missing=print --quiet --ignore-missing"
        try:
            if listed := self.repo.run("rev-list", *flags.split(), *tips, "--"):
                self.fetch_objects(listed.replace("?", "").split())
        except GitFailed:
            return False
        return True

    def _fetched(self, wanted: Sequence[str], *, has_trunk: bool) -> Fetched:
        private = self.repo.refs(self.tracking("").rstrip("/"))
        refs = {ref: tip for ref in wanted if (tip := private.get(self.tracking(ref)))}
        return Fetched(private.get(self.tracking("trunk")) if has_trunk else None, refs, private)

    def _plain(self, ref: str) -> str:
        return f"refs/remotes/{self.name}/{ref.removeprefix('refs/heads/')}"

    def _usual_trunk(self) -> str | None:
        """Return a likely trunk where HEAD names no branch, as after `git init --bare`."""
        heads = self.repo.run("ls-remote", "--heads", "--", self.name, env=self.env).split()
        return next(
            (name for name in trunk_names(self.repo) if f"refs/heads/{name}" in heads), None
        )

    def unreachable(self, error: GitFailed) -> Unavailable:
        return Unavailable(
            "fetch", secrets.redact(f"Could not fetch from {self.name}. {error.message}")
        )


def _place(url: str) -> str:
    """Return a URL's host and path, which are the same whichever protocol reaches a repository."""
    bare = re.sub(r"^(\w+://)?([^/@]+@)?", "", url).rstrip("/").removesuffix(".git")
    return re.sub(r"^([^/:]+):(\d+/|/)?", r"\1/", bare).lower()


def trunk_names(repo: Repo) -> list[str]:
    configured = (repo.config.get("nicely.trunk"), repo.config.get("init.defaultbranch"))
    return [name for name in (*configured, *USUAL_TRUNKS) if name]


def local_trunk(repo: Repo) -> tuple[str, str] | None:
    """Return the local default branch and its tip."""
    branches = {
        ref.removeprefix("refs/heads/"): sha for ref, sha in repo.refs("refs/heads").items()
    }
    names = [name for name in trunk_names(repo) if name in branches] or list(branches)
    if names and (len(names) == 1 or names[0] in trunk_names(repo)):
        return names[0], branches[names[0]]
    return None


def trunk_branch(repo: Repo, remote: Remote) -> str | None:
    """Return the name of the local branch that is this clone's copy of the remote's trunk."""
    prefix = f"refs/remotes/{remote.name}/"
    if named := repo.run("for-each-ref", "--format=%(symref)", f"{prefix}HEAD"):
        return named.removeprefix(prefix)
    own = local_trunk(repo)
    return own[0] if own and own[0] in trunk_names(repo) else None


def known_trunk(repo: Repo) -> str | None:
    """Return trunk's tip, as far as that is known without the network."""
    remote = Remote.of(repo)
    published = remote.remembered().trunk if remote else None
    return published or (local_trunk(repo) or (None, None))[1]
