"""A task's pool: its own row, and queries on the rows that it holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Engine, RowMapping, delete, exists, func, select

from service.data.draws import HOLD
from service.data.record import NO_RANK, Draw, Record, Row, Scope, Snapshot
from service.errors import NotFound
from service.store.cleanup import forget_readings, free_unused
from service.store.database import in_parts, scrub, upsert
from service.store.jobs import delete_shares_by_column
from service.store.readings import stored_hashes
from service.store.record import (
    HAS_LABELS,
    Query,
    append,
    fetch_rows,
    read_record,
    row_values,
    select_rows,
)
from service.store.tables import draws, holds, labels, looks, pool_learners, pools, rows
from service.store.tasks import (
    TaskState,
    change_rows,
    create_task,
    take_numbers,
    task_deleted,
    task_state,
)


@dataclass(frozen=True)
class Pool:
    """The columns of `pools`, and the task as it was when they were read."""

    task: TaskState
    row_set: int
    fields: list[str]
    columns: list[str]
    titles: dict[str, str]
    settings: dict[str, Any]
    demonstrations: int | None
    settings_number: int
    size: int
    changes: int
    hunts: dict[str, str]
    second_opinions: float = 0.0


def find_pool(connection: Connection, task: TaskState) -> Pool | None:
    row = connection.execute(select(pools).filter_by(task=task.name)).mappings().first()
    return Pool(**{**row, "task": task}) if row else None


def get_pool(connection: Connection, task: TaskState) -> Pool:
    if pool := find_pool(connection, task):
        return pool
    task_state(connection, task.name)  # raises if there is no such task at all
    raise NotFound(
        "no_pool", f"Task {task.name!r} has no pool. POST /tasks/{task.name}/pool makes one."
    )


def set_pool(connection: Connection, task: str, **changes: Any) -> None:
    connection.execute(pools.update().filter_by(task=task).values(changes))


class PoolRows:
    """Queries on a pool's rows, on one connection. Erased and textless rows are left out."""

    def __init__(self, connection: Connection, pool: Pool) -> None:
        self.pool = pool
        self._connection = connection
        self._task = pool.task.name

    def _select(self, *, with_text: bool = True) -> Query:
        query = select_rows(self._task, with_text=with_text)
        return query.where(rows.c.row_set == self.pool.row_set, rows.c.id.is_not(None))

    def _fetch(self, query: Query) -> list[Row]:
        return fetch_rows(self._connection, self.pool.task, query)

    def having(self, column: str, values: Iterable[Any], *, with_text: bool = True) -> list[Row]:
        """The rows with one of these values as their `id`, `number` or `rank`."""
        query = select_rows(self._task, with_text=with_text)
        if column != "number":  # with `number`, this would make SQLite go through the whole set
            query = query.where(rows.c.row_set == self.pool.row_set)
        parts = (self._fetch(query.where(rows.c[column].in_(part))) for part in in_parts(values))
        return [row for part in parts for row in part if not row.erased and row.rank != NO_RANK]

    def page(
        self,
        after: int,
        limit: int,
        words: Sequence[str] = (),
        *,
        answered: bool = False,
        with_text: bool = True,
    ) -> list[Row]:
        """In the order of their arrival. Only those with all the `words`, or ever `answered`."""
        query = select_rows(self._task, with_text=with_text)
        query = query.where(rows.c.number > after, rows.c.id.is_not(None))
        # The sum keeps the database to the primary key, which has the rows in order.
        query = query.where(rows.c.row_set + 0 == self.pool.row_set, rows.c.rank != NO_RANK)
        query = query.where(*(rows.c.words.contains(word, autoescape=True) for word in words))
        if answered:
            labelled = select(labels.c.row).where(labels.c.task == self._task)
            query = query.where(rows.c.number.in_(labelled))
        return self._fetch(query.order_by(rows.c.number).limit(limit))

    def textless_page(self, after: int, limit: int) -> list[Row]:
        query = select_rows(self._task).where(rows.c.number > after, rows.c.id.is_not(None))
        query = query.where(rows.c.row_set + 0 == self.pool.row_set, rows.c.rank == NO_RANK)
        return self._fetch(query.order_by(rows.c.number).limit(limit))

    def count_textless(self) -> int:
        query = select(func.count()).select_from(rows)
        query = query.filter_by(task=self._task, row_set=self.pool.row_set, rank=NO_RANK)
        return self._connection.scalar(query) or 0

    def by_rank(self, above: int, limit: int, *, with_text: bool = True) -> list[Row]:
        """In the random order, from that rank on. From -1 they are a random sample."""
        query = self._select(with_text=with_text).where(rows.c.rank > above)
        return self._fetch(query.order_by(rows.c.rank).limit(limit))

    def from_the_end(
        self, below: int, limit: int, *, untouched: bool = False, with_text: bool = True
    ) -> list[Row]:
        """Against the random order, so that the random draws seldom meet them."""
        query = self._select(with_text=with_text).where(rows.c.rank < below, rows.c.rank > NO_RANK)
        if untouched:
            query = query.where(~HAS_LABELS)
        return self._fetch(query.order_by(rows.c.rank.desc()).limit(limit))

    def snapshot(self, scope: Scope, only_rows: Iterable[int] | None = None) -> Snapshot:
        """The pool's rows with what has been said of them by now, within `scope`. No text."""
        task, pool = self.pool.task, self.pool.row_set
        scope = scope.with_pool(pool, task.last_number, datetime.now(UTC))
        only = None if only_rows is None else list(only_rows)
        record = read_record(self._connection, task, set(scope.row_sets), only_rows=only)
        said = [label for label in record.labels if record.rows[label.row].row_set == pool]
        return Snapshot.of(Record(record.row_sets, record.rows, said, record.draws), scope)

    def ever_fitted(self) -> bool:
        return bool(self._connection.scalar(select(exists().where(looks.c.task == self._task))))


