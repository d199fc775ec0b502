"""Put each waiting chunk in its batch's part of the job engine's queue"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    connection = op.get_bind()
    schema = None if connection.dialect.name == "sqlite" else "dbos"
    if not sa.inspect(connection).has_table("workflow_status", schema=schema):
        return  # the engine has never run on this database
    table = f"{schema}.workflow_status" if schema else "workflow_status"
    op.execute(
        f"UPDATE {table} SET queue_partition_key = parent_workflow_id "
        "WHERE name = 'chunk' AND status IN ('ENQUEUED', 'PENDING')"
    )
