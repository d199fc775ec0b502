"""A version's rows, as its template reads them."""

from collections.abc import Sequence
from dataclasses import replace

from service.data.record import Record, Row, Scope, Snapshot
from service.data.teaching import teaching
from service.data.texts import fingerprint, normalised_hash
from service.reading.rows import fields_of
from service.store.record import RecordStore
from service.store.tasks import TaskState
from service.versions.cache import CachedVersion


def with_fields(record: Record, names: Sequence[str], task: TaskState) -> Record:
    """The record with only the fields that a template names. A row that lacks one is an error."""
    rows, wanted = dict(record.rows), set(names)
    for number, row in record.rows.items():
        if not row.erased and row.fields.keys() != wanted:
            fields = fields_of(row.columns | row.fields, names, f"The stored example {row.id!r}")
            text_hash = normalised_hash(fields)
            text = fingerprint(task.secret, text_hash)
            rows[number] = replace(row, fields=fields, normalised_hash=text_hash, fingerprint=text)
    return replace(record, rows=rows)


def without_unreadable_audit_rows(record: Record, names: Sequence[str]) -> Record:
    """Those that were kept under a template without these fields can no longer be learned from."""
    gone = {
        number
        for number, row in record.rows.items()
        if record.row_sets.get(row.row_set) == "audit"
        and not (row.erased or (row.columns | row.fields).keys() >= set(names))
    }
    if not gone:
        return record
    return Record(
        record.row_sets,
        {number: row for number, row in record.rows.items() if number not in gone},
        [label for label in record.labels if label.row not in gone],
        [replace(x, rows=tuple(n for n in x.rows if n not in gone)) for x in record.draws],
    )


def examples_in(store: RecordStore, task: TaskState, scope: Scope, names: list[str]) -> list[Row]:
    """Read the examples within `scope`, with their text. Erased ones are left out."""
    record = store.read(task, set(scope.row_sets), with_text=True)
    record = without_unreadable_audit_rows(record, names)
    return teaching(Snapshot.of(with_fields(record, names, task), scope))


def examples_of(store: RecordStore, cached: CachedVersion) -> list[Row]:
    names = cached.version.plan.prompt.template.fields
    return examples_in(store, cached.state, cached.scope, names)
