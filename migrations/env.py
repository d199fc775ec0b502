from alembic import context
from sqlalchemy import Connection

from service.settings import Settings
from service.store.database import connect
from service.store.tables import metadata


def run(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        render_as_batch=True,
        # On SQLite, the job engine keeps its own tables in the same file.
        include_name=lambda name, kind, _: kind != "table" or name in metadata.tables,
    )
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:  # the `alembic` command
    with connect(Settings().database_url).begin() as opened:
        run(opened)
