"""Receipts survive other clones, stock git and the user's own settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygit2.enums import FileMode

from nicely.git.repo import Repo
from nicely.store import local
from nicely.store.notes import INDEX, Notes
from nicely.tests.rigs.project import NOTES, Clone

EDIT = f"git notes --ref {NOTES}"
KEYS = ["a" * 40, "aa" + "b" * 38, "c" * 40, INDEX + "a" * 40]
ADDITIONS = st.dictionaries(
    st.sampled_from(KEYS), st.sets(st.sampled_from([b"1", b"2", b"3", b"\xff"]), min_size=1)
)


def test_a_union_ignores_order_and_repetition(tmp_path):
    Clone(tmp_path).sh("git init -q")
    empty = Notes(Repo.open(tmp_path).objects, None)

    @settings(max_examples=40)
    @given(st.lists(ADDITIONS, min_size=1, max_size=4), st.data())
    def check(additions, data):
        sets = [empty]
        for added in additions:
            sets.append(data.draw(st.sampled_from(sets)).adding(added, "Add"))
        trees = set()
        for _ in range(2):
            merged, again = empty, data.draw(st.lists(st.sampled_from(sets), max_size=3))
            for notes in data.draw(st.permutations(sets + again)):
                merged = merged.union(notes)
            for key in KEYS:
                assert merged.lines(key) == set().union(*(a.get(key, ()) for a in additions))
            assert all(merged.union(notes).tip == merged.tip for notes in sets)
            trees.add(merged.tree and merged.tree.id)
        assert len(trees) == 1

    check()


def test_two_clones_write_on_the_same_commit_and_on_their_own(work):
    work.session("change a")
    work.nicely("push")
    other = work.clone("other", "-b topic")
    for clone in (work, other):
        clone.review()
        clone.session(f"git switch -qc by-{clone.path.name}; change {clone.path.name}")
    for clone in (work, other):
        clone.nicely("push")
    third = work.clone("third", "-b topic")
    third.finish()
    assert len(third.receipts(kind="review")) == 2
    assert all(third.note(clone.sha()) == clone.note() != [] for clone in (work, other))


def test_a_forced_fetch_of_all_notes_keeps_unpushed_receipts(work):
    work.sh("git config --add remote.origin.fetch '+refs/notes/*:refs/notes/*'")
    work.session("change a")
    work.sh("git fetch -q --prune")
    assert work.note() == []
    work.nicely("sync")
    work.review()
    work.sh("git fetch -q")
    assert work.receipts(kind="review") == []
    work.nicely("push")
    work.clone("other", "-b topic").finish()


def test_notes_that_git_copies_on_a_rewrite_prove_nothing_and_block_nothing(work):
    work.sh("git config notes.rewriteRef 'refs/notes/*'")
    work.session("change a")
    work.review()
    work.sh("git commit -q --amend -m Outside")
    assert {receipt.kind for receipt in work.receipts()} == {"author", "review", "lines"}
    assert work.finish(code=1).rules == {"author-missing", "review-missing"}
    work.session("git commit -q --amend -m Inside")
    work.review()
    work.finish()


def test_notes_are_read_at_every_depth(work):
    work.session("change a")
    work.review()
    work.review("--bare-block", "--again", code=1)
    repo, sha, note = Repo.open(work.path), work.sha(), work.note()
    notes, objects = local.current(repo), repo.objects
    paths = [sha, f"{sha[:2]}/{sha[2:]}", f"{sha[:2]}/{sha[2:4]}/{sha[4:]}"]
    parts = ["\n".join(note[depth::3]) for depth in range(3)]
    edits = {
        path: (objects.write_blob(f"{line}\n".encode()), FileMode.BLOB)
        for path, line in zip(paths, parts, strict=True)
    }
    tree = objects.edit(notes.tree, edits).id
    work.sh(f"git update-ref {NOTES} $(git commit-tree -m Reshape -p {NOTES} {tree})")
    assert work.finish(code=1).rules == {"finding-open"}
    work.review()
    assert set(note) < set(work.note())
    work.finish()


STOCK_GIT = {
    "add": f"{EDIT} add -m Aside $(git rev-list --max-parents=0 main); git gc -q --prune=now",
    "prune": f"git reflog expire --expire=now --all; git gc -q --prune=now; {EDIT} prune",
    "merge": f"git update-ref refs/notes/side {NOTES}; git update-ref {NOTES} {NOTES}~;"
    f"{EDIT} add -m Aside $(git rev-list --max-parents=0 main);"
    f"{EDIT} merge -q -s cat_sort_uniq side",
}


@pytest.mark.parametrize("how", STOCK_GIT)
def test_a_squashed_round_is_found_after_stock_git_edits_the_notes(work, how):
    work.session("change a; change b")
    work.review()
    work.sh("git switch -q main; git merge -q --squash topic; git commit -qm Squash; git push -q")
    work.sh(f"git branch -qD topic; {STOCK_GIT[how]}")
    first = work.finish(code=None)
    assert first.code == 0 or "nicely sync" in {p["fix"] for p in first.json["problems"]}
    work.nicely("sync")
    assert work.clone("other").finish().json["landed_from"]


@pytest.mark.parametrize("login", ["made-up-secret-1", "dev:made-up%40"])
def test_a_secret_in_the_remote_url_goes_nowhere(work, login):
    url = f"https://{login}@example.invalid/repo.git"
    work.sh(f"git config url.$PWD/../remote.git.insteadOf {url}; git remote set-url origin {url}")
    work.sh("git config core.logAllRefUpdates always")
    work.session("change a")
    said = [work.review(), work.nicely("push --json"), work.nicely(f"sync --remote {url}")]
    work.sh("mv ../remote.git ../gone.git")
    failing = ("finish", "finish --json", "sync", f"sync --remote {url}", f"push -- {url}")
    said += [work.nicely(command, code=3) for command in failing]
    assert all("made-up" not in ran.text for ran in said)
    assert work.sh("grep -rl made-up .git; find .git -name '*made-up*'") == ".git/config"
    assert "made-up" not in work.sh("git cat-file --batch-all-objects --batch | tr -dc ' -~'")
