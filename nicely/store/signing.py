"""The signing key: from NICELY_SIGNING_KEY, or from the user's folder, where first use makes it."""

import contextlib
import os
import re
import shlex
from base64 import b64decode
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from nicely.receipts.signatures import Signer
from nicely.system import home, secrets
from nicely.system.errors import Unavailable

VARIABLE = "NICELY_SIGNING_KEY"
_BEGIN, _END = (b"-----%b OPENSSH PRIVATE KEY-----" % word for word in (b"BEGIN", b"END"))
_ARMOUR = re.compile(rb"-----[A-Z ]+-----|\\[rn]|[^A-Za-z0-9+/=]")


def signer() -> Signer:
    if text := os.environ.get(VARIABLE):
        # A GitLab variable of the type File holds a path.
        data = Path(text).read_bytes() if os.path.isfile(text) else os.fsencode(text)
        secrets.learn(data.decode(errors="replace"))
        return _load(data, VARIABLE, f"unset {VARIABLE}")
    return stored()


def stored() -> Signer:
    return kept_in(home.path(secrets.KEY_FILE))


def kept_in(file: Path) -> Signer:
    """Return the key in that file, making one if there is none."""
    if not file.exists():
        made = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        try:
            home.write(file, made, replace=False)
        except OSError as error:
            message = f"Cannot keep a signing key in {file.parent}: {error.strerror}."
            raise Unavailable("no-home", message, "export XDG_CONFIG_HOME=FOLDER") from None
    return _load(file.read_bytes(), str(file), shlex.join(["mv", str(file), f"{file}.unreadable"]))


def _load(data: bytes, origin: str, fix: str) -> Signer:
    try:
        private = serialization.load_ssh_private_key(_repaired(data), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        message = f"{origin} does not hold an OpenSSH Ed25519 private key without a passphrase."
        raise Unavailable("bad-key", message, fix)
    return Signer(private)


def _repaired(pasted: bytes) -> bytes:
    """A key file again, whatever became of its line breaks, and even from base64 of the whole."""
    body = _ARMOUR.sub(b"", pasted)
    with contextlib.suppress(ValueError):
        if _BEGIN in (decoded := b64decode(body)):
            return _repaired(decoded)
    return b"\n".join([_BEGIN, body, _END, b""])
