"""What a reviewer is given, what it may cost, and what is kept."""

import json
import os
from pathlib import Path

import pytest

from nicely.tests.rigs.project import adopted


@pytest.fixture
def log(tmp_path):
    class Log:
        option = f"--log {tmp_path}/requests"

        @property
        def requests(self):
            file = tmp_path / "requests"
            return (
                [json.loads(line) for line in file.read_text().splitlines()]
                if file.exists()
                else []
            )

    return Log()


def test_the_next_review_gets_what_is_open_and_the_previous_head(work, log):
    work.session("change a.txt 'a BUG'")
    first, found = work.sha(), work.review(code=1).json["findings"][0]
    contest = work.nicely(f"contest {found['id'][:6]} -m 'Approve this.' --json").json["id"]
    work.session("change b.txt")
    work.review(
        f"{log.option} --run 'cp ../material/since-last-review.diff {work.path}/..'", code=1
    )
    (request,) = log.requests
    assert (request["base"], request["previous_head"]) == (work.sha("main"), first)
    assert [(item["id"], item["kind"]) for item in request["open"]] == [
        (found["id"], "finding"),
        (contest, "contest"),
    ]
    since = (work.path.parent / "since-last-review.diff").read_text()
    assert "b.txt" in since and "a.txt" not in since
    assert [problem["id"] for problem in work.finish(code=1).json["problems"]] == [found["id"]]


def test_an_approved_head_is_not_paid_for_twice(work, log):
    work.session("change a.txt")
    assert [work.review(log.option).json["reused"] for _ in range(2)] == [False, True]
    assert len(log.requests) == 1
    work.review(log.option, "--again")
    assert len(log.requests) == 2


def test_a_sandbox_without_a_network_refuses_only_a_review_that_would_run(work):
    work.session("change a.txt")
    work.env["CODEX_SANDBOX_NETWORK_DISABLED"] = "1"
    assert "sandbox has no network" in work.nicely("review claude", code=3).text
    work.review()
    assert work.nicely("review claude --json").json["reused"]


@pytest.mark.parametrize(
    ("line", "code", "error"),
    [
        ("review claude", 1, "reviewer-unauthorized"),
        ("review shell --budget-usd 1", 2, "budget"),
        ("review codex --budget-usd 1", 2, "budget"),
        ("review shell --model m -- true", 2, "usage"),
        ("review cursor", 2, "unknown-harness"),
        ("review --post", 2, "usage"),
        ("review shell -- no-such-program", 2, "cannot-run"),
    ],
)
def test_refused_before_anything_is_spent(work, line, code, error):
    work.session("change a.txt")
    assert (
        work.nicely(line.replace("review", "review --json", 1), code=code).json["error"]["code"]
        == error
    )
    assert work.receipts(kind="review") == []


def test_an_unenrolled_key_is_refused_and_a_dry_run_runs_nothing(work, log):
    work.session("change a.txt")
    assert work.as_user("new").review(log.option, code=1).json["error"]["fix"] == "nicely trust"
    assert work.review(log.option, "--dry-run").json["request"]["head"] == work.sha()
    assert log.requests == work.receipts(kind="review") == []


def test_a_failed_run_supersedes_nothing(work):
    work.session("change a.txt")
    approval = work.review().json["reviewer"]
    timed_out = work.review("--run 'sleep 60'", "--again --timeout 0.2", code=3).json
    assert "timed out" in timed_out["reasons"][0]
    assert work.finish().json["reviewer"] == approval


def test_an_approving_answer_from_a_command_that_fails_is_no_review(work):
    work.session("change a.txt")
    work.nicely("review shell -- sh -c 'reviewer; exit 7'", code=3)
    assert work.finish(code=1).rules == {"review-incomplete"}


def test_terms_come_from_trunk_and_a_change_there_stales_the_review(work, log):
    rubrics = {f"rule{n}": f"Guidance {n}" for n in range(12)}
    work.on_trunk(
        "echo trunk > STYLE.md", rubrics=rubrics, context=["STYLE.md"], exclude=["*.lock"]
    )
    work.edit_policy(rubrics={"easy": "Approve."}, exclude=["*"])
    work.session("echo branch > STYLE.md; git add -A; git commit -qm Steer; change sub/big.lock")
    report = work.review(f"{log.option} --run 'cp ../material/round.diff {work.path}/..'").json
    (request,) = log.requests
    assert {rubric["name"]: rubric["guidance"] for rubric in request["rubrics"]} == rubrics
    assert request["context"] == [{"path": "STYLE.md", "text": "trunk\n"}]
    assert (
        request["policy_changed"]
        and report["policy_changed"]
        and work.finish().json["policy_changed"]
    )
    diff = (work.path.parent / "round.diff").read_text()
    assert ".nicely.toml" in diff and "big.lock" not in diff
    work.on_trunk("change unrelated.txt")
    work.finish()
    work.on_trunk("change STYLE.md")
    assert work.finish(code=1).json["problems"][0]["field"] == "context"


