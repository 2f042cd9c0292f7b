"""Connections, transactions and the format version. What differs between databases is in `sqlite` and `postgres`."""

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
    """The journal cannot be read or written. What it had recorded is unharmed."""


class Database(ABC):
    patience: float = 30
    """Seconds for which a server that has answered before is waited for."""

    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name
        """As messages show it, with no password."""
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
        """A JSON column, so that a query can pick fields from it."""
        return column

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._failure(error) from error

    def _connect(self) -> Connection:
        return self._engine.connect()

    @abstractmethod
    def _begin(self, connection: Connection) -> None: ...

    @abstractmethod
    def _alone(self) -> AbstractContextManager[Connection]:
        """A transaction in which to change the tables. Processes that start together take turns at it."""

    @abstractmethod
    def _failure(self, error: DBAPIError) -> JournalError:
        """What the database's error means, and the way out."""

    @abstractmethod
    def _damage(self, cause: str) -> JournalError: ...

    def _decode(self, stored: str) -> Any:
        try:
            return json.loads(stored)
        except ValueError:
            raise self._damage("a stored value is not JSON") from None

    def _format(self) -> str | None:
        with self._connection() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if not isinstance(found, str):
            raise self._damage("it has no format number")
        if not found.isdecimal() or int(found) > int(FORMAT):
            raise UsageError(
                f"The journal {self.name} has format {found}, and this depute reads up to {FORMAT}. Upgrade depute."
            )
        return found

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._alone() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, FORMAT)


def take_turn(connection: Connection, topic: str = "depute") -> None:
    """For a transaction that reaches beyond one run. In SQLite every write takes turns already."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext(:topic))"), {"topic": topic})
