"""Calibrated predictions from a stored version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, repeat
from typing import Any

import numpy as np

from linc.schemas.common import spell
from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.errors import InvalidInput, ServiceError
from service.evidence.terms import Terms, serving_terms
from service.evidence.verdict import current_metrics
from service.files.blocks import Answer, Block
from service.reading.reader import Reader
from service.reading.rows import Fields, fields_of
from service.serving.answers import block_of, describe_error, failures
from service.serving.cascade import Responses, off_the_loop, read_rows, respond
from service.telemetry import count_predictions
from service.versions.cache import CachedVersion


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
    terms: Terms | None = None,
) -> Answer:
    """In the shape of `Predictions`."""
    answer = await predict_block(context, options, inputs, neighbours=neighbours, terms=terms)
    return answer | {"predictions": answer["predictions"].rows()}


async def predict_block(
    context: Context,
    options: PredictOptions,
    inputs: Sequence[Any],
    *,
    neighbours: int = 0,
    first_index: int = 0,
    terms: Terms | None = None,
) -> Answer:
    """With a `Block` for its predictions. A batch brings the `terms` of its submission."""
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

    rows, errors = _rows_of(inputs, version.plan.prompt.template.fields, first_index)
    reader, block = context.reader(), Block(0)
    places = [place for place in range(len(inputs)) if place not in errors]
    if rows:
        promised = bool(terms.guarantee)
        found = await respond(context, cached, reader, rows, way, judge_familiar=promised)
        work = partial(block_of, version, found, terms.policy, options.top_k)
        block = await off_the_loop(work, len(rows))
        errors |= {places[index]: error for index, error in failures(version, found).items()}
        if neighbours:
            await _add_neighbours(context, cached, reader, rows, found, block, neighbours)
    if errors:
        block = _with_errors(block, places, errors, len(inputs), bool(terms.recall_guarantee))
    if any(type(value) is not str for value in inputs):
        block.fields["id"] = [*map(_id_of, inputs)]
    count_predictions(options.task, block.fields)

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
        "predictions": block,
        "warnings": terms.warnings,
        "usage": reader.usage,
    }


def _rows_of(
    inputs: Sequence[Any], names: Sequence[str], first_index: int
) -> tuple[list[Fields], dict[int, ServiceError]]:
    """Those that can be read, and by place what is wrong with the others."""
    rows, errors = [], dict[int, ServiceError]()
    for place, value in enumerate(inputs):
        try:
            if isinstance(value, UnreadableRow):
                raise InvalidInput("unreadable_row", value.detail)
            rows.append(fields_of(value, names, f"inputs[{first_index + place}]"))
        except InvalidInput as error:
            errors[place] = error
    return rows, errors


def _with_errors(
    read: Block, places: Sequence[int], errors: Mapping[int, ServiceError], count: int, hunt: bool
) -> Block:
    """`read` is for the rows at `places`."""
    block, answered = Block(count), [place not in errors for place in places]
    for name, values in read.fields.items():
        block.put(name, compress(places, answered), compress(values, answered))
    block.put("error", errors, map(describe_error, errors.values()))
    if hunt:  # a row that cannot be scored might be one of those that must not be missed
        block.put("flagged", errors, repeat(True))
    return block


async def _add_neighbours(
    context: Context,
    cached: CachedVersion,
    reader: Reader,
    rows: Sequence[Fields],
    found: Responses,
    block: Block,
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
            block.put("neighbours", places[~read.failed].tolist(), compress(nearest, ~read.failed))


def _id_of(value: Any) -> str | int | None:
    if isinstance(value, UnreadableRow):
        return value.id
    given = value.get("id") if isinstance(value, Mapping) else None
    return given if given is None or type(given) in {str, int} else str(spell(given))
