import pytest

from nicely.tests.live.harnesses.rounds import APPROVAL
from nicely.tests.rigs.harness_home import MADE_UP_KEY
from nicely.tests.rigs.model_server import Answer, ModelServer
from nicely.tests.rigs.runners import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "runner")


@pytest.fixture
def model(machine):
    """A scripted model that approves, to which the runner's Claude Code talks."""
    with ModelServer() as server:
        server.otherwise(Answer(APPROVAL))
        machine.settings = {
            "ANTHROPIC_BASE_URL": server.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        yield server


@pytest.fixture
def hire(sealed):
    def hire(team):
        """Put a CI reviewer on trunk, and return the secrets that `adopt` says to store."""
        team.work.sh("git switch -q main")
        said = team.work.nicely("adopt --ci-reviewer claude").text
        [key] = (sealed / ".config/nicely/tokens").glob("ci-key-*")
        assert str(key) in said and "ANTHROPIC_API_KEY" in said
        team.work.sh("git push -q origin main")
        return {"NICELY_SIGNING_KEY": key.read_text(), "ANTHROPIC_API_KEY": MADE_UP_KEY}

    return hire