class PoolWriter(PoolRows):
    """One transaction, in which nobody else can change the task."""

    def take_numbers(self, count: int) -> range:
        return take_numbers(self._connection, self._task, count).last_numbers(count)

    def append(self, entries: Record) -> None:
        append(self._connection, self._task, entries)

    def set_pool(self, **changes: Any) -> None:
        set_pool(self._connection, self._task, **changes)

    def note_answers(self, count: int) -> None:
        """That many have been stored or undone."""
        self.set_pool(changes=self.pool.changes + count)

    def texts_by_id(self, names: Iterable[str]) -> dict[str, str]:
        """The normalised hashes of the rows that have these ids."""
        query = select(*rows.c["id", "normalised_hash"])
        query = query.filter_by(task=self._task, row_set=self.pool.row_set)
        found: dict[str, str] = {}
        for part in in_parts(names):
            some = self._connection.execute(query.where(rows.c.id.in_(part)))
            found.update({row.id: row.normalised_hash for row in some})
        return found

    def add_rows(self, new: Sequence[tuple[str, Row, str]]) -> None:
        """Append rows, each with its id and its words. The draws go back for any that is due."""
        values = [
            row_values(row)
            | {"number": number, "row_set": self.pool.row_set, "id": name, "words": words}
            for number, (name, row, words) in zip(self.take_numbers(len(new)), new, strict=True)
        ]
        self._connection.execute(rows.insert().values(task=self._task), values)
        ranks = [row.rank for _, row, _ in new if row.rank != NO_RANK]
        self.set_pool(size=pools.c.size + len(ranks))
        last = select(draws.c.reach).filter_by(task=self._task, row_set=self.pool.row_set)
        reach = self._connection.scalar(last.order_by(draws.c.number.desc()).limit(1))
        if ranks and reach is not None and min(ranks) <= reach:
            self.add_draw([], min(ranks) - 1, "")

    def add_draw(self, numbers: Sequence[int], reach: int, labeller: str) -> None:
        (number,) = self.take_numbers(1)
        draw = Draw(number, self.pool.row_set, tuple(numbers), reach, labeller, datetime.now(UTC))
        self.append(Record(draws=[draw]))

    def holders(self) -> dict[int, str]:
        """By row, who holds it now."""
        query = select(*holds.c["row", "labeller"]).filter_by(task=self._task)
        own_row = (rows.c.task == self._task) & (rows.c.number == holds.c.row)
        query = query.where(own_row, rows.c.row_set + 0 == self.pool.row_set)
        current = query.where(holds.c.since > datetime.now(UTC) - HOLD)
        return {row: labeller for row, labeller in self._connection.execute(current)}  # noqa: C416

    def hold(self, numbers: Sequence[int], labeller: str) -> None:
        taken = {"labeller": labeller, "since": datetime.now(UTC)}
        insert = upsert(self._connection.engine, holds).values(task=self._task, **taken)
        if numbers:
            statement = insert.on_conflict_do_update(index_elements=["task", "row"], set_=taken)
            self._connection.execute(statement, [{"row": number} for number in numbers])

    def release(self, numbers: Iterable[int]) -> None:
        for part in in_parts(numbers):
            these = (holds.c.task == self._task) & holds.c.row.in_(part)
            self._connection.execute(delete(holds).where(these))


