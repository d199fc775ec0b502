"""Adds rows to a pool. Doing so twice adds nothing, so an upload that broke off can be repeated."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from linc.schemas.calibration import TaskSettings
from linc.schemas.common import Notice
from linc.schemas.pool import Answer, PoolAdded, PoolRequest
from linc.spellings import plain_spelling
from service.context import Context
from service.data.arrivals import Arrival
from service.data.record import NO_RANK, Row
from service.data.texts import longer_id
from service.errors import InvalidInput, NotFound
from service.files.row_labels import LabelOptions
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
from service.pool.entries import LABELS_AS_A_COLUMN, NewRow, Survey, new_rows, survey_of
from service.pool.known_labels import KnownLabels
from service.pool.labelling import (
    Labeller,
    append_answers,
    checked_answers,
    draw_the_rest_if_answered,
)
from service.pool.sources import RowSource, SentRows
from service.pool.view import LabelScheme, label_scheme, read_view
from service.prompts.labels import listed, resolve_labels
from service.reading.rows import as_labels, check_labels, check_no_label_is_meant
from service.store.pool import Pool, PoolWriter

# Each part is a transaction, so that answers and heartbeats get their turn.
ROWS_AT_ONCE, CHARACTERS_AT_ONCE = 5_000, 4_000_000


@dataclass(frozen=True)
class Upload:
    task: str
    request: PoolRequest
    source: RowSource
    deletions: int  # the task's, from before the upload began. With one more, it is refused
    labeller: Labeller = field(default_factory=Labeller)  # of the labels that come with the rows


@dataclass
class _Storing:
    """Stores a checked upload a part at a time, and counts what became of its rows."""

    upload: Upload
    scheme: LabelScheme
    sent: SentRows
    survey: Survey
    answers: dict[str, Answer]  # by their place in the upload
    known: KnownLabels | None  # None for a new pool
    added: int = 0
    renamed: int = 0
    labelled: int = 0
    outdated: int = 0  # labels that the pool has had, and that have been changed or undone since

    def store(self, writer: PoolWriter, part: Sequence[NewRow]) -> None:
        ids, new = _store_new(writer, part, by_rank=self.known is not None)
        if new:  # only then, so that the pool's own download adds no column when it is sent back
            columns = list(dict.fromkeys([*writer.pool.columns, *self.survey.columns]))
            writer.set_pool(columns=columns, titles=self.sent.titles | writer.pool.titles)
        with_text = [each for each in new if each.row.rank != NO_RANK]
        self.added += len(with_text)
        self.renamed += sum(ids[each.place] != each.row.id for each in with_text)

        answers = [
            self.answers[place].model_copy(update={"id": name})
            for place, name in ids.items()
            if place in self.answers
        ]
        if self.known:
            new_ids = {ids[each.place] for each in new}
            answers, outdated = self.known.only_news(writer, answers, new_ids)
            self.outdated += outdated
        if answers:
            self.labelled += len(append_answers(writer, self.scheme, answers, self.upload.labeller))


async def add_rows(context: Context, upload: Upload) -> PoolAdded:
    try:
        return await asyncio.to_thread(_add_rows, context, upload)
    finally:
        context.cache.forget(upload.task)


def _add_rows(context: Context, upload: Upload) -> PoolAdded:
    task, request, deletions = upload.task, upload.request, upload.deletions
    state = pool = None
    with suppress(NotFound):
        state = context.tasks.state(task)
        pool = context.pools.find(state)
    scheme = _with_settings(label_scheme(context, state, pool), request)
    settings = scheme.settings
    check_feature_fields(settings, scheme.multi_label)
    if pool:
        check_pool_fields(pool, settings)
    names, demonstrations = field_names(settings), _demonstrations(request, scheme)

    before = read_view(context, task) if pool else None
    labels = scheme.labels(before.labelled if before else ())
    sent = upload.source(names, _label_options(request, scheme, labels))
    survey = survey_of(sent, names, context.settings.max_batch_rows)
    _check_survey(context, survey, pool)
    warnings = list(sent.warnings)
    if sent.guessed_label_column and scheme.labels() and _are_foreign(survey.answers, labels):
        survey.answers = []
        warnings.append(_column_not_read(sent.guessed_label_column))
    is_undecided = not pool and scheme.version_labels is None and settings.multi_label is None
    if is_undecided and any(len(as_labels(each.label or [])) != 1 for each in survey.answers):
        # A task's first rows settle this, as they do for `/calibrate`.
        request = request.model_copy(update={"multi_label": True})
        scheme = _with_settings(scheme, request)
    answers, about_labels = _checked_answers(survey, scheme, labels)

    with context.pools.writing(task, deletions, names) as writer:
        if request.second_opinions is not None:
            writer.set_pool(second_opinions=request.second_opinions)
        if _changes(request) or demonstrations is not None:
            _keep_settings(writer, scheme, request, demonstrations)
    known = KnownLabels(before) if before else None
    storing = _Storing(upload, scheme, sent, survey, answers, known)
    for part in _parts(new_rows(sent, names, settings.seed, survey)):
        with context.pools.writing(task, deletions) as writer:
            storing.store(writer, part)
    with context.pools.writing(task, deletions) as writer:
        if storing.labelled:
            draw_the_rest_if_answered(writer, scheme)
    return PoolAdded(
        added=storing.added,
        duplicates=survey.usable - storing.added,
        total=writer.pool.size,
        unusable=survey.unusable.count,
        labelled=storing.labelled,
        warnings=[*warnings, *about_labels, *_warnings(survey, storing)],
    )


def _changes(request: PoolRequest) -> dict[str, Any]:
    given = request.model_fields_set & set(TaskSettings.model_fields)
    return request.model_dump(mode="json", include=given)


def _with_settings(scheme: LabelScheme, request: PoolRequest) -> LabelScheme:
    settings = TaskSettings(**scheme.settings.model_dump() | _changes(request))
    multi_label = scheme.multi_label if settings.multi_label is None else settings.multi_label
    return replace(scheme, settings=settings, multi_label=multi_label)


def _label_options(request: PoolRequest, scheme: LabelScheme, labels: list[str]) -> LabelOptions:
    """A pool's rows are mostly unlabelled, so only the upload itself can give `[]` a meaning."""
    return LabelOptions(
        declared=declared_labels(request) or labels,
        declared_in_order=bool(request.labels),
        multi_label=scheme.multi_label or None,
        empty_cell_means_none=False,
        empty_list_means_none=bool(request.multi_label),
    )


