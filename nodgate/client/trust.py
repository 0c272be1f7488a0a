"""TLS, and whose certificates are believed."""

import glob
import os
import socket
import ssl
from typing import Any

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)
"""OpenSSL's codes."""


class Trust:
    """The system's authorities, and those that the usual variables name.

    To read the system's file of them takes half the time that a hook may take. Where it also has a
    folder, from which one is read as needed, only the `whole` trust has that file.
    """

    def __init__(self, *, whole: bool = False) -> None:
        folder = ssl.get_default_verify_paths().capath
        self.is_whole = whole or not (folder and glob.glob("*.0", root_dir=folder))
        self.context = ssl.create_default_context(capath=None if self.is_whole else folder)
        # As curl does: many a company's authority fails the strict checks, or is no root.
        self.context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self._advice = "If a private authority signed it, name that one's file in SSL_CERT_FILE"
        """For a certificate of an unknown authority."""
        loaded = (
            {os.environ.get("SSL_CERT_FILE")} if self.context.cert_store_stats()["x509"] else set()
        )
        for variable in _BUNDLES:
            if (path := os.environ.get(variable)) and path not in loaded:
                loaded.add(path)
                try:
                    self._add(os.path.expanduser(path))
                except (OSError, ValueError):  # It may be stale, and meant for another program.
                    self._advice = f"{variable} names {path}, where no certificate can be read"

    def widened(self) -> "Trust":
        return Trust(whole=True)

    def secure(self, link: socket.socket, host: str | None) -> Any:
        if isinstance(link, ssl.SSLSocket):  # The standard library has no TLS inside TLS.
            from urllib3.util.ssltransport import SSLTransport

            return SSLTransport(link, self.context, host)
        return self.context.wrap_socket(link, server_hostname=host)

    def explain(self, refusal: Any) -> str:
        cause = f"The certificate is refused: {refusal.verify_message.rstrip('.')}"
        return f"{cause}. {self._advice}" if refusal.verify_code in _UNKNOWN_AUTHORITY else cause

    def _add(self, path: str) -> None:
        if os.path.isdir(path):
            self.context.load_verify_locations(capath=path)
            return
        with open(path, "rb") as file:
            content = file.read()
        if b"-----BEGIN" in content:
            self.context.load_verify_locations(path)
        else:  # As Windows exports it.
            self.context.load_verify_locations(cadata=content)
