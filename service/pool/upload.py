"""Adds rows to a pool. Doing so twice adds nothing, so an upload that broke off can be repeated."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from linc.schemas.calibration import TaskSettings
from linc.schemas.common import Notice
from linc.schemas.pool import PoolAdded, PoolRequest
from service.context import Context
from service.data.arrivals import Arrival
from service.data.record import Row
from service.data.texts import longer_id
from service.errors import InvalidInput, NotFound
from service.fitting.draft import sent_rows
from service.fitting.settings import (
    check_feature_fields,
    check_pool_fields,
    declared_labels,
    field_names,
    has_waiting_settings,
    waiting_settings,
    with_label_names,
)
from service.pool.entries import NewRow, Source, Survey, new_rows, survey_of
from service.pool.labelling import (
    Labeller,
    append_answers,
    checked_answers,
    draw_the_rest_if_answered,
)
from service.pool.view import LabelScheme, label_scheme, read_view
from service.prompts.labels import resolve_labels
from service.reading.rows import check_labels
from service.store.pool import PoolWriter

# Each part is a transaction, so that answers and heartbeats get their turn.
ROWS_AT_ONCE, CHARACTERS_AT_ONCE = 5_000, 4_000_000


async def add_rows(
    context: Context, task: str, request: PoolRequest, source: Source, deletions: int
) -> PoolAdded:
    """`deletions` are the task's from before the upload began. With one more, it is refused."""
    try:
        return await asyncio.to_thread(_add_rows, context, task, request, source, deletions)
    finally:
        context.cache.forget(task)


def _add_rows(
    context: Context, task: str, request: PoolRequest, source: Source, deletions: int
) -> PoolAdded:
    state = pool = None
    with suppress(NotFound):
        state = context.tasks.state(task)
        pool = context.pools.find(state)
    scheme = label_scheme(context, state, pool)
    changes = request.model_dump(include=request.model_fields_set & set(TaskSettings.model_fields))
    settings = TaskSettings(**scheme.settings.model_dump() | changes)
    multi_label = scheme.multi_label if settings.multi_label is None else settings.multi_label
    scheme = replace(scheme, settings=settings, multi_label=multi_label)
    check_feature_fields(settings, multi_label)
    if pool:
        check_pool_fields(pool, settings)
    names, demonstrations = field_names(settings), _demonstrations(request, settings)

    entries = source(names)
    survey = survey_of(entries(), names, context.settings.max_batch_rows)
    if not survey.usable and (survey.unusable or not pool):
        why = survey.problems[0] if survey.problems else "Send some in `inputs`, or a file."
        raise InvalidInput("no_rows", f"There is no row to add. {why}")
    given = read_view(context, task).labelled if pool and survey.answers else ()
    checked, warnings = checked_answers(survey.answers, scheme, scheme.labels(given))
    answers = {answer.id: answer for answer in checked}

    with context.pools.writing(task, deletions, names) as writer:
        writer.set_pool(columns=list(dict.fromkeys([*writer.pool.columns, *survey.columns])))
        if request.second_opinions is not None:
            writer.set_pool(second_opinions=request.second_opinions)
        if changes or demonstrations is not None:
            _keep_settings(writer, scheme, request, demonstrations)
    added = renamed = 0
    for part in _parts(new_rows(entries(), names, settings.seed, survey)):
        with context.pools.writing(task, deletions) as writer:
            stored = _store_new(writer, part)
            labelled = [
                answers[new.place].model_copy(update={"id": name})
                for new, name in stored
                if new.place in answers
            ]
            if labelled:
                append_answers(writer, scheme, labelled, Labeller())
        added += len(stored)
        renamed += sum(name != new.row.id for new, name in stored)
    with context.pools.writing(task, deletions) as writer:
        if answers:
            draw_the_rest_if_answered(writer, scheme)
    return PoolAdded(
        added=added,
        duplicates=survey.usable - added,
        total=writer.pool.size,
        unusable=survey.unusable,
        warnings=warnings + _warnings(survey, renamed),
    )


def _demonstrations(request: PoolRequest, settings: TaskSettings) -> list[Row] | None:
    """Wrong settings are refused now, and not after an hour's labelling."""
    if settings.labels is not None:
        resolve_labels(settings.labels, ())
    if request.demonstrations is None:
        return None
    _, rows, _ = sent_rows((), request.demonstrations, settings, ())
    labels = declared_labels(settings) or [label for row in rows for label in row.labels]
    check_labels(rows, labels, "demonstrations", settings.multi_label is not False)
    return rows


def _keep_settings(
    writer: PoolWriter, scheme: LabelScheme, request: PoolRequest, shown: list[Row] | None
) -> None:
    """They wait for the next fit, with any that were waiting already."""
    pool, naming = writer.pool, scheme.scope.naming
    given = request.model_fields_set & set(TaskSettings.model_fields)
    settings = waiting_settings(pool, scheme.scope) | request.model_dump(mode="json", include=given)
    demonstrations = pool.demonstrations if has_waiting_settings(pool, scheme.scope) else None
    if shown is not None:
        arrival = Arrival(iter(writer.take_numbers(len(shown) + 1)), pool.task.secret, naming)
        demonstrations = arrival.add_demonstrations(shown, set())
        writer.append(arrival.entries)
        if settings.get("multi_label") is None and any(len(row.labels) != 1 for row in shown):
            settings["multi_label"] = True
    writer.set_pool(
        settings=with_label_names(settings, naming.category_of),
        demonstrations=demonstrations,
        settings_number=writer.take_numbers(1)[0],
    )


def _store_new(writer: PoolWriter, part: Sequence[NewRow]) -> list[tuple[NewRow, str]]:
    """Store the rows that the pool lacks. Returns each of them, with the id that it got."""
    text_of = writer.texts_by_id(new.row.id for new in part)
    stored = []
    for new in part:
        name, text = new.row.id, new.row.normalised_hash
        if text_of.get(name, text) != text:
            name = longer_id(name, text)
            text_of |= writer.texts_by_id([name])
        if name not in text_of:
            text_of[name] = text
            stored.append((new, name))
    if stored:
        writer.add_rows([(name, new.row, new.words) for new, name in stored])
    return stored


def _parts(rows: Iterable[NewRow]) -> Iterator[list[NewRow]]:
    part: list[NewRow] = []
    size = 0
    for row in rows:
        part.append(row)
        size += len(row.words)
        if len(part) == ROWS_AT_ONCE or size >= CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
    yield part


def _warnings(survey: Survey, renamed: int) -> list[Notice]:
    warnings = []
    if survey.unusable:
        detail = f"{survey.unusable} rows were left out. {' '.join(survey.problems)}"
        if more := survey.unusable - len(survey.problems):
            detail += f" And {more} more."
        warnings.append(Notice(code="unusable_rows", detail=detail))
    if renamed:
        detail = (
            f"{renamed} rows have an id that names another text in the pool, so the pool knows "
            "them by a longer one. Their own `id` column is kept."
        )
        warnings.append(Notice(code="repeated_ids", detail=detail))
    return warnings
