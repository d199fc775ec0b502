"""Applies a request to the record, in memory, and checks the snapshot that comes of it.

`/calibrate`, `/examples`, `/fit` and `/distill` differ only in the row sets that they start from.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from calibrators.method import MethodSpec
from calibrators.methods import METHODS
from linc.schemas.calibration import AddExamplesRequest, TaskSettings
from linc.schemas.common import MAX_EXAMPLES, Example, Notice
from service.context import Context
from service.data.arrivals import Arrival
from service.data.record import Record, Row, Scope, SetKind, Snapshot
from service.data.sample import Sample, sample
from service.data.teaching import teaching
from service.data.texts import Fields
from service.errors import InvalidInput
from service.evidence.choice import Drift
from service.fitting.parent import Parent, active_as_parent
from service.fitting.settings import (
    check_method,
    check_pool_fields,
    declared_labels,
    field_names,
    has_waiting_settings,
    next_settings,
    other_labels,
    waiting_settings,
    with_new_labels,
)
from service.prompts.labels import listed, resolve_labels
from service.reading.rows import (
    check_ids,
    check_labels,
    check_no_label_is_meant,
    contradictions,
    fields_of,
    labelled_rows,
    unread_fields,
)
from service.reading.spelling import renamed, spelt_alike
from service.store.pool import Pool
from service.store.tasks import TaskState
from service.versions.cache import active_version
from service.versions.examples import with_fields, without_unreadable_audit_rows

# Only the rows sent; those and the active version's; or all those and the queue's answers.
Source = Literal["request", "version", "pool"]
RENAMING_FIELDS = {"rename_labels", "examples", "activate"}


@dataclass
class Draft:
    task: TaskState
    source: Source = "request"
    parent: Parent | None = None
    pool: Pool | None = None
    drift: Drift | None = None  # that stands against the active version
    settings: TaskSettings = field(default_factory=TaskSettings)
    scope: Scope = field(default_factory=Scope)
    stored: Record = field(default_factory=Record)
    first_arrivals: dict[int, int] = field(default_factory=dict)
    # `apply_request` fills in the rest.
    entries: Record = field(default_factory=Record)  # to be appended with the version
    examples: list[Row] = field(default_factory=list)
    sample: Sample = field(default_factory=lambda: Sample([]))
    verbalizers: dict[str, str] = field(default_factory=dict)  # in the declared order
    multi_label: bool = False
    demonstrations: list[Row] | None = None  # among `examples`. None: to be drawn
    chose_order: set[int] | None = None  # who chose their order, if that is to be kept
    probing_rows: list[Fields] | Literal["generate"] | None = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return sorted(self.verbalizers)

    def snapshot(self) -> Snapshot:
        found = Snapshot.of(self.stored + self.entries, self.scope)
        return replace(found, first_arrivals=self.first_arrivals)

    def examples_numbered(self, numbers: Iterable[int]) -> list[Row]:
        """The examples that these rows are now, if they have not been erased or undone."""
        by_origin = {row.origin: row for row in self.examples}
        by_text = {(row.id, row.fingerprint): row for row in self.examples}
        every = self.stored.rows | self.entries.rows
        rows = (every[number] for number in numbers if number in every)
        found = (by_origin.get(x.origin) or by_text.get((x.id, x.fingerprint)) for x in rows)
        return [row for row in found if row]


def draft_version(
    context: Context,
    task: str,
    request: AddExamplesRequest,
    source: Source,
    erased: Collection[int] = (),
) -> Draft:
    """Read what `source` names of the record, and apply the request to it. It blocks.

    The rows with the numbers `erased` are treated as if they had been.
    """
    if source != "request":
        state = context.tasks.state(task)
    # One number for each of its rows, and for each of its two sets.
    rows_sent = len(request.examples) + len(request.demonstrations or ())
    count = rows_sent + 2 if rows_sent or request.demonstrations is not None else 0
    if count or source == "request":
        state = context.tasks.reserve(task, count)

    draft = _start(context, state, source)
    if draft.pool and source == "pool":
        request = _with_pool_settings(draft, draft.pool, request)
    draft.settings, declared = (
        next_settings(draft.settings, request, draft.parent.labels if draft.parent else ()),
        [*declared_labels(draft.settings), *other_labels(draft.settings)],
    )
    if draft.pool and source == "pool":
        check_pool_fields(draft.pool, draft.settings)

    stored = context.record.read(state, set(draft.scope.row_sets), with_text=True)
    stored = without_unreadable_audit_rows(stored, field_names(draft.settings))
    for number in stored.rows.keys() & erased:
        stored.rows[number] = replace(stored.rows[number], id="", fields={}, cells=None)
    draft.stored = with_fields(stored, field_names(draft.settings), state)
    if draft.scope.drifted_at or context.looks.tests(task, limit=1):
        draft.first_arrivals = context.record.first_arrivals(state)
    in_pool = []
    if (
        draft.pool
        and source == "version"
        and set(draft.pool.fields) == {*field_names(draft.settings)}
    ):
        with context.pools.reading(draft.pool) as pool:
            in_pool = pool.having("id", (each.id for each in request.examples if each.id))
    _rename(draft, request, declared)
    apply_request(draft, request, iter(state.last_numbers(count)), in_pool)
    return draft


def _start(context: Context, task: TaskState, source: Source) -> Draft:
    """A draft with the settings and the scope that the request builds on."""
    active = active_as_parent(context, task)
    draft = Draft(task, source, pool=context.pools.find(task))
    if active:
        draft.scope, draft.drift = active.scope, active.drift
    if draft.drift and draft.drift.number > draft.scope.drifted_at:
        draft.scope = draft.scope.changed(drifted_at=draft.drift.number, took_over=())
    if active and active.fell_after > draft.scope.drifted_at:
        draft.scope = draft.scope.changed(drifted_at=active.fell_after, took_over=())

    if source == "request":
        draft.scope = draft.scope.changed(row_sets=(), ancestors=(), took_over=())
    elif active:
        draft.parent, draft.settings = active, active.settings
        draft.scope = draft.scope.changed(ancestors=(*active.scope.ancestors, active.number))
    if source == "version":
        active_version(task.name, task)  # raises if there is none
    if source == "pool":
        audit = context.audits.find(task.name)
        if audit is None:
            draft.pool = draft.pool or context.pools.get(task.name)  # raises if there is none
        for row_set in [each.row_set for each in (draft.pool, audit) if each]:
            draft.scope = draft.scope.with_pool(row_set, task.last_number, datetime.now(UTC))
        if audit and active and active.fell_after:  # its rows are the sample, however few they are
            draft.scope = draft.scope.changed(took_over=(audit.row_set,))
    return draft


def _with_pool_settings(
    draft: Draft, pool: Pool, request: AddExamplesRequest
) -> AddExamplesRequest:
    """The request, with the settings that came with the pool wherever it gives none."""
    if not has_waiting_settings(pool, draft.scope):
        return request
    waiting = waiting_settings(pool, draft.scope)
    draft.scope = draft.scope.changed(pool_settings_through=pool.settings_number)
    # The request may rename the labels that these name.
    naming_labels = {name: waiting.pop(name) for name in ("labels", "parents") if name in waiting}
    draft.settings = TaskSettings(**draft.settings.model_dump() | naming_labels)
    if pool.demonstrations and not _draws_again(request):
        draft.scope = draft.scope.with_sets(pool.demonstrations)
        draft.demonstrations = []  # they are looked up once the record has been read
        waiting.setdefault("ordering", "auto")
    return AddExamplesRequest(**waiting | request.model_dump(exclude_unset=True))


def _draws_again(request: AddExamplesRequest) -> bool:
    return "shots" in request.model_fields_set or request.demonstrations is not None


def _labels_in_use(declared: Sequence[str], examples: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys([*declared, *(label for row in examples for label in row.labels)]))


def _rename(draft: Draft, request: AddExamplesRequest, declared: Sequence[str]) -> None:
    if not request.rename_labels:
        return
    snapshot = draft.snapshot()
    known = _labels_in_use(declared, teaching(snapshot))
    ever_given = (label.categories for label in snapshot.labels)
    in_use = set(known).union(*map(draft.scope.naming.labels_of, ever_given))
    if unknown := [name for name in request.rename_labels if name not in in_use]:
        raise InvalidInput(
            "unknown_label",
            f"`rename_labels` has {listed(unknown)}, which is not among {listed(sorted(known))}.",
        )
    only_renames = not request.examples and request.model_fields_set <= RENAMING_FIELDS
    is_same = all(old == new for old, new in request.rename_labels.items())
    if is_same and only_renames and draft.source == "version":
        raise InvalidInput("nothing_to_change", "The label has that name already.")
    draft.scope = draft.scope.changed(
        naming=draft.scope.naming.renamed(request.rename_labels, in_use)
    )


def sent_rows(
    examples: Sequence[Example],
    demonstrations: Sequence[Example],
    settings: TaskSettings,
    in_use: Collection[str],
) -> tuple[list[Row], list[Row], list[Notice]]:
    """A request's examples and demonstrations as rows, in their task's spelling of each label."""
    names = field_names(settings)
    rows = labelled_rows(examples, names, "examples")
    check_ids(rows)
    rows += labelled_rows(demonstrations, names, "demonstrations")
    rows, warnings = spelt_alike(
        rows, {*(declared_labels(settings) or in_use), *other_labels(settings)}
    )
    warnings += unread_fields([*examples, *demonstrations], names + settings.feature_fields)
    return rows[: len(examples)], rows[len(examples) :], warnings


def apply_request(
    draft: Draft, request: AddExamplesRequest, numbers: Iterator[int], in_pool: Sequence[Row] = ()
) -> None:
    """Fill in the draft, or refuse the request. `in_pool` are the pool's rows with its ids."""
    before = teaching(draft.snapshot())
    in_use = _labels_in_use((), before)
    sent, shown, draft.warnings = sent_rows(
        request.examples, request.demonstrations or (), draft.settings, in_use
    )
    if draft.source == "pool":
        shown = [renamed(row, request.rename_labels) for row in shown]

    arrival = Arrival(numbers, draft.task.secret, draft.scope.naming)
    if draft.parent:
        arrival.suggestible = {request.rename_labels.get(x, x) for x in draft.parent.labels}
    if sent:
        arrival.add_examples(_kind_of(draft.source, request), sent, before, in_pool)
        if draft.source == "request":  # nothing from before a drift is scored along with them
            draft.scope = draft.scope.changed(took_over=tuple(arrival.entries.row_sets))
    shown_set = None
    if request.demonstrations is not None:
        taken = {row.id for row in (*before, *arrival.entries.rows.values())}
        shown_set = arrival.add_demonstrations(shown, taken)
    elif draft.pool and draft.demonstrations is not None:
        shown_set = draft.pool.demonstrations

    draft.entries = arrival.entries
    draft.stored = Record(rows={row.number: row for row in in_pool}) + draft.stored
    draft.scope = draft.scope.with_sets(*arrival.entries.row_sets)
    snapshot = draft.snapshot()
    draft.examples, draft.sample = teaching(snapshot), sample(snapshot)
    _choose_demonstrations(draft, request, snapshot, shown_set)
    _settle_labels(draft, request, sent, shown)
    draft.probing_rows = _probing_rows(request, draft.settings, snapshot)

    count = len(draft.examples) - len(draft.demonstrations or ())
    if count > MAX_EXAMPLES:
        raise InvalidInput(
            "too_many_examples",
            f"The task would have {count} examples, and the limit is {MAX_EXAMPLES}.",
        )
    check_method(draft.settings, count, len(draft.verbalizers), draft.multi_label)
    method_for(draft, count)


