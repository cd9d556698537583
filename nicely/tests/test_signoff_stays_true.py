"""A status follows its receipts, though signoff fetches only a few of them."""

import datetime
import ipaddress
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nicely.tests.rigs import forges
from nicely.tests.rigs.project import NOTES
from nicely.tests.rigs.team import Team

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]

EDIT = f"git notes --ref {NOTES}"
DROP_BLOCKER = f"""{EDIT} show topic | grep -v '"block"' >../note; {EDIT} add -f -F ../note topic"""


def others_publish(remote, times):
    note = f"{EDIT} add -m other $(echo $n-$$ | git hash-object -w --stdin)"
    dated = 'GIT_COMMITTER_DATE="$((1700000000 + n)) +0000"'  # git walks on through equal dates
    remote.sh(f"for n in $(seq {times}); do {dated} {note}; done")


def lengthen_trunk(work):
    empty = "commit refs/heads/main\ncommitter A <a@example.com> 1700000000 +0000\ndata 0\n"
    (work.path / "../script").write_text(f"{empty}from {work.sha('main')}\n{empty * 5000}")
    work.sh("git fast-import --quiet <../script; git push -q origin main; git merge -q main")


def test_a_fresh_signoff_leaves_the_clone_whole_and_old_receipts_unfetched(work):
    remote = work.at("../remote.git")
    work.nicely("sync")
    others_publish(remote, 40)
    work.session("change a")
    work.review()
    work.nicely("push")
    fresh = work.clone("fresh", "--no-local -b topic")
    fresh.nicely("signoff")
    assert fresh.sh("git rev-parse --is-shallow-repository") == "false"
    assert (
        "promisor" not in fresh.sh("git config --list") and fresh.sh("git fsck --no-dangling") == ""
    )
    [side] = (fresh.path / ".git/nicely/sparse").glob("*/notes")
    assert int(fresh.sh(f"git --git-dir={side} rev-list --count {NOTES}")) < 20


def test_on_a_long_history_it_does_not_even_fetch_the_folders_of_other_notes(work):
    lengthen_trunk(work)
    work.nicely("sync")
    others_publish(work.at("../remote.git"), 200)
    work.session("change a")
    work.review()
    work.nicely("push")
    fresh = work.clone("fresh", "--no-local -b topic")
    fresh.nicely("signoff")
    [side] = (fresh.path / ".git/nicely/sparse").glob("*/notes")
    kinds = fresh.sh(f"git --git-dir={side} cat-file --batch-all-objects --batch-check")
    assert 0 < kinds.count(" tree ") < 15


@pytest.mark.parametrize(
    ("setting", "long", "since"),
    [
        ("uploadpack.allowFilter true", False, 40),
        ("uploadpack.allowFilter false", False, 40),
        ("uploadpack.allowFilter true", True, 2),
        ("uploadpack.allowFilter true", True, 40),
        ("uploadpackfilter.tree.allow false", True, 2),
    ],
)
@pytest.mark.parametrize("signed_off_before", [False, True])
def test_a_blocker_that_was_removed_still_counts(work, setting, long, since, signed_off_before):
    remote = work.at("../remote.git")
    remote.sh(f"git config {setting}")
    if long:
        lengthen_trunk(work)
    work.session("change a")
    work.review()
    work.nicely("push")
    job = work.clone("job", "--no-local -b topic")
    if signed_off_before:
        job.nicely("signoff")
    work.review("--bare-block", "--again", code=1)
    work.nicely("sync")
    remote.sh(DROP_BLOCKER)
    others_publish(remote, since)
    assert "receipt-removed" in job.nicely("signoff --json", code=1).rules


def test_a_review_by_someone_who_never_saw_a_removed_blocker_does_not_pass(work):
    work.session("change a")
    work.review("--bare-block", code=1)
    work.nicely("push")
    (remote := work.at("../remote.git")).sh(DROP_BLOCKER)
    others_publish(remote, 40)
    teammate = work.clone("teammate", "--no-local -b topic")
    teammate.review(f"--log {work.path}/../asked", code=None)
    assert '"open": []' not in (work.path / "../asked").read_text()


def test_a_status_stays_red_when_its_receipts_are_force_pushed_away(team):
    number = team.propose(reviewed=True)
    before = team.receipt_set()
    team.ci().nicely(f"signoff --pr {number}")
    team.work.review("--bare-block", "--again", code=1)
    team.work.nicely("sync")
    team.work.at(team.repo.folder).sh(f"git update-ref {NOTES} {before}")
    for _ in range(2):
        assert "receipt-removed" in team.ci().nicely(f"signoff --pr {number} --json", code=1).rules
    assert team.states()[-1] == "failure"
    team.work.review()
    team.work.nicely("sync")
    assert team.states()[-1] == "success"


