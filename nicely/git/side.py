"""A shallow, partial repository inside nicely's folder, which fetches as the clone itself would."""

import os
import re
from collections.abc import Iterable

from nicely.git.checkout import ISOLATED
from nicely.git.remote import FETCH, Remote
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.system import home, locks
from nicely.system.errors import Unavailable

_TRANSPORT = re.compile(
    r"(http|credential|ssh|protocol)\..*|safe\.directory|core\.(sshcommand|askpass|gitproxy)"
)
_OF_A_REMOTE = ("proxy", "proxyauthmethod", "uploadpack", "serveroption")
_CONFIG = """\
[core]
\trepositoryformatversion = 1
\tbare = true
[remote "origin"]
\tpromisor = true
\tpartialclonefilter = {}
"""


class SideClone:
    def __init__(self, remote: Remote, name: str) -> None:
        self._remote, folder = remote, remote.repo.state / "sparse" / remote.folder / name
        for inner in ("objects/pack", "refs"):
            (folder / inner).mkdir(parents=True, exist_ok=True)
        located_by = {"GIT_DIR": str(folder)}
        self.repo = Repo(None, folder, folder, folder / "objects", located_by)
        self.repo.objects.lazy_fetch = False

    @property
    def exists(self) -> bool:
        return (self.repo.git_dir / "config").exists()

    def create(self, filter: str) -> None:
        """`filter` says what every fetch leaves out, in the words of `git fetch --filter`."""
        home.write(self.repo.git_dir / "HEAD", b"ref: refs/heads/none\n")
        home.write(self.repo.git_dir / "config", _CONFIG.format(filter).encode())

    def fetch_ref(self, ref: str, depth: int) -> str | None:
        """Fetch the newest commits of a ref, and return where it stands."""
        # With a depth, the server walks every tree even if nothing is new.
        first_time = [] if self.repo.refs(ref) else [f"--depth={depth}"]
        self._fetch(*first_time, "origin", f"+{ref}*:{ref}*")
        return self.repo.refs(ref).get(ref)

    def deepen(self, tip: str, depth: int) -> None:
        self._fetch(f"--depth={depth}", "origin", tip)

    def fetch_objects(self, ids: Iterable[str], *options: str) -> None:
        if not (missing := {id for id in ids if not self.repo.objects.has(id)}):
            return
        try:
            self._fetch(*options, "--stdin", "origin", stdin="\n".join(missing).encode(), noop=True)
        except Unavailable:  # an old protocol gives nothing by its ID
            self._fetch("--refetch", "--no-filter", "origin", "+refs/notes/nicely-*:refs/whole/*")

    def _fetch(self, *args: str, stdin: bytes = b"", noop: bool = False) -> None:
        remote, main = self._remote, self._remote.repo
        url = remote.fetch_url
        if main.root and ":" not in url:
            url = str(main.root / os.path.expanduser(url))
        settings = [("remote.origin.url", url), ("core.hooksPath", os.devnull)]
        settings += [("fetch.negotiationAlgorithm", "noop")] * noop
        # The clone's own settings may hold a login, as a CI checkout's do.
        for name, value in main.settings(remote.env):
            own = name.removeprefix(f"remote.{remote.name}.")
            if _TRANSPORT.fullmatch(name):
                settings.append((name, value))
            elif own != name and own in _OF_A_REMOTE:
                settings.append((f"remote.origin.{own}", value))
        env = {**remote.env, **ISOLATED, "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (name, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        with locks.lock(self.repo.git_dir / "turn"):
            for left in (
                *self.repo.git_dir.glob("*.lock"),
                *self.repo.git_dir.glob("refs/**/*.lock"),
            ):
                left.unlink()  # nobody else writes here, so a killed fetch left it
            try:
                self.repo.run(*FETCH.split(), *args, env=env, stdin=stdin)
            except GitFailed as error:
                raise remote.unreachable(error) from None
