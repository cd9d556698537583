"""The line format, its signatures, and the keys that make them."""

import base64
import hashlib
import json
import stat
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from nicely.gate import policy
from nicely.receipts import bundle, lines, strict
from nicely.receipts.signatures import Signer
from nicely.receipts.types import Contest
from nicely.store import signing
from nicely.system import home, limits, secrets
from nicely.system.errors import Unavailable
from nicely.tests.rigs.project import TESTDATA, Clone

SIGNER = Signer(Ed25519PrivateKey.from_private_bytes(bytes(32)))
SHA = "a" * 40
TEXT = st.text() | st.sampled_from([',"signature":"', '"}', "\r\n", "[" * 99, "\\"])


def contest(text="Why", signer=SIGNER):
    fields = {"commit": SHA, "first": SHA, "finding": "0" * 10, "saw": []}
    return lines.sign(Contest(key=signer.key, text=text, **fields), signer)


def line_of(body, signature=None):
    return b'{"receipt":%b,"signature":"%b"}' % (body, signature or SIGNER.sign(body))


@settings(max_examples=40)
@given(TEXT)
def test_a_receipt_is_one_line_of_json_that_reads_back(text):
    signed = contest(text)
    assert lines.split(signed.line + b"\r\n") == {signed.line} and signed.line.isascii()
    assert lines.read(signed.line) == signed
    assert json.loads(signed.line)["receipt"]["text"] == text
    assert signed.id == hashlib.sha256(lines.body(signed.line)).hexdigest()


@given(TEXT, st.data())
def test_an_altered_line_is_damaged(text, data):
    line = contest(text).line
    at, cut = data.draw(st.integers(0, len(line))), data.draw(st.integers(0, 2))
    altered = line[:at] + data.draw(st.binary(max_size=2)) + line[at + cut :]
    assert isinstance(lines.read(altered), lines.Signed) == (altered == line)


