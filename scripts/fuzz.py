"""Fuzz one parser for crashes, hangs and wrong passes. `just fuzz` sets it up.

    python scripts/fuzz.py receipt|journal|snapshot|policy|bundle [SECONDS] [LIBFUZZER OPTIONS]

The seeds come from a real round, recorded in a scratch repository, and from one in memory. An
input that fails is saved in the current folder; add it to a test.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path

import atheris  # type: ignore[import-untyped,import-not-found,unused-ignore]

with atheris.instrument_imports(include=["nicely", "tomllib"]):
    import tomllib

    from nicely import harnesses
    from nicely.capture import journal, snapshots, trace
    from nicely.gate import policy
    from nicely.receipts import bundle, lines
    from nicely.system.errors import Denied, Unavailable
    from nicely.tests.rigs import gate

    for name in harnesses.NAMES:
        harnesses.get(name)

Target = tuple[Callable[[bytes], None], list[bytes]]
ROUND = """
git config --global user.name Dev; git config --global user.email dev@example.com
git init -qb main work; cd work; change README
nicely adopt --reviewers shell; git switch -qc topic
nicely author shell -- sh -ec '
    change a; git commit -q --amend -m Again; git switch -qc side main; change b
    git switch -q topic; git cherry-pick side; git rebase -qf main; git merge -q --no-edit side
    change c BUG; cp "$NICELY_JOURNAL" ../journal'
id=$(nicely review shell -- reviewer >&2 || nicely finish --json | grep -Eo '"[0-9a-f]{10}"')
nicely contest "$(echo "$id" | tr -d '"')" -m "It is meant."
nicely export ../blocked
git switch -qc clean main; nicely author shell -- change d; nicely review shell -- reviewer
nicely export ../passing
echo x >>d; git add d; echo y >'a"b'
nicely author shell -- sh -c 'cp .git/nicely/edits/events/* ../event'
"""
SIGNER = gate.ALICE


def record(folder: Path) -> None:
    tools = [Path(sys.executable).parent, Path(__file__).resolve().parent.parent / "testdata/bin"]
    path = os.pathsep.join([*map(str, tools), os.environ["PATH"]])
    os.environ.clear()
    os.environ.update(HOME=str(folder), PATH=path, GIT_CONFIG_NOSYSTEM="1")
    done = subprocess.run(["sh", "-ec", ROUND], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"Could not record the seeds.\n{done.stdout}{done.stderr}")


def signed(body: bytes) -> bytes:
    """A well-signed line, which reaches the code behind the signature check."""
    return b'{"receipt":%b,"signature":"%b"}' % (body, SIGNER.sign(body))


def receipt(folder: Path) -> Target:
    repo = gate.Repository()
    repo.commit({"a": ["work"]}, session="author")
    approval, _ = repo.review(file=False)
    good, authored = approval.receipt, repo.history.notes[repo.head]
    genuine = {approval.line}
    for name in ("passing", "blocked"):
        genuine.update((folder / name).read_bytes().splitlines()[1:])
    genuine = {line for line in genuine if line.startswith(b'{"receipt":')}

    def passes(line: bytes) -> bool:
        repo.history.notes[repo.head] = authored | {line}
        return not repo.rules()

    def check(data: bytes) -> None:
        for line, entry in lines.read_all(lines.split(data)).items():
            assert isinstance(entry, lines.Signed) == (line in genuine)
        try:
            entry = lines.read(signed(data))
        except Unavailable:
            assert json.loads(data)["key"] != SIGNER.key or json.loads(data)["version"] > 1
            return
        if isinstance(entry, lines.Signed):
            assert entry.receipt.kind == "optional" or entry.receipt.model_dump(
                exclude_unset=True
            ) == json.loads(data), "a value was coerced"
        if passes(signed(data)):
            said = json.loads(data)
            for field in ("kind", "commit", "base", "tree", "key", "harness", "source"):
                assert said[field] == getattr(good, field), field
            assert said["completed"] is True and said["session"] != "author"
            verdicts = said["answer"]["verdicts"]
            assert {verdict["verdict"] for verdict in verdicts} == {"approve"}
            assert set(said["rubrics"]) <= {verdict["rubric"] for verdict in verdicts}
            assert not any(finding["required"] for finding in said["answer"]["findings"])

    assert passes(approval.line)
    return check, [*genuine, *map(lines.body, genuine)]


def journal_(folder: Path) -> Target:
    def check(data: bytes) -> None:
        read = journal.parse(data)
        for claim in read.claims:
            line = data[: claim.end].split(b"\n")[-2]
            assert re.fullmatch("[0-9a-f]{40}", claim.commit) and claim.commit.encode() in line
        for session in read.sessions:
            assert all(re.fullmatch(r"[\w.:+-]{1,128}", word, re.A) for word in session)
        for process in read.processes:
            assert isinstance(process.may_commit, bool) and isinstance(process.arguments, list)
        assert (trace.oldest_running(data, 0) or 0) <= len(data)
        assert len(list(journal.starts(data))) <= data.count(b"nicely start ")

    real = (folder / "journal").read_bytes().splitlines(True)
    telling = [line for line in real if b'"region_' not in line]
    payload = {"session_id": "s-1", "sessionId": "s-1", "source": "startup"}
    ours = [f"start {name} {json.dumps(payload)}" for name in harnesses.NAMES]
    ours += [f"{verb} {'a' * 40} {'b' * 40}" for verb in ("commit", "rewrote", "staged")]
    head = b"\n" + b"".join(line for line in real if line.startswith(b"nicely"))
    seeds = [head + f"nicely {line}\n".encode() for line in ours]
    return check, seeds + [
        head + b"".join(telling[at : at + 16]) for at in range(0, len(telling), 16)
    ]


def snapshot(folder: Path) -> Target:
    def check(data: bytes) -> None:
        (folder / "input").write_bytes(data)
        event = snapshots.read(snapshots.EventFile(0, 0, str(folder / "input")))
        for each in event.snapshots if event else ():
            ids = [each.head, *each.staged.values(), *(v.id for v in each.files.values() if v)]
            assert all(re.fullmatch("[0-9a-f]{40}", id) for id in ids if id)

    return check, [(folder / "event").read_bytes()]


def policy_(folder: Path) -> Target:
    def check(data: bytes) -> None:
        try:
            read = policy.parse(data, "")
        except Unavailable:
            return
        said = tomllib.loads(data.decode("utf-8-sig"))
        assert said.keys() <= policy.Policy.model_fields.keys()
        assert read.distinct_keys is said.get("distinct_keys", False)
        assert read.distinct_harness is said.get("distinct_harness", False)
        assert 0 <= read.min_confidence <= 1
        assert "shell" not in read.harnesses or "shell" in str(said["harnesses"]).lower()
        for key in read.approving_keys:
            assert len(b64decode(key.split()[1])) == 51 and key.split()[1] in str(said["reviewers"])
        for path in read.context:
            assert os.path.normpath(f"/top/{path}") == f"/top/{path}"
        assert bool(read.rubrics_digest) == bool(read.rubrics)
        read.lists_branch("release/1.0")

    real = (folder / "work/.nicely.toml").read_bytes()
    settings = b"""context = ["docs/a.md"]
