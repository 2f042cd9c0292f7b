"""The journal on a PostgreSQL server, which all the hosts of a cluster share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import JSON, ColumnElement, Connection, Text, cast, create_engine, event, func, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from depute.errors import UsageError
from depute.journal.database import Database, JournalError, advisory_lock
from depute.text import one_line

# Without the timeout, a process frozen in a transaction would keep its run's row locked, and block a takeover.
# It is set in each transaction, because PgBouncer refuses start-up options and shares its connections.
_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '10s'"


class PostgresServer(Database):
    """A journal's database on a PostgreSQL server."""

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
            engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                # Prepared statements don't survive a pool that hands out a connection for each transaction.
                connect_args={"connect_timeout": 10, "client_encoding": "UTF8", "prepare_threshold": None},
            )
        except (ArgumentError, ValueError):
            raise UsageError("`journal` in [cluster] is no URL. Write it like postgresql://user@host/name.") from None
        event.listen(engine, "before_cursor_execute", _without_nul, retval=True)
        self._has_answered = False
        super().__init__(url.set(query={}).render_as_string(), engine)

    def searchable(self, column: ColumnElement[Any]) -> ColumnElement[Any]:
        """Replace the NULs in a JSON column, because PostgreSQL refuses to select fields from JSON that holds one."""
        return cast(func.replace(cast(column, Text), "\\u0000", "\\ufffd"), JSON)

    def _connect(self) -> Connection:
        deadline = time.monotonic() + (self.patience if self._has_answered else 0)
        while True:
            try:
                connection, self._has_answered = super()._connect(), True
                return connection
            except OperationalError:
                if time.monotonic() > deadline:
                    self._has_answered = False  # Waiting blocks the process, so wait only once per outage.
                    raise
                time.sleep(0.25)

    def _format(self) -> str | None:
        with self._connection() as connection:
            tables = set(inspect(connection).get_table_names())
        if tables and not {"alembic_version", "runs", "leases"} <= tables:
            raise UsageError(f"{self.name} holds tables that are not depute's. Give the journal an empty database.")
        return super()._format()

    def _begin(self, connection: Connection) -> None:
        connection.begin()
        connection.exec_driver_sql(_TIMEOUT)

    @contextmanager
    def _migration_transaction(self) -> Iterator[Connection]:
        with self.transaction() as connection:
            advisory_lock(connection)
            yield connection

    def _translate_error(self, error: DBAPIError) -> JournalError:
        return JournalError(
            f"The journal {self.name} cannot be used ({one_line(str(error.orig), 300)}). Nothing that it had recorded "
            "is lost. Check the server, and `journal` in [cluster]."
        )

    def _damage_error(self, cause: str) -> JournalError:
        return JournalError(f"The journal {self.name} is damaged ({cause}). Restore it from a backup.")


def _without_nul(_: Connection, __: Any, statement: str, parameters: Any, *___: Any) -> tuple[str, Any]:
    """Replace the NULs in a statement's strings, since a text column can't hold one. JSON escapes and keeps them."""

    def clean(row: dict[str, Any]) -> dict[str, Any]:
        return {name: value.replace("\0", "\ufffd") if isinstance(value, str) else value for name, value in row.items()}

    return statement, clean(parameters) if isinstance(parameters, dict) else [clean(row) for row in parameters]
