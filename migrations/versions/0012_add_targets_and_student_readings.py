"""Give each task a target, and keep what it takes to teach a student again"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    target = sa.Column("target_precision", sa.Float, nullable=False, server_default="0.95")
    op.add_column("tasks", target)
    op.create_table(
        "student_readings",
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        sa.Column("plan", sa.String(32), primary_key=True),
        sa.Column("normalised_hash", sa.String(32), primary_key=True),
        sa.Column("numbers", sa.LargeBinary, nullable=False),
    )
