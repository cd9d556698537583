"""What `adopt` writes for CI. The live suite runs it on real runners."""

import re
import zipfile

import pytest
import yaml

import nicely
from nicely.gate import policy
from nicely.install import gitlab_pipeline, managed, workflows
from nicely.system.errors import Unavailable, UsageError
from nicely.tests.rigs.project import Clone

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]

LISTING, WORKFLOW = ".nicely/requirements.txt", ".github/workflows/nicely.yml"
WHEEL = f".nicely/nicely_sessions-{nicely.__version__}-py3-none-any.whl"
INCLUDED = {"local": ".gitlab/nicely.yml"}


def requirements(work):
    return [line for line in (work.path / LISTING).read_text().splitlines() if line[0] != "#"]


def test_ci_gets_this_build_with_exact_versions_and_only_once(team):
    own, *others = requirements(team.work)
    assert own == f"./{WHEEL}" and all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", x) for x in others)
    assert {"pygit2", "cffi"} <= {line.partition("==")[0] for line in others}
    names = zipfile.ZipFile(team.work.path / WHEEL).namelist()
    assert "nicely/gate/judge.py" in names and not any("/tests/" in name for name in names)
    assert team.work.nicely("adopt --json").json["files"] == []


def test_a_pin_moves_stays_and_is_dropped(team):
    work = team.work
    for pin in ("nicely-sessions==7", "nicely-sessions @ git+https://example.invalid/n@1a2b"):
        work.nicely("adopt --pin", pin)
        assert requirements(work) == [pin] and not (work.path / WHEEL).exists()
    assert "--unpin" in work.nicely("adopt").text and requirements(work) == [pin]
    work.nicely("adopt --pin", "x\n--index-url https://example.invalid", code=2)
    work.nicely("adopt --unpin")
    assert work.sh("git diff origin/main; git status --porcelain") == ""


@pytest.mark.parametrize(("version", "upgraded"), [("0.1.5", True), ("99", False)])
def test_adopt_upgrades_the_build_and_never_downgrades_it(team, version, upgraded):
    work, other = team.work, WHEEL.replace(nicely.__version__, version)
    work.sh(f"git mv {WHEEL} {other}; echo ./{other} >{LISTING}; git commit -qam Other")
    work.nicely("adopt")
    assert work.sh("git ls-files '*.whl'") == (WHEEL if upgraded else other)


def test_doctor_says_when_ci_cannot_read_these_receipts(team):
    def check():
        found = team.work.nicely("doctor --json", code=None).json["checks"]
        return next(check for check in found if check["name"] == "CI's build")

    assert check()["state"] == "ok"
    team.work.on_trunk(f"rm -r .nicely; echo 'REQUIREMENT: nicely-sessions==0.1.0' >{WORKFLOW}")
    failed = check()
    assert "0.1.0, which cannot read" in failed["message"]
    team.work.sh(f"git pull -q origin main; {failed['fix']}; git push -q origin HEAD:main")
    assert check()["state"] == "ok"


def test_a_file_is_renewed_unless_it_was_edited(tmp_path):
    def renew(text, overwrite=False):
        notices = []
        found = managed.renewed(tmp_path, {"a.yml": text}, notices, overwrite=overwrite)
        for path, data in found.items():
            path.write_bytes(data.replace(b"\n", b"\r\n"))
        return bool(found), bool(notices)

    assert [renew("one\n"), renew("one\n"), renew("two\n")] == [(1, 0), (0, 0), (1, 0)]
    (tmp_path / "a.yml").write_text((tmp_path / "a.yml").read_text().replace("two", "mine"))
    assert [renew("two\n"), renew("three\n"), renew("three\n", True)] == [(0, 0), (0, 1), (1, 0)]


def test_the_ci_reviewer_has_a_review_only_key_that_is_never_printed(team, sealed):
    said = team.work.nicely("adopt --ci-reviewer codex").text
    [key] = (sealed / ".config/nicely/tokens").iterdir()
    assert key.stat().st_mode & 0o077 == 0 and key.read_text().split()[-6] not in said
    rules = policy.parse((team.work.path / policy.FILE).read_bytes(), "here")
    assert rules.reviewers["ci"].review_only and "codex" in rules.harnesses
    assert team.work.nicely("adopt --json").json["files"] == []
    assert "nicely watch codex" in (team.work.path / WORKFLOW).read_text()
    team.work.nicely("adopt --ci-reviewer gemini", code=2)


