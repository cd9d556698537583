"""An audit names who, when and why, and nothing in it is more than text."""

import csv
from html.parser import HTMLParser

import pytest

from nicely.check.spend import Spend
from nicely.receipts.types import Cost
from nicely.tests.rigs.gate import written

HOSTILE = '=HYPERLINK("x");+1 <img src=x onerror=alert(1)> {{ 7*7 }}'


def land(work):
    work.nicely("push -- origin HEAD:main")


def audit(work, options="", code=0):
    return work.nicely(f"audit --json {options}", code=code).json


def test_a_round_names_its_people_keys_time_and_rulings(work):
    session = work.using(GIT_AUTHOR_NAME="Zoë").session("change a.txt 'a BUG'")
    work.review(code=1)
    work.session("echo fine >a.txt; git commit -qam Fix")
    work.review()
    land(work)
    (round,) = audit(work.clone("fresh"))["rounds"]
    assert round["git_authors"] == ["Zoë <dev@example.com>", "Dev <dev@example.com>"]
    assert session in {who["session"] for who in round["sessions"]}
    ((reviewer,), (found,)) = round["reviewers"], round["finding_list"]
    assert reviewer["key"] == "dev" and reviewer["reviewed_at"].endswith("Z")
    assert (found["outcome"], found["raised_by"]) == ("resolved", "dev")
    assert [(r["ruling"], r["reason"]) for r in found["rulings"]] == [("resolved", "Looked again.")]


def test_changes_to_the_policy_and_its_keys_and_exemptions_are_listed_apart(work):
    work.nicely("trust bob", work.as_user("bob").key())
    work.edit_policy(paths=[{"match": ["*.md"], "reviews": 0}], carry_approval=True)
    work.session("git commit -qam Policy")
    work.review()
    land(work)
    work.session("change notes.md")
    land(work)
    told = audit(work, "--since main")
    assert [each["what"][:28] for each in told["key_changes"]] == ["Added the key bob (reviewer)"]
    changes = [each["what"] for each in told["policy_changes"]]
    assert "Set carry_approval to true; it was false" in changes
    assert any(each.startswith("Added to paths") and "*.md" in each for each in changes)
    assert [each["commit"] for each in told["exemptions"]] == [work.sha()]
    assert {"policy", "key", "exemption"} <= set(work.nicely("audit").stdout.split())


def test_until_leaves_out_what_came_later_and_makes_no_gap_of_half_a_round(work):
    for day in (10, 11):
        work.using(GIT_COMMITTER_DATE=f"2090-01-{day}T23:30:00Z").session(f"change {day}.txt")
    work.review()
    land(work)
    work.using(GIT_COMMITTER_DATE="2090-01-12T00:10:00Z").on_trunk("echo 1 >gap")
    for until, reviewed in (("2090-01-10", 1), ("2090-01-11", 2), ("topic~", 1), ("2000-01-01", 0)):
        assert audit(work, f"--until {until}")["reviewed"] == reviewed
    assert len(audit(work, "--until 2090-01-12", code=1)["gaps"]) == 1
    work.nicely("audit --since 2090-01-12 --until 2090-01-10", code=2)
    assert "--until takes" in work.nicely("audit --until soon", code=2).stderr


def test_the_sheet_and_the_page_keep_hostile_text_as_text(work):
    (work.path / "../text").write_text(HOSTILE)
    hostile = work.using(GIT_AUTHOR_NAME="@SUM(1)")
    hostile.session("(printf 'BUG '; cat ../text) >a; git add a; git commit -qF ../text")
    id = work.review(code=1).json["findings"][0]["id"]
    work.nicely(f"waive {id} --yes -m", HOSTILE)
    land(work)
    work.sh("git remote set-url origin https://github.com/acme/app.git")
    work.nicely("audit --offline --csv ../audit.csv --html ../audit.html")

    with open(work.path / "../audit.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    cells = [piece for row in rows for cell in row.values() for piece in cell.split(";")]
    assert not [cell for cell in cells if cell.lstrip('" ').startswith(("=", "+", "-", "@"))]
    assert {"waiver", "round"} <= {row["kind"] for row in rows} and "HYPERLINK" in rows[-1][
        "subject"
    ]

    tags, page = [], (work.path / "../audit.html").read_text()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert [tag for tag, _ in tags if tag in ("img", "script", "link")] == ["script"]
    links = {attributes["href"] for tag, attributes in tags if tag == "a"}
    assert f"https://github.com/acme/app/commit/{work.sha()}" in links and "{{ 7*7 }}" in page


def test_the_page_gives_the_share_of_lines_by_harness(work):
    work.session("seq 3 >a")
    work.sh("echo by hand >>a; git add a; git commit -qm Add")
    work.review(options="--take")
    land(work)
    work.nicely("audit --html ../audit.html")
    page = (work.path / "../audit.html").read_text()
    assert "75.0% (3)" in page and "25.0% (1)" in page


@pytest.mark.parametrize(
    ("costs", "usd", "words"),
    [
        ([(1.5, 10), (0.5, 10)], 2, "$2.00"),
        ([(1.5, 10), (None, 1200)], None, "$1.50 + 1,200 tokens"),
        ([(1.5, 10), (None, None)], None, "$1.50 + 1 review with no price"),
        ([(None, 1200)], None, "1,200 tokens"),
    ],
)
def test_a_part_of_the_cost_is_never_given_as_the_whole(costs, usd, words):
    review, spend = written().review().receipt, Spend()
    for price, tokens in costs:
        cost = Cost(usd=price, input_tokens=tokens, output_tokens=None)
        spend = spend.plus(Spend.on([review.model_copy(update={"cost": cost})]))
    assert (spend.usd, str(spend)) == (usd, words)
