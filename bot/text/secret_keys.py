"""Whether a key's name, or a value's look, says that the value is a secret."""

import re
from functools import lru_cache

SHORTEST = 6
"""A shorter secret is masked where it is the value of its key, but not looked for in other text."""

_SECRET_KEY = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|authorization|(?:^|_)(?:cookie|cvv|cvc)|^bearer|_pwd|key_(?:base|data)"
    r"|(?:db|admin|root|user|smtp|mail|ssh|store|key)_?pass"
    r"|(?:api|private|secret|access|signing|encryption|master|account|subscription|auth)_?key"
    r"|(?:api|app|client|signing|webhook|jwt|session)_?secret|secret_string"
    r"|(?:access|api|app|auth|bearer|bot|refresh|session)_?token)s?$"
)
# These as often hold the name of a secret, or a currency, which the approver needs to see.
_DOUBTFUL_KEY = re.compile(r"(?<!page_)(?<!next_)(?<![a-z])(?:token|secret|credentials?|pass)$")
_CURRENCY = re.compile(r"[A-Z]{1,10}|0x[0-9a-fA-F]{40}")
_NAME = re.compile(r"[a-z_./-]+(?:[_./-]v?[0-9]{1,4})?|[A-Z_]+|arn:\S+")


def looks_random(value: str) -> bool:
    """Whether it is too jumbled to be a word, a program or a path."""
    digits = len(re.findall("[0-9]+", value))
    mixed = value != value.lower() and value != value.upper()
    if "/" in value or "." in value:
        return len(value) >= 24 and mixed and digits > 1
    if mixed or len(value) >= 20:
        return len(value) >= 8 and digits > 0
    return len(value) >= 8 and digits > 1 and value.isalnum()


def is_secret(key: str, value: str | float) -> bool:
    """Whether the key says that its value is a secret."""
    if isinstance(value, bool):
        return False
    is_sure, is_doubtful = _named(key[-40:])
    if is_sure or not (is_doubtful or key.endswith("_KEY")):
        return is_sure
    if not isinstance(value, str) or re.search(r"\s", value):
        return False
    if not is_doubtful:
        return looks_random(value)
    if key.lower().endswith("token"):
        is_name = bool(_CURRENCY.fullmatch(value))
    else:
        is_name = bool(_NAME.fullmatch(value)) and not re.search("[A-Za-z]{20}", value)
    return len(value) >= SHORTEST and (key.isupper() or not is_name)


def names_a_secret(key: str) -> bool:
    """Whether it does so whatever its value."""
    return _named(key[-40:])[0]


@lru_cache(maxsize=1024)
def _named(end_of_key: str) -> tuple[bool, bool]:
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", end_of_key).lower()
    return bool(_SECRET_KEY.search(snake)), bool(_DOUBTFUL_KEY.search(snake))
