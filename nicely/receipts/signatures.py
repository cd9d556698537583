"""Sign and verify with Ed25519 in the SSHSIG format (PROTOCOL.sshsig) that ssh-keygen checks."""

import hashlib
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import TYPE_CHECKING

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

NAMESPACE = "nicely-sessions"
KEY_PATTERN = r"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI[A-P][A-Za-z0-9+/]{42}"
_ALGORITHM = b"ssh-ed25519"
_SIGNATURE_SIZE = 64


class Signer:
    def __init__(self, private: "Ed25519PrivateKey") -> None:
        self._private = private
        blob = _strings(_ALGORITHM, private.public_key().public_bytes_raw())
        self.key = f"ssh-ed25519 {b64encode(blob).decode()}"

    def sign(self, message: bytes) -> bytes:
        """Return the signature as one line of base64."""
        return b64encode(_public(self.key)[1] + self._private.sign(_signed_data(message)))


def verify(key: str, message: bytes, signature: bytes) -> bool:
    try:
        public, preamble = _public(key)
        raw = b64decode(signature)[-_SIGNATURE_SIZE:]
        crypto_sign_open(raw + _signed_data(message), public)  # twice as fast as cryptography
    except (BadSignatureError, ValueError):
        return False
    return len(raw) == _SIGNATURE_SIZE and signature == b64encode(preamble + raw)


def _strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


_PARAMETERS = _strings(NAMESPACE.encode(), b"", b"sha512")
_DATA_PREFIX = b"SSHSIG" + _PARAMETERS + hashlib.sha512().digest_size.to_bytes(4)


def _signed_data(message: bytes) -> bytes:
    return _DATA_PREFIX + hashlib.sha512(message).digest()


@lru_cache(maxsize=1024)
def _public(key: str) -> tuple[bytes, bytes]:
    """Return the parsed key, and the bytes with which every SSHSIG by that key begins."""
    blob = b64decode(key.removeprefix("ssh-ed25519 "))
    wrapper = _strings(_strings(_ALGORITHM, bytes(_SIGNATURE_SIZE)))[:-_SIGNATURE_SIZE]
    preamble = b"SSHSIG" + (1).to_bytes(4) + _strings(blob) + _PARAMETERS + wrapper
    return blob[-32:].ljust(32, b"\0"), preamble
