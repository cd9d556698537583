"""`nicely adopt`: write the policy, recipes, skill and workflow, and commit them with a receipt."""

import contextlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from tomlkit import TOMLDocument

from nicely import harnesses
from nicely.capture import journal, launcher
from nicely.capture.take import git_identity
from nicely.check.host import Host
from nicely.check.snapshot import CONTEXT
from nicely.forges import location
from nicely.gate import policy
from nicely.git.remote import local_trunk, trunk_names
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.install import (
    ci_build,
    ci_reviewer,
    gitlab_pipeline,
    justfile,
    managed,
    templates,
    trust,
    workflows,
)
from nicely.store import signing
from nicely.system.errors import Unavailable, UsageError
from nicely.system.text import count, short
from nicely.ui import remedies

_SKILLS = (".claude/skills/nicely/SKILL.md", ".agents/skills/nicely/SKILL.md")


@dataclass
class Adopted:
    boundary: str = ""
    files: list[str] = field(default_factory=list)
    commit: str | None = None
    notices: list[str] = field(default_factory=list)
    next: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    reviewers: list[str] | None = None
    boundary: str | None = None
    pin: str | None = None
    """What CI installs in place of this build. An empty one drops an earlier pin."""
    ci_reviewer: str | None = None
    overwrite: bool = False
    message: str | None = None


def adopt(repo: Repo, options: Options) -> Adopted:
    root, head, adopted = repo.work_tree(), repo.resolve("HEAD"), Adopted()
    for name in options.reviewers or ():
        if name != journal.SHELL and not harnesses.reviewer(name):
            raise UsageError(
                "author-only", f"{name} can write, but cannot be isolated as a reviewer."
            )
    git_identity(repo)
    host = Host(repo)
    trunk_name, trunk = _trunk(host, adopted)
    if not (root / policy.FILE).exists() and _has_policy(repo, trunk):
        raise UsageError(
            "adopted", "Trunk has adopted nicely already; this branch is older.", "nicely take"
        )
    rules = _policy(repo, head, trunk, options.reviewers, options.boundary)
    wanted: dict[Path, bytes | None] = {**justfile.added(root, adopted.notices)}
    texts = {name: templates.read("SKILL.md") for name in _SKILLS}
    if place := host.location:
        if options.ci_reviewer:
            project = place.clone_url(place.path)
            rules = ci_reviewer.enrolled(
                rules, options.ci_reviewer, place.kind, project, adopted.notices
            )
        wanted |= ci_build.files(root, options.pin, adopted.notices)
        existing = root / workflows.path(place.kind, root)
        reviewer = options.ci_reviewer or workflows.reviewer_in(existing)
        if place.kind == "gitlab":
            fit = gitlab_pipeline.fit(root)
            texts |= workflows.for_gitlab(place.path, fit, reviewer)
            wanted |= {root / gitlab_pipeline.FILE: fit.edited} if fit.edited else {}
            adopted.notices += filter(None, [fit.advice])
        else:
            texts |= workflows.for_actions(place.kind, root, trunk_name, reviewer)
        how = workflows.how_to_require(place.kind, trunk_name, CONTEXT)
        adopted.notices.append(f"To make the check required: {how}")
    elif options.pin or options.ci_reviewer:
        message = "There is no workflow to write, as the remote is not known to be a forge."
        raise UsageError("no-forge", message, "nicely auth login")
    elif host.remote and location.remote_host(host.remote.url):
        adopted.notices.append(
            f"{host.remote.name} is taken for plain Git. If it runs GitHub, GitLab or Gitea, "
            "run `nicely auth login --forge KIND` and adopt again, to get a CI workflow."
        )
    current = policy.parse(rules, "here")
    adopted.boundary = current.boundary or ""
    wanted[root / policy.FILE] = rules
    wanted |= managed.renewed(root, texts, adopted.notices, overwrite=options.overwrite)
    changes = {
        path.resolve(): data
        for path, data in wanted.items()
        if path.resolve().is_relative_to(root) and _content(path) != data
    }
    if changes:
        adopted.files = sorted(str(path.relative_to(root)) for path in changes)
        subject = "Update nicely's set-up" if (root / policy.FILE).exists() else "Adopt nicely"
        # A commit-msg hook most often asks for the form of Conventional Commits.
        messages = [options.message] if options.message else [subject, f"chore: {subject.lower()}"]
        adopted.commit = _commit(repo, changes, adopted.files, messages)
    _advise(repo, adopted, current, head, trunk)
    return adopted


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _put(file: Path, data: bytes | None) -> None:
    if data is None:
        file.unlink(missing_ok=True)
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def _has_policy(repo: Repo, commit: str) -> bool:
    return repo.objects.entry(repo.objects.tree(commit), policy.FILE) is not None


