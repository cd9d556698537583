"""A round that passed as a branch passes once it has landed, and every command says the same."""

from nicely.receipts import lines
from nicely.store import signing
from nicely.tests.rigs.prepared import prepared
from nicely.tests.rigs.project import NOTES
from nicely.tests.rigs.steps import LANDINGS, fix_for, gaps, land
from nicely.tests.rigs.variants import variants


@prepared
def approved(work):
    work.session("change a.txt; change b.txt")
    work.review()


def assert_covered_in_a_fresh_clone(work):
    work.nicely("sync")
    fresh = work.clone("fresh", "--single-branch")
    assert gaps(fresh) == []
    fresh.nicely("signoff")
    states = {row["state"] for row in fresh.nicely("log --json").json["commits"]}
    assert states <= {"reviewed", "landed", "adoption", "legacy"}


@variants(
    ("how", "place"),
    {"squash": ("squash", ""), "merge, and no path": ("merge", "--path none")},
    {
        "merge": ("merge", ""),
        "rebase": ("rebase", ""),
        "fast-forward": ("fast-forward", ""),
        "squash, and no path": ("squash", "--path none"),
    },
)
def test_a_block_on_the_upper_branch_leaves_the_landed_lower_one_covered(approved, how, place):
    approved.nicely("push")
    other = approved.clone("other", "-b topic")
    other.session("git switch -qc upper; change bug.txt 'a BUG'")
    other.review(place, code=1)
    land(approved, "topic", how)
    other.nicely("push")
    assert_covered_in_a_fresh_clone(approved)
    assert "finding-open" in other.finish(code=1).rules


@variants("how", {"squash": "squash"}, {"not landed": None})
def test_a_contest_on_the_upper_branch_leaves_the_lower_one_alone(approved, how):
    approved.session("git switch -qc upper; change bug.txt 'a BUG'")
    (finding,) = approved.review(code=1).json["findings"]
    if how:
        land(approved, "topic", how)
        assert gaps(approved) == []
    approved.sh("git switch -q upper")
    approved.nicely(f"contest {finding['id']} -m 'It is meant.'")
    approved.sh(f"git switch -q {'main' if how else 'topic'}")
    assert (gaps(approved), approved.finish(code=None).rules) == ([], set())


@variants(
    ("lower", "upper"),
    {"merges": ("merge", "merge")},
    {
        "merge, then squash": ("merge", "squash"),
        "merge, then rebase": ("merge", "rebase"),
        "fast-forwards": ("fast-forward", "fast-forward"),
        "fast-forward, then squash": ("fast-forward", "squash"),
    },
)
def test_a_stacked_branch_reviewed_on_its_own_base_lands(approved, lower, upper):
    approved.session("git switch -qc upper; change c.txt")
    approved.review(options="--base topic", code=None)
    land(approved, "topic", lower)
    approved.sh("git switch -q upper")
    approved.finish()
    land(approved, "upper", upper)
    assert_covered_in_a_fresh_clone(approved)


@variants(
    ("lower", "upper"),
    {"squashes": ("squash", "squash")},
    {"squash, then merge": ("squash", "merge"), "rebases": ("rebase", "rebase")},
)
def test_a_stacked_branch_lands_after_the_lower_one_was_rewritten(approved, lower, upper):
    approved.session("git switch -qc upper; change c.txt")
    approved.review()
    land(approved, "topic", lower)
    approved.sh("git switch -q upper")
    approved.finish()
    land(approved, "upper", upper)
    assert_covered_in_a_fresh_clone(approved)


@variants(
    "merge",
    {"three parents": "git merge -q --no-ff topic second"},
    {"trunk is no parent": "git merge -q topic second"},
)
def test_an_octopus_merge_of_approved_branches_has_landed(approved, merge):
    approved.session("git switch -qc second main; change c.txt")
    approved.review()
    approved.sh(f"git switch -q main; {merge}")
    approved.finish()
    approved.sh("git push -q")
    assert_covered_in_a_fresh_clone(approved)


