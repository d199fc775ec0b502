"""Keep a batch's file, so that its results can be given back beside its columns"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    job = sa.ForeignKey("jobs.id", ondelete="CASCADE")
    op.create_table(
        "job_files",
        sa.Column("job_id", sa.String(32), job, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("reading", sa.JSON(none_as_null=True)),
    )
