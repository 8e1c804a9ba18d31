"""The format of Mynah 0.2. Once released, it never changes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_waiting()


def _add_waiting() -> None:
    op.add_column("inbox", sa.Column("waiting_since", sa.Double()))
    op.add_column("outbox", sa.Column("waiting_since", sa.Double()))
    op.add_column("outbox", sa.Column("series", sa.Text()))
    op.add_column("outbox", sa.Column("merged", ID, nullable=False, server_default="0"))
