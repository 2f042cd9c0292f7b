"""Create the journal."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _table(name: str, key: dict[str, Any], required: dict[str, Any], optional: dict[str, Any] | None = None) -> None:
    op.create_table(
        name,
        *(sa.Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(sa.Column(column, kind, nullable=False) for column, kind in required.items()),
        *(sa.Column(column, kind) for column, kind in (optional or {}).items()),
    )


def upgrade() -> None:
    text, integer, double, json = sa.Text, sa.Integer, sa.Double, sa.JSON
    _table(
        "runs",
        {"id": text},
        dict.fromkeys(["title", "state", "reason"], text)
        | {"created": double, "updated": double, "cancelling": sa.Boolean, "summary": json},
        {"budget": double},
    )
    _table("pins", {"run": text, "name": text}, {"value": json})
    _table("steps", {"run": text, "key": text}, {"name": text, "value": json})
    _table("events", {"run": text, "seq": integer}, {"time": double, "type": text, "data": json}, {"thread": text})
    _table(
        "gates",
        {"run": text, "number": integer},
        {"key": text, "state": text, "question": json},
        {"decision": integer, "answer": json},
    )
    _table(
        "threads",
        {"run": text, "number": integer},
        dict.fromkeys(["key", "agent", "version", "model", "label", "state"], text)
        | {"depth": integer, "started": double, "requests": integer}
        | {"input_tokens": sa.BigInteger, "output_tokens": sa.BigInteger},
        {"parent": text, "task": text, "ended": double, "cost_usd": double},
    )
    _table("agents", {"name": text, "version": text}, {"definition": json, "model": text, "used": double})
    _table("tasks", {"run": text, "id": text}, {"position": integer, "data": json})
    _table(
        "leases",
        {"resource": text},
        {"token": integer, "host": text, "pid": integer, "born": double, "expires": double},
    )
    _table("claims", {"name": text, "resource": text}, {"token": integer, "taken": integer})
    op.create_index("events_by_thread", "events", ["run", "thread", "seq"])
    op.create_index("gates_by_key", "gates", ["run", "key"], unique=True)
    op.create_index("threads_by_key", "threads", ["run", "key"], unique=True)
