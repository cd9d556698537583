"""Every way that git makes a commit is recorded, and a rewrite never sheds an author."""

import os
import shutil

import pytest

from nicely.tests.rigs.project import Clone, adopted


def todo(edit):
    return f"GIT_SEQUENCE_EDITOR=\"sed -i.bak -e '{edit}'\" git rebase -q -i main"


SETTLE = "echo settled >b; git add b"
FRESH = "git switch -qc fresh main"
CLASH = f"{FRESH}; change b other"

# `topic` has commits by the sessions a, b and c, each to the file of that name.
REWRITES = {
    "amend": ("git commit -q --amend -m Other", "abc"),
    "merge": (f"{FRESH}; change d; git merge -q --no-edit topic", "abc"),
    "merge in the index": (f"{FRESH}; change d; git merge -q -s resolve --no-edit topic", "abc"),
    "merge conflict": (f"{CLASH}; git merge topic || :; {SETTLE}; git commit -q", "abc"),
    "octopus": (f"{FRESH}; change d; git switch -qc all main; git merge -q topic fresh", "abc"),
    "pull": ("git pull -q --no-rebase --no-edit origin main", "abc"),
    "revert": ("git revert --no-edit HEAD~", "abc"),
    "cherry-pick": (f"{FRESH}; git cherry-pick topic~", "b"),
    "cherry-pick -n": (f"{FRESH}; git cherry-pick -n topic~ topic; git commit -qm Both", "bc"),
    "cherry-pick -n in parts": (
        f"{FRESH}; git cherry-pick -n topic~ topic; git commit -qm B b; git commit -qm C",
        "bc",
    ),
    "cherry-pick conflict": (
        f"{CLASH}; git cherry-pick topic~ || :; {SETTLE}; git cherry-pick --continue",
        "b",
    ),
    "am": (f"git format-patch -1 --stdout topic~ >../patch; {FRESH}; git am -q ../patch", "b"),
    "am after an abort": (
        f"git format-patch -1 --stdout >../patch; {CLASH}; git cherry-pick topic~ || :;"
        "git cherry-pick --abort; git am -q ../patch",
        "c",
    ),
    "rebase": ("git rebase -q origin/main", "abc"),
    "rebase --apply": ("git rebase -q --apply origin/main", "abc"),
    "rebase with new dates": ("git rebase -q --apply --ignore-date origin/main", "abc"),
    "rebase --rebase-merges": (
        f"{FRESH}; change d; git merge -q --no-edit topic; git rebase -qr origin/main",
        "abc",
    ),
    "pull --rebase": ("git pull -q --rebase origin main", "abc"),
    "squash": (todo("2,3s/^pick/squash/"), "abc"),
    "fixup": (todo("2,3s/^pick/fixup/"), "abc"),
    "fixup from another branch": (f"git switch -q main; {todo('2,3s/^pick/fixup/')} topic", "abc"),
    "reword": ("GIT_EDITOR='echo Other >' " + todo("1s/^pick/reword/"), "abc"),
    "edit": (
        todo("2s/^pick/edit/") + f"; {SETTLE}; git commit -q --amend; git rebase --continue",
        "abc",
    ),
    "split": (
        todo("2s/^pick/edit/") + "; git reset -q HEAD~; change d; change b; git rebase --continue",
        "abc",
    ),
    "exec": ("git rebase -q -x 'git commit -q --amend -s' origin/main", "abc"),
    "drop": (todo("2d"), "ac"),
    "rebase conflict": (
        f"{CLASH}; git rebase fresh topic || :; {SETTLE}; git rebase --continue",
        "abc",
    ),
    "rebase --apply conflict": (
        f"{CLASH}; git rebase --apply fresh topic || :; {SETTLE}; git rebase --continue",
        "abc",
    ),
    "rebase --abort": (
        f"{CLASH}; git rebase fresh topic || git rebase --abort; git switch -qc new main; change d",
        "",
    ),
    "merge --squash": (f"{FRESH}; git merge -q --squash topic; git commit -qm All", "abc"),
    "pull --squash": (f"{FRESH}; git pull -q --squash . topic; git commit -qm All", "abc"),
    "merge --squash of a branch that is then deleted": (
        f"{FRESH}; git merge -q --squash topic; git branch -qD topic; echo more >>a;"
        "echo other >b; git commit -qam All",
        "abc",
    ),
    "checkout of a file": (f"{FRESH}; git checkout -q topic -- b; git commit -qm B", "b"),
    "reset --soft": ("git reset -q --soft main; git commit -qm All", "abc"),
    "reset, pull and commit": ("git reset -q main; git pull -q origin main; change a more", "abc"),
    "reset --soft and amend": ("git reset -q --soft HEAD~2; git commit -q --amend", "abc"),
    "reset --hard": ("git reset -q --hard main; change d", ""),
    "a look at another branch": (f"{FRESH}; git log -p topic; change b other", ""),
    "chain": (
        f"{todo('3s/^pick/fixup/')}; git rebase -q origin/main; git reset -q --soft origin/main;"
        f"git commit -qm All; git switch -qc again main; git cherry-pick topic",
        "abc",
    ),
}
IN_THE_QUICK_SUITE_WITH_HOOKS = (
    "amend",
    "octopus",
    "am",
    "cherry-pick conflict",
    "fixup from another branch",
    "merge --squash",
    "reset --soft",
    "chain",
)


