"""Convert what is left of format 1: documents, outcomes, and its jobs' results"""

import base64
import hashlib
import json
import zlib
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql, sqlite

revision = "0007"
down_revision = "0006"

CURRENT, LANDMARK = 1, 16
# A landmark is its row's direction, but for rounding.
LANDMARK_TOLERANCE = 1e-4


def upgrade() -> None:
    connection, schema = op.get_bind(), sa.MetaData()
    names = ["versions", "evaluations", "label_events", "readings", "jobs", "chunks"]
    schema.reflect(connection, only=names)
    versions, evaluations = schema.tables["versions"], schema.tables["evaluations"]
    for table in (versions, evaluations):
        for task, number in connection.execute(sa.select(table.c.task, table.c.number)).all():
            this = (table.c.task == task) & (table.c.number == number)
            row, changes = connection.execute(table.select().where(this)).one(), {}
            outcomes = json.loads(row.evidence or "{}")
            if "targets" in outcomes:
                changes["evidence"] = json.dumps(_outcomes(outcomes))
            document = json.loads(row.document or "{}") if table is versions else {}
            if document.get("format") == 1:
                changes |= _version(connection, schema, row, document, outcomes)
            if changes:
                connection.execute(table.update().where(this).values(changes))
    _convert_jobs(connection, schema.tables["jobs"], schema.tables["chunks"])


def _decode(stored: dict[str, Any]) -> Any:
    return np.frombuffer(base64.b64decode(stored["data"]), stored["dtype"]).reshape(stored["shape"])


def _encode(array: Any) -> dict[str, Any]:
    packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "zlib": packed}


def _compressed(value: Any) -> Any:
    """The JSON value with each array in it encoded as format 2 does."""
    if isinstance(value, dict) and value.keys() == {"dtype", "shape", "data"}:
        return _encode(_decode(value))
    if isinstance(value, dict) and "verbalizers" not in value:  # a prompt holds users' keys
        return {name: _compressed(each) for name, each in value.items()}
    return value