def test_open_refreshes_every_pull_request_though_one_fails(team):
    heads = []
    for name in "abc":
        team.propose(f"change {name}", name, reviewed=name != "b")
        heads.append(team.work.sha())
    team.world.fault("GET /pulls/1$", status=404)
    told = team.ci().nicely("signoff --open --json", code=3).json
    assert [pull["ok"] for pull in told["pulls"]] == [False, False, True]
    assert [team.states(head) for head in heads] == [[], ["failure"], ["success"]]


def test_open_leaves_a_success_that_stands_alone(team):
    team.propose(reviewed=True)
    head = team.work.sha()
    team.ci().nicely("signoff --open")
    team.propose("change b", "other", reviewed=True)
    team.ci().nicely("signoff --open")
    assert team.states(head) == team.states() == ["success"]


def test_a_second_pull_request_from_the_same_commit_does_not_outvote_a_contest(team):
    team.post(first := team.propose("change a.txt BUG"), code=1)
    team.post(first, "--approve", "--again")
    [contest] = re.findall(r"<!-- nicely:contest .* -->", team.records(first)[0]["body"])
    team.repo.comment(team.bob, first, f"{contest}\nLook again.")
    team.ci().nicely(f"signoff --pr {first}", code=1)
    team.work.sh("git push -q origin HEAD:twin")
    twin = team.repo.open_pull(team.bob, "twin")
    for asked in (f"--pr {twin}", f"--commit {team.work.sha()}"):
        assert "contest-open" in team.ci().nicely(f"signoff {asked} --json", code=1).rules
    assert team.states()[-1] == "failure"


def test_jobs_that_keep_no_state_do_not_pay_again_and_again(team):
    def job(reviewer=""):
        clone = team.clone()
        clone.nicely(f"watch shell --once -- reviewer --log {team.log} {reviewer}", code=None)
        clone.nicely("sync")
        return len(team.asked)

    number = team.propose()
    assert job() == 1
    team.repo.edit_description(number, "Other words")
    assert job() == 1
    team.propose("change b", "other")
    assert [job("--run false") for _ in range(3)] == [2, 3, 3]


def test_pushing_a_new_branch_under_hooks_says_nothing_of_statuses(team):
    team.work.nicely("hooks install")
    team.work.session("change a")
    assert "refresh" not in team.work.sh("git push -q origin topic 2>&1")


@pytest.mark.parametrize("kind", forges.STAND_INS)
def test_only_a_real_edit_of_a_record_counts_as_one(kind, tmp_path):
    with forges.start(kind) as world:
        team = Team(world, tmp_path)
        team.post(number := team.propose())
        [record] = team.records(number)
        team.repo.touch_comment(record["id"])
        assert team.reasons(number, code=0) == ""
        team.repo.edit_comment(team.alice, record["id"], record["body"])
        assert "edited" in team.reasons(number)


@pytest.mark.parametrize(
    ("job", "jobs"), [("success", ["success", "pending"]), ("running", ["running"])]
)
def test_on_gitlab_a_later_blocker_reaches_the_pipeline_that_gates(tmp_path, job, jobs):
    with forges.start("gitlab") as world:
        team = Team(world, tmp_path)
        pipeline = world.pipeline(team.repo, team.propose(reviewed=True), job)
        before = team.receipt_set()
        team.work.review("--bare-block", "--again", code=1)
        team.work.nicely("sync")
        [status] = team.repo.posted[team.work.sha()]
        assert (status["state"], status["pipeline_id"]) == ("failed", pipeline["id"])
        assert [each["status"] for each in pipeline["jobs"]] == jobs

        pipeline["jobs"][-1]["status"] = "failed"
        team.work.at(team.repo.folder).sh(f"git update-ref {NOTES} {before}")
        team.ci().nicely("signoff --open", code=1)
        assert team.states()[-1] == pipeline["jobs"][-1]["status"].replace("ed", "ure")


def test_the_forge_is_trusted_by_the_authorities_that_git_trusts(team, tmp_path):
    number = team.propose(reviewed=True)
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Ours")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (file := tmp_path / "ours.pem").write_bytes(
        draft.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    with team.world.over_tls(file) as url:
        work = team.work.using(NICELY_API_URL=f"{url}{team.world.api_root}")
        assert "certificate" in work.nicely(f"signoff --pr {number}", code=3).text.lower()
        work.sh(f"git config http.sslCAInfo {file}")
        work.nicely(f"signoff --pr {number}")
