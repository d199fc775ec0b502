"""Erasing a row: which texts an id means, and removing them from everywhere in a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Engine, delete, exists, select

from service.data.record import NO_RANK, Row, Scope, Snapshot
from service.data.teaching import teaching
from service.data.texts import exact_hash, normalised_hash, textless_hash
from service.errors import Conflict, NotFound
from service.store.cleanup import as_read, blank_rows
from service.store.database import in_parts, scrub
from service.store.jobs import delete_shares_by_column
from service.store.pool import find_pool, get_pool, set_pool
from service.store.readings import delete_readings
from service.store.record import fetch_rows, read_record, select_rows
from service.store.students import delete_student, erase_from_students, student_texts
from service.store.tables import audit_answers, pool_learners, row_sets, rows, versions
from service.store.tasks import TaskState, change_rows, task_state
from service.store.versions import RowUse, get_version


@dataclass(frozen=True)
class Erasure:
    """What is to be erased."""

    task: str
    name: str  # the id that was asked for
    texts: set[str]  # by normalised hash
    taught: set[str]  # further texts that only students are to lose
    rows: list[Row]  # the record's rows with those texts
    in_active_prompt: bool


def of_example(engine: Engine, task: str, name: str, version: int | None) -> Erasure:
    """The text that the id names, its other wordings, and their copies under any id."""
    with engine.connect() as connection:
        state = task_state(connection, task)
        texts = _texts_of_one_example(name, _rows_named(connection, state, name, version), version)
        by_student = student_texts(connection, task, name, version)
        taught = set[str]().union(*by_student)
        # Callers may use an id for many live rows, so it means them all.
        live = _live_texts(connection, task, name)
        if not (texts or taught or live or _has_textless(connection, state, name)):
            raise _unknown(task, name)
        if not texts and taught and taught not in by_student:
            raise _ambiguous(name)
        # Where the id names an example too, a student can spare its row: it may be the one meant.
        return _erasure(connection, state, name, (texts or taught) | live, taught)


def of_pool_row(engine: Engine, task: str, name: str) -> Erasure:
    with engine.connect() as connection:
        state = task_state(connection, task)
        pool = get_pool(connection, state)
        for row_set in (pool.row_set, pool.demonstrations):
            query = select_rows(task).where(rows.c.row_set == row_set, rows.c.id == name)
            if named := fetch_rows(connection, state, query):
                return _erasure(connection, state, name, {named[0].normalised_hash}, set())
        if _has_textless(connection, state, name):
            return _erasure(connection, state, name, set(), set())
    raise _unknown(task, name)


def _erasure(
    connection: Connection, state: TaskState, name: str, texts: set[str], taught: set[str]
) -> Erasure:
    gone = _rows_with(connection, state, texts)
    is_shown = state.active_version in _versions_showing(connection, state.name, gone)
    return Erasure(state.name, name, texts, taught, gone, is_shown)


def _rows_with(connection: Connection, state: TaskState, texts: set[str]) -> list[Row]:
    query = select_rows(state.name).where(rows.c.normalised_hash.in_(texts))
    return fetch_rows(connection, state, query)


def _versions_showing(connection: Connection, task: str, gone: Sequence[Row]) -> list[int]:
    numbers = {row.number for row in gone}
    uses = connection.execute(select(*versions.c["number", "row_use"]).filter_by(task=task))
    return [number for number, use in uses if not numbers.isdisjoint(RowUse(**use).shown)]


def erase(engine: Engine, erasure: Erasure, force: bool) -> None:
    """The rows are looked up again under the task's lock, since copies may have come meanwhile."""
    with engine.begin() as connection:
        state = change_rows(connection, erasure.task)
        erase_from_students(connection, erasure.task, erasure.taught)
        connection.execute(delete(rows).where(_textless(erasure.task, erasure.name)))
        _erase_texts(connection, state, erasure, force)
        delete_shares_by_column(connection, erasure.task)
    scrub(engine)


