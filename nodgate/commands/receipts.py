"""`nodgate verify`: whether a receipt is for this very call."""

import json
from collections.abc import Sequence
from pathlib import Path

from bot.text.decoding import decode
from nodgate.client.receipts import public_keys, verify_receipt
from nodgate.commands.terminal import read_arguments
from store.errors import NodgateError


def verify(receipt: str, tool: str, arguments: str, files: Sequence[Path], key: str) -> None:
    if not receipt.strip():
        raise NodgateError("There is no receipt. Give --receipt, or set NODGATE_RECEIPT.")
    attachments = {file.name: file for file in files}
    if len(attachments) < len(files):
        raise NodgateError("Two attachments have the same name.")
    keys, call = " ".join(read_public_keys(key)), read_arguments(arguments)
    print(json.dumps(verify_receipt(receipt, tool, call, keys=keys, attachments=attachments)))


def read_public_keys(given: str) -> list[str]:
    """A public key, or those in a file, such as a saved /v1/jwks.json."""
    try:
        if "ed25519:" not in given and (file := decode(Path(given).read_bytes())):
            given = file.text
    except OSError as error:
        problem = f"It does not start with ed25519:, and is no file ({error.strerror})."
        raise NodgateError(f"That is no public key. {problem}") from error
    return public_keys(given)