@variants(
    "spoil",
    {"an extra file": "git merge -q --no-ff --no-commit topic second; echo x > x; git add x"},
    {"an unreviewed branch": "git merge -q --no-ff --no-commit topic second third"},
)
def test_an_octopus_merge_with_anything_more_is_a_gap(approved, spoil):
    approved.session("git switch -qc third main; change d; git switch -qc second main; change c")
    approved.review()
    approved.sh(f"git switch -q main; {spoil}; git commit -qm Octopus; git push -q")
    assert approved.sha() in gaps(approved)


@variants(
    "how",
    {"merge": "merge", "squash": "squash"},
    {"rebase": "rebase", "fast-forward": "fast-forward"},
)
def test_a_local_landing_passes_before_the_push(approved, how):
    land(approved, "topic", how, push=False)
    landed_from = approved.finish().json["landed_from"]
    assert landed_from == ([] if how == "fast-forward" else [approved.sha("topic")])
    assert approved.review("--run false").json["reused"]
    approved.nicely("push")
    assert gaps(approved.clone("fresh")) == []


def test_a_local_landing_does_not_cover_a_commit_below_it(approved):
    approved.session("git switch -q main; change direct.txt")
    approved.session(LANDINGS["merge"].format("topic"))
    approved.nicely(fix_for(approved.finish(code=1), "review-missing"), "--", "reviewer")
    approved.finish()


def test_log_shows_all_of_a_local_rebase_as_landed(approved):
    land(approved, "topic", "rebase", push=False)
    rows = approved.nicely("log --json").json["commits"]
    assert [row["state"] for row in rows[:2]] == ["landed", "landed"]


def test_the_fix_for_a_landing_whose_receipts_are_still_here_is_to_publish_them(approved):
    land(approved, "topic", "squash")
    problems = approved.nicely("signoff --json", code=1).json["problems"]
    assert all(p["fix"].startswith(("nicely sync", "nicely push")) for p in problems)


@variants("how", {"merge": "merge"}, {"squash": "squash"})
def test_a_clean_landing_after_criss_cross_merges_counts(approved, how):
    approved.session(
        "git switch -qc other main; change c.txt; git merge -q topic; "
        "git switch -q topic; git merge -q other~1; change d.txt; git switch -q other"
    )
    approved.review()
    land(approved, "other", "merge")
    approved.sh("git switch -q topic")
    approved.review()
    land(approved, "topic", how)
    assert_covered_in_a_fresh_clone(approved)


def test_a_status_names_the_bundle_that_it_rests_on(approved):
    approved.nicely("export ../round")
    approved.sh("git push -q origin topic")
    job = approved.clone("job", "-b topic")
    status = job.nicely("signoff --json --bundle ../round").json["status"]
    assert status["state"] == "success" and "bundle" in status["description"]
    approved.nicely("sync")
    assert "bundle" not in job.nicely("signoff --json").json["status"]["description"]


@variants(
    ("field", "how"),
    {"tree": ("tree", "fast-forward")},
    {
        "tree, merged": ("tree", "merge"),
        "tree, squashed": ("tree", "squash"),
        "commits": ("commits", "fast-forward"),
        "commits, merged": ("commits", "merge"),
    },
)
def test_every_command_refuses_a_signed_review_of_something_else(approved, field, how):
    (review,) = approved.receipts(kind="review")
    wrong = {"tree": approved.sha("topic~1^{tree}"), "commits": [approved.sha()]}
    forged = lines.sign(review.model_copy(update={field: wrong[field]}), signing.signer())
    approved.nicely("push")
    note = [line for line in approved.note() if '"kind":"review"' not in line]
    (approved.path / "../note").write_text("\n".join([*note, forged.line.decode()]))
    approved.sh(
        f"git notes --ref {NOTES} add -f -F ../note topic; "
        f"git push -qf origin $(git commit-tree -m Receipts {NOTES}^{{tree}}):{NOTES}"
    )
    other = approved.clone("other", "-b topic")
    assert other.finish(code=1).rules == {"review-stale"}
    land(other, "topic", how)
    other.finish(code=1)
    assert other.sha() in gaps(other)
    assert other.nicely("log --json").json["commits"][0]["state"] == "gap"
