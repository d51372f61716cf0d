"""The SQLite file: its schema, and its faults as messages."""

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_autogpt.core.errors import AutogptError

SCHEMA_VERSION = 1

_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, data TEXT NOT NULL)",
    # A task that the newest mining did not find has no position, and stays for its trials.
    "CREATE TABLE tasks (id TEXT PRIMARY KEY, position INTEGER, data TEXT NOT NULL)",
    "CREATE TABLE verifications (task TEXT, settings TEXT, conditions TEXT, data TEXT NOT NULL,"
    " PRIMARY KEY (task, settings, conditions))",
    "CREATE TABLE revisions (id TEXT PRIMARY KEY, used REAL NOT NULL, data TEXT NOT NULL)",
    "CREATE TABLE trials (id TEXT PRIMARY KEY, revision TEXT NOT NULL, data TEXT NOT NULL)",
    "CREATE INDEX trials_by_revision ON trials (revision)",
)


class Database:
    """Safe to share between threads, and with other runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self.faults_explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)

    def prepare(self, fill: Callable[[], None]) -> None:
        """Check the file, or make it and call `fill`."""
        if self._version() == 0:
            with self.transaction():
                if self._version() == 0:
                    for statement in (*_SCHEMA, f"PRAGMA user_version = {SCHEMA_VERSION}"):
                        self.query(statement)
                    fill()
        if self._version() > SCHEMA_VERSION:
            raise AutogptError(
                f"{self.path} was written by a newer version of pytest-autogpt (format {self._version()}; "
                f"this one reads {SCHEMA_VERSION}). Upgrade pytest-autogpt. Nothing was changed."
            )

    def check(self) -> None:
        """Read the whole file, so that damage shows before money is spent rather than after."""
        [(state,)] = self.query("PRAGMA quick_check(1)")
        if state != "ok":
            raise self._damaged(state.splitlines()[-1])

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock, self.faults_explained():
            return self._connection.execute(statement, values).fetchall()

    def write_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock, self.faults_explained():
            self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self.faults_explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def faults_explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, ValueError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if not isinstance(error, OSError) and not code.startswith(_PASSING_FAULTS):
                raise self._damaged(str(error)) from None
            raise AutogptError(
                f"Cannot use {self.path.parent}: {error}. If the disk is full or the folder read-only, "
                "mend that and run again. Stored trials are intact."
            ) from None

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _damaged(self, cause: str) -> AutogptError:
        return AutogptError(
            f"The store {self.path} is damaged ({cause}). Move that file away and run again: "
            "it is rebuilt from the trial folders beside it, and no trial is paid for twice."
        )


_PASSING_FAULTS = tuple(f"SQLITE_{code}" for code in ("FULL", "IOERR", "BUSY", "READONLY", "CANTOPEN", "PERM"))
