"""However a blocked change is cut up, retyped or landed, its finding goes with it."""

import pytest

SQUASH = "git switch -q main; git pull -q; "
SQUASH += "git merge -q --squash topic; git commit -qm Landed; git push -q"


def on_trunk(work):
    """The exit codes of finish and audit."""
    return [work.nicely(line, code=None).code for line in ("finish", "audit")]


@pytest.mark.parametrize(
    ("rewrite", "landing"),
    [
        ("git commit -q --amend -m Reworded", "git push -q origin topic:main"),
        ("git commit -q --amend -m Reworded", SQUASH),
        ("git pull -q --rebase origin main", SQUASH),
        (
            "git pull -q --rebase origin main",
            SQUASH.replace("--squash topic; git commit -qm Landed", "--no-ff topic"),
        ),
    ],
)
def test_an_approval_of_a_replaced_head_does_not_land_a_blocked_one(work, rewrite, landing):
    work.session("change a 'a BUG'")
    work.review("--approve")
    if "rebase" in rewrite:
        work.on_trunk("change other")
    work.session(rewrite)
    work.review(code=1)
    work.sh(landing)
    work.finish(code=1)
    assert work.sha() in [gap["commit"] for gap in work.nicely("audit --json", code=1).json["gaps"]]


def test_a_retyped_change_keeps_the_finding_until_it_is_ruled_on(work):
    work.session("change a 'a BUG'")
    work.review(code=1)
    work.sh("git switch -qc again main")
    work.session("echo 'a BUG' > a; git add a; git commit -qm Retyped")
    work.review("--approve --silent", code=1)
    work.review("--approve")
    work.finish()


def test_a_cherry_picked_middle_commit_keeps_its_finding(work):
    work.session("change a; change b 'a BUG'; change c")
    work.review(code=1)
    work.session("git switch -qc part main; git cherry-pick topic~1")
    assert "finding-open" in work.finish(code=1).rules


def test_a_lower_branchs_review_does_not_resolve_it_for_the_upper(work):
    work.session("change a; git switch -qc upper; change b 'a BUG'")
    work.review(code=1)
    work.sh("git switch -q topic")
    work.review()
    work.finish()
    work.session("git switch -q upper; change c")
    assert "finding-open" in work.finish(code=1).rules


def test_an_approval_lands_once(work):
    work.session("change a")
    work.review()
    work.sh(SQUASH)
    work.session("git revert --no-edit HEAD")
    work.review()
    work.sh("git push -q")
    assert on_trunk(work) == [0, 0]
    work.sh("git revert --no-edit HEAD; git push -q")
    assert on_trunk(work) == [1, 1]


def test_a_head_over_a_blocked_trunk_commit_is_not_settled(work):
    work.sh("git switch -q main; git remote remove origin")
    work.session("change a 'a BUG'")
    work.review(code=1)
    work.session("git switch -qc over; change b")
    work.review("--approve")
    work.session("git switch -q main; git merge -q over; change c")
    work.review("--approve --silent", code=1)


def test_going_on_with_a_branch_after_its_squash_unsettles_nothing(work):
    work.session("change a")
    work.review()
    work.sh(f"{SQUASH}; git switch -q topic")
    work.session("change b 'a BUG'; change c")
    work.review(code=1)
    work.sh("git switch -q main")
    assert on_trunk(work) == [0, 0]
    work.session("git switch -q topic; echo mended > b; git commit -qam Mend")
    work.review()
    work.sh(SQUASH)
    assert on_trunk(work.clone("fresh")) == [1, 1]  # nothing is published yet
    work.nicely("sync")
    assert on_trunk(work.at("../fresh")) == [0, 0]


def test_a_round_that_lands_on_a_release_branch_is_held_to_trunks_terms(work):
    work.sh("git push -q origin main:refs/heads/release/1; git fetch -q")
    work.on_trunk("change README", release_branches=["release/*"], context=["README"])
    work.clone("teammate").sh(
        f"git reset -q --hard {work.sha()}; change a; git push -q origin HEAD:refs/heads/topic"
    )
    work.sh("git pull -q origin topic")
    for _ in range(2):
        fix = work.finish("--base release/1", code=1).json["problems"][0]["fix"]
        work.nicely(fix.removeprefix("nicely "), stdin="a\n\n" * 4)
    work.finish("--base release/1")
    work.sh(
        "git switch -q release/1; git merge -q --squash topic; git commit -qm Landed; git push -q"
    )
    assert work.finish().json["landed_from"] == [work.sha("topic")]


def test_the_fix_for_a_named_base_names_it_too(work):
    work.sh("git switch -q main; change direct; git push -q")
    work.session("change a; git push -q")
    fix = work.finish("--base HEAD~1", code=1).json["problems"][0]["fix"]
    work.nicely(fix.removeprefix("nicely "), stdin="a\n\n" * 4)
    work.finish("--base HEAD~1")


def test_a_round_can_mend_a_policy_that_names_a_missing_document(work):
    work.on_trunk(context=["gone.md"])
    work.session("git pull -q origin main; change a")
    work.review(code=1)
    fix = work.finish(code=1).json["problems"][0]["fix"]
    work.using(EDITOR="sed -i.old s/.gone.md.//").sh(fix)
    work.session("git commit -qam Mend")
    work.review()
    work.finish()