def _trunk(host: Host, adopted: Adopted) -> tuple[str, str]:
    repo, remote, tip, name = host.repo, host.remote, None, None
    if remote:
        try:
            tip, name = remote.fetch().trunk, remote.trunk_name()
        except Unavailable:
            adopted.notices.append(
                f"Could not reach {remote.name}; its trunk is taken as last fetched."
            )
            tip = remote.remembered().trunk
    local = local_trunk(repo) or (repo.branch() or "main", repo.resolve("HEAD"))
    if tip is None and local[0] not in trunk_names(repo):
        repo.run("config", "nicely.trunk", local[0])  # or a second branch would make it a guess
    return name or local[0], tip or local[1]


def _policy(
    repo: Repo, head: str, trunk: str, reviewers: list[str] | None, named: str | None
) -> bytes:
    file = repo.work_tree() / policy.FILE
    first = not file.exists()
    before = templates.read("policy.toml").encode() if first else file.read_bytes()
    boundary = repo.resolve(named) if named else policy.parse(before, "here").boundary
    boundary = boundary or repo.objects.merge_base(head, trunk)
    if boundary is None or ((named or first) and not repo.objects.reaches(trunk, boundary)):
        message = f"The boundary must be a commit on trunk, which is at {short(trunk)}."
        raise UsageError("boundary", message, f"nicely adopt --boundary {trunk}")

    def change(document: TOMLDocument) -> None:
        for name, value in (("boundary", boundary), ("harnesses", reviewers)):
            if value and document.get(name) != value:
                document[name] = value
        if first:
            trust.enrol(document, trust.own_name(repo), signing.signer().key, "maintainer")

    if first:
        before = before.replace(b"owners = []", f'owners = ["{trust.own_name(repo)}"]'.encode())
        return trust.edited(before.replace(b"# boundary =", b'boundary = ""'), change)
    same = policy.parse(before, "here")
    unchanged = same.boundary == boundary and reviewers in (None, same.harnesses)
    return before if unchanged else trust.edited(before, change)


def _commit(
    repo: Repo, changes: dict[Path, bytes | None], names: list[str], messages: list[str]
) -> str:
    """Commit those files and nothing else. If git refuses, put everything back."""
    if unsaved := sorted(set(repo.dirty()) & set(names)):
        message = (
            f"{', '.join(unsaved)} has uncommitted changes, which adopt would commit with its own."
        )
        raise UsageError("worktree", message, "git stash")
    before = {file: _content(file) for file in changes}
    new_folders = {folder for file in changes for folder in file.parents if not folder.exists()}
    try:
        for file, data in changes.items():
            _put(file, data)
        repo.run("add", "--force", "--sparse", "--", *names)
        for text in messages:
            done = launcher.own_git(repo, "commit", "--quiet", "--only", "-m", text, "--", *names)
            if done.returncode == 0:
                break
        else:
            error = GitFailed("commit", done.stderr + done.stdout)
            error.fix = 'nicely adopt --message "a message that your hooks accept"'
            raise error
    except BaseException:
        for file, old in before.items():
            _put(file, old)
        for folder in sorted(new_folders, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()
        repo.run("reset", "--quiet", "--", *names)
        raise
    return repo.resolve("HEAD")


def _advise(repo: Repo, adopted: Adopted, current: policy.Policy, head: str, trunk: str) -> None:
    if signing.signer().key not in current.keys:
        adopted.notices.append(
            "Your key is not enrolled, so you can write but not review: `nicely trust`."
        )
    earlier = repo.objects.range([head], [trunk])
    if earlier and policy.FILE in adopted.files and not _has_policy(repo, head):
        adopted.notices.append(
            f"{count(len(earlier), 'commit')} of this branch came before it and need recording."
        )
        adopted.next.append("nicely take")
    writer = remedies.installed([*harnesses.NAMES, journal.SHELL])
    reviewer = remedies.installed(
        sorted(current.harnesses, key=lambda h: (h == journal.SHELL, h == writer))
    )
    if reviewer != journal.SHELL and not shutil.which(reviewer):
        allowed = ",".join([*current.harnesses, journal.SHELL])
        adopted.notices.append(
            f"No reviewer is installed. To review by hand: `nicely adopt --reviewers {allowed}`."
        )
    adopted.next += [f"nicely author {writer}", f"nicely review {reviewer}", "nicely finish"]
    adopted.next += ["nicely push"] if Host(repo).remote else []
