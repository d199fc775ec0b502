"""Add audits, and a pool's share of second opinions"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        sa.Column("row_set", sa.Integer, nullable=False),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("target_precision", sa.Double, nullable=False),
    )
    op.create_table(
        "audit_answers",
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        sa.Column("row", sa.Integer, primary_key=True),
        sa.Column("input_id", sa.Text),
        sa.Column("drawn", sa.Boolean, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("probabilities", sa.JSON, nullable=False),
        sa.Column("chosen", sa.JSON, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("familiar", sa.Boolean, nullable=False),
    )
    op.add_column(
        "pools", sa.Column("second_opinions", sa.Double, nullable=False, server_default="0")
    )
