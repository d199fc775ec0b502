"""A draft on top of the active version, and what else a new version takes over from it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from calibrators.methods import METHODS
from linc.schemas.calibration import AddExamplesRequest, Label, TaskSettings
from service.context import Context
from service.errors import Conflict, Gone, InvalidInput
from service.evidence.choice import Fall, choose_evidence
from service.evidence.comparison import Scored
from service.reading.rows import Row, digest_of, fields_of
from service.store.members import Members, Role
from service.store.pool_marks import PoolChanges
from service.store.versions import Footing
from service.training.corrections import with_corrections, with_renames
from service.training.draft import (
    Draft,
    Sent,
    checked_draft,
    declared_labels,
    field_names,
    sent_rows,
)
from service.training.reuse import Reusable
from service.versions.cache import active_version
from service.versions.history import member_rows


@dataclass
class Parent:
    number: int
    settings: TaskSettings
    scored: Scored
    renames: Mapping[str, str]
    sample: int | None  # None: enough random rows came after a drift to be a sample of their own
    fall: Fall | None
    chose_order: set[str]  # digests of the rows whose labels chose its order
    had_student: bool
    learned_from_pool: bool = False  # from its unlabelled rows too
    reusable: Reusable | None = None  # if the backend still answers as it did then


@dataclass(frozen=True)
class Base:
    """What a draft starts from."""

    settings: TaskSettings
    rows: list[Row]
    shown: list[str] | None = None  # the ids of the demonstrations
    multi_label: bool = False
    parent: Parent | None = None


async def next_draft(
    context: Context, task: str, request: AddExamplesRequest
) -> tuple[Draft, Parent | None, Footing]:
    state = await context.cache.state(task)
    base = await asyncio.to_thread(stored_base, context, task, active_version(task, state))
    draft = await asyncio.to_thread(_with_examples, task, base, request)
    await check_model(context, draft, base.parent, request)
    return draft, base.parent, Footing(state.deletions, state.rows_revision)


async def check_model(
    context: Context, draft: Draft, parent: Parent | None, request: AddExamplesRequest
) -> None:
    """The parent's readings serve again if the backend still answers as it did then."""
    if parent is None:
        return
    try:
        cached = await context.cache.load(draft.task, parent.number)
        await context.model_check.ensure(cached, now=True)
        parent.reusable = Reusable.of(parent.settings, cached)
        parent.learned_from_pool = "unlabelled_rows" in cached.version.details.config.method_options
    except (Conflict, Gone):
        if "model" not in request.model_fields_set:  # move to whatever the backend serves now
            served = await _served(context, draft.settings.model)
            draft.settings = draft.settings.model_copy(update={"model": served})


async def _served(context: Context, model: str | None) -> str | None:
    try:
        return (await context.backend.describe(model)).name
    except InvalidInput:
        return None


def stored_base(context: Context, task: str, number: int) -> Base:
    record = context.versions.get(task, number, "settings", "summary", "members", "sample")
    members, history = Members(**record["members"]), context.cache.history(task, number)
    stored = member_rows(context.rows, task, members)
    parent = Parent(
        number,
        TaskSettings(**record["settings"]),
        Scored([row for row in stored if row.plays(Role.SCORED)], history.estimate),
        {},
        record["sample"],
        choose_evidence(history).fall,
        {row.digest for row in stored if row.plays(Role.CHOSE_ORDER)},
        record["summary"].get("student_share") is not None,
    )
    id_of = {row.event: row.id for row in stored if not row.erased}
    shown = [id_of[event] for event in members.shown if event in id_of]
    return Base(parent.settings, stored, shown, record["summary"].get("multi_label", False), parent)


def _with_examples(task: str, base: Base, request: AddExamplesRequest) -> Draft:
    settings = next_settings(base.settings, request)
    rows = with_renames(
        inherited(base.rows, settings), request.rename_labels, labels_of(base.settings, base.rows)
    )
    sent = sent_rows(request, settings, labels_of(settings, rows))
    before = {(row.id, row.labels) for row in rows if row.plays(Role.CURRENT)}
    rows = with_corrections(rows, sent.examples, request.representative)
    draft = draft_on(task, base, settings, request, sent, rows)
    corrected = {
        (row.id, row.digest): row.labels
        for row in draft.current
        if (row.id, row.labels) not in before
    }
    draft.pool_changes = PoolChanges(request.rename_labels, corrected)
    return draft


