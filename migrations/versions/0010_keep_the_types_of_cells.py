"""Keep the types of a pool's cells, and the titles of its repeated columns"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("rows", sa.Column("cell_types", sa.JSON))
    op.add_column("pools", sa.Column("titles", sa.JSON, nullable=False, server_default="{}"))
