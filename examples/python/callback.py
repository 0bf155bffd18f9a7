"""Takes paidonce's callbacks: it verifies each, drops repeats, and records each paid order once.

It needs only the standard library. In Flask, Django or FastAPI, keep receive() and call it from a view.
"""

import base64
import hmac
import json
import os
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TypedDict

KEY = base64.b64decode(os.environ["PAIDONCE_CALLBACK_SECRET"].removeprefix("whsec_"))
DATABASE = os.environ.get("APP_DB", "app.db")  # This SQLite file stands in for your app's own database.
TOLERANCE_SECONDS = 5 * 60
MAX_BODY_BYTES = 1024 * 1024

SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS purchases (order_id TEXT NOT NULL, email TEXT);
"""


class Order(TypedDict):
    id: str
    email: str | None


class Message(TypedDict):
    id: str
    type: str
    data: Order


def is_signed(body: bytes, headers: Mapping[str, str]) -> bool:
    """Says whether paidonce signed this body in the last five minutes, as Standard Webhooks describes."""
    try:
        message_id = headers["webhook-id"]
        timestamp = int(headers["webhook-timestamp"])
        signatures = headers["webhook-signature"].split()
    except (KeyError, ValueError):
        return False
    if abs(int(time.time()) - timestamp) > TOLERANCE_SECONDS:
        return False
    digest = hmac.digest(KEY, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    return any(hmac.compare_digest(signature.encode(), expected) for signature in signatures)


def handle_once(message: Message) -> None:
    """Stores the message's ID and your work in one transaction.

    If the work fails, the ID is not kept either, so paidonce's next attempt is not mistaken for a repeat.
    """
    with closing(sqlite3.connect(DATABASE)) as db, db:
        inserted = db.execute("INSERT INTO messages (id) VALUES (?) ON CONFLICT DO NOTHING", (message["id"],))
        if inserted.rowcount == 0:
            return
        if message["type"] == "order.paid":
            # Your own work goes here.
            order = message["data"]
            db.execute("INSERT INTO purchases (order_id, email) VALUES (?, ?)", (order["id"], order["email"]))


def receive(body: bytes, headers: Mapping[str, str]) -> HTTPStatus:
    """Handles one callback, given its bytes as they arrived. If it raises, paidonce tries again."""
    if not is_signed(body, headers):
        return HTTPStatus.UNAUTHORIZED
    handle_once(json.loads(body))
    return HTTPStatus.NO_CONTENT


class Handler(BaseHTTPRequestHandler):
    timeout = 15

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/paidonce":
            status = HTTPStatus.NOT_FOUND
        elif not length.isdecimal():
            status = HTTPStatus.LENGTH_REQUIRED
        elif int(length) > MAX_BODY_BYTES:
            status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            status = receive(self.rfile.read(int(length)), headers)
        self.send_response(status)
        self.end_headers()


def main() -> None:
    with closing(sqlite3.connect(DATABASE)) as db:
        db.executescript(SCHEMA)
    with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "4000"))), Handler) as server:
        print(f"Listening at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
