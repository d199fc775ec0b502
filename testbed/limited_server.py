"""A stand-in for a hosted chat API: it bills each answer, and has a rate limit.

It shows the twenty likeliest first tokens, and gives the most to a label that the text names.
"""

import json
import math
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from threading import Lock, Thread
from typing import Any, Protocol

LABELS = ("billing", "shipping", "account")
OTHER_WORDS = [f"word{number}" for number in range(17)]


class Limit(Protocol):
    def wait(self, now: float) -> float:
        """Take a call and return 0, or else return the seconds until one would be taken."""


class Window:
    """So many calls in any `seconds`."""

    def __init__(self, calls: int, seconds: float) -> None:
        self._seconds = seconds
        self._taken: deque[float] = deque(maxlen=calls)

    def wait(self, now: float) -> float:
        if len(self._taken) == self._taken.maxlen and now < self._taken[0] + self._seconds:
            return self._taken[0] + self._seconds - now
        self._taken.append(now)
        return 0


class Bucket:
    """A steady `rate` a second, of which `burst` calls can be saved up."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._saved, self._counted_at = burst, time.monotonic()

    def wait(self, now: float) -> float:
        self._saved = min(self._saved + self._rate * (now - self._counted_at), self._burst)
        self._counted_at = now
        if self._saved < 1:
            return (1 - self._saved) / self._rate
        self._saved -= 1
        return 0


def rows(count: int, start: int = 0) -> list[dict[str, Any]]:
    return [
        {"id": f"r{number}", "text": f"Ticket {number} is about {label}", "label": label}
        for number in range(start, start + count)
        for label in [LABELS[number % len(LABELS)]]
    ]


class LimitedHost:
    def __init__(self, limit: Limit | None = None, *, whole_seconds: bool = True) -> None:
        self.limit = limit
        self.billed = 0
        self.refused = 0
        self._whole_seconds = whole_seconds
        self._lock = Lock()

    def respond(self, path: str, body: Any) -> tuple[Any, ...]:
        """Return a status, a text and any headers."""
        if body is None:
            return 200, '{"data": [{"id": "hosted"}]}'
        with self._lock:
            if self.limit and (seconds := self.limit.wait(time.monotonic())):
                self.refused += 1
                retry_after = math.ceil(seconds) if self._whole_seconds else seconds
                refusal = '{"error": {"code": "rate_limit_exceeded"}}'
                return 429, refusal, ("Retry-After", str(retry_after))
            self.billed += 1
        return 200, json.dumps(_completion(body["messages"][-1]["content"]))

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Serve on loopback, and give the address."""
        host = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, text, *headers = host.respond(self.path, json.loads(content or "null"))
                self.send_response(status)
                for name, value in headers:
                    self.send_header(name, value)
                with suppress(ConnectionError):
                    self.end_headers()
                    self.wfile.write(text.encode())

            do_POST = do_GET

            def log_message(self, *_: Any) -> None:
                """Nothing is logged."""

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        with Server(("127.0.0.1", 0), Handler) as server:
            Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def _completion(text: str) -> dict[str, Any]:
    random = Random(zlib.crc32(text.encode()))
    last_word = text.rpartition("about ")[2]
    scores = {x: random.gauss(5 * last_word.startswith(x), 1) for x in (*LABELS, *OTHER_WORDS)}
    total = math.log(1.1 * sum(map(math.exp, scores.values())))
    likeliest = sorted(scores, key=scores.__getitem__, reverse=True)
    shown = [{"token": token, "logprob": scores[token] - total} for token in likeliest]
    choice = {
        "message": {"content": likeliest[0]},
        "finish_reason": "length",
        "logprobs": {"content": [shown[0] | {"top_logprobs": shown}]},
    }
    return {"choices": [choice], "usage": {"prompt_tokens": len(text) // 4}}