def _check_survey(context: Context, survey: Survey, pool: Pool | None) -> None:
    if not survey.usable and (survey.unusable.count or not pool):
        why = survey.unusable.details or ["Send some in `inputs`, or a file."]
        raise InvalidInput("no_rows", f"There is no row to add. {why[0]}")
    if pool and survey.rounded_id:
        with context.pools.reading(pool) as rows:
            is_known = bool(rows.having("id", [survey.rounded_id], with_text=False))
        if not is_known:
            raise InvalidInput(
                "rounded_ids",
                f"The id {survey.rounded_id} has been rounded, as a spreadsheet does to long "
                "numbers, so the pool cannot tell whether it has the row. Export the ids as text.",
            )


def _are_foreign(answers: Sequence[Answer], labels: Sequence[str]) -> bool:
    """With none of the task's labels in it, a column called `label` is about something else."""
    given = {plain_spelling(name) for each in answers for name in as_labels(each.label or [])}
    return bool(given) and given.isdisjoint(map(plain_spelling, labels))


def _column_not_read(column: str) -> Notice:
    detail = f"The column {column!r} has none of the task's labels, so it is kept only as a column."
    remedy = "To take it as answers, name it with --label-column (`?label_column=` over HTTP)."
    return Notice(code="labels_not_read", detail=detail, remedy=remedy)