def _outcomes(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept the probabilities of only the true label and the given one."""
    targets, answers = _decode(old["targets"]), old["calibrated"]
    columns, count = np.arange(len(old["labels"])), len(targets)
    truth, chosen = targets[:, None] == columns, _decode(answers["predicted"])[:, None] == columns
    confidence, known = _decode(answers["confidence"]), np.full(truth.shape, np.nan)
    known[chosen] = confidence
    known[truth] = _decode(answers["probability_of_truth"])
    raw = None
    if before := old["raw"]:
        raw = {name: _compressed(before[name]) for name in ("confidence", "entropy")}
        raw["correct"] = _encode(_decode(before["predicted"]) == targets)
    with np.errstate(divide="ignore"):
        arrays = {
            "truth": truth,
            "chosen": chosen,
            # Rounded down, so that a row still reaches a threshold that was drawn from it.
            "log_probabilities": np.log(known) - 1e-12,
            "log_confidence": np.log(confidence.astype(float)) - 1e-12,
            "familiar": _decode(old["familiar"]),
            "texts": np.cumsum(_decode(old["distinct"])),
            "weights": np.ones(count),
            "carried": np.zeros(count, dtype=bool),
        }
    plain = {"labels": old["labels"], "multi_label": False, "raw": raw, "knows_texts": False}
    return plain | {name: _encode(array) for name, array in arrays.items()}


def _version(
    connection: sa.Connection,
    schema: sa.MetaData,
    version: Any,
    document: dict[str, Any],
    outcomes: dict[str, Any],
) -> dict[str, Any]:
    """The changes to its columns. What its document kept of rows goes to the task's readings."""
    details, plan, members = document["details"], document["plan"], version.members
    plan |= {"excerpts": None, "plain_embedding": True, "reads_ngrams": False}
    details["config"] |= {"max_text_tokens": None, "multi_label": False}
    if details["metrics"]:
        _complete_metrics(details["metrics"], outcomes)
    if label_names := document.pop("label_names", None):
        _keep_label_readings(connection, schema.tables["readings"], version, plan, label_names)
    if novelty := document["novelty"]:
        landmarks = _landmark_events(
            connection, schema, version, document, novelty.pop("landmarks")
        )
        for place, event in enumerate(members["events"]):
            if event in landmarks:
                members["roles"][place] |= LANDMARK
    document.pop("evidence", None)
    converted = {name: _compressed(part) for name, part in document.items() if name != "details"}
    return {
        "document": json.dumps(converted | {"details": details, "format": 2}),
        "members": members,
    }


def _complete_metrics(metrics: dict[str, Any], outcomes: dict[str, Any]) -> None:
    targets, predicted = _decode(outcomes["targets"]), _decode(outcomes["calibrated"]["predicted"])
    metrics["by_label"] = []
    for column, label in enumerate(outcomes["labels"]):
        true, given = int((targets == column).sum()), int((predicted == column).sum())
        right = int(((targets == column) & (predicted == column)).sum())
        scores = {
            "precision": right / given if given else None,
            "recall": right / true if true else None,
            "f1": 2 * right / (true + given) if true + given else None,
        }
        metrics["by_label"].append({"label": label, "examples": true, **scores})
    metrics["majority_accuracy"] = np.bincount(targets).max() / len(targets)
    # With one label a row, micro F1 is the accuracy.
    metrics["micro_f1"] = metrics["calibrated"]["accuracy"]
    for scores in filter(None, (metrics["calibrated"], metrics["raw"])):
        scores["micro_f1"] = scores["accuracy"]


def _keep_label_readings(
    connection: sa.Connection, readings: sa.Table, version: Any, plan: Any, stored: Any
) -> None:
    """The readings of each label's own words, given as the input."""
    values = np.hstack([_decode(stored[part]) for part in ("labels", "probes", "embedding")])
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    for words, numbers in zip(plan["prompt"]["verbalizers"].values(), values, strict=True):
        fields = json.dumps(dict.fromkeys(version.summary["fields"], words), sort_keys=True)
        insert = dialect.insert(readings).values(
            task=version.task,
            plan=version.plan,
            hash=hashlib.sha256(fields.encode()).hexdigest()[:32],
            numbers=numbers.astype("<f4").tobytes(),
        )
        connection.execute(insert.on_conflict_do_nothing())


def _landmark_events(
    connection: sa.Connection, schema: sa.MetaData, version: Any, document: Any, stored: Any
) -> set[int]:
    """The events whose readings point where a stored landmark does. Erased rows are not found."""
    events, readings = schema.tables["label_events"], schema.tables["readings"]
    same_text = (readings.c.task == events.c.task) & (readings.c.hash == events.c.hash)
    query = sa.select(events.c.number, readings.c.numbers).join_from(events, readings, same_text)
    query = query.where(events.c.task == version.task, readings.c.plan == version.plan)
    roles = dict(zip(version.members["events"], version.members["roles"], strict=True))
    found = [row for row in connection.execute(query) if roles.get(row.number, 0) & CURRENT]
    if not found:
        return set()

    centre, landmarks = _decode(document["novelty"]["centre"]), _decode(stored).astype(np.float32)
    # A reading ends with the probes and the embedding.
    values = np.array([np.frombuffer(row.numbers, "<f4")[-landmarks.shape[1] :] for row in found])
    probes = values[:, : len(centre)]
    probes = probes - probes.mean(axis=1, keepdims=True) - centre
    probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-12)
    directions = np.hstack([probes, values[:, len(centre) :]]).astype(np.float32)
    distances = (
        (landmarks**2).sum(axis=1)[:, None]
        + (directions**2).sum(axis=1)
        - 2 * landmarks @ directions.T
    )
    nearest = distances.argmin(axis=1)[distances.min(axis=1) < LANDMARK_TOLERANCE]
    return {found[index].number for index in nearest}


def _convert_jobs(connection: sa.Connection, jobs: sa.Table, chunks: sa.Table) -> None:
    # Format 1 wrote a version and ended its job in two steps, and may have died between them.
    wrote_version = jobs.c.kind.in_(["calibrate", "examples"]) & jobs.c.version.is_not(None)
    unfinished = jobs.c.status.in_(["queued", "running"])
    ended = {
        "status": "succeeded",
        "done": jobs.c.total,
        "request": sa.null(),
        "paused_by": sa.null(),
    }
    expires_at = datetime.now(UTC) + timedelta(days=1)
    connection.execute(
        jobs.update().where(wrote_version, unfinished).values(expires_at=expires_at, **ended)
    )

    # It kept a batch's results as a line for each row, where there is now a list for each field.
    in_lines = sa.select(chunks.c.job_id, chunks.c.first_index).where(
        chunks.c.results.not_like('{"count":%')
    )
    for job_id, first_index in connection.execute(in_lines).all():
        this = (chunks.c.job_id == job_id) & (chunks.c.first_index == first_index)
        lines = connection.execute(sa.select(chunks.c.results).where(this)).scalar_one()
        rows = [json.loads(line) for line in lines.split("\n")[:-1]]
        names = dict.fromkeys(name for row in rows for name in row if name != "index")
        block = {"count": len(rows), "fields": {x: [row.get(x) for row in rows] for x in names}}
        results = json.dumps(block, separators=(",", ":"))
        connection.execute(chunks.update().where(this).values(results=results))
