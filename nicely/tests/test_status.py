"""`nicely status` says where each branch and worktree stands, with a next step that works."""

import subprocess
import time


def rows(work):
    return {row["branch"]: row for row in work.nicely("status --json").json["branches"]}


def branch(work, name, script=None):
    work.sh(f"git switch -qc {name} origin/main")
    work.session(script or f"change {name}.txt")


def test_each_state_is_told_without_the_network(work):
    work.on_trunk(carry_approval=True, paths=[{"match": ["*.md"], "reviews": 0}])
    work.sh("git fetch -q")
    branch(work, "unreviewed")
    branch(work, "exempt", "change notes.md")
    branch(work, "blocked", "change b.txt BUG")
    finding = work.review(code=1).json["findings"][0]["id"]
    branch(work, "waived")
    work.nicely("waive --yes -m Down")
    for name in ("approved", "carried", "squashed"):
        branch(work, name)
        work.review()
    work.sh("git switch -q carried; git commit -q --amend -m Reworded")
    work.on_trunk(f"git pull -q --squash {work.path} squashed")
    work.sh("git fetch -q; git remote set-url origin /nowhere")

    found = rows(work)

    states = ("unreviewed", "exempt", "blocked", "waived", "approved", "carried")
    landed = dict.fromkeys(("main", "topic", "squashed"), "landed")
    assert {name: row["state"] for name, row in found.items()} == {s: s for s in states} | landed
    assert [each["id"] for each in found["blocked"]["open_findings"]] == [finding]
    assert found["blocked"]["next"] == f"git switch blocked && nicely show {finding}"
    assert (found["carried"]["next"], found["squashed"]["next"]) == ("nicely push", None)
    assert found["approved"]["spend"]["unpriced_reviews"] == 1


def test_the_next_step_works_from_here_for_another_worktree(work):
    work.sh("git worktree add -q --detach '../other tree'; git branch '$(odd)' main")
    work.at("../other tree").session("change a.txt")
    work.sh(f"{rows(work)[None]['next']} -- reviewer")
    assert rows(work)[None]["state"] == "approved"
    assert "+ (" in work.nicely("status").stdout


def test_a_review_that_is_running_shows(work):
    work.session("change a.txt")
    wait = f"touch {work.path}/../began; until test -e {work.path}/../over; do sleep 0.05; done"
    argv = ["nicely", "review", "shell", "--", "reviewer", "--run", wait]
    with subprocess.Popen(argv, cwd=work.path, env=work.environment) as review:
        try:
            while review.poll() is None and not (work.path / "../began").exists():
                time.sleep(0.05)
            assert rows(work)["topic"]["state"] == "reviewing"
            assert "is running" in work.nicely("leave --yes", code=3).stderr
        finally:
            (work.path / "../over").touch()
    assert rows(work)["topic"]["state"] == "approved"


def test_a_branch_with_a_history_of_its_own_gets_no_advice(work):
    work.sh("git switch -q --orphan pages; change index.html; git switch -q topic")
    assert rows(work)["pages"]["next"] is None
