"""The API's settings: lists of `name:value`. An error never quotes a value."""

import base64
import re
from urllib.parse import urlsplit

SHORTEST_TOKEN = 16
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")


def pairs(text: str, what: str) -> list[tuple[str, str]]:
    found = []
    for number, item in enumerate(filter(str.strip, text.split(",")), 1):
        name, _, value = (part.strip() for part in item.partition(":"))
        if not _NAME.fullmatch(name) or not value or value.startswith("//"):
            raise ValueError(f"item {number} must look like ci:{what}, with a name of your choice")
        found.append((name, value))
    return found


def tokens(text: str) -> list[tuple[str, str]]:
    """A name may have several tokens, so that one can be replaced without a gap."""
    found = pairs(text, "TOKEN")
    for name, token in found:
        if len(token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
            raise ValueError(
                f"the token of {name} needs {SHORTEST_TOKEN} or more ASCII characters and no "
                "spaces; make one with `openssl rand -hex 24`"
            )
        if any(token == other and name != whose for whose, other in found):
            raise ValueError(f"{name} shares its token with another name; give each its own")
    return found


def urls(text: str, api_tokens: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, url in pairs(text, "https://HOST/PATH"):
        if name not in dict(tokens(api_tokens)):
            raise ValueError(f"NODGATE_API_TOKENS has no token named {name}")
        if name in found:
            raise ValueError(f"{name} has two URLs; give it one")
        if not _is_url(url):
            raise ValueError(f"the URL of {name} must look like https://HOST/PATH")
        found[name] = url
    return found


def signing_keys(text: str, callback_urls: str) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    advice = "make one with `echo whsec_$(openssl rand -base64 32)`"
    for name, secret in pairs(text, "whsec_SECRET"):
        try:
            key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except ValueError:
            key = b""
        if len(key) < 24:
            raise ValueError(f"the secret of {name} must be 24 bytes or more in base64; {advice}")
        found.setdefault(name, []).append(key)
    if missing := dict(pairs(callback_urls, "URL")).keys() - found.keys():
        raise ValueError(f"{min(missing)} has a callback URL but no secret; {advice}")
    return found


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
