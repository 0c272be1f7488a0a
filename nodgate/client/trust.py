"""Whose certificates are believed."""

import os
import ssl

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class Trust:
    """The system's authorities, and those that the usual variables name."""

    def __init__(self) -> None:
        self.context = ssl.create_default_context()
        # As curl does: many a company's authority fails the strict checks, or is no root.
        self.context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self.advice = "If a private authority signed it, name that one's file in SSL_CERT_FILE"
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
                    self.advice = f"{variable} names {path}, where no certificate can be read"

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
