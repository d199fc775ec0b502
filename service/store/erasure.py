"""Removes a row's text from everywhere in a task. Its outcome stays, and keeps counting."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Engine, select

from service.errors import Conflict, NotFound
from service.store.database import scrub
from service.store.members import Members
from service.store.pool import digests_named, erase_from_pool, lock_pool, set_pool
from service.store.rows import WITH_TEXT, delete_texts, in_parts, members_by_version
from service.store.students import delete_student, erase_from_students, student_digests
from service.store.tables import label_events, rows, versions
from service.store.tasks import change_rows
from service.store.versions import unknown_version


def erase(
    engine: Engine,
    task: str,
    name: str,
    version: int | None,
    hash_of: Callable[[dict[str, str]], str],
    *,
    force: bool,
    of_pool: bool,
) -> None:
    """The text that the id names, the texts that it corrected, and their copies under any id."""
    events = select(*label_events.c["number", "origin", "hash"], rows.c.digest)
    events = events.select_from(WITH_TEXT).where(label_events.c.task == task)
    with engine.begin() as connection:
        active = change_rows(connection, task).active_version
        pool = lock_pool(connection, task) if of_pool or set_pool(connection, task) else None
        members = members_by_version(connection, task)
        if version and version not in members:
            raise unknown_version(task, version)
        named = [] if of_pool else connection.execute(events.where(label_events.c.id == name)).all()
        digests = digests_named(connection, pool, name) if pool and not version else set()
        by_student = [] if of_pool else student_digests(connection, task, name, version)
        taught = set[str]().union(*by_student)
        if version:
            listed = {*members[version].events}
            named = named if any(event.number in listed for event in named) else []
        if taught and not (named or digests):
            if taught not in by_student:
                raise _ambiguous(name)
            digests = taught
        if named or not digests:
            of_versions = _one_row(task, name, named, members[version] if version else None)
            if not digests <= of_versions:
                raise Conflict(
                    "ambiguous_id",
                    f"The id {name!r} names one text in the pool and another in a version. Say "
                    f"which with ?version=, or with DELETE /tasks/{task}/pool/{{id}}.",
                )
            digests = of_versions
        copies = connection.execute(events.where(rows.c.digest.in_(digests))).all()
        gone = {copy.number for copy in copies}
        showing = [number for number, each in members.items() if gone.intersection(each.shown)]
        if active in showing and not force:
            raise Conflict(
                "example_in_active_prompt",
                f"The active version shows {name!r} in its prompt. With ?force=true it is erased, "
                f"and the task stops answering until POST /tasks/{task}/examples makes a new "
                "version.",
            )
        _clear(connection, task, copies, showing)
        # Where the id names an example too, a student can spare its row: it may be the one meant.
        erase_from_students(connection, task, digests | taught)
        if pool:
            delete_texts(connection, task, map(hash_of, erase_from_pool(connection, pool, digests)))
    scrub(engine)


def _ambiguous(name: str) -> Conflict:
    return Conflict(
        "ambiguous_id",
        f"The id {name!r} has named different texts in different versions. "
        "Say which you mean with ?version=.",
    )


def _one_row(task: str, name: str, named: Sequence[Any], within: Members | None) -> set[str]:
    """The digests of the events that are linked by a correction or by the same text."""
    listed = set(within.events) if within else None
    linked = [event for event in named if listed is None or event.number in listed][:1]
    if not linked:
        raise NotFound(
            "unknown_example",
            f"Task {task!r} has no example {name!r}{' in that version' if within else ''}. "
            f"GET /tasks/{task}/examples lists them.",
        )
    while True:
        origins, digests = {each.origin for each in linked}, {each.digest for each in linked}
        wider = [each for each in named if each.origin in origins or each.digest in digests]
        if len(wider) == len(linked):
            break
        linked = wider
    if len(linked) < len(named) and not within:
        raise _ambiguous(name)
    return digests


def _clear(connection: Connection, task: str, copies: Sequence[Any], showing: list[int]) -> None:
    shows = versions.update().where(versions.c.task == task, versions.c.number.in_(showing))
    connection.execute(shows.values(document=None))
    for number in showing:
        delete_student(connection, task, number)
    for part in in_parts(copy.number for copy in copies):
        these = (label_events.c.task == task) & label_events.c.number.in_(part)
        connection.execute(label_events.update().where(these).values(id=None, hash=None))
    delete_texts(connection, task, {copy.hash for copy in copies})
