"""`nicely doctor`: check each thing that the gate depends on, and say how to mend it."""

import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nicely import harnesses
from nicely.capture import identity, launcher, snapshots
from nicely.capture.flush import flush
from nicely.check import log, outgoing
from nicely.check.host import Host
from nicely.check.snapshot import CONTEXT
from nicely.forges import credentials, workflow_paths
from nicely.gate import soundness
from nicely.gate.judge import Judge
from nicely.gate.policy import FILE, Policy
from nicely.gate.trunk import Trunk
from nicely.git.remote import Remote, local_trunk
from nicely.git.repo import Repo
from nicely.install import ci_build, hooks, workflows
from nicely.store import exchange, local, signing
from nicely.system import home, limits, secrets
from nicely.system.errors import NicelyError, Unavailable
from nicely.system.text import count, short
from nicely.ui import remedies

Found = tuple[Literal["ok", "info", "failed"], str, str | None]


@dataclass(frozen=True)
class Check:
    name: str
    state: str
    message: str
    fix: str | None


def doctor(repo: Repo) -> Iterator[Check]:
    exam = _Exam(repo)
    checks: dict[str, Callable[[], Found | None]] = {
        "git": lambda: ("ok", launcher.git_version(), None),
        **{name: exam.harness(name) for name in harnesses.NAMES},
        "hooks": exam.hooks,
        "snapshots": exam.snapshots,
        "key": exam.key,
        "remote": exam.remote,
        "policy": exam.policy,
        "reviewers": exam.reviewers,
        "enrolment": exam.enrolment,
        "receipts": exam.receipts,
        "CI's build": exam.ci_build,
        "forge token": exam.token,
        "required": exam.required,
    }
    for name, check in checks.items():
        try:
            if found := check():
                yield Check(name, *found)
        except NicelyError as error:
            yield Check(
                name, "failed", secrets.redact(error.message), error.fix or _LAST_RESORT.get(name)
            )


_LAST_RESORT = {
    "git": "git --version",
    "remote": "git remote -v",
    "policy": f"git log -p -1 -- {FILE}",
    "forge token": "nicely doctor",
    "required": "nicely doctor",
}


