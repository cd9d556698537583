"""Install and remove the hooks that record sessions without the launcher, in one repository."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nicely import harnesses
from nicely.capture import identity, launcher, snapshots
from nicely.git.repo import Repo
from nicely.git.worktrees import worktrees
from nicely.harnesses import output
from nicely.harnesses.base import Hooks, ProjectHooks
from nicely.harnesses.launch import merged
from nicely.install import templates
from nicely.install.undo import Undo, styled
from nicely.store import signing
from nicely.system.errors import UsageError

EVENTS = (
    "prepare-commit-msg",
    "post-commit",
    "post-merge",
    "post-applypatch",
    "post-rewrite",
    "pre-push",
)
_CONFIG_HOOKS_SINCE = (2, 54)
_MANAGERS = re.compile(rb"husky|git[ -]lfs|overcommit", re.I)
_SHELL_SCRIPT = re.compile(rb"#![^\n]*\b(?:ba|da|z|k)?sh\b[^\n]*\n")
_LEFTHOOK_FILES = "*lefthook-local.y*ml"
_SCRIPT = "/nicely/hook"
_FIND = f'f="$(git rev-parse --git-common-dir 2>/dev/null){_SCRIPT}"'


@dataclass
class Installed:
    files: list[str] = field(default_factory=list)
    by_hand: list[tuple[str, str]] = field(default_factory=list)
    """Each pair says where the user must add something by hand, and what."""
    notices: list[str] = field(default_factory=list)


def script(repo: Repo) -> Path:
    return repo.state / "hook"


def connected(repo: Repo) -> bool:
    """Return whether git calls our hook script, itself or through a hook manager."""
    return "hook.nicely-post-commit.event" in repo.config or all(
        _calls_script(_hook_file(repo, event), event) for event in EVENTS
    )


def install(repo: Repo) -> Installed:
    repo.work_tree()
    version = tuple(map(int, launcher.git_version().split(".")[:2]))
    if repo.config.get("core.logallrefupdates", "").lower() in ("false", "no", "off", "0"):
        message = "Hooks follow rewrites through the reflog, which this repository turns off."
        raise UsageError("no-reflog", message, "git config core.logAllRefUpdates true")
    signing.signer()
    done, undo = Installed(), Undo(repo)
    repo.journals.mkdir(parents=True, exist_ok=True)
    text = templates.read("hook.sh").replace("@MARKS@", identity.marks_in_shell())
    script(repo).write_text(text.replace("@PYTHON@", shlex.quote(sys.executable)))
    snapshots.install(repo)
    if version >= _CONFIG_HOOKS_SINCE:
        _add_config_hooks(repo, undo, done)
    else:
        for event in EVENTS:
            _add_to_hook_file(repo, event, undo, done)
    for declared in _project_hooks(repo):
        if declared.advice:
            done.notices.append(declared.advice)
        for tree in worktrees(repo).values():
            _add_project_hooks(repo, tree, declared, undo, done)
    return done


def lacking(repo: Repo) -> list[Path]:
    """Return the harnesses' settings files, in any worktree, that lack some of our hooks."""
    return [
        tree / declared.path
        for declared in _project_hooks(repo)
        for tree in worktrees(repo).values()
        if _missing(declared, tree / declared.path)
    ]


def uninstall(repo: Repo) -> list[str]:
    restored = Undo(repo).all()
    present = repo.run("config", "--local", "--list", "--name-only").split()
    for event in EVENTS:
        if f"hook.nicely-{event}.event" in present:
            repo.run("config", "--remove-section", f"hook.nicely-{event}")
    script(repo).unlink(missing_ok=True)
    return restored


def _call(path: str, words: str) -> str:
    return f'[ ! -f "{path}" ] || sh "{path}" {words} || :'


def _find_and_call(words: str) -> str:
    """Return a shell command that finds our hook script and runs it with these words.

    It names no path, so it survives a move, and it does nothing in a clone that did not opt in.
    """
    return f"{_FIND}; {_call('$f', words)}"


def _add_config_hooks(repo: Repo, undo: Undo, done: Installed) -> None:
    """Declare our hooks in git's config, where they run beside whatever owns the hooks folder."""
    file = repo.common_dir / "config"
    before = file.read_bytes()
    # Trying the usual places first, for a main and a linked work tree, saves a git process.
    find = f'f=.git{_SCRIPT}; [ -d .git ] || f="$GIT_DIR/../..{_SCRIPT}"; [ -f "$f" ] || {_FIND}'
    with undo.changing(file):
        for event in EVENTS:
            # Git appends the hook's arguments, and runs it at the top of a work tree.
            call = _call("$f", f'{event} "$@"')
            command = f"hook() {{ {find}; {call}; }}; hook"
            repo.run("config", f"hook.nicely-{event}.command", command)
            repo.run("config", f"hook.nicely-{event}.event", event)
    done.files += [str(file)] if file.read_bytes() != before else []


