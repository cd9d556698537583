"""What the policy's `[[paths]]` ask of a change: how many reviews, and whose."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nicely.gate import changes
from nicely.gate.history import Change, File, History
from nicely.gate.policy import FILE, Policy

_LINK, _SUBMODULE = 0o120000, 0o160000
_LONGEST_LINK = 4096
# A file or folder of one of these names, at any depth and in any letter case, is never exempt.
_GUARDED_NAMES = (
    *(FILE, ".nicely", ".gitmodules", "justfile", ".justfile"),
    *(".github", ".gitea", ".forgejo", ".gitlab", ".gitlab-ci.yml", ".ci", ".circleci"),
    *(".buildkite", ".woodpecker", ".woodpecker.yml", ".drone.yml", ".travis.yml"),
    *("Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *("SKILL.md", ".agents", ".claude", ".codex", ".gemini", ".opencode", ".pi", ".mcp.json"),
    *("opencode.json", "opencode.jsonc"),
    *(".cursor", ".cursorrules", ".windsurf", ".windsurfrules", ".clinerules"),
)
_NEVER_EXEMPT = {name.lower() for name in _GUARDED_NAMES}


class Needs(NamedTuple):
    """The reviews that one round needs, each with a path that asks for it."""

    reviews: int = 1
    asked_by: str = ""
    owners: Sequence[tuple[tuple[str, ...], str]] = ()
    """For each list of names, one of them must have signed a review."""


def named(history: History, changed: Iterable[Change]) -> set[str]:
    """Return the paths that these changes count for. A submodule's ends in `/`.

    A rename is a deletion and an addition here. A symbolic link also counts for its target.
    """
    found = set()
    for path, *files in changed:
        for file in filter(None, files):
            found.add(f"{path}/" if file.mode == _SUBMODULE else path)
            found.update(_target(history, path, file))
    return found


def needs(policy: Policy, paths: Iterable[str]) -> Needs:
    """Return the most that any entry asks of those paths, and at least one review."""
    most, owners = (1, ""), dict[tuple[str, ...], str]()
    for path in sorted(paths):
        name = path.removesuffix("/")
        for entry in policy.path_entries.matching(name, submodule=name != path):
            most = (entry.reviews, name) if entry.reviews > most[0] else most
            # With every owner's key gone, nobody could name new ones.
            orphaned = name == FILE and policy.reviewers.keys().isdisjoint(entry.owners)
            if entry.owners and not orphaned:
                owners.setdefault(tuple(entry.owners), name)
    return Needs(*most, [*owners.items()])


def are_exempt(
    history: History,
    policy: Policy,
    diff: tuple[str, str],
    commits: Sequence[str],
    more: Iterable[str] = (),
) -> bool:
    """Return whether a branch, and each of its commits, touches only paths that need no review."""
    if not policy.exempts_paths:
        return False
    guarded = {path.lower() for path in _guarded(history, policy, diff[0])}

    def is_exempt(path: str) -> bool:
        name = path.removesuffix("/")
        asked = [e.reviews for e in policy.path_entries.matching(name, submodule=name != path)]
        parts = name.lower().split("/")
        above = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
        is_guarded = not (_NEVER_EXEMPT.isdisjoint(parts) and guarded.isdisjoint(above))
        return max(asked, default=1) == 0 and not is_guarded

    return all(map(is_exempt, {*named(history, history.changes(*diff)), *more})) and all(
        is_exempt(path) for c in commits for path in named(history, changes.own_changes(history, c))
    )


def _guarded(history: History, policy: Policy, tree: str) -> Iterator[str]:
    """Yield the context documents, and whatever the guarded names at the top are links to."""
    yield from policy.context
    for path in (*_GUARDED_NAMES, ".claude/skills", ".agents/skills"):
        yield from _target(history, path, history.file(tree, path))


def _target(history: History, path: str, file: File | None) -> Iterator[str]:
    """Yield the path that a symbolic link leads to. One that leaves the repository starts `..`."""
    if file and file.mode == _LINK:
        text = (history.content(file, _LONGEST_LINK) or b"").decode(errors="surrogateescape")
        yield posixpath.normpath(posixpath.join(posixpath.dirname(path), text))
