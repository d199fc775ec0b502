"""Let a student learn from rows that the model has not read, and keep its weights"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    is_example = sa.Column("is_example", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("student_rows", is_example)
    op.create_index("student_rows_by_text", "student_rows", ["task", "normalised_hash"])
    op.create_table(
        "student_features",
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        sa.Column("plan", sa.String(32), primary_key=True),
        sa.Column("normalised_hash", sa.String(32), primary_key=True),
        sa.Column("numbers", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "student_weights",
        sa.Column("task", sa.String(64), sa.ForeignKey("tasks.name"), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("weights", sa.LargeBinary, nullable=False),
    )
