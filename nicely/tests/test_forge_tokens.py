import os
import subprocess

import pytest

from nicely import forges
from nicely.forges import credentials
from nicely.forges.location import Location
from nicely.system import home, secrets
from nicely.system.errors import Unavailable
from nicely.tests.rigs import forges as rigs
from nicely.tests.rigs.forge_world import git_env

HUB = Location("github", "https://api.github.com", "github.com", "o/n")
ENTERPRISE = Location("github", "https://hub.example/api/v3", "hub.example", "o/n")
LAB = Location("gitlab", "https://gitlab.com/api/v4", "gitlab.com", "o/n")
OWN_LAB = Location("gitlab", "https://lab.example/api/v4", "lab.example", "o/n")
TEA = Location("gitea", "https://tea.example:3000/api/v1", "tea.example", "o/n")
GITEA_ACTIONS = {"GITHUB_SERVER_URL": TEA.web_url, "GITHUB_API_URL": TEA.api_url}
ENTERPRISE_ACTIONS = {"GITHUB_SERVER_URL": ENTERPRISE.web_url, "GITHUB_API_URL": ENTERPRISE.api_url}


@pytest.fixture(autouse=True)
def gh(tmp_path, monkeypatch):
    """Like the real one, it prefers a variable to its stored login."""
    script = tmp_path / "bin" / "gh"
    script.parent.mkdir(exist_ok=True)
    script.write_text(
        '#!/bin/sh\nprintenv GH_ENTERPRISE_TOKEN || printenv GH_TOKEN || cat "$0.$4"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
    return script


@pytest.mark.parametrize(
    ("name", "context", "receiver"),
    [
        ("GH_TOKEN", {}, HUB),
        ("GITHUB_TOKEN", {}, HUB),
        ("GITHUB_TOKEN", GITEA_ACTIONS, TEA),
        ("GITHUB_TOKEN", ENTERPRISE_ACTIONS, ENTERPRISE),
        ("GH_ENTERPRISE_TOKEN", {}, None),
        ("GH_ENTERPRISE_TOKEN", {"GH_HOST": "hub.example"}, ENTERPRISE),
        ("GITLAB_TOKEN", {}, LAB),
        ("GITLAB_TOKEN", {"GITLAB_HOST": "https://lab.example"}, OWN_LAB),
        ("GITLAB_TOKEN", {"CI_API_V4_URL": OWN_LAB.api_url}, OWN_LAB),
        ("CI_JOB_TOKEN", {"CI_API_V4_URL": OWN_LAB.api_url}, None),
        ("GITEA_TOKEN", {}, None),
        ("GITEA_TOKEN", {"GITEA_HOST": "tea.example:3000"}, TEA),
    ],
)
def test_a_variable_serves_only_the_host_it_is_meant_for(monkeypatch, name, context, receiver):
    for variable, value in {**context, name: "made-up-token"}.items():
        monkeypatch.setenv(variable, value)
    served = [at for at in (HUB, ENTERPRISE, LAB, OWN_LAB, TEA) if credentials.token(at)]
    assert served == ([receiver] if receiver else [])


def test_the_order_of_sources(gh, monkeypatch):
    with pytest.raises(Unavailable) as caught:
        forges.connect(HUB)
    assert caught.value.fix == "nicely auth login"
    assert forges.git_environment(HUB) == {}

    gh.with_name("gh.github.com").write_text("token-from-gh\n")
    assert (credentials.token_source(HUB), credentials.token(HUB)) == (
        "gh auth token",
        "token-from-gh",
    )
    assert secrets.redact("token-from-gh") == secrets.REDACTED
    credentials.login("github.com", "github", None, "stored-token\n")
    assert credentials.token(HUB) == "stored-token"
    for name in ("GITHUB_TOKEN", "GH_TOKEN", "NICELY_TOKEN"):
        monkeypatch.setenv(name, "made-up-token")
        assert credentials.token_source(HUB) == name


def test_another_api_url_does_not_get_the_remotes_token(monkeypatch):
    credentials.login("github.com", "github", None, "stored-token")
    monkeypatch.setenv("GH_TOKEN", "made-up-token")
    monkeypatch.setenv("NICELY_API_URL", ENTERPRISE.api_url)
    assert credentials.token(forges.locate("git@github.com:o/n")) is None


def test_login_keeps_the_users_config_and_logout_forgets_the_token():
    home.write(home.path("config.toml"), b"# mine\n[review]\nmodel = 'm'\n")
    credentials.login("work", "gitea", TEA.api_url, "stored-token")
    credentials.login("work", "gitea", None, "newer-token")
    location = forges.locate("work:o/n")
    assert credentials.token(location) == "newer-token"
    assert os.stat(credentials.token_source(location)).st_mode & 0o777 == 0o600
    config = home.path("config.toml").read_text()
    assert config.startswith("# mine\n[review]\nmodel = 'm'\n")
    assert "token" not in config

    assert [credentials.logout("work"), credentials.logout("work")] == [True, False]
    assert credentials.token(forges.locate("work:o/n")) is None


@pytest.mark.parametrize(
    ("host", "token"),
    [("../signing_key", "fine-token"), ("github.com", "two\nlines"), ("github.com", "")],
)
def test_a_bad_login_stores_nothing(host, token):
    with pytest.raises(Unavailable):
        credentials.login(host, "github", None, token)
    assert not home.path(secrets.TOKENS_FOLDER).exists()


def test_git_is_given_the_token_for_that_origin_alone(monkeypatch):
    monkeypatch.setenv("NICELY_TOKEN", "made-up-$token")
    env = git_env() | forges.git_environment(TEA)

    def offered(url):
        command = ["git", "credential", "fill"]
        done = subprocess.run(
            command, input=f"url={url}\n", env=env, capture_output=True, text=True
        )
        return "password=made-up-$token\n" in done.stdout

    assert offered("https://tea.example:3000/fork/n.git")
    others = ("https://tea.example/o/n", "http://tea.example:3000/o/n", "https://x.example:3000/o")
    assert not any(map(offered, others))


@pytest.mark.parametrize("kind", rigs.STAND_INS)
def test_a_stored_login_reaches_the_forge(kind):
    with rigs.start(kind) as world:
        alice = world.user("alice")
        repo = world.repository(alice)
        head = repo.commit("main", {"a": "1"})
        credentials.login(world.url, kind, world.api_url, alice.token)
        forge = forges.connect(forges.locate(repo.url))
        assert forge.whoami().identity == alice.identity
        assert forge.status(head, "nicely/signoff") is None
        rigs.disconnect(forge)