@pytest.fixture
def written(tmp_path, tmp_path_factory, cache={}):  # noqa: B006
    """Three sessions' commits, behind a trunk that has moved. Built once, then copied."""
    keys = os.path.expanduser("~/.config")
    if not cache:
        cache["folder"] = folder = tmp_path_factory.mktemp("written")
        work = adopted(folder)
        work.sh("git remote set-url origin ../remote.git")
        cache["sessions"] = {name: work.session(f"change {name}") for name in "abc"}
        work.on_trunk("echo moved >trunk")
        work.sh("git fetch -q")
        shutil.copytree(keys, folder / "keys")
    for name in ("work", "remote.git"):
        shutil.copytree(cache["folder"] / name, tmp_path / name)
    shutil.copytree(cache["folder"] / "keys", keys, dirs_exist_ok=True)
    return Clone(tmp_path / "work"), cache["sessions"]


def recorded_authors(work):
    ran = work.finish("--offline", code=1)
    assert "author-missing" not in ran.rules, work.sh("git reflog")
    return {author["session"] for author in ran.json["authors"]}


@pytest.mark.parametrize("name", REWRITES)
def test_in_a_launched_session(written, name):
    (work, sessions), (script, kept) = written, REWRITES[name]
    rewriter = work.session(script)
    assert recorded_authors(work) == {rewriter, *(sessions[letter] for letter in kept)}


@pytest.mark.soak
@pytest.mark.parametrize(
    "name",
    REWRITES if os.environ.get("TEST_SOAK") else IN_THE_QUICK_SUITE_WITH_HOOKS,
)
def test_by_hand_with_hooks(written, name):
    (work, sessions), (script, kept) = written, REWRITES[name]
    work.nicely("hooks install")
    work.sh(script)
    authors = recorded_authors(work)
    assert authors & set(sessions.values()) == {sessions[letter] for letter in kept}
    assert len(authors) == len(kept) + 1


@pytest.mark.parametrize(
    ("before", "inside"),
    [
        ("git reset -q --soft main", "git commit -qm All"),
        (f"{FRESH}; git merge -q --squash topic", "git commit -qm All"),
        ("git reset -q --soft main; git commit -qm All", "git commit -q --amend -m Other"),
        (todo("1s/^pick/edit/;2,3s/^pick/fixup/"), "git rebase --continue"),
    ],
)
def test_a_rewrite_that_began_before_the_session(written, before, inside):
    work, sessions = written
    work.sh(before)
    rewriter = work.session(inside)
    assert recorded_authors(work) == {rewriter, *sessions.values()}


