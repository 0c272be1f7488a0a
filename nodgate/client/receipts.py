"""Checking a receipt against a call, with no server and no secret."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import jwt
import rfc8785

from nodgate.client.client import as_json
from nodgate.client.errors import ClientError, ReceiptError
from nodgate.client.shapes import Json

LEEWAY = timedelta(seconds=30)
_PUBLIC_KEY = re.compile(r"ed25519:[\w-]{43}(?![\w-])", re.ASCII)
_LARGEST_EXACT = 2**53 - 1


def verify_receipt(
    receipt: str,
    tool: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    keys: str | Json,
    attachments: Mapping[str, str | bytes | PathLike[str]] | None = None,
) -> Json:
    """Return the claims of a receipt for exactly this call, or raise ReceiptError.

    `keys` is the bot's public key, or what its /v1/jwks.json holds. Only you can stop a replay:
    refuse a `jti` that you have acted on.
    """
    claims = _claims(receipt.strip(), public_keys(keys))
    if claims["tool"] != tool:
        raise ReceiptError(f"The receipt is for {claims['tool']}, not for {tool}.")
    files = [(name, _sha256(content)) for name, content in (attachments or {}).items()]
    if claims["call_sha256"] != call_hash(tool, json.loads(as_json(dict(arguments or {}))), files):
        raise ReceiptError("The receipt is for other arguments or attachments.")
    return claims


def public_keys(given: str | Json) -> list[str]:
    """Those in a text, or in a key set, where each is its own `kid`."""
    if not (keys := _PUBLIC_KEY.findall(str(given))):
        raise ClientError(
            "That is no public key. Give what `nodgate audit --public-key` prints, which starts "
            "with ed25519:, or what /v1/jwks.json holds."
        )
    return keys


def call_hash(tool: str, arguments: Mapping[str, Any], files: Iterable[tuple[str, str]]) -> str:
    """The SHA-256 of the call in RFC 8785's form. `files` are pairs of a name and a SHA-256."""
    large: list[str] = []
    call = {
        "tool": tool,
        "arguments": _with_exact_numbers(arguments, "", large),
        "attachments": sorted(f"{digest} {name}" for name, digest in files),
    }
    try:
        canonical = rfc8785.dumps(call | ({"integers": sorted(large)} if large else {}))
    except (rfc8785.CanonicalizationError, UnicodeError) as error:
        raise ReceiptError(f"No receipt can be for these arguments: {error}") from error
    return hashlib.sha256(canonical).hexdigest()


def _with_exact_numbers(value: Any, pointer: str, large: list[str]) -> Any:
    """RFC 8785 would round a large integer, so it becomes text, and its JSON Pointer is noted."""
    if isinstance(value, Mapping):
        steps = {name: name.replace("~", "~0").replace("/", "~1") for name in value}
        return {n: _with_exact_numbers(value[n], f"{pointer}/{steps[n]}", large) for n in value}
    if isinstance(value, list):
        return [_with_exact_numbers(one, f"{pointer}/{n}", large) for n, one in enumerate(value)]
    if isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        large.append(pointer)
        return str(value)
    return value


def _claims(receipt: str, keys: list[str]) -> Json:
    try:
        if (key := jwt.get_unverified_header(receipt).get("kid", "")) not in keys:
            raise ReceiptError("The receipt is signed with another key.")
        jwk = jwt.PyJWK({"kty": "OKP", "crv": "Ed25519", "x": key.partition(":")[2]})
        needed = ["exp", "jti", "tool", "call_sha256"]
        return jwt.decode(receipt, jwk, ["EdDSA"], options={"require": needed}, leeway=LEEWAY)
    except jwt.ExpiredSignatureError as error:
        raise ReceiptError("The receipt has expired.") from error
    except (jwt.PyJWTError, UnicodeError) as error:
        raise ReceiptError(f"That is no valid receipt: {error}.") from error


def _sha256(content: str | bytes | PathLike[str]) -> str:
    if isinstance(content, PathLike):
        content = Path(content).read_bytes()
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()
