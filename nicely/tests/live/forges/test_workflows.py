import subprocess

import pytest

from nicely.install.workflows import workflow
from nicely.tests.rigs import github_schema
from nicely.tests.rigs.forge_world import TOOLS


@pytest.mark.parametrize("kind", ["github", "gitea"])
@pytest.mark.parametrize(
    "requirement",
    ["nicely-sessions==0.1.0", "nicely-sessions @ git+https://example.invalid/n@1a2b"],
)
def test_the_workflow_passes_actionlint(kind, requirement, tmp_path):
    _, text = workflow(kind, requirement, ["main", "release/*", "v[12].?", "c++"], tmp_path)
    command = [TOOLS / "conda/bin/actionlint", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("kind", "expected"), [("github", '"release/**"'), ("gitlab", r"=~ /^release\\/.*$/")]
)
def test_the_workflow_runs_for_every_release_branch_that_a_pattern_lists(kind, expected, tmp_path):
    assert expected in workflow(kind, "nicely-sessions==0.1.0", ["main", "release/*"], tmp_path)[1]


@pytest.mark.parametrize(
    "body", [{"state": "failed"}, {"state": "success", "name": "x"}, {"context": "x"}]
)
def test_the_schema_check_refuses_what_github_would_not_understand(body):
    with pytest.raises(Exception, match=r"not one of|no object with|missing"):
        github_schema.check_request("POST", "/repos/o/r/statuses/abc", {}, body)
