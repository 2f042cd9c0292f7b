"""Connections, transactions and the format version. The only module that knows which database it is."""

import fcntl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from depute.errors import DeputeError, UsageError
from depute.journal.schema import FORMAT

LOCK_SECONDS = 30


class JournalError(DeputeError):
    """The journal cannot be read or written. What it had recorded is unharmed."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": LOCK_SECONDS})
        event.listen(self._engine, "connect", _configure)
        if self._format() != FORMAT:
            self._migrate()

    def read(self, query: Executable, parameters: Mapping[str, Any] | None = None) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._connection() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._connection() as connection:
            # A deferred transaction that reads first can't wait for the write lock: it fails at once.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise JournalError(
                f"The journal {self.path} failed: {error.orig}. "
                "Check the disk's free space and for programs that hold the file, then try again."
            ) from error

    def _format(self) -> str | None:
        with self._connection() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found: str = connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one()
        if not found.isdecimal() or int(found) > int(FORMAT):
            raise UsageError(
                f"The journal {self.path} has format {found}, and this depute reads up to {FORMAT}. Upgrade depute."
            )
        return found

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        # SQLite doesn't wait for its lock when it changes the journal mode, so first runs take turns.
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.read(text("PRAGMA journal_mode=WAL"))
            with self.transaction() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, FORMAT)


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous=FULL")
