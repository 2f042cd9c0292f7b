"""Copying a whole journal into an empty one, in one transaction."""

from sqlalchemy import func, insert, select

from depute.errors import UsageError
from depute.journal import lease, schema
from depute.journal.database import take_turn
from depute.journal.store import Journal

ROWS_AT_ONCE = 500


def copy(source: Journal, target: Journal) -> dict[str, int]:
    """Returns how many rows each table has. The source is only read, and no one can write to it meanwhile."""
    with source.database.transaction() as reading, target.database.transaction() as writing:
        take_turn(writing)
        if driven := [run.id for run in source.runs() if lease.is_held(source, run.id)]:
            raise UsageError(f"{driven[0]} is being driven. Stop it first: Ctrl-C there loses nothing.")
        if writing.scalar(select(func.count()).select_from(schema.runs)):
            raise UsageError(
                f"{target.database.name} already holds runs, whose ids would clash. Use an empty database."
            )
        for table in schema.metadata.sorted_tables:
            for rows in reading.execute(select(table)).mappings().partitions(ROWS_AT_ONCE):
                writing.execute(insert(table), [dict(row) for row in rows])
        counts = (select(func.count()).select_from(table) for table in schema.metadata.sorted_tables)
        return {
            table.name: writing.scalar(count) or 0
            for table, count in zip(schema.metadata.sorted_tables, counts, strict=True)
        }