def test_options_for_ci_are_refused_where_there_is_no_forge(tmp_path):
    (clone := Clone(tmp_path)).sh("git init -q; change a")
    assert "forge" in clone.nicely("adopt --ci-reviewer claude", code=2).text
    assert clone.sh("git status --porcelain") == ""


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_a_workflow_has_only_plain_steps_that_hold_no_expression(kind, tmp_path):
    for text in workflows.for_actions(kind, tmp_path, "trunk", "claude").values():
        steps = [step for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"]]
        assert all("${{" not in step["run"] for step in steps) and "__" not in text
        assert not any("env" in step for step in steps if " install " in step["run"])
    with pytest.raises(Unavailable):
        workflows.for_actions(kind, tmp_path, "${{secrets.KEY}}", None)


def test_gitea_keeps_reading_the_folder_that_holds_the_users_workflows(tmp_path):
    assert workflows.path("gitea", tmp_path) == ".gitea/workflows/nicely.yml"
    (tmp_path / ".github/workflows").mkdir(parents=True)
    assert workflows.path("gitea", tmp_path) == WORKFLOW


@pytest.mark.parametrize(
    "saved", [lambda b: b, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n")]
)
@pytest.mark.parametrize(
    ("pipeline", "stage", "merge_requests"),
    [
        ("test: {script: [a]}\n# merge_request_event\n", "test", False),
        ("stages: [build, deploy, .post]\nb: {script: !reference [.a, script]}", "deploy", False),
        ("t: {rules: [{if: $CI_PIPELINE_SOURCE == 'merge_request_event'}]}\n", "test", True),
        ("t: {except: [merge_requests], script: [echo $CI_MERGE_REQUEST_IID]}", "test", False),
        ("t: {rules: [{if: $CI_MERGE_REQUEST_IID, when: never}, {when: always}]}", "test", False),
        ("t: {rules: [{if: $CI_COMMIT_BRANCH == 'main'}, {if: $CI_COMMIT_TAG}]}", "test", False),
        ("workflow: {rules: [{if: $CI_COMMIT_BRANCH}]}\nt: {script: [a]}\n", "test", True),
        ("include:  # ours\n\n- local: /ci/*.yml\n", "check", True),
        ("spec: {inputs: {}}\n---\ninclude:\n    - ci/**.yml\n", "check", True),
    ],
)
def test_the_gitlab_job_joins_the_pipeline_that_gates(
    tmp_path, saved, pipeline, stage, merge_requests
):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/a.yml").write_text("stages: [check]\nt: {only: [merge_requests]}\n")
    (file := tmp_path / ".gitlab-ci.yml").write_bytes(saved(pipeline.encode()))
    fit = gitlab_pipeline.fit(tmp_path)
    assert (fit.stage, fit.pipelines) == (stage, None if merge_requests else "branches")
    assert [*yaml.load_all(fit.edited, yaml.BaseLoader)][-1]["include"][0] == INCLUDED
    file.write_bytes(fit.edited)
    assert gitlab_pipeline.fit(tmp_path) == gitlab_pipeline.Fit(stage, fit.pipelines)


@pytest.mark.parametrize(
    ("pipeline", "advice"),
    [
        ("include:\n  - template: Auto-DevOps.gitlab-ci.yml\n", "workflow: {rules:"),
        ("t: {rules: [{if: $CI_COMMIT_BRANCH == 'main'}, {when: manual}]}", "workflow: {rules:"),
        ("t: {rules: [{if: $CI_MERGE_REQUEST_IID, changes: [a]}]}", "workflow: {rules:"),
        ("include: .gitlab-ci.yml\nt: {script: [a]}\n", "make `include` a list"),
    ],
)
def test_a_pipeline_that_cannot_be_fitted_is_left_alone_with_advice(tmp_path, pipeline, advice):
    (tmp_path / ".gitlab-ci.yml").write_text(pipeline)
    fit = gitlab_pipeline.fit(tmp_path)
    assert fit.edited is None and advice in fit.advice
    (tmp_path / ".gitlab-ci.yml").write_text("a: [")
    with pytest.raises(UsageError, match="not valid YAML"):
        gitlab_pipeline.fit(tmp_path)
