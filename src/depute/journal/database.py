"""The journal's database: connections, transactions and migrations. `sqlite` and `postgres` hold the subclasses."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Executable, Row, inspect, text
from sqlalchemy.exc import DBAPIError

from depute.errors import DeputeError, UsageError
from depute.journal.schema import FORMAT


class JournalError(DeputeError):
    """The journal cannot be read or written. The failure does no harm to what is already recorded."""


class Database(ABC):
    """A database that holds a journal. Opening it migrates it to the current format."""

    patience: float = 30
    """For how many seconds to retry connecting to a server that has answered before."""

    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name
        """The database's path or URL for use in messages, with no password."""
        self._engine = engine
        if self._format() != FORMAT:
            self._migrate()

    def read(self, query: Executable, parameters: Mapping[str, Any] | None = None) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._connection() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._connection() as connection:
            self._begin(connection)
            yield connection
            connection.commit()

    def searchable(self, column: ColumnElement[Any]) -> ColumnElement[Any]:
        """Wrap a JSON column so that a query can select fields from it."""
        return column

    def erase_deleted(self) -> None:  # noqa: B027
        """Overwrite what deleted rows have left on disk. A server does that in its own time."""

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._translate_error(error) from error

    def _connect(self) -> Connection:
        return self._engine.connect()

    @abstractmethod
    def _begin(self, connection: Connection) -> None: ...

    @abstractmethod
    def _migration_transaction(self) -> AbstractContextManager[Connection]:
        """Open a transaction for migrating the tables, under a lock, as several processes may start together."""

    @abstractmethod
    def _translate_error(self, error: DBAPIError) -> JournalError:
        """Translate a database error into one that says what happened and what to do."""

    @abstractmethod
    def _damage_error(self, cause: str) -> JournalError:
        """Build the error for a journal whose content is damaged."""

    def _decode(self, stored: str) -> Any:
        try:
            return json.loads(stored)
        except ValueError:
            raise self._damage_error("a stored value is not JSON") from None

    def _format(self) -> str | None:
        """Read the journal's format number, or None if the database is new. Raises if the format is too new."""
        with self._connection() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if not isinstance(found, str):
            raise self._damage_error("it has no format number")
        if not found.isdecimal() or int(found) > int(FORMAT):
            raise UsageError(
                f"The journal {self.name} has format {found}, and this depute reads up to {FORMAT}. Upgrade depute."
            )
        return found

    def _migrate(self) -> None:
        # Imported late to keep start-up fast: most commands find the journal already migrated.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._migration_transaction() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, FORMAT)


def advisory_lock(connection: Connection, topic: str = "depute") -> None:
    """Lock `topic` until the transaction ends, for a write that involves more than one run.

    SQLite needs no such lock, because it allows only one writer at a time.
    """
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext(:topic))"), {"topic": topic})
