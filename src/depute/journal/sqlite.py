"""The journal in a SQLite file, which is the default and needs no server."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.exc import DBAPIError

from depute.journal.database import Database, JournalError
from depute.text import one_line

LOCK_SECONDS = 30


class SqliteFile(Database):
    """A journal's database in a SQLite file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        url = URL.create("sqlite", database=str(path))
        engine = create_engine(url, connect_args={"timeout": LOCK_SECONDS}, json_deserializer=self._decode)
        event.listen(engine, "connect", _configure)
        super().__init__(str(path), engine)

    def erase_deleted(self) -> None:
        with self._connection() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _begin(self, connection: Connection) -> None:
        # A deferred transaction that reads first can't wait for the write lock: it fails at once.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def _migration_transaction(self) -> Iterator[Connection]:
        # Use a lock file, because SQLite doesn't wait for its own lock when it changes the journal mode.
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.read(text("PRAGMA journal_mode=WAL"))
            with self.transaction() as connection:
                yield connection

    def _translate_error(self, error: DBAPIError) -> JournalError:
        code, cause = getattr(error.orig, "sqlite_errorname", ""), str(error.orig)
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return JournalError(
                f"The journal {self.path} has been locked by another program for {LOCK_SECONDS} s. "
                "Nothing that it had recorded is lost. Close that program, such as a database browser."
            )
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or re.match("Could not decode|no such ", cause):
            return self._damage_error(cause)
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            return JournalError(
                f"The journal {self.path} cannot be written ({one_line(cause)}). Nothing that it had recorded is "
                "lost. If the disk is full, free some space, with `depute gc` for one. Otherwise check its permissions."
            )
        return JournalError(f"The journal {self.path} failed: {cause}.")

    def _damage_error(self, cause: str) -> JournalError:
        return JournalError(
            f"The journal {self.path} is damaged ({one_line(cause, 80)}). Your branches, and the attempts saved under "
            f"refs/depute/, do not depend on it. Restore it from a backup, or move {self.path.parent} aside to start "
            "a new one."
        )


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous=FULL")
