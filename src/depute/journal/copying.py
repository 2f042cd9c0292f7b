"""Copies a whole journal into an empty one, in one transaction."""

from sqlalchemy import func, insert, select

from depute.errors import UsageError
from depute.journal import lease, schema
from depute.journal.database import advisory_lock
from depute.journal.store import Journal

ROWS_AT_ONCE = 500


def copy(source: Journal, target: Journal) -> dict[str, int]:
    """Copy every table, and return the number of rows in each. The source is locked against writes meanwhile."""
    with source.database.transaction() as reading, target.database.transaction() as writing:
        advisory_lock(writing)
        if driven := [run.id for run in source.runs() if lease.is_held(source, run.id)]:
            raise UsageError(f"{driven[0]} is being driven. Stop it first: Ctrl-C there loses nothing.")
        if writing.scalar(select(func.count()).select_from(schema.runs)):
            raise UsageError(
                f"{target.database.name} already holds runs, whose ids would clash. Use an empty database."
            )
        for table in schema.metadata.sorted_tables:
            for rows in reading.execute(select(table)).mappings().partitions(ROWS_AT_ONCE):
                writing.execute(insert(table), [dict(row) for row in rows])
        return {
            table.name: writing.scalar(select(func.count()).select_from(table)) or 0
            for table in schema.metadata.sorted_tables
        }
