"""The real husky, lefthook, pre-commit and git-lfs, each confined to a scratch repository."""

import os
from dataclasses import dataclass

import pytest

from nicely.git.repo import Repo
from nicely.install.hooks import EVENTS, connected
from nicely.tests.rigs.project import ROOT

TOOLS = {
    "husky": ROOT / ".tools/npm/node_modules/.bin/husky",
    "lefthook": ROOT / ".tools/npm/node_modules/.bin/lefthook",
    "git-lfs": ROOT / ".tools/conda/bin/git-lfs",
}
PRE_COMMIT = """\
repos:
- repo: local
  hooks:
  - {id: mark, name: mark, language: system, entry: "sh -c 'echo >>../ran'",
     always_run: true, pass_filenames: false, stages: [post-commit]}
"""
LEFTHOOK = "post-commit: {commands: {mark: {run: 'echo >>../ran'}}}\n" + "".join(
    f"{event}: {{commands: {{other: {{run: 'true'}}}}}}\n"
    for event in EVENTS
    if event != "post-commit"
)


@dataclass
class Manager:
    files: dict
    install: str
    ran: str = "test -s ../ran"


MANAGERS = {
    "husky": Manager({".husky/post-commit": "echo >>../ran\n"}, "husky"),
    "lefthook": Manager({"lefthook.yml": LEFTHOOK}, "lefthook install"),
    "pre-commit": Manager(
        {".pre-commit-config.yaml": PRE_COMMIT},
        "pre-commit install -t post-commit -t pre-push -t prepare-commit-msg -t post-rewrite",
    ),
    "git-lfs": Manager(
        {".gitattributes": "a filter=lfs -text\n"},
        "git lfs install --local",
        "git push -q origin HEAD:refs/heads/large; find ../remote.git/lfs -type f | grep .",
    ),
}


@pytest.fixture(params=MANAGERS)
def managed(request, work, tmp_path):
    folder, manager = tmp_path / "tools", MANAGERS[request.param]
    folder.mkdir()
    for name, program in TOOLS.items():
        (folder / name).symlink_to(program.resolve(strict=True))
    work = work.using(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")
    for name, text in manager.files.items():
        (work.path / name).parent.mkdir(exist_ok=True)
        (work.path / name).write_text(text)
    work.session("git add -A; git commit -qm 'Manage hooks'")
    work.sh(manager.install)
    return work, manager


def hook_files(work):
    found = [*work.path.glob(".git/hooks/*"), *work.path.glob(".husky/**/*")]
    return {path: path.read_bytes() for path in found if path.is_file()}


def test_a_launched_session_leaves_the_manager_alone(managed):
    work, manager = managed
    before = hook_files(work)
    session = work.session(f"change a; {manager.install}; change b; git rebase -qf HEAD~")
    assert [receipt.session for rev in ("HEAD~", "HEAD") for receipt in work.receipts(rev)] == [
        session
    ] * 2
    assert hook_files(work) == before
    work.sh(manager.ran)


def test_uninstall_restores_the_managers_files(managed):
    work, _ = managed
    before = hook_files(work)
    work.nicely("hooks install")
    assert before.items() <= hook_files(work).items()
    work.nicely("hooks uninstall")
    assert hook_files(work) == before


def test_hooks_record_once_the_printed_lines_are_added(managed):
    work, manager = managed
    theirs = work.session("git switch -qc side; change s; git switch -q topic")
    for addition in work.nicely("hooks install --json").json["by_hand"]:
        file = work.path / addition["where"].partition(",")[0]
        lines = file.read_text().splitlines() if file.exists() else []
        lines.insert("after its #! line" in addition["where"], addition["add"])
        file.write_text("\n".join(lines) + "\n")
    work.sh(manager.install, code=None)  # git-lfs declines to touch a hook that was edited
    assert work.nicely("hooks install --json").json["by_hand"] == []
    assert connected(Repo.open(work.path))
    work.sh(
        "git commit -qam Hooks --allow-empty;"
        "git switch -qc more; change m; git switch -q topic; change a; git merge -q --no-edit more;"
        "git merge -q --squash side; git commit -qm Squashed; git rebase -qf HEAD~;"
        "git push -q origin topic"
    )
    remote = work.at("../remote.git")
    assert [len(remote.receipts(f"topic~{n}")) for n in range(3)] == [1, 1, 1]
    assert theirs in {writer.session for writer in remote.receipts("topic")[0].carried}
    work.sh(manager.ran)