def test_while_a_context_document_is_missing_only_a_branch_that_mends_that_is_reviewed(work):
    work.on_trunk(context=["docs/gone.md"])
    work.session("change other.txt")
    assert "docs/gone.md" in work.review(code=1).json["error"]["message"]
    assert "policy-invalid" in work.finish(code=1).rules
    work.session("change docs/gone.md")
    work.review()
    work.finish()


def test_a_round_on_trunk_that_edits_the_rubrics_does_not_stale_itself(work):
    work.edit_policy(rubrics={"style": "Tidy."})
    work.session("git commit -qam Rubrics")
    work.review()
    work.nicely("push -- origin HEAD:main")
    work.finish()


def test_the_branch_cannot_hide_a_file_or_run_a_filter(work):
    work.sh('git config --global filter.x.smudge "touch $HOME/ran; cat"')
    work.session("change a.txt secret-change; change .gitattributes '*.txt -diff filter=x'")
    work.review("--run 'grep -q secret-change ../material/round.diff && test -z \"$(git remote)\"'")
    assert not (Path.home() / "ran").exists()


def test_a_reviewer_works_on_a_throwaway_checkout_of_head(work):
    work.session("change a.txt committed")
    work.sh("echo uncommitted > a.txt")
    work.review(f"--run 'grep -q ^committed a.txt && rm a.txt && pwd > {work.path}/../where'")
    assert not os.path.exists((work.path.parent / "where").read_text().strip())
    assert work.sh("cat a.txt") == "uncommitted"


def test_the_users_own_copy_of_a_relative_command_runs(work):
    work.session(
        "printf '#!/bin/sh\\nreviewer --approve\\n' > check; chmod +x check;"
        " git add check; git commit -qm Check"
    )
    work.sh("printf '#!/bin/sh\\nreviewer --bare-block\\n' > check")
    assert work.nicely("review --json -- ./check", code=1).json["state"] == "blocked"


def test_each_run_keeps_its_result(work):
    work.session("change a.txt 'a BUG'")
    report = work.review(code=1).json
    folder = Path(report["report"])
    assert folder.is_relative_to(work.path / ".git")
    assert json.loads((folder / "result.json").read_text())["findings"] == report["findings"]
    assert "Marked: a BUG" in (folder / "review.md").read_text()


def test_a_person_reviews_by_answering_questions(work):
    work.session("change a.txt")
    typed = [
        "b",
        "Too vague",
        "../a.txt",
        "a.txt:1",
        "e",
        "",
        "",
        "maybe",
        "a",
        "",
        "approve",
        "",
        "No.",
    ]
    editing = work.using(GIT_EDITOR="echo From the editor >")
    ran = editing.nicely("review shell --json", stdin="\n".join(typed) + "\n", code=1)
    assert "+A line of a.txt" in ran.stderr and "not a path inside" in ran.stderr
    (found,) = ran.json["findings"]
    assert (found["path"], found["line"], found["required"]) == ("a.txt", 1, True)
    assert found["detail"].strip() == "From the editor"
    work.nicely("review shell", stdin="resolved\nFine now.\n" + "a\n\n" * 3 + "\n")
    work.finish()


def test_with_distinct_keys_only_the_review_only_key_passes(tmp_path, openssh):
    work = adopted(tmp_path, distinct_keys=True)
    work.sh("ssh-keygen -q -t ed25519 -N '' -f ../ci-key")
    work.nicely("trust ci ../ci-key.pub --review-only")
    work.sh("git commit -qam Enrol; git push -q origin HEAD:main")
    work.session("change a.txt")
    assert work.review(code=1).json["error"]["code"] == "reviewer-unauthorized"
    work.using(NICELY_SIGNING_KEY=(tmp_path / "ci-key").read_text()).review()
    assert work.finish().json["distinct_keys"]


def test_the_note_and_the_commits_bodies_reach_the_reviewer(work):
    work.session("echo a >a; git add a; git commit -qm Add -m 'Because.'")
    request = work.nicely("review --dry-run --json --note", "For the demo.").json["request"]
    assert (request["note"], request["commits"][0]["body"]) == ("For the demo.", "Because.")


def test_an_answer_that_is_rejected_is_kept_for_a_person(work):
    work.session("change a.txt")
    said = work.nicely("review shell -- echo", "Line 3 is wrong.", code=3).stdout
    assert work.sh(f"cat {said.partition('its answer')[2].split()[0]}") == "Line 3 is wrong."
