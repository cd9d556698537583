"""What a reviewer is sent for a follow-up, a fix and a rebase, and what is carried on real Git."""

import json
from pathlib import Path

import pytest

from nicely.tests.rigs import agents
from nicely.tests.rigs.steps import gaps, land, shown

PYTHON = "printf 'if ready:\\n    go()\\n' >a.py"
TWICE = "printf '%s\\n' a b c d e f x a b c d e f >twice"


def test_a_follow_up_is_a_round_of_its_own_with_the_whole_branch_at_hand(work):
    work.session("change a.txt")
    work.review()
    work.session("change b.txt")
    keep = f"--run 'cp ../material/whole-branch.diff {work.path.parent}'"
    ran, request, diff = shown(work, keep)
    assert ran.json["base"] == request["base"] == work.sha("HEAD~1")
    assert ("a.txt" in diff, len(request["commits"])) == (False, 1)
    assert "a.txt" in (work.path.parent / Path(request["branch_diff"]).name).read_text()
    report = work.finish().json
    assert (report["base"], report["commits"]) == (work.sha("main"), 2)
    assert [round["head"] for round in report["rounds"]] == [work.sha("HEAD~1"), work.sha()]
    assert "a.txt" in shown(work, options="--again")[2]


def test_a_squashed_chain_is_blamed_exported_and_audited_in_a_fresh_clone(work):
    sessions = []
    for line in ("one", "two"):
        sessions.append(work.session(f"change a.txt {line}"))
        work.review()
    work.nicely("export ../bundle")
    other = work.clone("other")
    other.sh("git switch -qc topic; git pull -q ../work topic")
    assert len(other.finish("--bundle ../bundle --offline").json["rounds"]) == 2
    land(work, "topic", "squash")
    work.nicely("sync")
    fresh = work.clone("fresh", "--single-branch --no-local")
    assert gaps(fresh) == []
    assert fresh.writers("a.txt") == {"one": {sessions[0]}, "two": {sessions[1]}}


def test_after_a_fix_or_a_rebase_the_prompt_has_only_what_is_new(work):
    work.on_trunk(harnesses=["shell", "claude"])
    work.session("git pull -q origin main; seq -f 'old line %g' 50 >big; git add big; change a BUG")
    work.session("git commit -qm Big")
    work.review(code=1)
    work.on_trunk("echo theirs >theirs")
    work.session("git pull -q --rebase origin main; echo mended >a; git commit -qam Mend")
    prompt = agents.prompt_for(work)
    assert "+mended" in prompt and "round.diff" in prompt
    assert "old line" not in prompt and "theirs" not in prompt
    assert "old line" in agents.prompt_for(work, "--again")


@pytest.fixture
def carrying(work):
    work.on_trunk(f"{PYTHON}; {TWICE}", carry_approval=True)
    work.sh("git switch -q main; git pull -q; git switch -qC topic")
    return work


def test_a_reworded_head_pushed_by_hand_passes_in_ci_once_its_author_syncs(carrying):
    work = carrying
    writer = work.session("change a.txt one")
    source = work.review().json["head"]
    work.on_trunk("echo theirs >theirs")
    work.sh(
        "git commit -q --amend -m New; git pull -q --rebase origin main; git push -q origin topic"
    )
    assert work.review().json["carried_from"] == source and work.receipts(kind="review") == []
    work.nicely("sync")
    ci = work.clone("ci", "--no-local -b topic")
    report = ci.nicely("signoff --json").json
    assert report["carried_from"] == source and "Carried from" in report["status"]["description"]
    ci.nicely("sync")
    assert ci.writers("a.txt") == {"one": {writer}}
    assert json.loads(ci.sh("nicely log -n1 --json"))["commits"][0]["state"] == "carried"


@pytest.mark.parametrize(
    ("reviewed", "trunk", "redone"),
    [
        ("echo '    done()' >>a.py", "", "echo 'done()' >>a.py"),
        ("sed -i.old '3a\\\nnew' twice", "", "sed -i.old '10a\\\nnew' twice"),
        ("echo mine >>a.py", "echo theirs >>a.py", "echo mine >>a.py"),
    ],
    ids=["indentation", "identical context", "conflict"],
)
def test_these_are_never_carried(carrying, reviewed, trunk, redone):
    work = carrying
    work.session(f"{reviewed}; git commit -qam Change")
    work.review()
    work.on_trunk(trunk)
    work.session(f"git fetch -q; git reset -q --hard origin/main; {redone}; git commit -qam Change")
    assert work.finish(code=1).rules == {"review-missing"}


def test_an_owner_is_shown_what_somebody_else_has_read_before(work):
    work.on_trunk(harnesses=["shell", "claude"], paths=[{"match": ["db/"], "owners": ["dev"]}])
    work.session("git pull -q origin main; change db/table 'a BUG'")
    work.review(code=1)
    work.session("change typo.txt")
    assert "+a BUG" in agents.prompt_for(work)


def test_an_exempt_file_that_trunk_has_moved_elsewhere_needs_a_review(work):
    work.on_trunk("mkdir docs; seq 40 >docs/tool", paths=[{"match": ["docs/"], "reviews": 0}])
    work.session("git pull -q origin main; change docs/tool")
    assert work.finish().json["claim"] == "exempt"
    work.on_trunk("git mv docs/tool tool.py")
    assert work.finish(code=1).rules == {"review-missing"}


def test_nothing_is_paid_for_a_branch_that_trunk_has_already(work):
    work.session("change a.txt")
    land(work, "topic", "squash")
    work.sh("git switch -q topic")
    assert work.review(code=1).json["error"]["fix"] == "nicely audit"
