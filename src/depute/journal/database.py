"""Connections, transactions and the format version. The only module that knows which database it is."""

import fcntl
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from depute.errors import DeputeError, UsageError
from depute.journal.schema import FORMAT
from depute.text import one_line

LOCK_SECONDS = 30


class JournalError(DeputeError):
    """The journal cannot be read or written. What it had recorded is unharmed."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": LOCK_SECONDS}, json_deserializer=self._decode)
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
            raise self._failure(getattr(error.orig, "sqlite_errorname", ""), str(error.orig)) from error

    def _failure(self, code: str, cause: str) -> JournalError:
        """What SQLite's error means, and the way out."""
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return JournalError(
                f"The journal {self.path} has been locked by another program for {LOCK_SECONDS} s. "
                "Nothing that it had recorded is lost. Close that program, such as a database browser."
            )
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or re.match("Could not decode|no such ", cause):
            return self._damage(cause)
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return JournalError(
                f"The journal {self.path} cannot be written ({one_line(cause)}). Nothing that it had recorded is "
                "lost. If the disk is full, free some space, with `depute gc` for one. Otherwise check its permissions."
            )
        return JournalError(f"The journal {self.path} failed: {cause}.")

    def _damage(self, cause: str) -> JournalError:
        return JournalError(
            f"The journal {self.path} is damaged ({one_line(cause, 80)}). Your branches, and the attempts saved under "
            f"refs/depute/, do not depend on it. Restore it from a backup, or move {self.path.parent} aside to start "
            "a new one."
        )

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