def _hook_file(repo: Repo, event: str) -> Path:
    """Return the file in which a call to our script belongs."""
    root = repo.root or repo.git_dir
    file = root / repo.run("rev-parse", "--git-path", "hooks") / event
    if b"pre-commit.com" in _content(file):
        return file.with_suffix(".legacy")  # where pre-commit keeps a hook that it also runs
    if b"call_lefthook" in _content(file):
        return next(root.glob(_LEFTHOOK_FILES), root / "lefthook-local.yml")
    return file.parent.with_name(event) if file.parent.match(".husky/_") else file


def _calls_script(file: Path, event: str) -> bool:
    return bool(re.search(f"{_SCRIPT}.* {event} ".encode(), _content(file)))


def _add_to_hook_file(repo: Repo, event: str, undo: Undo, done: Installed) -> None:
    root, words, file = repo.work_tree(), f'{event} "$@"', _hook_file(repo, event)
    if _calls_script(file, event):
        return
    if file.match(_LEFTHOOK_FILES):
        run = _find_and_call(f'{event} "{{1}}"')
        text = f"{event}: {{commands: {{nicely: {{run: '{run}'}}}}}}"
        done.by_hand.append((f"{file.name}, which lefthook reads", text))
        return
    old = _content(file)
    shebang = _SHELL_SCRIPT.match(old or b"#!/bin/sh\n")
    runs = not old or os.access(file, os.X_OK)
    shared = os.path.realpath(file) != str(repo.common_dir.resolve() / "hooks" / file.name)
    if shebang and runs and not shared and not _MANAGERS.search(old):
        line = _call(f"${{0%/*}}/..{_SCRIPT}", words) + "\n"
        undo.write(file, shebang[0] + line.encode() + old[shebang.end() :], line=line)
        if not old:
            file.chmod(0o755)
        done.files.append(str(file))
        return
    if file.parent.name == ".husky" and repo.config.get("core.hookspath", "").endswith("_"):
        how = "as its first line, for husky to run"
    elif not old:
        how = "a new executable file, after the line #!/bin/sh"
    elif not shebang:
        how = "which is no shell script: have it run this in sh, with its own arguments"
    else:
        how = "right after its #! line" + ("" if runs else ", and make it executable")
    done.by_hand.append((f"{_shown(file, root)}, {how}", _find_and_call(words)))


def _project_hooks(repo: Repo) -> Iterator[ProjectHooks]:
    """Yield the hooks to declare for each harness that may run here."""
    for name in harnesses.NAMES:
        if harnesses.get(name).signs.version or shutil.which(name):  # an editor may bring it
            hooks = Hooks(_find_and_call(f"start {name}"), snapshots.commands(repo, name))
            yield harnesses.get(name).project_hooks(hooks)


def _settings(file: Path) -> dict[str, Any] | None:
    """Return a harness's settings, or None if they are not plain JSON."""
    try:
        settings = json.loads(_content(file).decode("utf-8-sig").strip() or "{}")
    except ValueError:
        return None
    return settings if isinstance(settings, dict) else None


def _missing(declared: ProjectHooks, file: Path) -> dict[str, Any] | str:
    """Return those of our hooks that the file lacks. For a plugin, that is all of it or nothing."""
    if isinstance(declared.settings, str):
        return "" if _content(file) == declared.settings.encode() else declared.settings
    settings = _settings(file) or {}
    events = {
        event: groups
        for event, groups in declared.settings["hooks"].items()
        if groups[0] not in output.items(settings, "hooks", event)
    }
    return {"hooks": events} if events else {}


def _add_project_hooks(
    repo: Repo, tree: Path, declared: ProjectHooks, undo: Undo, done: Installed
) -> None:
    file = tree / declared.path
    old, settings = _content(file), _settings(file)
    if not (missing := _missing(declared, file)):
        return
    if settings is None and isinstance(missing, dict):
        why = "is not plain JSON"
    elif os.path.realpath(file) != str(tree.resolve() / declared.path):
        why = "is a link"
    elif Repo.open(tree).run("ls-files", "--", declared.path):
        why = "is tracked"
    else:
        if isinstance(missing, str):
            undo.write(file, missing.encode())
        else:
            both = merged(settings or {}, missing, append=True)
            undo.write(file, styled(both, old), settings=missing)
        done.files.append(str(file))
        exclude, line = repo.common_dir / "info" / "exclude", f"/{declared.path}\n"
        if line.strip().encode() not in _content(exclude).splitlines():
            undo.write(exclude, line.encode() + _content(exclude), line=line)
        return
    where = f"{_shown(file, repo.work_tree())}, which {why} and was left alone"
    done.by_hand.append((where, missing if isinstance(missing, str) else json.dumps(missing)))


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _shown(file: Path, root: Path) -> Path:
    return file.relative_to(root) if file.is_relative_to(root) else file
