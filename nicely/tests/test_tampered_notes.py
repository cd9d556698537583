"""No edit of the notes turns a denial into a pass, and each has a way back."""

import json

import pytest

from nicely.receipts import lines
from nicely.store import signing
from nicely.system import limits
from nicely.tests.rigs.prepared import prepared
from nicely.tests.rigs.project import NOTES

EDIT = f"git notes --ref {NOTES}"
REWRITE = f"{EDIT} show topic | %s >../note; {EDIT} add -f -F ../note topic"
DROP_BLOCKER = REWRITE % """grep -v '"block"'"""
TAMPERING = {
    "edit": REWRITE % """sed 's/"block"/"approve"/'""",
    "roll back": f"git update-ref {NOTES} {NOTES}~",
    "new history": f"git update-ref {NOTES} $(git commit-tree -m New {NOTES}~^{{tree}})",
    "merge away": f"git update-ref {NOTES} "
    f"$(git commit-tree -m Ours -p {NOTES}~ -p {NOTES} {NOTES}~^{{tree}})",
    "delete the ref": f"git update-ref -d {NOTES}",
    "point at a blob": f"git update-ref {NOTES} $(git rev-parse topic:a)",
}


@prepared
def blocked(work):
    """Approved, then blocked by a second review. Without that one line, the round would pass."""
    work.session("change a")
    work.nicely("push")
    work.review()
    work.nicely("push")
    work.review("--bare-block", "--again", code=1)
    work.nicely("push")


@prepared
def approved(work):
    work.session("change a")
    work.review()
    work.nicely("push")


def follow(clone, problem):
    clone.nicely(problem["fix"].removeprefix("nicely "))


def append(clone, data, ref=NOTES):
    (clone.path / "../more").write_bytes(data)
    edit = f"git notes --ref {ref}"
    blob = f"$( ({edit} show topic; cat ../more) | git hash-object -w --stdin)"
    clone.sh(f"{edit} add -f -C {blob} topic")


@pytest.mark.parametrize("how", TAMPERING)
def test_here_and_on_the_remote(blocked, how):
    note = set(blocked.note())
    witness = blocked.clone("witness", "-b topic")
    witness.finish(code=1)
    remote = blocked.at("../remote.git")
    for place in (blocked, remote):
        place.sh(TAMPERING[how])
    assert blocked.finish("--offline", code=1).rules & {"finding-open", "receipt-removed"}
    problems = witness.nicely("signoff --json", code=1).json["problems"]
    follow(witness, next(problem for problem in problems if problem["rule"] == "receipt-removed"))
    assert note <= set(remote.note("topic"))
    blocked.review()
    blocked.finish()


def test_a_deleted_note_is_restored_here_at_once_and_on_the_remote_by_a_sync(blocked):
    note = set(blocked.note())
    blocked.sh(f"{EDIT} remove")
    assert blocked.finish(code=1).rules == {"finding-open"} and set(blocked.note()) == note
    remote = blocked.at("../remote.git")
    remote.sh(f"{EDIT} remove topic")
    assert "receipt-removed" in blocked.finish(code=1).rules
    assert blocked.nicely("sync --json").json["restored"] == len(note)
    assert set(remote.note(blocked.sha())) == note


def test_a_fresh_clone_sees_a_removal_that_was_pushed_normally(blocked):
    blocked.sh(f"{DROP_BLOCKER}; git push -q origin {NOTES}")
    fresh = blocked.clone("fresh", "-b topic --depth 1")
    assert fresh.nicely("signoff --json", code=1).rules == {"receipt-removed"}


def test_a_replace_ref_cannot_hide_a_removal(blocked):
    blocked.sh(f"{DROP_BLOCKER}; git replace --graft {NOTES} {NOTES}~2")
    blocked.sh("git config core.useReplaceRefs true")
    assert blocked.finish(code=1).rules == {"finding-open"}


def test_a_shallow_fetch_of_the_notes_cannot_hide_a_removal(blocked):
    blocked.at("../remote.git").sh(DROP_BLOCKER)
    fresh = blocked.clone("fresh", "-b topic")
    fresh.sh(f"git fetch -q --depth 1 origin {NOTES}:{NOTES}")
    assert fresh.finish("--offline", code=3).json["error"]["code"] == "unreadable"
    assert fresh.finish(code=1).rules == {"finding-open", "receipt-removed"}


def test_what_a_clone_remembers_cannot_make_a_signoff_pass(blocked):
    blocked.sh(f"{DROP_BLOCKER}; git push -q origin {NOTES}")
    for ref in ("refs/nicely/held", "refs/nicely/remotes/origin/held"):
        blocked.sh(f"git update-ref {ref} {NOTES}")
    assert blocked.nicely("signoff --json", code=1).rules == {"receipt-removed"}


def test_a_warm_check_reads_only_new_history(approved, tmp_path):
    def walks():
        trace = tmp_path / "trace"
        trace.write_text("")
        approved.using(GIT_TRACE=trace).finish(code=None)
        return [line for line in trace.read_text().splitlines() if "--min-parents" in line]

    approved.finish()
    before = approved.sha(NOTES)
    assert walks() == []
    other = approved.clone("other", "-b topic")
    other.review(options="--again")
    other.nicely("sync")
    assert [f"^{before}" in walk for walk in walks()] == [True]


def test_a_damaged_line_denies_until_a_review_has_seen_it(approved):
    append(approved, b"\xff\0 not a receipt\n")
    (problem,) = approved.finish(code=1).json["problems"]
    assert (problem["rule"], problem["fix"]) == ("receipt-damaged", "nicely review shell")
    approved.review()
    approved.finish()


@pytest.mark.parametrize("excess", ["bytes", "lines", "copies"])
def test_an_oversized_note_is_trimmed_to_its_receipts(approved, excess):
    note, signer, many = set(approved.note()), signing.signer(), range(limits.NOTE_LINES)
    author = approved.receipts(kind="author")[0]
    copy = author.model_copy(update={"commit": "0" * 40, "replaces": ["1" * 40] * 45_000})
    filler = {
        "bytes": lambda: [b"x" * limits.NOTE],
        "lines": lambda: [b"%d" % number for number in many],
        "copies": lambda: [
            lines.sign(copy.model_copy(update={"session": name}), signer).line
            for name in "abcdefghi"
        ],
    }[excess]()
    append(approved, b"\n".join([*filler, b""]))
    approved.sh(f"git push -q origin {NOTES}")
    error = approved.finish(code=3).json["error"]
    assert error["code"] == "too-large"
    follow(approved, error)
    assert set(approved.note()) == note
    approved.nicely("signoff")


def test_an_oversized_note_of_statuses_does_not_stop_a_signoff(approved):
    approved.nicely("signoff")
    append(approved.at("../remote.git"), b"\n" * (limits.NOTE_LINES + 1), "nicely-signoffs")
    approved.nicely("signoff")


def test_a_newer_version_asks_for_an_upgrade_and_is_never_lost(approved):
    signer = signing.signer()
    body = json.dumps({"version": 3, "key": signer.key, "novel": True}).encode()
    line = b'{"receipt":%b,"signature":"%b"}' % (body, signer.sign(body))
    append(approved, line + b"\n")
    error = approved.finish(code=3).json["error"]
    assert (error["code"], error["fix"]) == ("newer-format", lines.UPGRADE)
    approved.sh(REWRITE % "grep -v novel")
    approved.nicely("sync")
    assert line.decode() in approved.at("../remote.git").note("topic")
    assert approved.nicely("signoff --json", code=3).json["error"]["fix"] == lines.UPGRADE
