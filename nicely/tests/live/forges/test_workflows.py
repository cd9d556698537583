import subprocess

import pytest

from nicely.install import workflows
from nicely.tests.rigs import github_schema
from nicely.tests.rigs.forge_world import TOOLS


@pytest.mark.parametrize("kind", ["github", "gitea"])
@pytest.mark.parametrize("reviewer", [None, "claude", "codex", "copilot"])
def test_the_workflow_passes_actionlint(kind, reviewer, tmp_path):
    for text in workflows.for_actions(kind, tmp_path, "c++", reviewer).values():
        command = [TOOLS / "conda/bin/actionlint", "-"]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "body", [{"state": "failed"}, {"state": "success", "name": "x"}, {"context": "x"}]
)
def test_the_schema_check_refuses_what_github_would_not_understand(body):
    with pytest.raises(Exception, match=r"not one of|no object with|missing"):
        github_schema.check_request("POST", "/repos/o/r/statuses/abc", {}, body)
