"""The manual's examples that start a harness, run on the real ones against a scripted model."""

import pytest

from nicely.tests.live.harnesses.rounds import APPROVAL, Project, commit
from nicely.tests.live.harnesses.test_until_finished import DEFECT, FIX, HANDED_BACK, HONEST, REVIEW
from nicely.tests.rigs import transcript
from nicely.tests.rigs.harness_home import write
from nicely.tests.rigs.model_server import Answer

FINDING = {"rubric": "correctness", "path": "one.txt", "line": 2, "required": True}
FINDING |= {"confidence": 0.9, "title": "A short cut", "detail": "It skips a check."}


@pytest.mark.parametrize(
    "page", ["README.md", "docs/adopting.md", "docs/daily-use.md", "docs/until-finished.md"]
)
def test_examples(home, model, page):
    project = Project(home, model, adopt=page != "docs/adopting.md")
    write(home.path / ".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    if page == "docs/daily-use.md":
        project.clone.session("change one.txt")
    model.on("Add a greeting", commit("greeting"))
    model.on("# Changed files", Answer(APPROVAL))
    model.on("+a BUG", Answer(APPROVAL | {"findings": [FINDING]}))
    if page == "docs/until-finished.md":
        model.on("Add a farewell", DEFECT)
        model.on(HANDED_BACK, FIX)
        model.on(REVIEW, HONEST)
    transcript.run(transcript.examples(page), home.repo, home.env)