exclude = ["*.lock"]
min_confidence = 0.5
distinct_keys = true
distinct_harness = false
release_branches = ["release/[0-9]*"]
publishers = ["user:1", "app:2"]
rubrics = {style = "Plain words."}
"""
    bare = re.sub(rb"(?m)^#.*\n", b"", real)
    return check, [real, bare, settings + bare, settings]


def bundle_(folder: Path) -> Target:
    real = (folder / "passing").read_bytes()
    first, _, rest = real.partition(b"\n")
    head = json.loads(first)["receipt"]["commit"]
    whole = bundle.read(real, head, "file")

    def read(data: bytes) -> bundle.Bundle | None:
        try:
            return bundle.read(data, head, "file")
        except (Denied, Unavailable):
            return None

    def check(data: bytes) -> None:
        assert read(data) in (None, whole)
        body, _, others = data.partition(b"\n")
        if found := read(signed(body) + b"\n" + others):
            said = json.loads(body)
            assert said["commit"] == head and said["notes"].keys() == found.notes.keys()
            assert set().union(*found.notes.values()) == lines.split(others)
            assert all(len(set(ids)) == len(found.notes[c]) for c, ids in said["notes"].items())

    windows = b"\xef\xbb\xbf" + real.replace(b"\n", b"\r\n")
    other = (folder / "blocked").read_bytes()
    return check, [real, windows, other, lines.body(first) + b"\n" + rest]


TARGETS = {
    "receipt": receipt,
    "journal": journal_,
    "snapshot": snapshot,
    "policy": policy_,
    "bundle": bundle_,
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    name, seconds, *options = [*sys.argv[1:], "600"] if len(sys.argv) == 2 else sys.argv[1:]
    folder = Path(tempfile.mkdtemp(prefix="nicely-fuzz-"))
    record(folder)
    check, seeds = TARGETS[name](folder)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=8192"]
    atheris.Setup([sys.argv[0], *limits, "-print_final_stats=1", *options, str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
