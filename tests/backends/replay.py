"""Plays back what a real server answered, or passes requests on to one and records them."""

import gzip
import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import httpx

from tests.support import FIXTURES, listening


@contextmanager
def answering(respond):
    """A server on loopback. `respond(path, body)` gives a status, a text, and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, text, *headers = respond(self.path, json.loads(content or "null"))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            with suppress(ConnectionError):  # the caller may have timed out
                self.end_headers()
                self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with listening(Handler) as url:
        yield url


def recording(name):
    return json.loads(gzip.decompress((FIXTURES / f"{name}.json.gz").read_bytes()))


@contextmanager
def replaying(name, live_url=None, record=False):
    replies = {} if live_url else recording(name)

    def respond(path, body):
        key = json.dumps([path, body], sort_keys=True)
        if live_url and key not in replies:
            reply = httpx.request(
                "POST" if body else "GET", live_url + path, json=body, timeout=600
            )
            replies[key] = reply.status_code, reply.text
        return replies.get(key, (418, "This request is not in the recording. Record it again."))

    with answering(respond) as url:
        yield url
    if live_url and record:
        content = json.dumps(replies, indent=0, sort_keys=True).encode()
        (FIXTURES / f"{name}.json.gz").write_bytes(gzip.compress(content, mtime=0))