class PoolStore:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def find(self, task: TaskState) -> Pool | None:
        with self._engine.connect() as connection:
            return find_pool(connection, task)

    def get(self, task: str) -> Pool:
        with self._engine.connect() as connection:
            return get_pool(connection, task_state(connection, task))

    def summaries(self, names: Sequence[str]) -> Sequence[RowMapping]:
        answered_at = select(func.max(labels.c.created_at)).where(
            labels.c.task == pools.c.task,
            labels.c.row_set == pools.c.row_set,
            labels.c.action.in_(["label", "retract"]),
        )
        own = pools.c["task", "size", "second_opinions"]
        query = select(*own, answered_at.scalar_subquery().label("answered_at"))
        query = query.where(pools.c.task.in_(names))
        with self._engine.connect() as connection:
            return connection.execute(query).mappings().all()

    @contextmanager
    def reading(self, pool: Pool) -> Iterator[PoolRows]:
        with self._engine.connect() as connection:
            yield PoolRows(connection, pool)

    def pages(
        self, pool: Pool, read_page: Callable[[PoolRows, int, int], list[Row]], limit: int
    ) -> Iterator[list[Row]]:
        """Every page in turn. No connection is held while the caller works on one."""
        after = 0
        while True:
            with self.reading(pool) as stored:
                page = read_page(stored, after, limit)
            if not page:
                return
            yield page
            after = page[-1].number

    @contextmanager
    def writing(
        self, task: str, deletions: int | None = None, new_fields: list[str] | None = None
    ) -> Iterator[PoolWriter]:
        """Lock the pool. With `new_fields`, make it and its task if need be.

        It refuses if the task has been deleted since it had that many `deletions`.
        """
        with self._engine.begin() as connection:
            if new_fields:
                create_task(connection, task)
            state = take_numbers(connection, task, 0)
            if deletions not in {None, state.deletions}:
                raise task_deleted(task)
            if new_fields and not find_pool(connection, state):
                state = take_numbers(connection, task, 1)
                append(connection, task, Record({state.last_number: "pool"}))
                counts = dict.fromkeys(("settings_number", "size", "changes"), 0)
                empty = {"columns": [], "settings": {}, "hunts": {}, **counts}
                own = {"task": task, "row_set": state.last_number, "fields": new_fields}
                connection.execute(pools.insert().values(**own, **empty))
            yield PoolWriter(connection, get_pool(connection, state))

    def delete(self, task: str) -> None:
        """Delete the pool with its answers. Versions keep the rows that they were made from."""
        with self._engine.begin() as connection:
            state = change_rows(connection, task)
            own = select(rows.c.number).filter_by(
                task=task, row_set=get_pool(connection, state).row_set
            )
            connection.execute(delete(holds).where(holds.c.task == task, holds.c.row.in_(own)))
            for table in (pools, pool_learners):
                connection.execute(delete(table).where(table.c.task == task))
            delete_shares_by_column(connection, task)
            free_unused(connection, state)
            forget_readings(connection, task, stored_hashes(connection, task))
        scrub(self._engine)
