"""The room's SQLite database, shared by every server on the same data directory."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..common.errors import LabError
from ..common.files import find_unused_path, move_file
from ..common.limits import limits

DATABASE_FILE = "room.sqlite"
# Every row of TABLES has the time from which it expires, as `at`. Polls and votes do not expire.
SCHEMA = """
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS learners (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    given_name TEXT NOT NULL,
    own_name TEXT NOT NULL DEFAULT '',
    is_name_hidden INTEGER NOT NULL DEFAULT 0,
    are_drawings_hidden INTEGER NOT NULL DEFAULT 0,
    writer INTEGER,
    notice TEXT NOT NULL DEFAULT '',
    page TEXT NOT NULL DEFAULT '',
    step TEXT NOT NULL DEFAULT '',
    followed REAL NOT NULL,
    at REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS drawings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE,
    digit INTEGER NOT NULL,
    pixels BLOB NOT NULL,
    is_hidden INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL,
    UNIQUE (learner, pixels)
);
CREATE TABLE IF NOT EXISTS entries (
    learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE,
    challenge TEXT NOT NULL,
    parameters INTEGER,
    validation REAL,
    test REAL,
    at REAL NOT NULL,
    PRIMARY KEY (learner, challenge)
);
CREATE TABLE IF NOT EXISTS agenda (name TEXT PRIMARY KEY, value TEXT NOT NULL, at REAL NOT NULL);
CREATE TABLE IF NOT EXISTS polls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    question TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS votes (
    poll INTEGER NOT NULL REFERENCES polls ON DELETE CASCADE,
    learner INTEGER REFERENCES learners ON DELETE SET NULL,
    answer TEXT NOT NULL,
    UNIQUE (poll, learner)
);
"""
TABLES = "learners", "drawings", "entries", "agenda"

log = logging.getLogger(__name__)


class Database:
    """One connection for all of a server's pages. Results are cached until any server writes."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        with self._create_path_lock():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._file_status = path.stat()
        self._query_cache: dict[tuple[object, ...], tuple[Any, ...]] = {}
        self._version = 0

    def create_tables(self) -> None:
        self._connection.executescript(SCHEMA)

    def is_open_file_at_path(self) -> bool:
        """Return whether the path refers to the open file, which another server may rename."""
        try:
            return os.path.samestat(self._file_status, self._path.stat())
        except FileNotFoundError:
            return False

    def quarantine_file(self) -> None:
        """Close the corrupt file and rename it, unless another server has done so already."""
        with self._create_path_lock():
            is_open_file_at_path = self.is_open_file_at_path()
            self.close()
            if is_open_file_at_path:
                move_file(self._path, find_unused_path(self._path.with_suffix(".damaged")))

    def query_rows[Row](
        self, row_factory: Callable[..., Row], query: str, *values: object
    ) -> tuple[Row, ...]:
        """Return each result row as `row_factory(*row)`, from the cache if it is still valid."""
        (version,) = self._connection.execute("PRAGMA data_version").fetchone()
        if version != self._version:
            self._query_cache, self._version = {}, version
        if (key := (query, *values)) not in self._query_cache:
            self._query_cache[key] = tuple(
                row_factory(*x) for x in self._connection.execute(query, values)
            )
        return self._query_cache[key]

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection inside a write transaction, and then clear the query cache."""
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection
        finally:
            self._query_cache = {}

    def close(self) -> None:
        self._connection.close()

    def _create_path_lock(self) -> FileLock:
        """Return the lock that servers hold while they open or rename the file."""
        return FileLock(self._path.with_suffix(".lock"))


_lock = threading.RLock()
_databases: dict[Path, Database] = {}


def query_rows[Row](
    row_factory: Callable[..., Row], query: str, *values: object
) -> tuple[Row, ...]:
    """Execute `query`, and return each result row as `row_factory(*row)`."""
    with _open_database() as database:
        return database.query_rows(row_factory, query, *values)


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Open a write transaction. Other servers cannot write, so check-then-write is atomic."""
    with _open_database() as database, database.transaction() as connection:
        yield connection


def execute_write(statement: str, *values: object) -> None:
    with transaction() as connection:
        connection.execute(statement, values)


def delete_rows_before(timestamp: float) -> None:
    with transaction() as connection:
        for table in TABLES:
            connection.execute(f"DELETE FROM {table} WHERE at < ?", [timestamp])


def delete_expired_rows() -> None:
    if (limits.data_dir / DATABASE_FILE).exists():
        delete_rows_before(time.time() - limits.expiry_hours * 3600)


@contextmanager
def _open_database() -> Iterator[Database]:
    """Yield the database under the process's lock, and convert I/O errors to LabError."""
    path = limits.data_dir / DATABASE_FILE
    with _lock:
        try:
            with _connect_to_database(path) as database:
                yield database
        except (sqlite3.OperationalError, OSError) as error:
            log.warning("%s: %s", path, error)
            raise LabError(
                f"The room cannot be read or saved: {error}. Check the server's data directory."
            ) from None


@contextmanager
def _connect_to_database(path: Path) -> Iterator[Database]:
    """Yield this server's `Database` for the current file at `path`. Quarantine it if corrupt."""
    if path in _databases and not _databases[path].is_open_file_at_path():
        _databases.pop(path).close()
    database = _databases.get(path) or Database(path)
    try:
        if path not in _databases:
            database.create_tables()
            _databases[path] = database
        yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}:
            raise
        log.exception("%s is corrupt, and has been quarantined.", path)
        _databases.pop(path, None)
        database.quarantine_file()
        raise LabError("The room's file was damaged, so the room starts empty.") from None
    finally:
        if _databases.get(path) is not database:
            database.close()
