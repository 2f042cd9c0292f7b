"""Count the requests of a thread whose cost is an estimate, and those that have none."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("estimated_requests", "unpriced_requests"):
        op.add_column("threads", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.execute("UPDATE threads SET unpriced_requests = requests WHERE cost_usd IS NULL")
