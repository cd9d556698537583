import subprocess
import sys

import pytest

from nicely import forges
from nicely.system import home
from nicely.system.errors import Unavailable


def configure(text):
    home.write(home.path("config.toml"), text.encode())


def found(url):
    location = forges.locate(url)
    return location and (location.kind, location.api_url, f"{location.host}/{location.path}")


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/o/n",
        "https://me:p%40ss@GitHub.com:443/o/n.git/",
        "git@github.com:o/n.git",
        "github.com:/o/n",
        "ssh://git@ssh.github.com:443/o/n.git",
    ],
)
def test_every_spelling_is_the_same_repository(url):
    assert found(url) == ("github", "https://api.github.com", "github.com/o/n")


def test_well_known_hosts():
    assert found("git@gitlab.com:g/sub/n.git") == (
        "gitlab",
        "https://gitlab.com/api/v4",
        "gitlab.com/g/sub/n",
    )
    assert found("https://codeberg.org/o/n")[:2] == ("gitea", "https://codeberg.org/api/v1")
    assert found("me@acme.ghe.com:o/n") == (
        "github",
        "https://api.acme.ghe.com",
        "acme.ghe.com/o/n",
    )


@pytest.mark.parametrize(
    "url",
    [
        "/srv/git/n.git",
        "./github.com:o/n",
        "file:///srv/o/n",
        "git@git.example:o/n",
        "https://github.com.example/o/n",
        "https://github.com@git.example/o/n",
        "https://[broken/o/n",
        "",
    ],
)
def test_anything_else_is_plain_git(url):
    assert found(url) is None


def test_a_configured_host_keeps_its_port_and_sub_path():
    configure('\ufeff[hosts."Git.Example"]\nforge = "forgejo"\n')
    assert found("https://git.example:3000/code/o/n.git") == (
        "gitea",
        "https://git.example:3000/code/api/v1",
        "git.example/o/n",
    )
    assert found("ssh://git@git.example:2222/o/n")[1:] == (
        "https://git.example/api/v1",
        "git.example/o/n",
    )


def test_gitlab_under_a_sub_path_and_an_ssh_alias():
    table = 'forge = "gitlab"\napi_url = "https://git.example/lab/api/v4/"\n'
    configure(f'[hosts."git.example"]\n{table}[hosts.work]\n{table}')
    expected = ("gitlab", "https://git.example/lab/api/v4", "git.example/g/sub/n")
    assert found("https://git.example/lab/g/sub/n.git") == found("work:g/sub/n") == expected


@pytest.mark.parametrize(
    "text",
    [
        "[hosts",
        "hosts = 1",
        '[hosts.git.example]\nforge = "gitea"',
        '[hosts."git.example"]\nforge = "svn"',
        '[hosts."git.example"]\nforge = "gitea"\napi_url = 1',
        '[hosts."git.example"]\nforge = "gitea"\napi_url = "https://me:hunter2@git.example"',
    ],
)
def test_a_bad_config_is_an_error(text):
    configure(text)
    with pytest.raises(Unavailable) as caught:
        found("https://git.example/o/n")
    assert caught.value.code == "forge-config"
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(("kind", "root"), [("github", "/api/v3"), ("gitea", "/api/v1")])
def test_ci_speaks_only_for_its_own_host(monkeypatch, kind, root):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example")
    monkeypatch.setenv("GITHUB_API_URL", f"https://git.example{root}")
    assert found("git@git.example:o/n") == (kind, f"https://git.example{root}", "git.example/o/n")
    assert found("git@other.example:o/n") is None
    assert found("git@github.com:o/n")[1] == "https://api.github.com"


def test_a_local_remote_takes_its_name_from_ci_or_its_path(monkeypatch):
    monkeypatch.setenv("NICELY_FORGE", "gitlab")
    with pytest.raises(Unavailable, match="NICELY_API_URL"):
        found("/srv/o/n.git")
    monkeypatch.setenv("NICELY_API_URL", "http://127.0.0.1:1/api/v4")
    assert found("/srv/o/n.git")[2] == "127.0.0.1/o/n"
    monkeypatch.setenv("CI_PROJECT_PATH", "g/sub/n")
    assert found("/srv/o/n.git")[2] == "127.0.0.1/g/sub/n"


@pytest.mark.parametrize("url", ["https://github.com/n", "https://gitlab.com/g/../n"])
def test_a_path_must_name_a_repository(url):
    with pytest.raises(Unavailable, match="OWNER/NAME"):
        found(url)


def test_plain_http_needs_loopback_or_the_users_word(monkeypatch):
    monkeypatch.setenv("NICELY_FORGE", "gitea")
    monkeypatch.setenv("NICELY_TOKEN", "made-up-token")
    assert forges.git_environment(forges.locate("http://localhost:3000/o/n"))
    for use in (forges.connect, forges.git_environment):
        with pytest.raises(Unavailable, match="plain HTTP") as caught:
            use(forges.locate("http://git.example/o/n"))
    monkeypatch.setenv(*caught.value.fix.removeprefix("export ").split("="))
    assert forges.git_environment(forges.locate("http://git.example/o/n"))


def test_locating_imports_no_http_client():
    code = (
        "import sys; from nicely.forges import ci, locate; locate('github.com:o/n');"
        "print({'httpx', 'pygit2', 'tomlkit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
