"""Taking text out of the record: on request, or because nothing needs it any more."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, select

from linc.schemas.common import spell
from service.data.background import BACKGROUND_TEXTS
from service.data.record import Row, Scope, Snapshot
from service.data.sample import persons_labels
from service.data.teaching import teaching
from service.data.texts import Fields, exact_hash
from service.store.readings import delete_readings, delete_unused_plans
from service.store.record import HAS_LABELS, read_record
from service.store.tables import audits, draws, labels, pools, row_sets, rows, versions
from service.store.tasks import TaskState

Text = tuple[Fields, dict[str, Any] | None]  # a row's fields, and its other columns


def blank_rows(connection: Connection, task: str, gone: Collection[Row]) -> None:
    """Keep only each row's fingerprint and its place in the record, so that it goes on counting."""
    this = (rows.c.task == task) & (rows.c.number == bindparam("gone"))
    blank = dict.fromkeys(("id", "normalised_hash", "fields", "cells", "words"))
    statement = rows.update().where(this).values(fingerprint=bindparam("kept"), **blank)
    if gone:
        connection.execute(statement, [{"gone": x.number, "kept": x.fingerprint} for x in gone])


def as_read(connection: Connection, task: str, texts: Iterable[Text]) -> Iterator[Fields]:
    """Each text whole, and as it is read by any version whose template names other columns."""
    templates = _templates(connection, task)
    for fields, cells in texts:
        yield fields
        columns = (cells or {}) | fields
        for names in templates:
            if names != fields.keys() and names <= columns.keys():
                yield {name: str(spell(columns[name]) or "") for name in names}


def _templates(connection: Connection, task: str) -> set[frozenset[str]]:
    """The fields of each version's template."""
    summaries = connection.scalars(select(versions.c.summary).where(versions.c.task == task))
    return {frozenset(summary["fields"]) for summary in summaries}


def forget_readings(connection: Connection, task: str, hashes: set[str]) -> None:
    """Delete the readings of these texts, but for any that a version may have learned from."""
    if not hashes:
        return
    labelled = select(labels.c.row).where(labels.c.task == task)
    unlabelled = select(row_sets.c.number).where(
        row_sets.c.task == task, row_sets.c.kind == "unlabelled"
    )
    kept = _texts(connection, task, rows.c.number.in_(labelled))
    kept += _texts(connection, task, rows.c.row_set.in_(unlabelled))
    for names in _templates(connection, task):
        kept += [(dict.fromkeys(names, text), None) for text in BACKGROUND_TEXTS]
    delete_readings(
        connection, task, hashes - set(map(exact_hash, as_read(connection, task, kept)))
    )


def _texts(connection: Connection, task: str, condition: ColumnElement[bool]) -> list[Text]:
    query = select(*rows.c["fields", "cells"]).where(rows.c.task == task, rows.c.id.is_not(None))
    return [(row.fields, row.cells) for row in connection.execute(query.where(condition))]


def free_unused(connection: Connection, task: TaskState) -> None:
    """Delete the entries, texts and readings that no version, pool or audit needs."""
    name = task.name
    stored = connection.scalars(select(versions.c.scope).where(versions.c.task == name))
    scopes = [Scope(**scope) for scope in stored]
    pool = connection.execute(select(pools).where(pools.c.task == name)).first()
    needed = {number for scope in scopes for number in scope.row_sets}
    needed |= {pool.row_set, pool.demonstrations} if pool else set()
    needed.update(connection.scalars(select(audits.c.row_set).where(audits.c.task == name)))

    freed: list[Text] = []
    unneeded_sets = []
    listed = select(*row_sets.c["number", "kind"]).where(row_sets.c.task == name)
    for number, kind in connection.execute(listed).all():
        if kind == "pool" and not (pool and pool.row_set == number):
            freed += _trim_deleted_pool(connection, task, number, scopes)
        elif number not in needed:
            freed += _texts(connection, name, rows.c.row_set == number)
        if number not in needed:
            for table in (labels, draws):
                connection.execute(delete(table).filter_by(task=name, row_set=number))
            unneeded_sets.append(number)
    for number in unneeded_sets:  # a row stays, with its set, while another set has a label for it
        own = (rows.c.task == name) & (rows.c.row_set == number)
        connection.execute(delete(rows).where(own, ~HAS_LABELS))
        empty = delete(row_sets).filter_by(task=name, number=number).where(~exists().where(own))
        connection.execute(empty)

    forget_readings(connection, name, set(map(exact_hash, as_read(connection, name, freed))))
    delete_unused_plans(connection, name)


def _trim_deleted_pool(
    connection: Connection, task: TaskState, pool: int, scopes: list[Scope]
) -> list[Text]:
    """Keep the rows that versions were made from, without the columns that none reads.

    Returns the texts of the other rows that had been drawn or answered.
    """
    through = max((each.answers_through for each in scopes if pool in each.row_sets), default=0)
    for table in (labels, draws):
        later = delete(table).filter_by(task=task.name, row_set=pool)
        connection.execute(later.where(table.c.number > through))

    sets = {pool}.union(*(each.row_sets for each in scopes))
    record = read_record(connection, task, sets, with_text=True)
    wanted = set()
    for scope in scopes:
        snapshot = Snapshot.of(record, scope)
        drawn = {number for draw in snapshot.draws for number in draw.rows}
        wanted |= {row.number for row in teaching(snapshot)}
        wanted |= {label.row for label in persons_labels(snapshot) if label.row in drawn}
    mentioned = [row for row in record.rows.values() if row.row_set == pool]
    unwanted = [row for row in mentioned if row.number not in wanted and not row.erased]
    blank_rows(connection, task.name, unwanted)

    own = (rows.c.task == task.name) & (rows.c.row_set == pool)
    summaries = connection.scalars(select(versions.c.summary).filter_by(task=task.name))
    features = {name for summary in summaries for name in summary.get("feature_fields", ())}
    kept = []
    for row in mentioned:
        if row.number in wanted:
            values = {name: row.columns[name] for name in features & row.columns.keys()}
            kept.append({"kept": row.number, "left": row.fields | values if values else None})
    this = rows.update().where(own, rows.c.number == bindparam("kept"))
    if kept:
        connection.execute(this.values(cells=bindparam("left"), words=None), kept)
    connection.execute(delete(rows).where(own, rows.c.words.is_not(None)))
    return [(row.fields, row.cells) for row in unwanted]
