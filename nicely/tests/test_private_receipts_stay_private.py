"""Receipts leave the clone only with their code, or when the user names their commit."""

import subprocess

from nicely.tests.rigs.prepared import prepared
from nicely.tests.rigs.steps import fix_for, gaps, land
from nicely.tests.rigs.variants import variants

SECRET = "swordfish"


@prepared
def private(work):
    """A blocked branch that is never pushed, and beside it `topic`, which is approved."""
    work.session(f"git switch -qc private; change {SECRET}.txt 'a BUG {SECRET}'")
    work.review(code=1)
    work.session("git switch -q topic; change public.txt")
    work.review()


def on_the_remote(work):
    """Return every object that the remote stores, whether or not a ref leads to it."""
    command = ["git", "-C", "../remote.git", "cat-file", "--batch-all-objects", "--batch"]
    stored = subprocess.run(command, cwd=work.path, capture_output=True, check=True).stdout
    return stored.decode(errors="replace")


@variants(
    "publish",
    {
        "push": "nicely push",
        "hooks": "nicely hooks install; git push -q origin topic",
    },
    {
        "sync": "git push -q origin topic; nicely sync",
        "from the private branch": "git switch -q private; nicely push -- origin topic",
        "sync from the private branch": "git push -q origin topic; git switch -q private; "
        "nicely sync",
        "a denied signoff": "nicely push; git switch -q private; nicely signoff || true",
        "twice": "nicely push; nicely sync; nicely push",
        "after another clone": "git clone -q ../remote.git ../other; (cd ../other; "
        "nicely author shell -- change other; nicely sync --commit HEAD); nicely push",
    },
)
def test_publishing_one_branch_says_nothing_of_another(private, publish):
    private.sh(publish)
    stored = on_the_remote(private)
    assert SECRET not in stored
    if "signoff" not in publish:
        assert private.sha("private") not in stored
    private.clone("fresh", "-b topic").finish()


@variants(
    "publish",
    {"named": "sync --commit private"},
    {"pushed": "push -- origin private", "all branches": "push -- --all"},
)
def test_receipts_that_were_held_back_leave_later(private, publish):
    private.nicely("push")
    private.nicely(publish)
    assert f"Marked: a BUG {SECRET}" in on_the_remote(private)


def test_a_commit_that_was_copied_before_a_forced_push_keeps_its_author(work):
    first = work.session("change a")
    work.sh("git push -q origin topic")
    other = work.clone("other")
    second = other.session("git switch -qc copy; change b; git cherry-pick origin/topic")
    work.sh("git reset -q --hard main; git push -qf origin topic")
    work.nicely("sync")
    assert other.authors() == {first, second}


@variants("how", {"squash": "squash"}, {"rebase": "rebase"})
def test_a_round_that_landed_without_its_branch_is_published(private, how):
    private.nicely("sync")
    land(private, "topic", how)
    private.nicely("sync")
    assert SECRET not in on_the_remote(private)
    assert gaps(private.clone("fresh")) == []


def test_a_finding_on_published_code_is_published_without_the_rest_of_its_review(work):
    work.session("change public.txt 'a BUG'")
    work.review("--approve")
    work.nicely("push")
    work.session(f"git switch -qc private; change plan.txt 'a BUG {SECRET}'")
    work.review(code=1)
    work.nicely("sync")
    other = work.clone("other", "-b topic")
    assert "public.txt:1: Marked: a BUG" in other.nicely("signoff", code=1).text
    other.session("echo mended > public.txt; git commit -qam Mend")
    other.review()
    other.finish()
    assert SECRET not in on_the_remote(work)


@variants("remedy", {"sync": "sync"}, {"review": "review"})
def test_a_private_finding_that_may_be_about_published_code_holds_it_without_its_text(work, remedy):
    work.session("change public.txt 'a BUG'")
    work.review("--approve")
    work.nicely("push")
    work.session(f"git switch -qc private; change {SECRET}.txt")
    work.review("--path elsewhere.txt", "--again", code=1)
    work.sh("git switch -q topic")
    work.nicely("sync")
    stored = on_the_remote(work)
    assert SECRET not in stored and "Marked" not in stored

    other = work.clone("other", "-b topic")
    fix = fix_for(other.nicely("signoff --json", code=1), "finding-open")
    if remedy == "sync":
        work.nicely(fix)
        assert "Marked: a BUG" in other.finish(code=1).text
    mender = other if remedy == "sync" else work
    mender.session("echo mended > public.txt; git commit -qam Mend")
    mender.review()
    mender.nicely("push")
    work.clone("job", "-b topic").nicely("signoff")
    assert remedy == "sync" or SECRET not in on_the_remote(work)


@variants(
    "rewrite",
    {"cherry-pick the head": "git switch -qC topic main; git cherry-pick private"},
    {"drop the commit": "git switch -qC topic private; git rebase -q --onto main HEAD~1"},
)
def test_taking_the_last_commit_of_a_private_branch_publishes_no_finding(work, rewrite):
    work.session(f"git switch -qc private; change plan.txt 'a BUG {SECRET}'; change public.txt")
    work.review(code=1)
    work.session(rewrite)
    work.review()
    work.nicely("push")
    work.clone("fresh", "-b topic").finish()
    assert SECRET not in on_the_remote(work)


def test_a_round_squashed_onto_a_release_branch_is_published(work):
    work.on_trunk(release_branches=["release/*"])
    work.sh("git pull -q origin main; git push -q origin HEAD:refs/heads/release/1")
    work.session("change a.txt")
    work.review(options="--base release/1")
    work.sh(
        "git switch -q release/1; git merge -q --squash topic; git commit -qm Landed; "
        "git push -q; git switch -q main"
    )
    work.nicely("sync")
    work.clone("fresh", "-b release/1").finish()


def test_an_unrecorded_commit_keeps_the_review_of_its_round_private(work):
    work.sh(f"git switch -qc private; change plan.txt {SECRET}")
    work.session("change public.txt")
    work.nicely("review shell -- sh -c", f"reviewer | sed s/Looked/{SECRET}/")
    work.session("git switch -qC topic main; git cherry-pick private")
    work.nicely("push")
    assert SECRET not in on_the_remote(work)


def test_the_same_change_on_another_branch_publishes_nothing_of_a_private_one(work):
    work.session(f"change x; change s 'a BUG {SECRET}'")
    work.review(code=1)
    work.session("git rm -q s; git commit -qm Remove")
    work.review()
    work.sh("git switch -qc clean main; git show topic:x >x; git add x; git commit -qm Clean")
    work.nicely("push")
    assert SECRET not in on_the_remote(work)