def draft_on(
    task: str,
    base: Base,
    settings: TaskSettings,
    request: AddExamplesRequest,
    sent: Sent,
    rows: list[Row],
) -> Draft:
    """`rows` are those of `base`, with whatever has been changed or added."""
    if parent := base.parent:
        parent.renames = request.rename_labels
        rows = _after_drift(rows, parent)
    kept = None
    if base.shown is not None and not draws_again(request):
        current = {row.id: row for row in rows if row.plays(Role.CURRENT)}
        kept = [current[name] for name in base.shown if name in current]
    draft = checked_draft(
        task, settings, request, sent, rows, kept, was_multi_label=base.multi_label
    )
    draft.keeps_order = kept is not None and "ordering" not in request.model_fields_set
    if parent:
        draft.chose_order = parent.chose_order
        if parent.sample and parent.scored.outcomes:
            draft.looks = parent.scored.outcomes.looks
    return draft


def draws_again(request: AddExamplesRequest) -> bool:
    return "shots" in request.model_fields_set or request.demonstrations is not None


def labels_of(settings: TaskSettings, rows: list[Row]) -> tuple[str, ...]:
    current = (label for row in rows if row.plays(Role.CURRENT) for label in row.labels)
    return tuple(dict.fromkeys([*declared_labels(settings), *current]))


def next_settings(before: TaskSettings, request: AddExamplesRequest) -> TaskSettings:
    changes = request.model_dump(include=request.model_fields_set & set(TaskSettings.model_fields))
    if "method" in changes and not METHODS[changes["method"]].takes_options:
        changes.setdefault("method_options", {})
    if "shots" in changes or request.demonstrations is not None:
        changes.setdefault("ordering", "auto")
    if before.labels and request.rename_labels:
        changes.setdefault("labels", _renamed_labels(before.labels, request.rename_labels))
    return TaskSettings(**(before.model_dump() | changes))


def _renamed_labels(declared: list[str | Label], names: Mapping[str, str]) -> list[Label]:
    """A label that another is merged into keeps its own verbalizer."""
    labels: dict[str, Label] = {}
    for entry in declared:
        label = Label(name=entry) if isinstance(entry, str) else entry
        name = names.get(label.name, label.name)
        if name == label.name or name not in labels:
            labels[name] = Label(name=name, verbalizer=label.verbalizer)
    return list(labels.values())


def inherited(stored: list[Row], settings: TaskSettings) -> list[Row]:
    """With the fields that the template names now. An erased row stays if it has an outcome."""
    names, rows = field_names(settings), []
    for row in stored:
        lasting = row.role & (Role.CURRENT | Role.SAMPLED | Role.UNLABELLED | Role.OUTDATED)
        if row.erased:
            rows += [replace(row, role=Role.SAMPLED)] * row.plays(Role.SCORED)
        elif (
            fields := fields_of(row.fields, names, f"The stored example {row.id!r}")
        ) == row.fields:
            rows.append(replace(row, role=lasting))
        else:
            rows.append(
                replace(row, role=lasting, fields=fields, digest=digest_of(fields), event=None)
            )
    return rows


def _after_drift(rows: list[Row], parent: Parent) -> list[Row]:
    """Once enough random rows are newer than a drift, they alone are the sample."""
    if not (fall := parent.fall):
        return rows

    def is_newer(row: Row) -> bool:
        return row.labelled_at is None or row.labelled_at > fall.seen_at

    newer = {row.digest for row in rows if row.plays(Role.SAMPLED) and is_newer(row)}
    if len(newer) < fall.rows_to_overrule:
        return rows
    parent.sample = parent.fall = None
    return [
        row if is_newer(row) else replace(row, role=row.role & ~Role.SAMPLED | Role.OUTDATED)
        for row in rows
        if is_newer(row) or row.role & ~Role.SAMPLED
    ]
