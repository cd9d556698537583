"""What release 0.1 left inside a clone: journals, hooks, private refs and unpublished receipts."""

import pytest

from nicely.receipts import lines
from nicely.tests.rigs.agents import plain
from nicely.tests.rigs.old_release import answer, published, stored, upgraded
from nicely.tests.rigs.project import NOTES
from nicely.tests.test_launcher_records_sessions import launched

KEPT, SEEN = "refs/nicely/kept", "refs/nicely/remotes/origin/seen"


def copy(clone):
    clone.sh("cp -a . ../copy")
    return clone.at("../copy")


def test_the_journal_of_a_killed_launcher_is_recorded(old):
    old.session("change a 'a BUG'")
    old.review(code=1)
    script = "git commit -q --amend -m Again; change b; echo ready; read go; change c; echo done"
    with launched(old, script) as process:
        process.kill()
        assert process.communicate(b"\n")[0] == b"done\n"
    assert old.note() == []
    expected = answer(copy(old), "finish")
    assert expected["rules"] == {"finding-open", "review-missing"} and len(expected["authors"]) == 2
    assert answer(upgraded(old), "finish") == expected


def test_what_the_hooks_noted_before_the_upgrade_is_recorded(old):
    old.nicely("hooks install")
    plain(old, "claude", "one").sh("change a")
    plain(old, "codex", "two").sh("change b; git commit -q --amend -m Again")
    expected = answer(copy(old), "finish")
    assert (expected["rules"], expected["authors"]) == ({"review-missing"}, {"one", "two"})
    assert answer(upgraded(old), "finish") == expected


@pytest.mark.parametrize("push", ["git push -q", "git push -qu origin topic"])
def test_the_hooks_record_and_publish_before_any_command_has_run(old, push):
    old.nicely("hooks install")
    old.sh("git config push.default current; git switch -qc private; change secret")
    old.sh("git switch -q topic; change a")
    old.review()
    new = upgraded(old)
    plain(new, "claude", "one").sh("change b")
    new.sh(push)

    fresh = new.clone("fresh", "-b topic")
    report = answer(fresh, "finish")
    assert report["rules"] == {"review-missing"} and "one" in report["authors"]
    assert [receipt.version for receipt in fresh.receipts()] == [2]
    assert fresh.receipts("HEAD~", "review")
    assert new.sha("private") not in {key for key, _ in published(new)}


def test_the_old_hooks_can_be_installed_again_and_removed(old):
    old.sh("printf '#!/bin/sh\\necho mine\\n' >.git/hooks/post-commit; chmod +x .git/hooks/*commit")
    listing = "cat .git/config .git/info/exclude .git/hooks/*; git status --short --ignored"
    before = old.sh(listing)
    old.nicely("hooks install")
    installed, new = old.sh(listing), upgraded(old)
    new.nicely("hooks install")
    assert new.sh(listing) == installed
    new.nicely("hooks uninstall")
    assert new.sh(listing) == before


@pytest.mark.parametrize("ref", [KEPT, SEEN])
def test_a_blocker_that_survives_only_in_a_private_ref_holds_and_is_restored(old, ref):
    old.session("change a 'a BUG'")
    old.review("--approve")
    old.nicely("push")
    approved = old.sha(NOTES)
    old.review(options="--again", code=1)
    old.nicely("sync")
    whole, tip = published(old), old.sha(NOTES)
    old.sh(
        f"git push -qf origin {approved}:{NOTES}\n"
        f"git for-each-ref --points-at {tip} --format='update %(refname) {approved}' |"
        f" grep -v ' {ref} ' | git update-ref --stdin"
    )
    assert old.sh(f"git for-each-ref --contains {tip} --format='%(refname)'") == ref

    expected, new = answer(copy(old), "finish"), upgraded(old)
    assert "finding-open" in expected["rules"]
    # Only `seen` knows that the remote once had it.
    removed = {"receipt-removed"} if ref == SEEN else set()
    assert answer(new, "finish") == expected | {"rules": expected["rules"] | removed}
    new.nicely("sync")
    assert published(new) == whole
    assert new.finish(code=1).rules == {"finding-open"}


def test_a_receipt_that_was_removed_before_the_upgrade_comes_back(old):
    old.session("change a 'a BUG'")
    old.review(code=1)
    whole, new = stored(old), upgraded(old)
    old.sh(f"git notes --ref {NOTES} remove HEAD")
    assert "receipt-removed" in old.finish(code=1).rules
    assert new.finish(code=1).rules == {"finding-open"}
    assert stored(new) == whole

    new.nicely("push")
    new.sh(f"git -C ../remote.git notes --ref {NOTES} remove topic")
    assert "receipt-removed" in new.nicely("signoff --json", code=1).rules


@pytest.mark.parametrize("how", ["push", "sync --commit HEAD", "sync"])
def test_unpublished_receipts_leave_with_their_code(old, how):
    old.session("change a; git commit -q --amend -m Again")
    old.review()
    whole, new = stored(old), upgraded(old)
    new.nicely("sync")
    assert {key for key, _ in published(new)} == {new.sha("main")}
    if how == "sync":
        new.sh("git push -q origin topic")
    new.nicely(how)
    assert published(new) == whole


def test_unpublished_receipts_follow_a_squash_that_was_pushed(old):
    old.session("change a; change b")
    old.review()
    old.sh("git switch -q main; git merge -q --squash topic; git commit -qm Landed; git push -q")
    upgraded(old).nicely("sync")
    assert answer(upgraded(old.clone("fresh")), "audit")["gaps"] == {}


@pytest.mark.parametrize("reviewer", ["", "--bare-block"])
def test_a_private_blocker_holds_the_published_branch_below_it_without_its_text(old, reviewer):
    old.session("change a")
    old.review()
    old.nicely("push")
    old.session(f"git switch -qc upper; change secret '{'fine' if reviewer else 'secret BUG'}'")
    old.review(reviewer, code=1)
    old.sh("git switch -q topic")
    expected, before, new = answer(old, "finish"), published(old), upgraded(old)
    new.nicely("sync")

    added = {line for _, line in published(new) - before}
    assert not any(word in line for line in added for word in ("secret", "Looked for"))
    receipts = [lines.read(line.encode()).receipt for line in added]
    assert [bool(r.excerpt_of) for r in receipts if r.kind == "review"] == [True]
    fresh = new.clone("fresh", "-b topic")
    assert answer(fresh, "finish")["open"] == expected["open"] != set()

    new.review()
    new.nicely("sync")
    fresh.finish()


def test_a_teammate_can_rule_on_a_private_blocker_only_once_it_is_published(old):
    old.session("change a")
    old.nicely("push")
    old.session("git switch -qc upper; change secret 'secret BUG'")
    old.review(code=1)
    upgraded(old).nicely("sync")
    teammate = upgraded(old.clone("teammate", "-b topic"))
    teammate.review(code=1)
    assert teammate.receipts(kind="review") == []
    upgraded(old).sh(teammate.finish(code=1).json["problems"][-1]["fix"])
    teammate.review()
    teammate.finish()