def _checked_answers(
    survey: Survey, scheme: LabelScheme, labels: list[str]
) -> tuple[dict[str, Answer], list[Notice]]:
    """The answers by their place in the upload."""
    try:
        checked, warnings = checked_answers(survey.answers, scheme, labels)
    except InvalidInput as error:
        raise InvalidInput(error.code, f"{error.detail} {LABELS_AS_A_COLUMN}") from error
    brought = {name for answer in checked for name in as_labels(answer.label or [])} - {*labels}
    if labels and brought:
        detail = f"The rows bring labels that the task did not have: {listed(sorted(brought))}."
        warnings.append(Notice(code="new_labels", detail=detail))
    return {answer.id: answer for answer in checked}, warnings


def _demonstrations(request: PoolRequest, scheme: LabelScheme) -> list[Row] | None:
    """Wrong settings are refused now, and not after an hour's labelling."""
    settings = scheme.settings
    if settings.labels is not None:
        resolve_labels(settings.labels, ())
    if request.demonstrations is None:
        return None
    _, rows, _ = sent_rows((), request.demonstrations, settings, ())
    labels = declared_labels(settings) or [label for row in rows for label in row.labels]
    if not scheme.multi_label:
        check_no_label_is_meant(rows, "demonstrations")
    check_labels(rows, labels, "demonstrations", settings.multi_label is not False)
    return rows


def _keep_settings(
    writer: PoolWriter, scheme: LabelScheme, request: PoolRequest, shown: list[Row] | None
) -> None:
    """They wait for the next fit, with any that were waiting already."""
    pool, naming = writer.pool, scheme.scope.naming
    settings = waiting_settings(pool, scheme.scope) | _changes(request)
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


def _store_new(
    writer: PoolWriter, part: Sequence[NewRow], *, by_rank: bool
) -> tuple[dict[str, str], list[NewRow]]:
    """Store the rows that the pool lacks. Returns every row's id by its place, and the new rows.

    The pool has a row if it has the text under the same id, or `by_rank` under the same rank.
    """
    ranks = {new.row.rank for new in part if by_rank} - {NO_RANK}
    id_by_rank = {
        (row.rank, row.normalised_hash): row.id
        for row in writer.having("rank", ranks, with_text=False)
    }
    text_of = writer.texts_by_id(new.row.id for new in part)
    ids, stored = {}, []
    for new in part:
        name, text = new.row.id, new.row.normalised_hash
        if (new.row.rank, text) in id_by_rank:
            ids[new.place] = id_by_rank[new.row.rank, text]
            continue
        if text_of.get(name, text) != text and new.row.rank != NO_RANK:
            name = longer_id(name, text)
            text_of |= writer.texts_by_id([name])
        ids[new.place] = name
        if name not in text_of:
            text_of[name] = text
            stored.append(new)
    if stored:
        writer.add_rows([(ids[new.place], new.row, new.words) for new in stored])
    return ids, stored


def _parts(rows: Iterable[NewRow]) -> Iterator[list[NewRow]]:
    part: list[NewRow] = []
    size = 0
    for row in rows:
        part.append(row)
        size += len(row.words) + sum(map(len, row.row.columns))
        if len(part) == ROWS_AT_ONCE or size >= CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
    yield part


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def _warnings(survey: Survey, storing: _Storing) -> list[Notice]:
    warnings = []
    if survey.unusable.count:
        rows = _rows(survey.unusable.count)
        detail = f"{rows} cannot be labelled, and will only be in the download. {survey.unusable}"
        warnings.append(Notice(code="unusable_rows", detail=detail))
    if survey.bad_labels.count:
        rows = _rows(survey.bad_labels.count)
        detail = f"{rows} came with a label that was not read. {survey.bad_labels}"
        warnings.append(Notice(code="unusable_labels", detail=detail))
    if storing.outdated:
        detail = (
            f"{storing.outdated} of these labels were given before, and have since been changed or "
            "undone. The later answers stand."
        )
        warnings.append(Notice(code="outdated_labels", detail=detail))
    if storing.renamed:
        detail = (
            f"{storing.renamed} rows have an id that names another text in the pool, so it knows "
            "them by a longer one. Their own `id` column is kept."
        )
        warnings.append(Notice(code="repeated_ids", detail=detail))
    return warnings
