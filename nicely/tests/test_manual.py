"""The manual agrees with the product. Examples that start a harness run in the live suite."""

import re

import pytest

from nicely.gate import policy
from nicely.system import limits
from nicely.tests.rigs import transcript
from nicely.tests.rigs.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return " ".join((ROOT / name).read_text().split())


@pytest.mark.parametrize(
    "page", ["docs/contract.md", "docs/policy.md", "docs/waivers.md", "docs/audit.md"]
)
def test_examples(work, page, openssh):
    work.session("change one.txt")
    transcript.run(transcript.examples(page), work.path)


def test_the_sample_policy_is_valid_and_every_key_is_described():
    page = (ROOT / "docs/policy.md").read_text()
    assert policy.parse(re.search(r"```toml\n(.*?)```", page, re.S)[1].encode(), "here").rubrics
    assert [name for name in policy.Policy.model_fields if name not in page] == []


def test_the_rule_index_lists_exactly_the_rules():
    source = "".join(file.read_text() for file in (ROOT / "nicely").glob("[gc][ah]*/*.py"))
    raised = set(re.findall(r'(?:Problem|Flaw)\(\s*"([a-z-]+)"', source))
    assert (
        set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/rules.md").read_text(), re.M)) == raised
    )


def test_the_stated_limits_are_the_real_ones():
    stated = text("docs/contract.md").partition("## Limits")[2]
    values = [
        value
        for name, value in vars(limits).items()
        if name.isupper() and name not in ("KIB", "MIB")
    ]
    assert [v for v in values if limits.show(v) not in stated and f"{v:,} " not in stated] == []


@pytest.mark.parametrize(
    "name", ["docs/contract.md", "docs/rules.md", "nicely/install/templates/SKILL.md", "README.md"]
)
def test_the_claim_and_its_limits_are_stated(name):
    assert "a different recorded session" in text(name)
    assert "not prove independent reasoning, a different human or a different model" in text(name)


def test_each_invariant_names_a_test_that_exists():
    tests = "".join(
        file.read_text() for file in (ROOT / "nicely/tests").glob("test_*invariants.py")
    )
    named = re.findall(r"`(test_\w+)`", text("docs/invariants.md"))
    assert len(named) == 10 and [name for name in named if f"def {name}(" not in tests] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
