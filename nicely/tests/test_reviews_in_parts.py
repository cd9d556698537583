"""A diff that is too large for one prompt is cut into parts, and passes only when all are done."""

import random

import pytest

from nicely.gate.policy import FILE
from nicely.receipts.types import PartOf
from nicely.review import parts
from nicely.review.material import FilePatch
from nicely.system import limits
from nicely.tests.rigs.agents import with_fake_reviewer
from nicely.tests.rigs.gate import ALICE, BOB, Repository, finding

FILES = {name: [f"{name} 1"] for name in "abc"}


def written(**settings):
    repo = Repository(**settings)
    repo.commit(FILES, session="wrote")
    return repo


def part(repo, number, attempt="0" * 10, paths=None, changed=None, **options):
    place = PartOf(attempt=attempt, diff="0" * 64, number=number, of=3)
    said = repo.review(file=False)[0].receipt.circumstances
    listed = ["abc"[number - 1]] if paths is None else paths
    fields = {"extra": {"part_of": place.model_dump()}}
    fields["circumstances"] = said.model_copy(update={"part": listed})
    return repo.review(changed=fields | (changed or {}), **options)


def test_it_passes_once_every_part_is_done_in_any_order_and_after_it_has_landed():
    repo = written()
    for number in (3, 1, 2):
        assert repo.rules() != []
        part(repo, number)
    assert repo.rules() == []
    repo.commit({"d": ["more"]})
    assert repo.review().receipt.chain and repo.rules() == []
    assert repo.audit(repo.land(FILES)) == ["landed"]


@pytest.mark.parametrize(
    "second",
    [
        {"attempt": "1" * 10},
        {"by": BOB},
        {"paths": []},
        {"changed": {"completed": False}},
        {"changed": {"session": "wrote"}},
        {"changed": {"source": "fork"}},
        {"changed": {"extra": None}},
    ],
)
def test_a_part_that_is_not_sound_or_not_of_this_review_leaves_it_incomplete(second):
    repo = written()
    part(repo, 1), part(repo, 2, **second), part(repo, 3)
    assert repo.rules() == ["review-incomplete"]
    assert repo.audit(repo.land(FILES)) == ["gap"]


def test_a_finding_in_one_part_blocks_until_a_part_rules_on_it():
    repo, bug = written(), finding(path="a", line=1)
    part(repo, 1, finds=[bug]), part(repo, 2), part(repo, 3)
    assert repo.rules() == ["finding-open"]
    repo.commit({"a": ["fixed"]})
    part(repo, 1, resolves=[bug]), part(repo, 2), part(repo, 3)
    assert repo.rules() == []


def test_all_the_parts_of_a_review_count_as_one_however_often_one_is_repeated():
    repo = written(paths=[{"match": ["a"], "reviews": 2}])
    for number in (1, 2, 3, 1):
        part(repo, number)
    assert repo.rules() == ["reviews-too-few"]
    for number in (1, 2, 3):
        part(repo, number, attempt="1" * 10)
    assert repo.rules() == []


def test_revoking_the_key_takes_its_parts_with_it():
    repo = written()
    for number in (1, 2, 3):
        part(repo, number, by=BOB)
    head = repo.head
    repo.land({FILE: repo.policy({"alice": ALICE})})
    assert "reviewer-unauthorized" in repo.rules(head)


@pytest.mark.parametrize("seed", range(20))
def test_no_part_is_too_large_and_no_changed_byte_is_lost(seed, monkeypatch):
    monkeypatch.setattr(limits, "PART", 10_000)
    chance, patches = random.Random(seed), []
    for name in map(str, range(chance.randrange(1, 12))):
        sizes = chance.choices([0, 30, 900, 25_000], [2, 60, 10, 1], k=chance.randrange(1, 200))
        added = "".join(f"+{''.join(chance.choices('aé語', k=size))}\n" for size in sizes)
        patches.append(FilePatch([name], f"diff --git {name}\n@@ -0,0 +1 @@\n{added}".encode()))

    def added(texts):
        lines = (line for text in texts for line in text.decode().split("\n"))
        return "".join(line[1:] for line in lines if line.startswith("+"))

    found = parts.cut(patches)
    assert max(len(each.diff) for each in found) <= limits.PART
    assert added(each.diff for each in found) == added(patch.text for patch in patches)
    assert {path for each in found for path in each.paths} == {p.paths[0] for p in patches}


def test_a_file_that_is_cut_says_at_which_line_it_goes_on(monkeypatch):
    monkeypatch.setattr(limits, "PART", 10_000)
    lines = "".join(f"-old\n+line {number}\n" for number in range(7, 900))
    _, second, *_ = parts.cut([FilePatch(["a"], f"diff --git a\n@@ -1 +7,9 @@\n{lines}".encode())])
    title, heading, *rest = second.diff.decode().split("\n")
    number = next(line for line in rest if line.startswith("+")).split()[1]
    assert (title, heading) == ("diff --git a", f"@@ continued at line {number} @@")


@pytest.fixture
def large(work, monkeypatch):
    """A branch of three parts, with a rename, a change of type and a defect in the middle."""
    monkeypatch.setattr(limits, "PART", 10_000)
    work.on_trunk("seq 50 >old; echo text >kind")
    work, prompts = with_fake_reviewer(work)
    work.session(
        "git mv old 'a new'; ln -sf README kind; for f in p q r; do seq 1500 >$f; done;"
        "echo 'BUG in q' >>q; git add -A; git commit -qm Large"
    )
    return work, prompts


@pytest.mark.parametrize("place", ["q", "", "a/caller"])
def test_a_contest_runs_only_the_part_that_has_the_finding(large, place):
    work, prompts = large
    report = work.using(PLACE=place).nicely("review --json", code=1).json
    assert (report["parts"], len(prompts()), report["cost"]["usd"]) == (3, 3, 3)
    listed = sorted(review.circumstances.part for review in work.receipts(kind="review"))
    assert listed == [["README", "a new", "kind", "old", "p"], ["q"], ["r"]]
    work.nicely(f"contest {report['findings'][0]['id']} -m Wrong")
    assert "optional" not in work.nicely("review").stdout
    assert ["part 2 of 3" in prompt for prompt in prompts()] == [True]
    work.nicely("push -- origin HEAD:main")
    assert len(work.nicely("audit --json", code=1).json["rounds"][0]["reviewers"]) == 3


def test_after_a_fix_only_what_is_new_is_shown(large):
    work, prompts = large
    work.nicely("review", code=1)
    work.session("seq 1500 >q; git commit -qam Fix")
    prompts()
    work.nicely("review")
    (prompt,) = prompts()
    assert "-BUG in q" in prompt and "+1000" not in prompt


def test_a_budget_is_for_all_the_parts_and_the_next_review_goes_on_from_there(large):
    work, prompts = large
    assert "2 of the review's 3 parts" in work.nicely("review --budget-usd 2", code=3).stdout
    assert len(prompts()) == 2
    assert len(work.nicely("review --json", code=1).json["findings"]) == len(prompts()) == 1


def test_many_parts_must_be_agreed_to_and_too_many_are_refused(large, monkeypatch):
    work, prompts = large
    monkeypatch.setattr(limits, "PARTS_UNASKED", 2)
    assert "3 sessions of claude" in work.nicely("review", code=2).stderr
    monkeypatch.setattr(limits, "REVIEW_PARTS", 2)
    assert "at most 20 kB" in work.nicely("review --yes", code=3).stderr
    assert prompts() == []