def _kind_of(source: Source, request: AddExamplesRequest) -> SetKind:
    if source == "request":
        return "examples"
    return "representative" if request.representative else "corrections"


def _choose_demonstrations(
    draft: Draft, request: AddExamplesRequest, snapshot: Snapshot, shown_set: int | None
) -> None:
    if shown_set:
        given = [label.row for label in snapshot.labels if label.row_set == shown_set]
        draft.demonstrations = draft.examples_numbered(given)
        # With a fixed number of shots, they are never outgrown.
        draft.settings = draft.settings.model_copy(update={"shots": len(draft.demonstrations)})
    elif draft.parent and not _draws_again(request):
        draft.demonstrations = draft.examples_numbered(draft.parent.row_use.shown)
        if "ordering" not in request.model_fields_set:
            draft.chose_order = set(draft.parent.row_use.chose_order)


def _settle_labels(
    draft: Draft, request: AddExamplesRequest, sent: Sequence[Row], shown: Sequence[Row]
) -> None:
    """Work out the task's labels, and check every example against them."""
    in_use = _labels_in_use((), draft.examples)
    if draft.source == "pool" and "labels" not in request.model_fields_set:
        draft.settings = with_new_labels(draft.settings, in_use)
    other = other_labels(draft.settings)
    draft.settings = with_new_labels(draft.settings, other)
    draft.verbalizers = resolve_labels(draft.settings.labels, [*in_use, *other])
    if draft.settings.multi_label is not None:
        draft.multi_label = draft.settings.multi_label
    elif draft.parent and draft.parent.multi_label:
        draft.multi_label = True
    else:
        check_no_label_is_meant(sent, "examples")
        check_no_label_is_meant(shown, "demonstrations")
        draft.multi_label = any(len(row.labels) != 1 for row in draft.examples)

    check_labels(sent, list(draft.verbalizers), "examples", draft.multi_label)
    check_labels(shown, list(draft.verbalizers), "demonstrations", draft.multi_label)
    for row in draft.examples:
        if unknown := [label for label in row.labels if label not in draft.verbalizers]:
            raise InvalidInput(
                "unknown_label",
                f"The stored example {row.id!r} has the label {unknown[0]!r}, which `labels` "
                "leaves out. Keep that label, rename it, or correct or erase its rows.",
            )
        if len(row.labels) != 1 and not draft.multi_label:
            raise InvalidInput(
                "one_label_needed",
                f"The stored example {row.id!r} has {len(row.labels)} labels. Correct it, or keep "
                "`multi_label`.",
            )
    draft.warnings += contradictions(draft.examples)


