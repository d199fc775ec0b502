"""A query's rows in, and a table of their labels out. Only the command line connects."""

import hashlib
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from linc.columns import Kind, ResultColumns
from service.errors import InvalidInput
from service.files.labelled import Answered
from service.files.table import Record, Table

ROWS_AT_ONCE = 900  # under the fewest parameters that a database allows in a statement
ID_TYPES: dict[type, TypeEngine[Any]] = {
    int: sa.BigInteger(),
    str: sa.Text().with_variant(sa.String(255), "mysql", "mariadb", "mssql"),
    UUID: sa.Uuid(),
    Decimal: sa.Numeric(),
    date: sa.Date(),
}
TYPES: dict[Kind, TypeEngine[Any]] = {
    "text": sa.Text(),
    "number": sa.Double(),
    "integer": sa.BigInteger(),
    "boolean": sa.Boolean(),
    "list": sa.JSON(none_as_null=True),
    "json": sa.JSON(none_as_null=True),
}


@dataclass(frozen=True)
class NewRows:
    """The query's rows that the table does not have yet."""

    table: Table
    count: int
    labelled_before: int
    digest: str


@contextmanager
def connected(address: str) -> Iterator[sa.Engine]:
    """Yield the user's database. Its errors become ours, without a password or a row's text."""
    try:
        url = sa.make_url(address)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url, hide_parameters=True)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise InvalidInput(
            "invalid_database",
            "--from takes a database's URL, such as postgresql://user@host/name or sqlite:///a.db.",
        ) from error
    except ImportError as error:
        raise InvalidInput(
            "invalid_database", f"This database needs the package {error.name}. Install it."
        ) from error
    try:
        yield engine
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        raise InvalidInput("database_error", f"The database says: {cause}") from error
    finally:
        engine.dispose()


class LabelTable:
    """The table that gets each row's `id` and result columns. It is made if it is not there."""

    def __init__(self, engine: sa.Engine, name: str, columns: ResultColumns) -> None:
        self._engine, self._columns = engine, columns
        schema, _, self._name = name.rpartition(".")
        self._schema = schema or None
        self._table: sa.Table | None = None
        self._id_type: type | None = None
        inspector = sa.inspect(engine)
        self._exists = inspector.has_table(self._name, self._schema)
        if self._exists:
            present = {each["name"] for each in inspector.get_columns(self._name, self._schema)}
            if missing := [title for title in ("id", *columns.titles) if title not in present]:
                raise InvalidInput(
                    "table_differs",
                    f"The table {name} exists, and lacks the columns {', '.join(missing)}. "
                    "Name a new one with --into, or use the options that it was made with.",
                )

    def _defined_for(self, id_type: type) -> sa.Table:
        if self._table is None:
            pairs = zip(self._columns.titles, self._columns.kinds, strict=True)
            self._table = sa.Table(
                self._name,
                sa.MetaData(self._schema),
                sa.Column("id", ID_TYPES[id_type], primary_key=True, autoincrement=False),
                *(sa.Column(title, TYPES[kind]) for title, kind in pairs),
            )
        return self._table

    @contextmanager
    def new_rows(self, query: str, text_columns: Sequence[str]) -> Iterator[NewRows]:
        """Copy them to a temporary file, so that no transaction stays open during the work."""
        header, digest = ["id", *text_columns], hashlib.sha256()
        count = total = 0
        with TemporaryFile() as spool:
            for rows in self._checked(_query_rows(self._engine, query, header)):
                present = self._ids_among([row[0] for row in rows])
                fresh = [row for row in rows if row[0] not in present]
                pickle.dump(fresh, spool)
                digest.update(ascii(fresh).encode())
                count, total = count + len(fresh), total + len(rows)
            if count and self._table is not None:
                self._table.create(self._engine, checkfirst=True)
            end = spool.tell()
            table = Table(header, lambda: _spooled_records(spool, end))
            yield NewRows(table, count, total - count, digest.hexdigest())

    def _checked(self, parts: Iterator[list[list[Any]]]) -> Iterator[list[list[Any]]]:
        """Refuse ids that cannot tell the rows apart, before any row is labelled."""
        seen = set()
        for rows in parts:
            for name, *_ in rows:
                self._id_type = self._id_type or type(name)
                if type(name) is not self._id_type or type(name) not in ID_TYPES:
                    raise InvalidInput(
                        "invalid_id",
                        f"The query gives the id {name!r}. Every row needs one, and they must all "
                        "be whole numbers, texts, UUIDs or dates.",
                    )
                if name in seen:
                    raise InvalidInput(
                        "duplicate_id", f"The query gives the id {name!r} in several rows."
                    )
                seen.add(name)
            yield rows

    def _ids_among(self, ids: list[Any]) -> set[Any]:
        table = self._defined_for(type(ids[0]))
        if not self._exists:
            return set()
        with self._engine.connect() as connection:
            return set(connection.scalars(sa.select(table.c.id).where(table.c.id.in_(ids))))

    def add(self, answered: Answered) -> None:
        """Commit each part as it comes, so that an interrupted run keeps what it has done."""
        for records, block in answered:
            ids = [record.cells[0] for record in records]
            table = self._defined_for(type(ids[0]))
            rows = zip(ids, *self._columns.values(block.__getitem__), strict=True)
            titles = table.columns.keys()
            with self._engine.begin() as connection:
                connection.execute(
                    table.insert(), [dict(zip(titles, row, strict=True)) for row in rows]
                )


def _query_rows(engine: sa.Engine, query: str, wanted: list[str]) -> Iterator[list[list[Any]]]:
    """Run the query as it was typed, in a transaction that is never committed."""
    options = {"no_parameters": True, "stream_results": True, "max_row_buffer": ROWS_AT_ONCE}
    with engine.connect() as connection:
        result = connection.exec_driver_sql(query, execution_options=options)
        found = Table(list(result.keys()) if result.returns_rows else [], lambda: iter(()))
        places = [place for name in wanted if (place := found.column(name)) is not None]
        if len(places) < len(wanted):
            raise InvalidInput(
                "missing_column",
                f"The query must give the columns {', '.join(wanted)}, but it gives "
                f"{', '.join(found.header) or 'none'}. Rename yours with AS, or use --text-column.",
            )
        for rows in result.partitions(ROWS_AT_ONCE):
            yield [[row[place] for place in places] for row in rows]


def _spooled_records(spool: IO[bytes], end: int) -> Iterator[Record]:
    offset = 0
    while offset < end:
        spool.seek(offset)
        rows = pickle.load(spool)
        offset = spool.tell()
        yield from (Record("this row", cells) for cells in rows)
