"""Prometheus metrics and JSON logs. Neither ever holds a user's text or a key."""

import logging
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, Summary
from pythonjsonlogger.json import JsonFormatter

from service.errors import BackendError

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
REQUESTS = Counter("linc_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("linc_request_seconds", "Time to answer.", ["route"], buckets=SECONDS)
BACKEND_SECONDS = Histogram("linc_backend_seconds", "Time of each backend call.", buckets=SECONDS)
BACKEND_ERRORS = Counter("linc_backend_errors", "Backend calls that failed.", ["code"])
PROMPTS = Counter("linc_prompts", "Prompts sent to the model.")
PROMPT_TOKENS = Counter("linc_prompt_tokens", "Tokens in those prompts.")
QUEUE_DEPTH = Gauge("linc_queue_depth", "Jobs queued or running, over all replicas.")
CONFIDENCE = Summary("linc_confidence", "Confidence of each prediction.", ["task"])
ANSWERED = Counter("linc_predictions", "Rows answered.", ["task", "answered_by"])
ACCEPTED = Summary("linc_accepted", "1 for an accepted row, 0 for a refused one.", ["task"])


@contextmanager
def backend_call() -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except BackendError as error:
        BACKEND_ERRORS.labels(error.code).inc()
        raise
    finally:
        BACKEND_SECONDS.observe(time.perf_counter() - started)


def count_usage(prompts: int, prompt_tokens: int) -> None:
    PROMPTS.inc(prompts)
    PROMPT_TOKENS.inc(prompt_tokens)


def count_predictions(task: str, predictions: Sequence[Mapping[str, Any]]) -> None:
    for summary, key in (
        (CONFIDENCE.labels(task), "confidence"),
        (ACCEPTED.labels(task), "accepted"),
    ):
        for prediction in predictions:
            if prediction[key] is not None:
                summary.observe(prediction[key])
    answered_by = [prediction["answered_by"] for prediction in predictions]
    for name in ("student", "model"):
        ANSWERED.labels(task, name).inc(answered_by.count(name))


class _Formatter(JsonFormatter):
    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        super().add_fields(log_data, record, message_dict)
        log_data["request_id"] = request_id.get()

    def formatException(self, ei: Any) -> str:
        """Where it happened, without the message, which may quote a user's text."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter("{levelname}{name}{message}", style="{", timestamp=True, reserved_attrs=_HIDDEN)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("service", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
    engine = logging.getLogger("dbos")  # which adds a plain handler unless it has one
    engine.handlers, engine.propagate = [handler], False


# A record's own attributes, and extras from libraries that can quote a server's reply.
_HIDDEN = [*vars(logging.makeLogRecord({})), "color_message", "stamina.caused_by", "taskName"]
