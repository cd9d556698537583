"""Every denial says what is so and has a fix that works, and no review is paid for in vain."""

import os
import subprocess
import time

import pytest

from nicely.receipts import lines
from nicely.store import signing
from nicely.system import limits
from nicely.tests.rigs.project import NOTES, Clone
from nicely.tests.rigs.steps import fix_for, gaps, land

REVIEWER = "-- reviewer"


def states(clone):
    return [row["state"] for row in clone.nicely("log --json").json["commits"]]


def test_a_gap_is_reviewed_late_by_its_fix_and_stays_marked(work):
    work.on_trunk("echo 1 >one")
    hotfix = work.on_trunk("echo 2 >two")
    (fix,) = {gap["fix"] for gap in work.nicely("audit --json", code=1).json["gaps"]}
    work.sh(fix.replace(" &&", f" {REVIEWER} &&"))
    fresh = work.clone("fresh")
    (round,) = fresh.nicely("audit --json").json["rounds"]
    assert (round["commit"], round["late"], round["taken"]) == (hotfix, True, 2)
    assert "late review" in fresh.nicely("audit").text
    assert "reviewed late" in fresh.nicely("log").text


def test_closing_a_later_gap_leaves_the_rounds_and_gaps_below_it_alone(work):
    first = work.on_trunk("echo 1 >one")
    work.session("git pull -q origin main; change a.txt")
    work.review()
    work.nicely("push -- origin HEAD:main")
    work.on_trunk("echo 2 >two")
    fix = work.nicely("audit --json", code=1).json["gaps"][0]["fix"]
    assert "(1 commit)" in work.sh(fix.replace(" &&", f" {REVIEWER} &&"))
    work.on_trunk("echo 3 >three")
    work.sh("git switch -q main; git pull -q")
    work.nicely("waive --yes -m Third")
    assert gaps(work) == [first]
    assert states(work)[:4] == ["waived", "reviewed", "reviewed", "gap"]


def test_moving_the_boundary_hides_nothing_and_denies_no_open_branch(work):
    first = work.nicely("audit --json").json["boundary"]
    work.session("change a.txt")
    work.review()
    hotfix = work.on_trunk("echo 1 >one")
    work.sh("git switch -q main; git pull -q")
    work.nicely(f"adopt --boundary {hotfix}")
    work.review()
    work.nicely("push")
    audit = work.nicely("audit --json", code=1).json
    assert (audit["boundary"], [gap["commit"] for gap in audit["gaps"]]) == (first, [hotfix])
    assert [(move["old"], move["new"]) for move in audit["boundary_moves"]] == [(first, hotfix)]
    assert states(work) == ["reviewed", "gap", "adoption", "legacy"]
    work.sh("git switch -q topic")
    work.finish()


@pytest.mark.parametrize(
    "script",
    [
        "sed -i.old '2a\\\nmin_confidense = 0.5' .nicely.toml",
        "git rm -q .nicely.toml",
        'sed -i.old \'s/"shell"/"cluade"/\' .nicely.toml',
        "sed -i.old '/^dev =/d' .nicely.toml",
        "sed -i.old '2a\\\ncontext = [\"gone.md\"]' .nicely.toml",
    ],
    ids=["typo", "deleted", "no harness", "no keys", "no such document"],
)
def test_a_branch_that_would_break_the_policy_is_denied_before_any_review(work, script):
    work.session(f"{script}; git commit -qam Break")
    assert work.review(code=1).json["error"]["code"] == "policy-invalid"
    assert "policy-invalid" in work.finish(code=1).rules
    assert work.receipts(kind="review") == []


def test_two_valid_policies_that_merge_into_a_broken_one_are_denied(work):
    work.session("sed -i.old '2a\\\ndistinct_harness = false' .nicely.toml; git commit -qam One")
    work.review()
    work.on_trunk("sed -i.old '/^posting/a\\\ndistinct_harness = false' .nicely.toml; rm .*.old")
    assert work.finish(code=1).rules == {"policy-invalid"}


