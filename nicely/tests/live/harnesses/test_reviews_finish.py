"""Large reviews and outages, on the real harnesses with a scripted model."""

import json
import re

import pytest

from nicely.tests.live.harnesses.rounds import APPROVAL
from nicely.tests.rigs.harness_home import write
from nicely.tests.rigs.model_server import Answer, Fail, Say, Shell

REVIEW = "You are the reviewer"


def written(project, files, lines):
    """Commit that many files. Return their lines, of which the very last is a defect."""
    texts = {
        f"src/f{file:03}.py": [
            f"value_{file}_{n} = compute({n}, '{'x' * 30}')" for n in range(lines)
        ]
        for file in range(files)
    }
    texts[max(texts)][-1] += " # BUG"
    for path, text in texts.items():
        write(project.home.repo / path, "\n".join([*text, ""]))
    project.clone.session("git add -A; git commit -qm Large")
    return [line for text in texts.values() for line in text]


def test_every_line_of_3_mb_is_in_some_prompt_and_a_defect_in_the_last_file_blocks(project):
    lines = written(project, 200, 250)
    found = {"rubric": "correctness", "path": "src/f199.py", "line": 250, "required": True}
    found |= {"confidence": 0.9, "title": "Marked", "detail": ""}
    project.model.on(
        REVIEW, lambda said: Answer(APPROVAL | {"findings": [found] * ("# BUG" in said)})
    )

    refused = project.run("nicely review claude", code=2).stderr
    assert re.search(r"3\.\d MB of diff, 2\d parts", refused) and project.model.heard == []
    report = project.report("nicely review claude --yes", 1)

    shown = set(re.findall(r"\\n\+(value_[^\\]*)", "".join(project.model.heard)))
    assert shown == set(lines)
    assert [finding["title"] for finding in report["findings"]] == ["Marked"]
    assert len({r.session for r in project.clone.receipts(kind="review")}) == report["parts"] > 19
    assert [p["rule"] for p in project.report("nicely finish", 1)["problems"]] == ["finding-open"]


def test_only_the_part_that_failed_is_run_again(project):
    written(project, 3, 2000)
    project.model.on(REVIEW, lambda said: Fail(400) if "part 3 of 3" in said else Answer(APPROVAL))
    assert "2 of the review's 3 parts" in project.run("nicely review codex", code=3).stdout
    project.run("nicely finish", code=1)
    project.model.on(REVIEW, Answer(APPROVAL))
    project.model.heard.clear()
    assert "3 parts, 1 of them to run" in project.run("nicely review codex").stderr
    assert [re.search(r"part (\d) of 3", said)[1] for said in project.model.heard] == ["3"]
    project.run("nicely finish")


@pytest.mark.parametrize("named", [False, True])
def test_an_outage_falls_back_to_the_next_harness_unless_one_was_named(project, named):
    project.author("claude", Shell("echo a >a; git add a; git commit -qm 'Add a' -m 'The intent.'"))
    is_codex = "Read files with commands"
    project.model.on(REVIEW, lambda said: Fail(429) if is_codex in said else Answer(APPROVAL))
    if named:
        assert "nicely review copilot" in project.run("nicely review codex", code=3).stdout
    else:
        assert "Going on with copilot" in project.run("nicely review --note", "A note.").stderr
        assert project.report("nicely finish")["reviewer"]["harness"] == "copilot"
        assert "The intent." in project.model.heard[-1] and "A note." in project.model.heard[-1]


def test_a_login_that_an_agent_hides_from_its_commands_is_named(project):
    project.clone.session("echo a >a; git add a; git commit -qm 'Add a'")
    oauth = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "made-up-oauth-token"}
    review = f"PATH={project.home.env['PATH']} nicely review claude --json >../said"
    args = ["-p", project.model.script(Shell(review)), "--allowedTools=Bash"]
    project.run("claude", *args, env=oauth)
    said = json.loads((project.home.root / "said").read_text())
    assert "hides CLAUDE_CODE_OAUTH_TOKEN" in said["reasons"][0]
    project.run("nicely review claude", env=oauth)


def test_a_forge_token_that_is_copilots_only_login_is_named(project):
    project.clone.session("echo a >a; git add a; git commit -qm 'Add a'")
    project.model.on(REVIEW, Fail(401))
    said = project.run("nicely review copilot", code=3, env={"GH_TOKEN": "made-up-forge-token"})
    assert "COPILOT_GITHUB_TOKEN" in said.stdout and "copilot login" in said.stdout


def test_inside_codexs_sandbox_the_error_names_the_cause_and_a_way(project):
    project.clone.session("echo a >a; git add a; git commit -qm 'Add a'")
    project.clone.sh(f"git remote set-url origin {project.model.url}/remote.git")
    review = Shell(f"PATH={project.home.env['PATH']} nicely review 2>said")
    project.run("codex exec --sandbox=workspace-write", project.model.script(review, Say("Done.")))
    said = (project.home.repo / "said").read_text()
    assert "sandbox has no network" in said and "--until-finished" in said
