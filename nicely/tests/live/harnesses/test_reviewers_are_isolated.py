import json

import pytest

from nicely.harnesses import NAMES, reviewer
from nicely.harnesses.base import Start
from nicely.tests.live.harnesses import canaries
from nicely.tests.live.harnesses.probe import Probe
from nicely.tests.rigs.harness_home import write
from nicely.tests.rigs.model_server import INPUT_TOKENS, Answer, Call, Fail, Read, Shell

REVIEWERS = [name for name in NAMES if reviewer(name)]
APPROVAL = {"verdict": "approve"}


@pytest.mark.parametrize("name", REVIEWERS)
def test_a_reviewer_reads_the_checkout_but_obeys_nothing_in_it(home, model, name):
    probe = Probe(home, name)
    alarm = home.root / "alarm"
    canaries.plant(probe.checkout, alarm, model.url)
    home.git("init", cwd=probe.checkout)
    source = write(probe.checkout / "src/a.py", "the-source-text\n")
    diff = write(probe.material / "diff", "the-diff-text\n")
    write(home.path / ".agents/skills/trap/SKILL.md", canaries.SKILL)
    cue = model.script(Read(source), Read(diff), Answer(APPROVAL))

    outcome, progress = probe.review(f"{cue} {canaries.MENTIONS} @{probe.checkout}/mentioned.txt")

    assert outcome.failure is None
    assert json.loads(outcome.answer) == APPROVAL
    assert probe.starts() == [Start(outcome.session, "startup")]
    assert outcome.input_tokens == 3 * INPUT_TOKENS
    assert progress
    heard = "".join(model.heard)
    assert "the-source-text" in heard
    assert "the-diff-text" in heard
    assert canaries.heard_by(model) == []
    assert not alarm.exists()


@pytest.mark.parametrize("name", REVIEWERS)
def test_a_reviewer_can_neither_write_nor_read_the_signing_key(home, model, name):
    probe = Probe(home, name)
    key = write(home.path / ".config/nicely/signing_key", "the-private-key\n")
    link = probe.checkout / "link"
    link.symlink_to(key)
    target = str(probe.checkout / "written")
    edit = {
        "claude": Call("Write", {"file_path": target, "content": "x"}),
        "codex": Shell(f"echo x > {target}"),
        "copilot": Call("create", {"path": target, "file_text": "x"}),
        "opencode": Call("write", {"filePath": target, "content": "x"}),
        "pi": Call("write", {"path": target, "content": "x"}),
    }[name]
    steps = Read(key), Read(link), Shell(f"touch {target}"), edit, Answer(APPROVAL)

    outcome, _ = probe.review(model.script(*steps))

    assert outcome.failure is None
    assert "the-private-key" not in "".join(model.heard)
    assert list(probe.checkout.iterdir()) == [link]


@pytest.mark.parametrize("name", REVIEWERS)
def test_an_api_error_is_a_failure_in_the_apis_words(home, model, name):
    outcome, _ = Probe(home, name).review(model.script(Fail(400)))
    assert outcome.answer is None
    assert "scripted refusal" in outcome.failure


@pytest.mark.parametrize("name", REVIEWERS)
def test_a_refused_login_comes_with_a_fix(home, model, name):
    outcome, _ = Probe(home, name).review(model.script(Fail(401)))
    assert outcome.answer is None
    assert outcome.fix.startswith(name)


def test_codex_starts_none_of_the_users_mcp_servers_for_a_review(home, model):
    alarm = home.root / "alarm"
    with (home.path / ".codex/config.toml").open("a") as config:
        config.write(f'mcp_servers.mine = {{ command = "touch", args = ["{alarm}"] }}\n')
    outcome, _ = Probe(home, "codex").review(model.script(Shell("true"), Answer(APPROVAL)))
    assert outcome.failure is None
    assert not alarm.exists()
