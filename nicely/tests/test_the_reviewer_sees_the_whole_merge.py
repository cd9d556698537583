"""The reviewer is shown all that merging would do, and what cannot be shown is named."""

from nicely.tests.rigs.steps import gaps, land, shown
from nicely.tests.rigs.variants import variants

MOVE_SUBMODULE = "git update-index --add --cacheinfo 160000,{0},lib; git commit -qm 'Move lib'"
GITMODULES = "git config -f .gitmodules submodule.lib"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


@variants(
    ("undone", "how"),
    {"the first branch's file": ("a", "merge")},
    {"the second branch's file": ("b", "merge"), "then squashed": ("a", "squash")},
)
def test_two_merge_bases_hide_nothing_and_the_landing_counts(work, undone, how):
    for branch in "ab":
        work.session(f"git switch -qc {branch} main; change {branch}.txt")
        work.review()
    work.session(
        "git switch -q topic; git merge -q --no-ff a; git merge -q --no-ff b; change own.txt; "
        f"git rm -q {undone}.txt; git commit -qm Delete"
    )
    for branch in "ab":
        land(work, branch, "merge")
    work.sh("git switch -q topic")
    diff = shown(work)[2]
    changed = [line for line in diff.splitlines() if line.startswith(("+A line", "-A line"))]
    assert changed == [f"-A line of {undone}.txt", "+A line of own.txt"]
    work.finish()
    land(work, "topic", how)
    work.nicely("sync")
    assert gaps(work.clone("fresh")) == []


@variants(
    "setting",
    {".gitmodules": f"{GITMODULES}.ignore all"},
    {
        "the clone's config": "git config submodule.lib.ignore all",
        "the user's config": "git config --global diff.ignoreSubmodules all",
        "a log for a diff": "git config --global diff.submodule log",
    },
)
def test_no_setting_hides_a_moved_submodule(work, setting):
    old, new = "1" * 40, "2" * 40
    work.sh(
        f"git switch -q main; mkdir lib; {MOVE_SUBMODULE.format(old)}; {GITMODULES}.path lib; "
        f"{GITMODULES}.url ../lib.git; {setting}; git add .gitmodules; git commit -qm Declare; "
        "git push -q; git switch -qC topic"
    )
    work.session(f"echo more >> README; git add README; {MOVE_SUBMODULE.format(new)}")
    diff = shown(work)[2]
    assert f"-Subproject commit {old}\n+Subproject commit {new}" in diff
    assert work.finish().json["unreadable"] == ["lib"]


@variants(
    "hide",
    {"an attribute": "echo '*.py -diff' > .gitattributes"},
    {
        "the binary macro": "echo '* binary' > .gitattributes",
        "the clone's attributes": "echo '* -diff' > .git/info/attributes",
        "a text converter": "echo '* diff=quiet' > .gitattributes; "
        "git config --global diff.quiet.textconv true",
        "an external diff": "git config --global diff.external true",
        "a size threshold": "git config --global core.bigFileThreshold 1",
        "export-ignore": "echo '*.py export-ignore' > .gitattributes",
    },
)
def test_no_attribute_hides_a_change(work, hide):
    work.session(f"{hide}; echo 'launch()' > code.py; git add -A; git commit -qm Code")
    assert "+launch()" in shown(work)[2]


@variants("name", {"plain": "code.py"}, {"odd": 'caf\u00e9 [1] "x"*.py', "a comment": "#code.py"})
def test_text_is_shown_as_text_and_the_unreadable_is_named(work, name):
    (work.path / name).write_bytes(b"# \0\nlaunch()\n")
    (work.path / "model.bin").write_text(LFS_POINTER)
    (work.path / "picture.png").write_bytes(bytes(range(256)) * 4)
    work.session("git add -A; git commit -qm Files")
    ran, request, diff = shown(work)
    assert "+launch()" in diff
    reasons = {"model.bin": "stored in Git LFS", "picture.png": "binary"}
    assert {file["path"]: file["reason"] for file in request["unreadable"]} == reasons
    (receipt,) = work.receipts(kind="review")
    assert receipt.circumstances.unreadable.listed == list(reasons)
    assert ran.json["unreadable"] == work.finish().json["unreadable"] == list(reasons)
    assert "model.bin, picture.png" in work.nicely("finish").stdout


def test_what_the_policy_excludes_is_named(work):
    work.on_trunk(exclude=["*.lock"])
    work.session("git pull -q origin main; change code.py; change deps.lock")
    ran, request, diff = shown(work)
    assert "code.py" in diff and "deps.lock" not in diff
    for told in (request, ran.json, work.finish().json):
        assert told["excluded"] == ["deps.lock"]