def test_no_bit_of_a_line_is_slack():
    line = contest().line
    flipped = [
        line[:at] + bytes([line[at] ^ 1 << bit]) + line[at + 1 :]
        for at in range(len(line))
        for bit in range(8)
    ]
    assert {type(entry) for entry in lines.read_all(flipped).values()} == {lines.Damaged}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b'"saw":[]', b'"saw":[],"saw":[]', "twice"),
        (b'"saw":[]', b'"saw":[],"more":1', "more: unknown field"),
        (b',"saw":[]', b"", "saw"),
        (b'"Why"', b"1", "text"),
        (b'"Why"', b"[" * 100_000, "nested deeper"),
        (b'"Why"', b"9" * 100_000, "digits"),
        (b'"Why"', b'"%b"' % (b"x" * limits.RECEIPT), "longer than 2 MiB"),
        (b'"version":1', b'"version":true', "version"),
        (b'"version":1', b'"version":0', "version"),
        (b'"contest"', b'"signoff"', "kind"),
        (b'"0000000000"', b'"0000000000\\n"', "finding"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_a_well_signed_line_is_still_read_strictly(old, new, reason):
    entry = lines.read(line_of(lines.body(contest().line).replace(old, new)))
    assert isinstance(entry, lines.Damaged) and reason in entry.reason


def test_a_newer_version_counts_only_when_well_signed():
    line = contest().line.replace(b'"version":1', b'"version":2')
    assert isinstance(lines.read(line), lines.Damaged)
    with pytest.raises(Unavailable, match="version 2"):
        lines.read(line_of(lines.body(line)))


def test_nesting_is_refused_just_past_its_limit():
    deepest = "[" * limits.NESTING + '"[["' + "]" * limits.NESTING
    assert strict.loads(deepest) == json.loads(deepest)
    with pytest.raises(ValueError, match="nested"):
        strict.loads(f"[{deepest}]")


@pytest.mark.parametrize("text", ["x = {%s}", "x = {y = 1, %s}", "%s"])
@pytest.mark.parametrize("part", ["a.", '"\\"".'])
def test_a_long_dotted_key_never_reaches_the_toml_parser(monkeypatch, text, part):
    """Its time grows with the square of a key's length."""
    monkeypatch.delattr("tomllib.loads")
    with pytest.raises(Unavailable, match="nested deeper"):
        policy.parse((text % f"{part * 100}z = 1").encode(), "here")


def test_a_long_branch_pattern_is_refused():
    with pytest.raises(Unavailable, match="release_branches"):
        policy.parse(b'release_branches = ["%b"]' % (b"[" * 1000), "here")


@pytest.mark.parametrize(
    "refused",
    [
        lambda: contest("x" * limits.RECEIPT),
        lambda: policy.parse(b"#" * (limits.POLICY + 1), "here"),
        lambda: bundle.read(bytes(limits.BUNDLE + 1), SHA, "file"),
        lambda: bundle.read(b"\n" * (limits.BUNDLE_LINES + 1), SHA, "file"),
    ],
)
def test_a_refusal_for_size_states_the_limit(refused):
    with pytest.raises(Unavailable, match=r"\d+ [KM]iB"):
        refused()


@pytest.fixture
def ssh_key(tmp_path, openssh):
    Clone(tmp_path).sh("ssh-keygen -q -t ed25519 -N '' -f id")
    return tmp_path / "id"


def test_ssh_keygen_verifies_our_signatures(tmp_path, openssh):
    line = contest().line
    armour = "-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----\n"
    (tmp_path / "sig").write_text(armour.format_map(json.loads(line)))
    (tmp_path / "signers").write_text(f"dev {SIGNER.key}\n")

    def verifies(body, namespace):
        command = f"ssh-keygen -Y verify -f signers -I dev -s sig -n {namespace}".split()
        return not subprocess.run(command, cwd=tmp_path, input=body, capture_output=True).returncode

    assert verifies(lines.body(line), "nicely-sessions")
    assert not verifies(lines.body(line), "git")
    assert not verifies(lines.body(line) + b"\n", "nicely-sessions")


@pytest.mark.parametrize("namespace", ["nicely-sessions", "git"])
def test_we_verify_ssh_keygens_signatures(ssh_key, monkeypatch, namespace):
    monkeypatch.setenv(signing.VARIABLE, ssh_key.read_text())
    body = lines.body(contest(signer=signing.signer()).line)
    command = ["ssh-keygen", "-Y", "sign", "-f", ssh_key, "-n", namespace]
    armoured = subprocess.run(command, input=body, capture_output=True, check=True).stdout
    entry = lines.read(line_of(body, b"".join(armoured.splitlines()[1:-1])))
    assert isinstance(entry, lines.Signed) == (namespace == "nicely-sessions")


def test_a_key_is_read_however_it_was_pasted(ssh_key, monkeypatch):
    text = ssh_key.read_text()
    breaks = ("\r\n", " ", "", "\\n", "\\r\\n", "\n    ")
    pasted = [text, text.strip(), f"'{text}'", json.dumps(text), f"\ufeff{text}", str(ssh_key)]
    pasted += [text.replace("\n", other) for other in breaks]
    pasted += ["".join(text.splitlines()[1:-1]), base64.encodebytes(text.encode()).decode()]
    for value in pasted:
        monkeypatch.setenv(signing.VARIABLE, value)
        assert ssh_key.with_suffix(".pub").read_text().startswith(signing.signer().key), value
    assert not home.path(secrets.KEY_FILE).exists()


@pytest.mark.parametrize(
    "make",
    [
        "ssh-keygen -q -t ecdsa -N '' -f other; cat other",
        "ssh-keygen -q -t ed25519 -a 1 -N passphrase -f other; cat other",
        "cat id.pub",
        "head -c 200 id",
        "echo /no/such/file",
    ],
)
def test_an_unusable_key_is_refused_without_being_shown(ssh_key, monkeypatch, make):
    monkeypatch.setenv(signing.VARIABLE, Clone(ssh_key.parent).sh(make))
    with pytest.raises(Unavailable, match=f"^{signing.VARIABLE} does not hold an OpenSSH [^/+]*$"):
        signing.signer()


def test_the_key_is_made_once_and_only_its_owner_reads_it(sealed, monkeypatch, tmp_path, openssh):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", "relative")
    key, file = signing.signer().key, sealed / ".config/nicely/signing_key"
    home.write(file, b"A racing first use", replace=False)
    assert signing.signer().key == key and list(file.parent.iterdir()) == [file]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert Clone(tmp_path).sh(f"ssh-keygen -y -f {file}") == key


def changed_line(**fields):
    return line_of(strict.dumps(json.loads(lines.body(contest().line)) | fields))


@pytest.mark.parametrize(
    "fields",
    [
        {"version": 2},
        {"version": 3, "kind": "review"},
        {"version": 2, "kind": "novel"},
        {"key": "ecdsa-sha2-nistp256 AAAA"},
        {"key": "sk-ssh-ed25519@openssh.com AAAA"},
    ],
    ids=str,
)
def test_what_is_newer_is_refused_unless_it_says_that_it_is_optional(fields):
    with pytest.raises(Unavailable, match="cannot read"):
        lines.read(changed_line(**fields))
    skipped = lines.read(changed_line(**fields, optional=True)).receipt
    assert type(skipped) not in lines.EVIDENCE.values() and skipped.belongs_on(SHA)


def test_an_extra_field_and_a_long_object_id_are_read():
    receipt = lines.read(changed_line(extra={"novel": [1]}, commit="b" * 64)).receipt
    assert (receipt.text, receipt.commit) == ("Why", "b" * 64)


def test_version_1_cannot_have_the_fields_of_version_2():
    line = (TESTDATA / "frozen/v1/receipts.jsonl").read_bytes().splitlines()[0]
    fields = json.loads(line)["receipt"] | {"key": SIGNER.key, "role": "editor"}
    assert "version 1" in lines.read(line_of(strict.dumps(fields))).reason
    assert lines.read(line_of(strict.dumps(fields | {"version": 2}))).receipt.role == "editor"
