"""A service that pays only what was approved, and each approval once, whatever its caller does.

    NODGATE_PUBLIC_KEY=$(nodgate audit --public-key) python payments_service.py 8080

A caller POSTs a refund as JSON, with its receipt:

    nodgate ask refund --args "$REFUND" --channel C024BE91L -- sh -c \
        'curl --fail-with-body -H "Nodgate-Receipt: $NODGATE_RECEIPT" -d "$REFUND" localhost:8080'
"""

import json
import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from nodgate.client import ReceiptError, verify_receipt

KEY = os.environ["NODGATE_PUBLIC_KEY"]
ledger = sqlite3.connect("payments.db")
ledger.execute("CREATE TABLE IF NOT EXISTS refunds (approval TEXT PRIMARY KEY, refund TEXT)")


def pay(body: bytes, receipt: str) -> tuple[int, str]:
    try:
        refund = dict(json.loads(body))
    except (ValueError, TypeError):
        return 400, "Send a JSON object."
    try:
        claims = verify_receipt(receipt, "refund", refund, keys=KEY)
    except ReceiptError as error:
        return 403, str(error)
    try:
        with ledger:  # The payment and its approval's ID are written together, or not at all.
            ledger.execute("INSERT INTO refunds VALUES (?, ?)", (claims["jti"], json.dumps(refund)))
    except sqlite3.IntegrityError:
        return 409, f"{claims['request']} has been paid before."
    return 200, f"Paid, as approved by {', '.join(claims['approvers']) or 'a rule'}."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = pay(body, self.headers.get("Nodgate-Receipt", ""))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


with HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    print(f"Listening on port {server.server_port}.", flush=True)
    server.serve_forever()
