"""Calibrated predictions from a stored version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linc.schemas.common import spell
from linc.schemas.prediction import Prediction, PredictOptions
from service.context import Context
from service.errors import InvalidInput
from service.evidence.terms import Terms, serving_terms
from service.evidence.verdict import current_metrics
from service.reading.reader import Reader
from service.reading.rows import Fields, fields_of
from service.serving.answers import Answer, failure, fill_in
from service.serving.cascade import Responses, off_the_loop, read_rows, respond
from service.telemetry import count_predictions
from service.versions.cache import CachedVersion

EMPTY_PREDICTION: Answer = Prediction().model_dump()


@dataclass(frozen=True)
class UnreadableRow:
    """Stands in a batch's inputs for a line that could not be parsed."""

    detail: str
    id: str | None = None


async def predict(
    context: Context,
    options: PredictOptions,
    inputs: Sequence[Any],
    *,
    neighbours: int = 0,
    first_index: int = 0,
    terms: Terms | None = None,
) -> Answer:
    """A batch brings the `terms` that it was submitted under."""
    cached = await context.cache.load(options.task, options.version, fresh=False)
    version, way = cached.version, options.answer_with
    terms = terms or await serving_terms(cached, options, options.coverage, way)
    if way != "student":
        await context.model_check.ensure(cached)
    elif neighbours:
        raise InvalidInput(
            "invalid_request", '`neighbours` needs the model, so `answer_with` cannot be "student".'
        )
    else:
        await context.model_check.ensure_embedder(cached)

    # A row that cannot be scored might be one of those that must not be missed.
    unscored = EMPTY_PREDICTION | {"flagged": True if terms.recall_guarantee else None}
    predictions = [unscored.copy() for _ in inputs]
    readable, rows = [], []
    names = version.plan.prompt.template.fields
    for index, (value, prediction) in enumerate(zip(inputs, predictions, strict=True), first_index):
        try:
            if type(value) is not str:
                prediction["id"] = _id_of(value)
                if isinstance(value, UnreadableRow):
                    raise InvalidInput("unreadable_row", value.detail)
            rows.append(fields_of(value, names, f"inputs[{index}]"))
            readable.append(prediction)
        except InvalidInput as error:
            prediction.update(failure(error))

    reader = context.reader()
    if rows:
        promised = bool(terms.guarantee)
        found = await respond(context, cached, reader, rows, way, judge_familiar=promised)
        work = partial(fill_in, readable, version, found, terms.policy, options.top_k)
        await off_the_loop(work, len(rows))
        if neighbours:
            await _add_neighbours(context, cached, reader, rows, found, readable, neighbours)
        count_predictions(options.task, predictions)

    metrics = current_metrics(cached, way)
    return {
        "task": cached.task,
        "version": cached.number,
        "method": version.details.method,
        "model": version.details.model,
        "calibration": metrics
        and {
            "ece": metrics.calibrated.ece,
            "accuracy": metrics.calibrated.accuracy,
            "examples": metrics.examples,
        },
        "guarantee": terms.guarantee,
        "recall_guarantee": terms.recall_guarantee,
        "predictions": predictions,
        "warnings": terms.warnings,
        "usage": reader.usage,
    }


async def _add_neighbours(
    context: Context,
    cached: CachedVersion,
    reader: Reader,
    rows: Sequence[Fields],
    found: Responses,
    predictions: Sequence[Answer],
    count: int,
) -> None:
    """Nearness is measured in the model's readings, so it has to read the student's rows too."""
    parts = [(found.by_model, found.read)]
    if len(others := np.flatnonzero(found.by_student)):
        parts.append(
            (others, await read_rows(context, cached, reader, [rows[i] for i in others.tolist()]))
        )
    for places, read in parts:
        if read:
            nearest = await context.nearby.neighbours(cached, reader, read.rows, count)
            for place, examples, failed in zip(places, nearest, read.failed, strict=True):
                if not (failed or predictions[place]["error"]):
                    predictions[place]["neighbours"] = examples


def _id_of(value: Any) -> str | int | None:
    if isinstance(value, UnreadableRow):
        return value.id
    given = value.get("id") if isinstance(value, Mapping) else None
    return given if given is None or type(given) in {str, int} else str(spell(given))
