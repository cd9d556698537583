"""The command line itself: help, usage, and mistakes that must not end in a traceback."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from nicely import commands
from nicely.tests.rigs.project import Clone

APP = typer.main.get_command(commands.build())
COMMANDS = {
    f"{name} {inner}".strip(): command
    for name, top in APP.commands.items()
    for inner, command in getattr(top, "commands", {"": top}).items()
}
IN_A_REPOSITORY = [
    *("finish", "signoff", "review", "take", "push", "audit", "log", "show", "adopt"),
    *("export x", "blame x", "records 1", "watch --once", "contest 0123 -m x", "trust"),
]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name, tmp_path):
    examples = re.findall(
        r"^ +nicely (.*)",
        Clone(tmp_path).nicely(f"{name} --help").stdout.partition("Example")[2],
        re.M,
    )
    assert examples
    for example in examples:
        words = shlex.split(example.partition(" <")[0])
        COMMANDS[name].make_context(name, words[len(name.split()) :])


@pytest.mark.parametrize("option", ["--help", "--version", "finish --help"])
def test_help_and_version_load_no_heavy_library(option):
    argv = [sys.executable, "-X", "importtime", "-m", "nicely", *option.split()]
    loaded = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert "typer" in loaded and not re.search(r"\b(pygit2|cryptography|nacl|httpx)\b", loaded)


def test_git_nicely_and_completion(tmp_path):
    here = Clone(tmp_path)
    assert here.sh("git nicely --version").startswith("nicely ")
    assert (
        here.sh("COMP_WORDS='nicely fin' COMP_CWORD=1 _NICELY_COMPLETE=complete_bash nicely")
        == "finish"
    )


@pytest.mark.parametrize(
    "setup",
    [
        "true",
        "git init -q",
        "git init -q --bare",
        "git init -q; change a; git remote add origin ../gone",
    ],
)
def test_the_wrong_place_gets_one_json_error(tmp_path, setup):
    here = Clone(tmp_path)
    here.sh(setup)
    for line in IN_A_REPOSITORY:
        if line != "adopt" or "gone" not in setup:  # adopting works offline
            ran = here.nicely(f"{line} --json", code=None)
            assert ran.code in (1, 2, 3) and ran.json["error"]["message"], line


def test_no_git_identity(tmp_path):
    here = Clone(tmp_path)
    here.sh("git init -q; change a; git config user.useConfigOnly true")
    (Path.home() / ".gitconfig").unlink()
    assert "git config" in here.nicely("adopt --json", code=2).json["error"]["fix"]


def test_no_harness_installed(work):
    work.on_trunk(harnesses=["claude"])
    work.session("change a.txt")
    bare = work.using(PATH=work.sh("mkdir ../bin; ln -s $(command -v git) ../bin; cd ../bin; pwd"))
    for line in ("author claude", "review"):
        assert "npm install" in bare.nicely(line, code=3).text
    assert "npm install" in bare.nicely("doctor", code=1).text


def test_doctor_gives_each_failure_a_fix_that_mends_it(work):
    work.sh("chmod 644 ~/.config/nicely/signing_key")
    failed = [
        check
        for check in work.nicely("doctor --json", code=1).json["checks"]
        if check["state"] == "failed"
    ]
    assert [check["name"] for check in failed] == ["key", "receipts"]
    for check in failed:
        work.sh(check["fix"])
    work.nicely("doctor")
    assert "fix: nicely trust" in work.as_user("new").nicely("doctor", code=1).text


def test_no_network_names_the_offline_check(work):
    work.session("change a.txt")
    work.review()
    work.sh("mv ../remote.git ../away.git")
    fix = work.finish(code=3).json["error"]["fix"]
    assert "Advisory" in work.sh(fix)


def test_the_demo_tells_the_whole_story(tmp_path):
    told = Clone(tmp_path).using(TMPDIR=tmp_path).sh("nicely demo")
    story = (
        "reviewer-is-author.*The mean is wrong.*resolved.*Finished.*Signed off.*is in (\\S+)\\. "
    )
    left = Clone(Path(re.search(story, told, re.S)[1]))
    assert left.nicely("finish --json").json["commits"] == 3


def test_a_reader_that_leaves_changes_no_exit_code(work):
    work.session("change a")
    work.review()
    assert work.sh("bash -c 'nicely finish | true; echo $PIPESTATUS'") == "0"


def test_the_fix_for_a_dirty_work_tree_copes_with_an_intent_to_add(work):
    work.session("change a")
    work.review()
    work.sh("echo new > new; git add -N new")
    work.sh(work.finish(code=1).json["problems"][0]["fix"])
    work.finish()


def test_a_home_that_cannot_hold_a_key(work):
    homeless = work.using(XDG_CONFIG_HOME="/dev/null")
    assert "XDG_CONFIG_HOME" in homeless.nicely("author shell -- true", code=3).text
