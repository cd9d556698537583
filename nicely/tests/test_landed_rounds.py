"""Trunk commits that landed a round, seen from a fresh clone that never had the branch."""

import pytest

from nicely.tests.rigs.project import adopted

LANDINGS = {
    "squash": "git merge -q --squash topic; git commit -qm Landed",
    "rebase": "GIT_COMMITTER_NAME=Forge git cherry-pick main..topic",
    "merge": "git merge -q --no-ff topic",
}
EDIT_LINE = "sed -i.old 's/^{0}$/{1}/' lines.txt; rm lines.txt.old; git commit -qam 'Line {0}'"


@pytest.fixture
def reviewed(work):
    """Two sessions' round, which edits a file that trunk then edits too."""
    work.session("seq 9 > lines.txt; git add .; git commit -qm Lines")
    work.review()
    work.nicely("push -- origin HEAD:main")
    work.sh("git branch -qf main HEAD")
    sessions = {work.session(EDIT_LINE.format(1, "one")), work.session("change new.txt")}
    reviewer = work.review().json["reviewer"]
    work.nicely("push")
    work.sh("git switch -q main")
    return work, sessions, reviewer


def published(work):
    work.sh("git push -q origin main")
    return work.clone("fresh", "--single-branch")


def gaps(clone, options=""):
    ran = clone.nicely(f"audit --json {options}", code=None)
    assert ran.code == bool(ran.json["gaps"])
    return [gap["commit"] for gap in ran.json["gaps"]]


@pytest.mark.parametrize("how", LANDINGS)
def test_a_landing_verifies_and_only_the_direct_push_is_a_gap(reviewed, how):
    work, sessions, reviewer = reviewed
    work.sh(EDIT_LINE.format(3, "three"))
    direct, head = work.sha(), work.sha("topic")
    work.sh(LANDINGS[how])
    fresh = published(work)
    assert gaps(fresh) == [direct]
    assert gaps(fresh, f"--since {direct}") == []
    assert fresh.nicely("signoff --json").json["landed_from"] == [head]

    lines = fresh.nicely("blame lines.txt --json").json["lines"]
    assert lines[0]["reviewer"] == reviewer and lines[0]["text"] == "one"
    wrote = {author["session"] for author in lines[0]["authors"]}
    assert wrote <= sessions and len(wrote) == 1 and lines[0]["writer_known"]
    assert (lines[2]["state"], lines[2]["authors"], lines[1]["state"]) == ("gap", [], "reviewed")
    assert f"landed from {head[:7]}" in fresh.nicely("log").stdout
    told = fresh.nicely("show HEAD").stdout
    assert all(session in told for session in (*sessions, reviewer["session"]))

    landed = fresh.sha()
    fresh.session("change next.txt; git push -q")
    assert fresh.review().json["base"] == landed  # a settled base


@pytest.mark.parametrize(
    "alteration",
    [
        "echo extra > extra.txt; git add extra.txt",
        "chmod +x new.txt; git add new.txt",
        "git mv new.txt elsewhere.txt",
        "sort -r lines.txt -o lines.txt; git add lines.txt",
        "git rm -q trunk.txt",
    ],
)
def test_an_altered_squash_is_a_gap_whatever_its_message_says(reviewed, alteration):
    work, *_ = reviewed
    work.sh(f"change trunk.txt; git merge -q --squash topic; {alteration}; git commit -q --no-edit")
    fresh = published(work)
    assert gaps(fresh) == [work.sha(), work.sha("HEAD~1")]
    fresh.nicely("signoff", code=1)


def test_a_round_that_did_not_pass_lands_nothing(reviewed):
    work, *_ = reviewed
    work.sh("git switch -q topic")
    work.review("--bare-block", "--again", code=1)
    work.nicely("sync")
    work.sh(f"git switch -q main; {LANDINGS['squash']}")
    (gap,) = published(work).nicely("audit --json", code=1).json["gaps"]
    assert "finding-open" in gap["reason"]


def test_a_partial_review_lands_nothing_and_settles_nothing(work):
    work.sh("git switch -q main; git remote remove origin; change unrecorded.txt")
    work.session("change a.txt")
    work.review(options="--base HEAD~1")
    work.finish("--base HEAD~1")
    assert "author-missing" in work.finish(code=1).rules
    work.session("change b.txt")
    assert work.review().json["base"] == work.sha("HEAD~3")
    assert len(gaps(work)) == 3


def test_retiring_a_key_does_not_rewrite_history_and_enrolling_one_does_not_either(reviewed):
    work, *_ = reviewed
    work.sh(LANDINGS["squash"])
    work.edit_policy(reviewers={"next": {"public_key": work.as_user("next").key()}})
    work.sh("git commit -qam Rotate")
    assert gaps(published(work)) == [work.sha()]

    work.sh("git switch -qc self-enrolled")
    work.as_user("mallory").nicely("trust mallory")
    work.session("git commit -qam Enrol; git push -q origin HEAD:main")
    work.as_user("mallory").review()
    assert work.sha() in gaps(work)


def test_deleting_the_policy_and_bringing_it_back_settles_nothing(work):
    work.sh("git switch -q main; git remote remove origin")
    work.session(
        "git rm -q .nicely.toml; git commit -qm Delete; git switch -qc again; git revert HEAD"
    )
    assert work.finish(code=1).rules == {"review-missing", "owner-missing"}
    work.session(
        "git switch -q main; change unreviewed.txt; git cherry-pick again; change last.txt"
    )
    assert work.review().json["base"] == work.sha("HEAD~4")


def test_an_old_branch_that_merges_trunk_is_not_the_adoption(work):
    work.sh("git switch -qc old main~1; change old.txt; git merge -q main")
    work.sh("git switch -q main; git merge -q --no-ff old; git push -q")
    assert set(gaps(work)) == {work.sha("main"), work.sha("old"), work.sha("old~1")}


def test_the_audit_page_keeps_hostile_subjects_as_text(tmp_path):
    work = adopted(tmp_path)
    subject = '</td><script>alert(1)</script><img src=x> $name \x1b[2J\u202e"'
    (tmp_path / "message").write_text(subject)
    work.sh("git commit -q --allow-empty -F ../message; git push -q origin HEAD:main")
    ran = work.nicely("audit --html ../audit.html", code=1)
    page = (tmp_path / "audit.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and page.count("<script") == 1 and "<img" not in page
    assert not {"\x1b", "\u202e"} & set(page + ran.text + work.nicely("log").text)


def test_show_finds_a_finding_or_a_receipt_of_another_branch(work):
    work.session("change a.txt 'a BUG'")
    report = work.review(code=1).json
    work.session("echo fixed > a.txt; git commit -qam Fix")
    work.review()
    work.sh("git switch -q main")
    story = work.nicely(f"show {report['findings'][0]['id']} --json").json
    assert story["finding"]["open"] is False
    assert [receipt["commit"] for receipt in story["receipts"]] == [
        work.sha("topic~1"),
        work.sha("topic"),
    ]
    assert work.nicely(f"show {report['id'][:10]} --json").json["receipts"][0]["id"] == report["id"]
    work.nicely("show 0123456789", code=2)