def test_a_fixup_that_only_takes_work_away(written):
    work, sessions = written
    remover = work.session("git rm -q b; git commit -qm 'No b'")
    work.session("change a more")
    work.session(todo("2,4s/^pick/fixup/"))
    assert recorded_authors(work) >= {remover, *sessions.values()}


@pytest.mark.parametrize(
    "squash", ["git pull -q --squash origin topic", "git cherry-pick -n main..origin/topic"]
)
def test_sources_whose_receipts_are_not_fetched_yet(work, squash):
    first = work.session("change a draft")
    second = work.session("echo final >a; git commit -qam Final")
    work.nicely("push")
    other = work.clone("other")
    third = other.session(f"git switch -qc all; {squash}; git commit -qm All")
    assert other.authors() == {first, second, third}


def test_an_open_finding_follows_a_chain_of_rewrites(work):
    work.session("change a; change b BUG; change c")
    work.review(code=1)
    work.on_trunk()
    work.session(todo("2,3s/^pick/fixup/"))
    work.session("git pull -q --rebase origin main; git switch -qc again origin/main")
    work.session("git merge -q --squash topic; git commit -qm All")
    work.review("--approve --silent", code=None)
    assert "finding-open" in work.finish(code=1).rules


def test_a_rebase_with_a_conflict_needs_a_new_review(work):
    first = work.session("change b")
    work.review()
    work.on_trunk("echo theirs >b")
    second = work.session(f"git pull --rebase origin main || :; {SETTLE}; git rebase --continue")
    assert work.finish(code=1).rules == {"review-missing"}
    assert work.authors() == {first, second}


def test_a_squash_onto_a_moved_trunk_leaves_trunk_without_receipts(written):
    work, _ = written
    work.on_trunk("change x; change y")
    old = work.sh("git rev-list main..topic").split()
    work.session(
        "git pull -q --rebase origin main; git reset --soft origin/main; git commit -m All"
    )
    assert [work.note(f"origin/main~{n}") for n in range(3)] == [[], [], []]
    (receipt,) = work.receipts()
    assert {r.replaces[0] for sha in receipt.replaces for r in work.receipts(sha)} == set(old)


def test_a_long_rebase_starts_no_more_git_processes_than_a_short_one(work, tmp_path):
    def processes(commits):
        start = "from main\n"
        stream = "".join(
            f"commit refs/heads/b{commits}\ncommitter D <d@example.com> {n} +0000\ndata 1\n.\n"
            f"{'' if n else start}M 644 inline f{n}\ndata 1\n.\n"
            for n in range(commits)
        )
        (tmp_path / "stream").write_text(stream)
        work.sh(f"git fast-import --quiet <../stream; git switch -q b{commits}")
        log = tmp_path / f"log{commits}"
        work.using(GIT_TRACE=log).session("unset GIT_TRACE; git rebase -qf main")
        assert len(work.receipts()) == len(work.receipts(f"HEAD~{commits - 1}")) == 1
        return log.read_text().count("built-in:")

    assert processes(200) <= processes(10)


@pytest.mark.parametrize("cut", ["--depth 2 --no-single-branch", "--filter=blob:none"])
def test_a_clone_that_lacks_history_still_records(work, cut):
    first = work.session("change a; change a; change b")
    work.nicely("push")
    other = work.clone("other", f"{cut} --branch topic")
    second = other.session("change a; git reset -q --soft HEAD~; git commit -q --amend -m Both")
    assert other.authors() == {first, second}


def test_a_rebase_that_gives_an_unrecorded_commit_its_own_id_keeps_the_authors(work):
    first, fixed = (
        work.session("change a; change b"),
        "export GIT_COMMITTER_DATE='@1800000000 +0000'",
    )
    work.sh(f"{fixed}; git reset -q --soft main; git commit -qm Both")
    squashed = work.sha()
    second = work.session(f"{fixed}; git rebase -qf main")
    assert work.sha() == squashed and work.authors() == {first, second}