class _Exam:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._policy: Policy | None = None
        self._usable: list[str] = []
        self._logged_in = False

    @cached_property
    def _host(self) -> Host:
        return Host(self._repo)

    def harness(self, name: str) -> Callable[[], Found]:
        def check() -> Found:
            try:
                version = harnesses.get(name).version()
            except Unavailable as error:
                if error.code != "harness-missing":
                    raise
                return "info", "not installed", None
            self._usable.append(name)
            return "ok", version, None

        return check

    def hooks(self) -> Found:
        repo = self._repo
        if not hooks.script(repo).exists():
            return "info", "not installed, so only `nicely author` records", "nicely hooks install"
        if not hooks.connected(repo):
            return "failed", "some of git's hooks do not call nicely", "nicely hooks install"
        if lacking := hooks.lacking(repo):
            files = ", ".join(os.path.relpath(file) for file in lacking[:4])
            return (
                "failed",
                f"agents go unrecorded where hooks are missing: {files}",
                "nicely hooks install",
            )
        reported = identity.starts_file(repo).exists()
        return (
            "ok",
            "installed" if reported else "installed; no agent's start hook has fired yet",
            None,
        )

    def snapshots(self) -> Found:
        flush(self._repo, snapshots_too=True)
        size = snapshots.size(self._repo)
        shown = f"{size / limits.MIB:.1f} MiB" if size >= limits.MIB else limits.show(size)
        return "ok", f"{shown} of snapshots and recorded edits, which stay in this clone", None

    def key(self) -> Found:
        key, file = signing.signer().key, home.path(secrets.KEY_FILE)
        if file.exists() and file.stat().st_mode & 0o077:
            return "failed", "other users can read it", shlex.join(["chmod", "600", str(file)])
        return "ok", key, None

    def remote(self) -> Found:
        if (remote := self._host.remote) is None:
            return "info", "none, so the local default branch is trunk", None
        trunk, name = remote.fetch().trunk, (local_trunk(self._repo) or ("HEAD",))[0]
        return (
            ("ok", f"{remote.name}, trunk at {short(trunk)}", None)
            if trunk
            else ("info", f"{remote.name} has no trunk yet", f"nicely push -- {remote.name} {name}")
        )

    def policy(self) -> Found:
        frozen = log.local_snapshot(self._repo)
        trunk = Trunk(frozen.history, frozen.target.trunk, frozen.head)
        soundness.require_valid(trunk)
        if (standards := trunk.today) is None:
            return "failed", f"trunk has no {FILE}", "nicely adopt"
        self._policy = standards.policy
        denial = Judge(frozen.history, frozen.head, frozen.target, afresh=False).obstacle()
        if denial and not denial.legacy:
            (obstacle,) = denial.problems
            return "failed", obstacle.message, remedies.command(obstacle.remedy, frozen)
        for path in standards.missing:
            fix = f"git log -- {shlex.quote(path)}"
            return "failed", f"no review can count, as {path} is missing", fix
        nested = (
            self._repo.run("ls-files", "-z", "--", f":(top,glob)*/**/{FILE}")
            if self._repo.root
            else ""
        )
        if nested:
            path = nested.partition("\0")[0]
            return "info", f"{path} has no effect; use [[paths]] in the {FILE} at the top", None
        return "ok", f"boundary {short(standards.policy.boundary or '')}", None

    def reviewers(self) -> Found | None:
        if self._policy is None:
            return None
        allowed = self._policy.harnesses
        if usable := [name for name in allowed if name in (*self._usable, "shell")]:
            return "ok", f"{', '.join(usable)} can review here", None
        if allowed[0] in harnesses.NAMES:
            harnesses.get(allowed[0]).version()
        return (
            "failed",
            f"the policy allows only {', '.join(allowed)}",
            "nicely adopt --reviewers claude,codex",
        )

    def enrolment(self) -> Found | None:
        if self._policy is None:
            return None
        if name := self._policy.keys.get(signing.signer().key):
            return "ok", f"your key is `{name}`", None
        return "failed", "your key is not on trunk, so you can write but not review", "nicely trust"

    def receipts(self) -> Found | None:
        if (remote := Remote.for_receipts(self._repo)) is None:
            return None
        published = exchange.remembered(remote)
        ours = local.current(self._repo, published.held)
        due, private = outgoing.select(remote, published, ours, dict)
        if due.beyond(published.notes):
            return "failed", "this clone has some that are not published", "nicely sync"
        if private:
            return (
                "ok",
                f"those of {count(len(private), 'unpushed commit')} stay in this clone",
                None,
            )
        return "ok", "all are published", None

    def ci_build(self) -> Found | None:
        trunk = self._host.remote and self._host.remote.remembered().trunk
        if not (trunk and self._policy and self._host.location):
            return None
        names = (ci_build.REQUIREMENTS, *workflow_paths.ALL)
        listed = self._repo.run("ls-tree", "--name-only", "--full-tree", trunk, *names).split()
        if not set(listed) & set(workflow_paths.ALL):
            return "info", "trunk has no workflow of nicely's", "nicely adopt"
        texts = {name: self._repo.run("cat-file", "blob", f"{trunk}:{name}") for name in listed}
        # A workflow that does not install from the list names a version itself.
        own = [text for name, text in texts.items() if name != ci_build.REQUIREMENTS]
        listing = texts.get(ci_build.REQUIREMENTS, "")
        version = ci_build.version_in("".join([*own, listing]))
        if version is None:
            return "info", "pinned to something that does not tell its version", None
        if version < ci_build.READS_OUR_RECEIPTS:
            message = f"CI runs nicely {version}, which cannot read this one's receipts"
            return "failed", message, "nicely adopt --unpin --overwrite"
        return "ok", f"CI runs nicely {version}", None

    def token(self) -> Found | None:
        if (location := self._host.location) is None:
            return (
                ("info", "a plain Git remote, so statuses are signed notes", None)
                if self._host.remote
                else None
            )
        me = self._host.forge.whoami()
        self._logged_in, source = True, credentials.token_source(location)
        return (
            "ok",
            f"{me.login} ({me.identity}) on {location.host}, from {source}",
            None,
        )

    def required(self) -> Found | None:
        if not self._logged_in:
            return None
        forge, branch = self._host.forge, self._host.require_remote().trunk_name() or "main"
        required = forge.is_required(branch, CONTEXT)
        if required is None:
            return "info", f"this token may not see how {branch} is protected", None
        if required:
            return "ok", f"{branch} requires {CONTEXT}", None
        return (
            "failed",
            f"{branch} does not require {CONTEXT}",
            workflows.how_to_require(forge.kind, branch, CONTEXT),
        )
