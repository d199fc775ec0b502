"""The rows that each version was made from."""

from collections.abc import Sequence

from sqlalchemy import Engine, RowMapping, delete, select

from service.errors import Conflict, NotFound
from service.store.database import scrub
from service.store.tables import examples, tasks, versions
from service.store.versions import touch_task


class ExampleStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def rows(
        self,
        task: str,
        version: int,
        *,
        after: int = -1,
        limit: int | None = None,
        with_readings: bool = False,
    ) -> Sequence[RowMapping]:
        columns = [column for column in examples.c if with_readings or column.name != "readings"]
        query = (
            select(*columns)
            .where(examples.c.task == task, examples.c.version == version)
            .where(examples.c.position > after)
            .order_by(examples.c.position)
            .limit(limit)
        )
        with self._engine.connect() as connection:
            return connection.execute(query).mappings().all()

    def erase(self, task: str, example_id: str, *, force: bool) -> None:
        """Delete the row, and its text under any other id, from every version of the task."""
        in_task = examples.c.task == task
        with self._engine.begin() as connection:
            touch_task(connection, task)
            digests = connection.scalars(
                select(examples.c.digest).where(in_task, examples.c.id == example_id).distinct()
            ).all()
            if not digests:
                raise NotFound(
                    "unknown_example",
                    f"Task {task!r} has no example {example_id!r}. "
                    f"GET /tasks/{task}/examples lists them.",
                )
            copies = in_task & examples.c.digest.in_(digests)
            showing = connection.scalars(
                select(examples.c.version).where(copies, examples.c.shown_at.is_not(None))
            ).all()
            active = connection.scalar(select(tasks.c.active_version).where(tasks.c.name == task))
            if active in showing and not force:
                raise Conflict(
                    "example_in_active_prompt",
                    f"The active version shows {example_id!r} in its prompt. With ?force=true it "
                    f"is erased, and the task stops answering until POST /tasks/{task}/examples "
                    "makes a new version.",
                )
            connection.execute(
                versions.update()
                .where(versions.c.task == task, versions.c.number.in_(showing))
                .values(document=None)
            )
            connection.execute(delete(examples).where(copies))
        scrub(self._engine)
