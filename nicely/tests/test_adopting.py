"""`adopt` and `trust`, on repositories and files as people really have them."""

import shlex

import pytest

from nicely.gate import policy
from nicely.system.errors import Unavailable
from nicely.tests.rigs.project import ROOT, Clone

SKILLS = [".agents/skills/nicely/SKILL.md", ".claude/skills/nicely/SKILL.md"]


@pytest.fixture
def repo(tmp_path):
    clone = Clone(tmp_path)
    clone.sh("git init -q; change main.go")
    return clone


def committed(repo):
    return repo.sh("git show --format= --name-only").split()


def test_it_commits_only_its_own_files_with_a_receipt_and_only_once(repo):
    repo.sh("echo staged > staged.txt; git add staged.txt; echo edit >> main.go")
    repo.nicely("adopt")
    assert committed(repo) == [*SKILLS, ".nicely.toml", "justfile"]
    assert [receipt.kind for receipt in repo.receipts()] == ["author"]
    head = repo.sha()
    assert repo.nicely("adopt --json").json["files"] == [] and repo.sha() == head
    assert repo.sh("git status --porcelain").split() == ["M", "main.go", "A", "staged.txt"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("justfile", b"build:\n    echo built"),
        ("Justfile", b"\xef\xbb\xbfbuild:\r\n    echo built\r\n"),
        (".justfile", b'set shell := ["bash", "-uc"]\n\n\nbuild:\n\techo built\n\n\n'),
        (
            "justfile",
            b"build:\n    echo built\n\nreview:\n    echo mine\n\nalias author := build\n",
        ),
    ],
)
def test_an_existing_justfile_keeps_its_bytes_its_default_and_its_recipes(repo, name, text):
    (repo.path / name).write_bytes(text)
    repo.sh("git add -A; git commit -qm Recipes")
    ran = repo.nicely("adopt")
    assert (repo.path / name).read_bytes().startswith(text) and name in committed(repo)
    assert repo.sh("just") == "built"
    assert "review-missing" in repo.sh("just finish", code=1)
    if b"mine" in text:
        assert repo.sh("just review") == "mine" and "has its own `review`" in ran.text


def test_a_broken_justfile_is_left_alone(repo):
    repo.sh("change justfile 'not : : valid'")
    assert "cannot read justfile" in repo.nicely("adopt").text
    assert "justfile" not in committed(repo)


def test_skill_folders_that_are_linked_or_ignored(repo):
    repo.sh(
        "mkdir -p .agents/skills .claude; ln -s ../.agents/skills .claude/skills;"
        "change .gitignore .agents"
    )
    repo.nicely("adopt")
    assert committed(repo) == [SKILLS[0], ".nicely.toml", "justfile"]


def test_a_refused_commit_leaves_everything_as_it_was(repo):
    repo.sh(
        "change justfile 'build:'; mkdir -p .git/hooks;"
        "printf '#!/bin/sh\\necho No. >&2; exit 1' > .git/hooks/pre-commit"
    )
    repo.sh("chmod +x .git/hooks/pre-commit")
    assert "No." in repo.nicely("adopt", code=3).text
    assert repo.sh("git status --porcelain") == ""


def test_an_unusual_trunk_stays_trunk_when_there_is_a_second_branch(repo):
    repo.sh("git branch -m stable")
    repo.nicely("adopt --reviewers shell")
    repo.sh("git switch -qc topic")
    repo.session("change a.txt")
    assert repo.review().json["base"] == repo.sha("stable")


def test_unpushed_commits_are_not_legacy_and_the_printed_step_records_them(repo):
    repo.sh(
        "git clone -q --bare . .git/remote.git; git remote add origin .git/remote.git;"
        "change later.go"
    )
    repo.nicely("adopt --boundary HEAD", code=2)
    report = repo.nicely("adopt --reviewers shell --json").json
    assert (report["boundary"], report["next"][0]) == (repo.sha("HEAD~2"), "nicely take")
    repo.nicely("take")
    repo.review()
    assert "Trunk has no policy yet" in repo.finish().json["notices"][0]


def test_a_first_policy_cannot_put_its_boundary_on_the_branch(repo):
    repo.sh("git switch -qc topic; change unreviewed.go")
    repo.nicely("adopt --reviewers shell")
    repo.edit_policy(boundary=repo.sha("HEAD~1"))
    repo.session("git commit -qam Move")
    assert repo.finish(code=1).rules == {"boundary"}


def test_trust_keeps_comments_and_line_endings(repo):
    repo.nicely("adopt")
    file = repo.path / ".nicely.toml"
    before = file.read_bytes().replace(b"\n", b"\r\n")
    file.write_bytes(before)
    key = repo.as_user("bob").key()
    repo.nicely(f"trust bob {key} bob@laptop")
    assert file.read_bytes().startswith(before) and b"\n" not in file.read_bytes().replace(
        b"\r\n", b""
    )
    assert policy.parse(file.read_bytes(), "here").keys[key] == "bob"
    assert repo.nicely("trust again --json", key).json["changed"] is False
    repo.as_user("eve").nicely("trust bob", code=2)
    repo.nicely("trust eve ssh-rsa AAAA", code=2)


CLEAN = f'boundary = "{"ab" * 20}"\nharnesses = ["claude"]\n[rubrics]\nstyle = """Be\ntidy."""\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"\n\n  {CLEAN}\n\n",
        CLEAN.replace("ab" * 20, "AB" * 20).replace("claude", "Claude"),
    ],
)
def test_a_policy_means_the_same_however_it_is_saved(saved):
    read, clean = (policy.parse(text.encode(), "here") for text in (saved, CLEAN))
    assert read == clean and read.rubrics_digest == clean.rubrics_digest


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("harnesses", "Harnesses").encode(), "did you mean `harnesses`"),
        (f"{CLEAN}distinct_keys = true".encode(), "move it above"),
        (b'posting = "false"', "posting"),
        (b'boundary = "abc1234"', "40-digit"),
        (b'publishers = ["user:octocat"]', "numeric ID"),
        (b'context = ["../secret"]', "inside the repository"),
        (b"boundary = \xe2\x80\x9cabc\xe2\x80\x9d", "line 1"),
    ],
)
def test_a_bad_policy_names_its_cause(data, cause):
    with pytest.raises(Unavailable, match=cause):
        policy.parse(data, "here")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy of nicely has no history")
def test_a_round_on_top_of_nicelys_own_history(tmp_path):
    own = Clone(tmp_path / "own")
    Clone(tmp_path).sh(
        f"git init -q own; git -C own pull -q --update-shallow {shlex.quote(str(ROOT))} HEAD"
    )
    own.nicely("adopt --reviewers shell")
    writer = own.session("git switch -qc topic; change README.md")
    own.review("--approve")
    assert own.authors() == {writer} and own.finish().json["commits"] == 1
    states = {line["state"] for line in own.nicely("blame README.md --json").json["lines"]}
    assert states == {"legacy", "reviewed"}
