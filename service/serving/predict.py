"""Calibrated predictions from a stored version."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, repeat
from typing import Any

import numpy as np

from linc.inference.inputs import bare_texts, id_of
from linc.inference.likeness import FEWEST_ROWS_TO_TELL, Impression
from linc.schemas.prediction import PredictOptions
from service.context import Context
from service.data.texts import Fields
from service.errors import InvalidInput, ServiceError
from service.evidence.rules import DecisionRules, Goals
from service.evidence.unlike import rules_for_rows
from service.files.blocks import Answer, Block
from service.reading.features import feature_values, missing_feature_warnings
from service.reading.rows import fields_of
from service.serving.answers import block_of, describe_error, failures
from service.serving.auditing import audit_share, picked_rows
from service.serving.stages import Responses, Stages, run_in_thread_if_large
from service.telemetry import count_predictions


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
    rules: DecisionRules | None = None,
    live: bool = True,
) -> Answer:
    """Label the inputs, in the shape of `Predictions`. An audit keeps only rows that are `live`."""
    answer, _ = await predict_block(
        context, options, inputs, neighbours=neighbours, rules=rules, live=live
    )
    return answer | {"predictions": answer["predictions"].rows()}


async def predict_block(
    context: Context,
    options: PredictOptions,
    inputs: Sequence[Any],
    *,
    neighbours: int = 0,
    first_index: int = 0,
    rules: DecisionRules | None = None,
    live: bool = True,
    judges_rows: bool = False,
) -> tuple[Answer, DecisionRules]:
    """`predict`, with a `Block` for the predictions; and the rules that they were decided by.

    A batch brings its own `rules`. They stay as they are, unless it `judges_rows`.
    """
    cached = await context.cache.load(options.task, options.version, fresh=False)
    version, assessment = cached.version, cached.assessment
    if rules is None:
        rules, judges_rows = await assessment.remembered_rules(Goals.of(options)), True
    answer_with = rules.answer_with or options.answer_with
    if neighbours and "model" not in version.stages(answer_with):
        raise InvalidInput(
            "invalid_request", '`neighbours` needs the model, so `answer_with` cannot be "student".'
        )
    state, is_audited = cached.state, live and audit_share(cached) > 0
    stages = Stages(context, cached, context.reader(), answer_with)
    await stages.check_backend()

    rows, errors = _rows_of(inputs, version.plan.prompt.template.fields, first_index)
    places = [place for place in range(len(inputs)) if place not in errors]
    names = version.details.config.feature_fields
    features = [feature_values(inputs[place], names) for place in places] if names else []
    block = Block(0)
    if rows:
        found = await stages.respond(rows, features)
        if judges_rows and len(rows) >= FEWEST_ROWS_TO_TELL:
            rules = await asyncio.to_thread(_judged, stages, rules, rows, found)
        work = partial(block_of, version, found, rules, options.top_k)
        block = await run_in_thread_if_large(work, len(rows))
        errors |= {places[index]: error for index, error in failures(version, found).items()}
        if is_audited:
            sent = [inputs[place] for place in places]
            context.audit_buffer.add(state, picked_rows(cached, sent, rows, found))
        if neighbours:
            await _add_neighbours(stages, rows, found, block, neighbours)
    if errors:
        block = _with_errors(block, places, errors, len(inputs), bool(rules.recall_guarantee))
    if any(type(value) is not str for value in inputs):
        block.fields["id"] = [*map(_id_of, inputs)]
    count_predictions(options.task, block.fields)

    calibration = None
    if metrics := assessment.metrics(answer_with):
        scores = metrics.calibrated
        calibration = {"ece": scores.ece, "accuracy": scores.accuracy, "examples": metrics.examples}
    answer = {
        "task": cached.task,
        "version": cached.number,
        "method": version.details.method,
        "model": version.details.model,
        "calibration": calibration,
        "guarantee": rules.guarantee,
        "recall_guarantee": rules.recall_guarantee,
        "parent_guarantee": rules.parent_guarantee,
        "predictions": block,
        "warnings": rules.warnings + missing_feature_warnings(features, names),
        "usage": stages.reader.usage,
    }
    return answer, rules


async def judge_sample(
    context: Context, options: PredictOptions, inputs: Sequence[Any], rules: DecisionRules
) -> DecisionRules:
    """The rules for a batch, of which `inputs` are a random sample."""
    cached = await context.cache.load(options.task, options.version, fresh=False)
    rows, errors = _rows_of(inputs, cached.version.plan.prompt.template.fields, 0)
    if len(rows) < FEWEST_ROWS_TO_TELL:
        return rules
    stages = Stages(context, cached, context.reader(), rules.answer_with or options.answer_with)
    await stages.check_backend()
    names = cached.version.details.config.feature_fields
    features = [feature_values(x, names) for place, x in enumerate(inputs) if place not in errors]
    found = await stages.respond(rows, features)
    return await asyncio.to_thread(_judged, stages, rules, rows, found)


def _judged(
    stages: Stages, rules: DecisionRules, rows: Sequence[Fields], found: Responses
) -> DecisionRules:
    """It goes by the rows that were answered, with each text once."""
    failed = failures(stages.cached.version, found)
    by_text = {tuple(row.values()): index for index, row in enumerate(rows) if index not in failed}
    places = np.array(list(by_text.values()), dtype=int)
    impression = Impression(found.familiar[places], found.guesses.confidence[places])
    return rules_for_rows(rules, stages.cached.assessment.evidence(stages.answer_with), impression)


def _rows_of(
    inputs: Sequence[Any], names: Sequence[str], first_index: int
) -> tuple[list[Fields], dict[int, ServiceError]]:
    """The inputs that can be read, and by place what is wrong with the others."""
    if (texts := bare_texts(inputs, names)) is not None:
        return texts, {}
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
    """A block for all `count` inputs. `read` is the block of those at `places`."""
    block, answered = Block(count), [place not in errors for place in places]
    for name, values in read.fields.items():
        block.put(name, compress(places, answered), compress(values, answered))
    block.put("error", errors, map(describe_error, errors.values()))
    if hunt:  # a row that cannot be scored might be one of those that must not be missed
        block.put("flagged", errors, repeat(True))
    return block


async def _add_neighbours(
    stages: Stages, rows: Sequence[Fields], found: Responses, block: Block, count: int
) -> None:
    """Nearness is measured in the model's readings, so it has to read the student's rows too."""
    parts = [(found.by_model, found.read)]
    others = np.flatnonzero(found.by_student)
    if len(others):
        parts.append((others, await stages.read([rows[index] for index in others.tolist()])))
    nearby = stages.context.nearby
    for places, read in parts:
        if read:
            nearest = await nearby.neighbours(stages.cached, stages.reader, read.rows, count)
            block.put("neighbours", places[~read.failed].tolist(), compress(nearest, ~read.failed))


def _id_of(value: Any) -> str | int | None:
    return value.id if isinstance(value, UnreadableRow) else id_of(value)