def _probing_rows(
    request: AddExamplesRequest, settings: TaskSettings, snapshot: Snapshot
) -> list[Fields] | Literal["generate"] | None:
    """Those of the request, or else those that the parent was fitted on."""
    given, names = request.probing_set, field_names(settings)
    if isinstance(given, list):
        return [fields_of(row, names, f"probing_set[{i}]") for i, row in enumerate(given)]
    rows = sorted(snapshot.rows.values(), key=lambda row: row.number)
    stored = [row for row in rows if snapshot.row_sets.get(row.row_set) == "unlabelled"]
    return given or [row.fields for row in stored if not row.erased] or None


def method_for(draft: Draft, examples: int) -> MethodSpec:
    """The method to fit with, given that many examples besides the demonstrations."""
    spec = METHODS[draft.settings.method]
    if examples:
        return spec
    if spec.without_labels and not draft.multi_label:
        spec = METHODS[spec.without_labels]
    if spec.needs == "labels" or draft.settings.ordering == "validation":
        raise InvalidInput(
            "no_examples",
            "These settings need examples besides the demonstrations. Add some, "
            "or choose a `method` and an `ordering` that need no labels.",
        )
    if spec.needs == "rows" and not draft.probing_rows:
        raise InvalidInput(
            "no_examples",
            f"`{draft.settings.method}` needs rows: send `examples` or a `probing_set`.",
        )
    return spec
