"""Which proxy, if any, lies on the way to the bot."""

import base64
import ipaddress
import os
import socket
import sys
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from nodgate.client.errors import ClientError


def proxy_for(url: SplitResult) -> SplitResult | None:
    """Read the usual variables, or else the system's settings. This machine is never proxied."""
    host = url.hostname or ""
    is_named = any(name.lower().endswith("_proxy") for name in os.environ)
    if is_this_machine(host) or (sys.platform == "linux" and not is_named):
        return None
    import urllib.request  # Slow to load, and a hook starts before each tool call.

    proxies = urllib.request.getproxies()
    scheme = url.scheme if proxies.get(url.scheme, "").strip() else "all"
    if not (given := proxies.get(scheme, "").strip()):
        return None
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if any(_covers(entry, host, port_of(url)) for entry in exempt):
        return None
    # Without TLS a proxy would read the token, so a name that leads back here counts too.
    if urllib.request.proxy_bypass(host) or (url.scheme == "http" and _resolves_here(host)):
        return None
    return _parse(given, f"{scheme.upper()}_PROXY")


def port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def credentials(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    login = unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}")
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _resolves_here(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except OSError:  # Often only the proxy can look names up.
        return False
    return any(is_this_machine(str(address[0])) for *_, address in found)


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY, a domain, an address or a network, stands for this server."""
    entry = entry.removesuffix(f":{port}").strip("[]")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host.rstrip('.')}".endswith(f".{entry.strip('*.')}")


def _parse(given: str, variable: str) -> SplitResult:
    """The error leaves the value out, since that may hold a password."""
    try:
        proxy = urlsplit(given if "://" in given else f"http://{given}")
        is_whole = proxy.port != 0 and "@" not in proxy.path + proxy.query + proxy.fragment
        if proxy.scheme in ("http", "https") and proxy.hostname and is_whole:
            return proxy
    except ValueError:
        pass
    raise ClientError(
        f"{variable} must look like http://HOST:PORT, with any USER:PASSWORD@ percent-encoded. "
        "SOCKS is not supported. To go without the proxy, put the bot's host in NO_PROXY."
    )