def _textless(task: str, name: str) -> ColumnElement[bool]:
    """A pool's row with no text has other columns. Nothing refers to it, so it can go whole."""
    has_name = rows.c.normalised_hash == textless_hash(name)
    return (rows.c.task == task) & (rows.c.rank == NO_RANK) & has_name


def _has_textless(connection: Connection, state: TaskState, name: str) -> bool:
    return bool(connection.scalar(select(exists().where(_textless(state.name, name)))))


def _rows_named(
    connection: Connection, state: TaskState, name: str, version: int | None
) -> list[Row]:
    """The rows with this id. Those that `version`, or else the active one, has come first."""
    every_set = select(row_sets.c.number).where(row_sets.c.task == state.name)
    query = select_rows(state.name).where(rows.c.row_set.in_(every_set), rows.c.id == name)
    named = fetch_rows(connection, state, query)
    number = version or state.active_version
    if number is None or (named and not version):
        return named
    scope = Scope(**get_version(connection, state.name, number, "scope")["scope"])
    snapshot = Snapshot.of(read_record(connection, state, set(scope.row_sets)), scope)
    listed = [row for row in teaching(snapshot) if row.id == name]
    listed += [row for row in named if row.row_set in scope.row_sets]
    return listed + named if listed else []


def _live_texts(connection: Connection, task: str, name: str) -> set[str]:
    """The hashes of the audit's rows that came to `/predict` or `/batches` with this id."""
    named = select(audit_answers.c.row).filter_by(task=task, input_id=name)
    query = select(rows.c.normalised_hash).where(rows.c.task == task, rows.c.number.in_(named))
    return set(connection.scalars(query))


def _texts_of_one_example(name: str, named: Sequence[Row], version: int | None) -> set[str]:
    """The hashes of the rows that are linked to the first by a rewording or by the same text."""
    linked = list(named[:1])
    while True:
        origins, texts = {row.origin for row in linked}, {row.normalised_hash for row in linked}
        wider = [row for row in named if row.origin in origins or row.normalised_hash in texts]
        if len(wider) == len(linked):
            break
        linked = wider
    if len(linked) < len(named) and not version:
        raise _ambiguous(name)
    return texts


def _erase_texts(connection: Connection, state: TaskState, erasure: Erasure, force: bool) -> None:
    task, texts = state.name, erasure.texts
    gone = _rows_with(connection, state, texts)
    for number in _versions_showing(connection, task, gone):
        if number == state.active_version and not force:
            raise in_active_prompt(erasure, "Another version has just become active.")
        this = versions.update().filter_by(task=task, number=number)
        connection.execute(this.values(document=None))
        delete_student(connection, task, number)

    blank_rows(connection, task, gone)
    for part in in_parts(row.number for row in gone):
        audited = (audit_answers.c.task == task) & audit_answers.c.row.in_(part)
        connection.execute(audit_answers.update().where(audited).values(input_id=None))
    read = list(as_read(connection, task, ((row.fields, row.cells) for row in gone)))
    delete_readings(connection, task, map(exact_hash, read))
    erase_from_students(connection, task, texts | set(map(normalised_hash, read)))
    if pool := find_pool(connection, state):
        set_pool(connection, task, size=pool.size - sum(x.row_set == pool.row_set for x in gone))
        # The learner's prompt may show the text.
        connection.execute(pool_learners.update().filter_by(task=task).values(saved_prompt=None))


def in_active_prompt(erasure: Erasure, why: str) -> Conflict:
    return Conflict(
        "example_in_active_prompt",
        f"The active version shows {erasure.name!r} in its prompt, and no version without it could "
        f"be made. {why} With ?force=true it is erased all the same, and the task stops answering "
        f"until POST /tasks/{erasure.task}/examples makes a new version.",
    )


def _unknown(task: str, name: str) -> NotFound:
    return NotFound(
        "unknown_example",
        f"Task {task!r} has no example {name!r} there. GET /tasks/{task}/examples lists them.",
    )


def _ambiguous(name: str) -> Conflict:
    return Conflict(
        "ambiguous_id",
        f"The id {name!r} has named different texts. Say which you mean with ?version=, or for a "
        "row of the pool with DELETE /tasks/{task}/pool/{id}.",
    )
