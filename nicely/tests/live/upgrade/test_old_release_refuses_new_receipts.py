"""Release 0.1 asks for an upgrade wherever a newer receipt bears on its answer."""

import pytest

from nicely.tests.rigs.old_release import not_upgraded, published, stored, upgraded
from nicely.tests.rigs.project import NOTES

SQUASH = "git switch -q main; git merge -q --squash {}; git commit -qm Landed; git push -q"
COPIES = {
    "follow-up": "git switch -qc copy; change d",
    "amend": "git switch -qc copy; git commit -q --amend -m Reworded",
    "pick": "git switch -qc copy main; git cherry-pick topic~1",
    "retyped": "git switch -qc copy main; git checkout topic -- .; git commit -qm Retyped",
    "retyped-later": "git switch -q main; change other; git push -q; git switch -qc copy;"
    "git checkout topic -- a b c; git commit -qm Retyped",
    "retyped-part": "git switch -qc copy main; echo 'a BUG' >b; change e; git add b;"
    "git commit -qm Retyped",
}


def refuses(clone, *commands):
    for line in commands:
        error = not_upgraded(clone).nicely(f"{line} --json", code=3).json["error"]
        assert error["code"] == "newer-format" and "upgrade" in error["fix"], line


def test_a_new_branch_is_refused_by_every_check(old):
    new = upgraded(old)
    new.session("change a; change b")
    refuses(new, "finish")
    new.review()
    new.nicely("export ../round")
    new.sh("git push -q origin topic")
    fresh = new.clone("fresh", "-b topic")
    refuses(fresh, "finish --offline --bundle ../round", "signoff --bundle ../round")
    new.nicely("sync")
    refuses(fresh, "finish", "signoff", "export ../other")


@pytest.mark.parametrize(
    "landing",
    [
        SQUASH.format("topic"),
        f"git switch -q main; change other; {SQUASH.format('topic')}",
        "git switch -q main; change other; git cherry-pick main..topic; git push -q",
        "git switch -q main; git merge -q --no-ff topic; git push -q",
    ],
    ids=["squash", "squash-on-a-moved-trunk", "rebase", "merge"],
)
def test_the_landing_of_a_new_round_is_refused(old, landing):
    new = upgraded(old)
    new.session("change a; change b")
    new.review()
    new.nicely("push")
    new.sh(landing)
    fresh = new.clone("fresh", "--single-branch")
    fresh.finish()
    refuses(fresh, "signoff", "audit")


@pytest.mark.parametrize("reviewer", ["", "--bare-block"])
def test_a_new_blocker_on_an_old_approval_is_refused_before_and_after_a_squash(old, reviewer):
    old.session(f"change a; change b '{'fine' if reviewer else 'a BUG'}'; change c")
    old.review("--approve")
    old.nicely("push")
    new = upgraded(old.clone("upgraded", "-b topic"))
    new.review(reviewer, "--again", code=1)
    new.nicely("sync")
    refuses(old, "finish", "signoff")
    old.sh(SQUASH.format("topic"))
    refuses(old.clone("fresh", "--single-branch"), "signoff", "audit")


@pytest.mark.parametrize("copy", COPIES)
def test_an_old_approval_of_a_copy_does_not_outweigh_a_new_blocker(old, copy):
    old.session("change a; change b 'a BUG'; change c")
    old.nicely("push")
    old.session(COPIES[copy])
    old.review("--approve")
    old.nicely("push")
    new = upgraded(old.clone("upgraded", "-b topic"))
    new.review(code=1)
    new.nicely("sync")
    new.sh("git switch -q copy")
    assert "finding-open" in new.finish(code=1).rules
    if copy == "retyped-part":
        # No note that 0.1 reads leads from here to the blocker, which is why CI is upgraded first.
        assert "finding-open" in new.nicely("signoff --json", code=1).rules
        return
    refuses(old, "signoff")
    old.sh(SQUASH.format("copy"))
    refuses(old.clone("fresh", "--single-branch"), "audit")


@pytest.mark.parametrize("copy", ["amend", "pick"])
def test_a_new_blocker_of_a_copy_is_refused_on_the_original(old, copy):
    old.session("change a; change b 'a BUG'; change c")
    old.review("--approve")
    old.nicely("push")
    new = upgraded(old)
    new.session(COPIES[copy])
    new.review(code=1)
    new.nicely("push")
    fresh = new.clone("fresh", "-b topic --single-branch")
    assert "finding-open" in fresh.finish(code=1).rules
    refuses(fresh, "signoff")


def test_an_excerpt_is_refused_on_the_branch_that_it_holds(old):
    old.session("change a 'a BUG'")
    old.review("--approve")
    old.nicely("push")
    new = upgraded(old.clone("upgraded", "-b topic"))
    new.session("git switch -qc private; change secret")
    new.review(code=1)
    new.nicely("sync")
    refuses(old, "signoff")


def test_a_new_record_is_refused_and_turns_no_status_green(old_team):
    team, number = old_team, old_team.propose("change a.txt BUG")
    team.post(number, "--approve")
    team.post(number, options="--again", code=1, clone=upgraded(team.work))
    refuses(team.ci(), f"records {number}", f"signoff --pr {number}")
    assert team.states()[-1] != "success"


def test_new_receipts_of_another_branch_stop_nothing_and_an_old_sync_loses_none(old):
    new = upgraded(old.clone("upgraded"))
    new.session("git switch -qc theirs; change x 'a BUG'")
    [finding] = new.review(code=1).json["findings"]
    new.nicely(f"contest {finding['id']} -m 'It is only a word.'")
    old.session("change a")
    old.review()
    ours = stored(old)
    new.nicely("push")
    theirs = published(new)

    old.nicely("push")
    assert published(old) == ours | theirs
    old.nicely("signoff")
    old.sh(f"git push -q origin :{NOTES}")
    old.nicely("sync")
    assert published(old) == ours | theirs
    old.nicely(f"sync --trim {new.sha()}", code=None)
    assert published(old) == ours | theirs
    assert new.finish(code=1).rules == {"finding-open", "contest-open"}


def test_an_old_sync_merges_both_releases_lines_in_one_note(old):
    old.session("change a 'a BUG'")
    old.nicely("push")
    new = upgraded(old.clone("upgraded", "-b topic"))
    old.review("--approve")
    ours = stored(old)
    new.review(code=1)
    new.nicely("sync")
    theirs = published(new)
    old.nicely("sync", code=None)
    assert published(old) == ours | theirs
    assert new.finish(code=1).rules == {"finding-open"}
