"""Erasing a row: which texts an id means, and removing them from everywhere in a task."""

from collections.abc import Sequence

from sqlalchemy import Connection, Engine, select

from service.data.record import Row, Scope, Snapshot
from service.data.teaching import teaching
from service.data.texts import exact_hash, normalised_hash
from service.errors import Conflict, NotFound
from service.store.cleanup import as_read, blank_rows
from service.store.database import in_parts, scrub
from service.store.pool import find_pool, get_pool, set_pool
from service.store.readings import delete_readings
from service.store.record import fetch_rows, read_record, select_rows
from service.store.students import delete_student, erase_from_students, student_texts
from service.store.tables import audit_answers, pool_learners, row_sets, rows, versions
from service.store.tasks import TaskState, change_rows
from service.store.versions import RowUse, get_version


def erase_example(engine: Engine, task: str, name: str, version: int | None, force: bool) -> None:
    """Erase the text that the id names, its other wordings, and their copies under any id."""
    with engine.begin() as connection:
        state = change_rows(connection, task)
        texts = _texts_of_one_example(name, _rows_named(connection, state, name, version), version)
        by_student = student_texts(connection, task, name, version)
        taught = set[str]().union(*by_student)
        # Callers may use an id for many live rows, so it means them all.
        if live := _live_texts(connection, task, name):
            _erase_texts(connection, state, name, live, force)
        if not texts and not taught and not live:
            raise _unknown(task, name)
        if taught and not texts and taught not in by_student:
            raise _ambiguous(name)
        # Where the id names an example too, a student can spare its row: it may be the one meant.
        erase_from_students(connection, task, taught)
        _erase_texts(connection, state, name, texts or taught, force)
    scrub(engine)


def erase_pool_row(engine: Engine, task: str, name: str, force: bool) -> None:
    with engine.begin() as connection:
        state = change_rows(connection, task)
        pool = get_pool(connection, state)
        for row_set in (pool.row_set, pool.demonstrations):
            query = select_rows(task).where(rows.c.row_set == row_set, rows.c.id == name)
            if named := fetch_rows(connection, state, query):
                break
        else:
            raise _unknown(task, name)
        _erase_texts(connection, state, name, {named[0].normalised_hash}, force)
    scrub(engine)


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


def _erase_texts(
    connection: Connection, state: TaskState, name: str, texts: set[str], force: bool
) -> None:
    task = state.name
    gone = fetch_rows(connection, state, select_rows(task).where(rows.c.normalised_hash.in_(texts)))
    numbers = {row.number for row in gone}
    uses = select(*versions.c["number", "row_use"]).where(versions.c.task == task)
    for number, use in connection.execute(uses).all():
        if numbers.isdisjoint(RowUse(**use).shown):
            continue
        if number == state.active_version and not force:
            raise Conflict(
                "example_in_active_prompt",
                f"The active version shows {name!r} in its prompt. With ?force=true it is erased, "
                f"and the task stops answering until POST /tasks/{task}/examples makes a new "
                "version.",
            )
        this = versions.update().filter_by(task=task, number=number)
        connection.execute(this.values(document=None))
        delete_student(connection, task, number)

    blank_rows(connection, task, gone)
    for part in in_parts(numbers):
        audited = (audit_answers.c.task == task) & audit_answers.c.row.in_(part)
        connection.execute(audit_answers.update().where(audited).values(input_id=None))
    read = list(as_read(connection, task, (row.fields for row in gone)))
    delete_readings(connection, task, map(exact_hash, read))
    erase_from_students(connection, task, texts | set(map(normalised_hash, read)))
    if pool := find_pool(connection, state):
        set_pool(connection, task, size=pool.size - sum(x.row_set == pool.row_set for x in gone))
        # The learner's prompt may show the text.
        connection.execute(pool_learners.update().filter_by(task=task).values(saved_prompt=None))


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