def test_a_broken_trunk_is_mended_by_a_branch_that_the_last_good_policy_judges(work):
    broken = work.on_trunk("echo 'not toml' >>.nicely.toml")
    work.session("change a.txt")
    assert "until a branch mends it" in work.finish(code=3).json["error"]["message"]
    work.sh("git switch -qc mend origin/main; git pull -q; git checkout -q HEAD~1 .nicely.toml")
    stranger = work.as_user("stranger")
    stranger.nicely("trust stranger --maintainer")
    work.session("git commit -qam Mend")
    assert stranger.review(code=1).json["error"]["code"] == "reviewer-unauthorized"
    work.review()
    assert "last good version" in work.finish().json["notices"][0]
    work.sh("git switch -q main; git pull -q")
    land(work, "mend", "squash")
    assert gaps(work) == [broken]


def test_a_teammate_cannot_approve_their_own_second_key(work):
    bob, second = work.as_user("bob"), work.as_user("second")
    bob.nicely("trust bob")
    work.sh("git commit -qa --amend --no-edit; git push -qf origin HEAD:main")
    second.nicely("trust bob-2")
    bob.session("git commit -qam 'My other key'")
    refusal = second.review(code=1).json["error"]
    assert "reviewed with the key dev" in refusal["message"] and "trust" not in refusal["fix"]
    assert bob.review(code=1).json["error"]["code"] == "owner-missing"
    bob.review(options="--again")
    assert bob.finish(code=1).rules == {"owner-missing"}
    work.review()
    bob.finish()


def test_a_base_at_a_passing_round_counts(work):
    work.session("change a.txt")
    work.review()
    work.session("git switch -qc upper; change b.txt")
    assert work.review(options="--base topic").json["base"] == work.sha("topic")
    assert len(work.finish().json["rounds"]) == 2


def test_a_head_that_does_not_pass_is_not_pushed_to_trunk(work):
    trunk = work.sha()
    work.session("change a.txt 'a BUG'")
    work.review(code=1)
    assert work.nicely("push --json -- origin HEAD:main", code=1).rules == {"finding-open"}
    work.sh("git switch -q main; git merge -q topic")
    assert "Marked: a BUG" in work.nicely("push", code=1).text
    assert work.sh("git ls-remote origin main")[:40] == trunk


def test_the_fix_for_a_submodule_at_another_commit_works(work):
    work.sh("git init -q ../sub; cd ../sub; change one; change two")
    work.session(
        'git -c protocol.file.allow=always submodule -q add "$PWD/../sub"; git commit -qm Add'
    )
    work.review()
    work.sh("git -C sub switch -q --detach HEAD~1")
    work.sh(work.finish(code=1).json["problems"][0]["fix"])
    work.finish()


def test_a_file_committed_with_crlf_under_text_is_no_uncommitted_change(work):
    work.session(
        "printf 'a\\r\\n' >dos; git add dos; git commit -qm Dos; change .gitattributes '* text'"
    )
    work.review()
    assert work.sh("touch -t 203001010000 dos; git status -s") == "M dos"
    work.finish()
    work.sh("printf 'b\\r\\n' >dos")
    assert work.finish(code=1).rules == {"worktree"}


def test_after_trunk_is_rewritten_the_fix_works_and_audit_still_starts_at_the_adoption(work):
    work.on_trunk("echo 1 >one")
    work.sh(
        "git switch -q main; git pull -q; GIT_COMMITTER_NAME=N git rebase -qf --root; git push -qf"
    )
    fresh = work.clone("fresh", "--no-local")
    fresh.sh("git switch -qc mend")
    fresh.nicely(fix_for(fresh.finish(code=1), "boundary"))
    fresh.review()
    fresh.nicely("push -- origin HEAD:main")
    assert gaps(work.clone("later", "--no-local")) == [work.sha()]


