"""Prometheus metrics and JSON logs. Neither ever holds a user's text or a key."""

import logging
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import SummaryMetricFamily
from prometheus_client.registry import Collector
from pythonjsonlogger.json import JsonFormatter

from linc.schemas.audit import Audit
from service.errors import BackendError

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _SummaryByTask(Collector):
    """A Prometheus summary for each task, which takes many values in one call.

    The library's own takes a value at a time, which costs a tenth of a student's time.
    """

    def __init__(self, name: str, description: str) -> None:
        self._name = name
        self._description = description
        self._totals: dict[str, tuple[int, float]] = {}  # each task's count and sum
        REGISTRY.register(self)

    def observe(self, task: str, values: Sequence[float | None]) -> None:
        count, total = self._totals.get(task, (0, 0.0))
        known = [value for value in values if value is not None]
        self._totals[task] = count + len(known), total + sum(known)

    def collect(self) -> list[SummaryMetricFamily]:
        family = SummaryMetricFamily(self._name, self._description, labels=["task"])
        for task, (count, total) in list(self._totals.items()):
            family.add_metric([task], count, total)
        return [family]


SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
REQUESTS = Counter("linc_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("linc_request_seconds", "Time to answer.", ["route"], buckets=SECONDS)
BACKEND_SECONDS = Histogram("linc_backend_seconds", "Time of each backend call.", buckets=SECONDS)
BACKEND_ERRORS = Counter("linc_backend_errors", "Backend calls that failed.", ["code"])
PROMPTS = Counter("linc_prompts", "Prompts sent to the model.")
PROMPT_TOKENS = Counter("linc_prompt_tokens", "Tokens in those prompts.")
QUEUE_DEPTH = Gauge("linc_queue_depth", "Jobs queued or running, over all replicas.")
CONFIDENCE = _SummaryByTask("linc_confidence", "Confidence of each prediction.")
ANSWERED = Counter("linc_predictions", "Rows answered.", ["task", "answered_by"])
ACCEPTED = _SummaryByTask("linc_accepted", "1 for an accepted row, 0 for a refused one.")
AUDIT_ROWS_LOST = Counter("linc_audit_rows_lost", "Audit rows that could not be stored.", ["task"])
# By the field of `GET /tasks/{task}/audit` that each shows.
AUDIT_COUNTS = {
    "waiting": Gauge("linc_audit_waiting", "Audit rows without a person's label.", ["task"]),
    "labelled": Gauge("linc_audit_labelled", "Audit rows with a person's label.", ["task"]),
    "accepted": Gauge("linc_audit_accepted", "Audited rows that the promise covers.", ["task"]),
    "wrong": Gauge("linc_audit_wrong", "Those of them that were wrong.", ["task"]),
}
AUDIT_REFUTED = Gauge("linc_audit_refuted", "1 while the audit refutes the promise.", ["task"])


@contextmanager
def backend_call() -> Iterator[None]:
    """Time a call to the backend, and count it if it fails."""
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


def count_predictions(task: str, fields: Mapping[str, Sequence[Any]]) -> None:
    """Record predictions in the metrics. `fields` has a list of the rows' values for each field."""
    CONFIDENCE.observe(task, fields.get("confidence", ()))
    ACCEPTED.observe(task, fields.get("accepted", ()))
    for name in ("student", "model"):
        ANSWERED.labels(task, name).inc(fields.get("answered_by", ()).count(name))


def show_audits(audits: Mapping[str, Audit]) -> None:
    """Put these tasks' audits in the metrics, and no others."""
    for gauge in (AUDIT_REFUTED, *AUDIT_COUNTS.values()):
        gauge.clear()
    for task, audit in audits.items():
        AUDIT_REFUTED.labels(task).set(audit.status == "refuted")
        for name, gauge in AUDIT_COUNTS.items():
            gauge.labels(task).set(getattr(audit, name))


class _Formatter(JsonFormatter):
    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        super().add_fields(log_data, record, message_dict)
        log_data["request_id"] = request_id.get()

    def formatException(self, ei: Any) -> str:
        """Give the traceback and the type, but not the message, which may quote a user's text."""
        kind, _, trace = ei
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def configure_logging() -> None:
    """Send every log record and warning to standard error, as a line of JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter("{levelname}{name}{message}", style="{", timestamp=True, reserved_attrs=_HIDDEN)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("service", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
    # DBOS adds a plain-text handler to its logger unless that already has one.
    dbos_logger = logging.getLogger("dbos")
    dbos_logger.handlers = [handler]
    dbos_logger.propagate = False


# A record's own attributes, and extras from libraries that can quote a server's reply.
_HIDDEN = [*vars(logging.makeLogRecord({})), "color_message", "stamina.caused_by", "taskName"]
