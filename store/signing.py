"""The bot's Ed25519 key, which follows from a secret text, and the keys that a verifier trusts.

A public key is written `ed25519:` and its bytes in Base64URL.
"""

import base64
from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

PUBLIC = "ed25519:"


def message(kind: str, prefix: str, text: str) -> bytes:
    """What is signed. No seal can pass for an export, nor a staging bot's for production's."""
    return f"nodgate audit {kind}\n{prefix}\n{text}".encode(errors="surrogatepass")


def derived(secret: str, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=f"nodgate {purpose}".encode()).derive(secret.encode())


class SigningKey:
    def __init__(self, secret: str) -> None:
        self.private = Ed25519PrivateKey.from_private_bytes(derived(secret, "ed25519"))
        self.public = PUBLIC + _text(self.private.public_key().public_bytes_raw())

    def sign(self, signed: bytes) -> str:
        return _text(self.private.sign(signed))


def is_signed(signed: bytes, signature: str, key: str) -> bool:
    """Whether that public key made the signature. Anyone can make a key, so see `TrustedKeys`."""
    try:
        public = Ed25519PublicKey.from_public_bytes(_bytes(key.removeprefix(PUBLIC)))
        public.verify(_bytes(signature), signed)
    except (InvalidSignature, ValueError):
        return False
    return True


class TrustedKeys:
    """Public keys and secrets that a person has given. None may ever come from Redis."""

    def __init__(self, given: Iterable[str]) -> None:
        given = set(given)
        self.secrets = {one for one in given if not one.startswith(PUBLIC)}
        self.public = (given - self.secrets) | {SigningKey(one).public for one in self.secrets}

    def signed(self, signed: bytes, signature: str, key: str) -> bool:
        return key in self.public and is_signed(signed, signature, key)


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _bytes(text: str) -> bytes:
    return base64.urlsafe_b64decode(f"{text}==")