def test_after_a_plain_push_others_are_told_first_that_the_author_may_need_to_sync(work):
    work.session("change a.txt")
    work.sh("git push -q origin topic")
    other = work.clone("other", "-b topic")
    for command in ("finish", "signoff"):
        message = other.nicely(f"{command} --json", code=1).json["problems"][0]["message"]
        assert message.index("nicely sync") < message.index("take")


def test_a_blocked_head_is_shown_as_blocked_and_its_fix_is_no_other_review(work):
    work.session("change a.txt")
    work.review()
    work.session("change b.txt 'a BUG'")
    work.review(code=1)
    assert states(work)[:2] == ["blocked", "reviewed"]
    work.nicely(fix_for(work.finish(code=1), "finding-open"))
    assert fix_for(work.finish(code=1), "finding-open") == "review shell"


def test_finish_says_that_a_review_is_running(work):
    work.session("change a.txt")
    began, go = work.path.parent / "began", work.path.parent / "go"
    wait = f"touch {began}; until [ -e {go} ]; do sleep 0.05; done"
    argv = ["nicely", "review", "shell", "--", "reviewer", "--run", wait]
    with subprocess.Popen(argv, cwd=work.path, stdout=subprocess.DEVNULL) as review:
        while not began.exists() and review.poll() is None:
            time.sleep(0.05)
        said = work.finish(code=None).text
        go.touch()
    assert "A review of head is running" in said
    work.finish()


def test_take_review_and_waive_work_from_the_last_fetch_while_the_remote_is_down(work):
    work.sh("change a.txt; git remote set-url origin ../gone.git")
    assert "out of reach" in work.review(options="--take").text
    work.sh("change b.txt")
    assert "nicely sync" in work.nicely("waive --yes -m Down").text
    assert work.finish("--offline").json["claim"] == "waived"


def test_valid_receipts_never_make_a_note_too_large(work, monkeypatch):
    work.session("change a.txt")
    work.review()
    (review,) = work.receipts(kind="review")
    more = (review.model_copy(update={"dropped": n}) for n in range(1, 9))
    note = [*work.note(), *(lines.sign(each, signing.signer()).line.decode() for each in more)]
    monkeypatch.setattr(limits, "NOTE_LINES", 5)
    for extra, code in ((), 0), (("junk",), 3):
        (work.path.parent / "note").write_text("\n".join([*note, *extra]))
        work.sh(f"git notes --ref {NOTES} add -f -F ../note")
        work.finish(code=code)
    work.nicely(f"sync --trim {work.sha()}")
    work.finish()


@pytest.mark.parametrize("wanted", ["^chore: ", "^JIRA-1 "])
def test_adopt_meets_a_commit_msg_hook_and_a_justfile_with_another_shell(tmp_path, wanted):
    work = Clone(tmp_path)
    work.sh('git init -q; change justfile \'set shell := ["nu", "-c"]\'')
    (hook := tmp_path / ".git/hooks/commit-msg").write_text(f"#!/bin/sh\ngrep -q '{wanted}' $1\n")
    hook.chmod(0o755)
    if "JIRA" in wanted:
        assert "--message" in work.nicely("adopt --json", code=3).json["error"]["fix"]
        assert sorted(os.listdir(tmp_path)) == [".git", "justfile"]
    work.nicely("adopt --reviewers shell", *["--message", "JIRA-1 Adopt"] * ("JIRA" in wanted))
    work.review()
    assert '"ok": true' in work.sh("just finish --json")


def test_an_empty_key_is_an_error_and_debug_keeps_the_exit_code_and_the_json(work):
    work.sh(": >../empty.pub")
    assert "empty" in work.nicely("trust bob ../empty.pub", code=2).text
    work.sh("git remote set-url origin ../gone.git")
    ran = work.nicely("--debug finish --json", code=3)
    assert ran.json["error"]["code"] == "fetch" and "Traceback" in ran.stderr
