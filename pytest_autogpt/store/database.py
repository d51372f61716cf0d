"""The SQLite file: its schema, and its faults as messages."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.serialization import UNREADABLE, from_json

T = TypeVar("T")

FORMAT = 3
"""The format of the database, and of the records in the trial folders."""

_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, data TEXT NOT NULL)",
    # A task that the newest mining did not find has no position, and stays for its trials.
    "CREATE TABLE tasks (id TEXT PRIMARY KEY, position INTEGER, data TEXT NOT NULL)",
    "CREATE TABLE verifications (task TEXT, settings TEXT, conditions TEXT, data TEXT NOT NULL,"
    " PRIMARY KEY (task, settings, conditions))",
    "CREATE INDEX verifications_by_content ON verifications (conditions)",
    "CREATE TABLE revisions (id TEXT PRIMARY KEY, used REAL NOT NULL, data TEXT NOT NULL)",
    "CREATE TABLE agent_files (revision TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "CREATE TABLE trials (id TEXT PRIMARY KEY, task TEXT NOT NULL, attempt TEXT NOT NULL, folder TEXT NOT NULL,"
    " data TEXT NOT NULL)",
    "CREATE INDEX trials_by_task ON trials (task)",
    "CREATE INDEX trials_by_attempt ON trials (attempt)",
    # The revisions that a trial counts in: its own, and those that have replayed it.
    "CREATE TABLE uses (revision TEXT, trial TEXT, PRIMARY KEY (revision, trial)) WITHOUT ROWID",
    # Every task that has a trial has the empty mark, at least.
    "CREATE TABLE marks (task TEXT, mark TEXT, PRIMARY KEY (task, mark)) WITHOUT ROWID",
)
_PASSING_FAULTS = tuple(f"SQLITE_{code}" for code in ("FULL", "IOERR", "BUSY", "READONLY", "CANTOPEN", "PERM"))


class Database:
    """A connection that is safe to share between threads, to a file that other runs may be using."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self.faults_explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)

    def stored_format(self) -> int:
        """Return the file's format, which is 0 while it is empty."""
        [(number,)] = self.query("PRAGMA user_version")
        if number > FORMAT:
            raise AutogptError(
                f"{self.path} was written by a newer version of pytest-autogpt (format {number}; "
                f"this one reads {FORMAT}). Upgrade pytest-autogpt. Nothing was changed."
            )
        return int(number)

    def start_afresh(self) -> None:
        """Replace all tables with empty ones of today's format."""
        for (table,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'"):
            self.query(f'DROP TABLE "{table}"')
        for statement in _SCHEMA:
            self.query(statement)
        self.query(f"PRAGMA user_version = {FORMAT}")

    def serialize(self) -> bytes:
        with self._lock, self.faults_explained():
            return self._connection.serialize()

    def check(self) -> None:
        """Read the whole file, so that damage shows before money is spent rather than after."""
        [(state,)] = self.query("PRAGMA quick_check(1)")
        if state != "ok":
            raise self._damaged(state.splitlines()[-1])

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock, self.faults_explained():
            return self._connection.execute(statement, values).fetchall()

    def records(self, kind: type[T], statement: str, *values: object) -> list[T]:
        """Return the records whose JSON a query selects."""
        with self.faults_explained():
            return [from_json(data, kind) for (data,) in self.query(statement, values)]

    def record(self, kind: type[T], statement: str, *values: object) -> T | None:
        return next(iter(self.records(kind, statement, *values)), None)

    def write_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock, self.faults_explained():
            self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all that is written inside, or none of it. An inner transaction joins the outer one."""
        with self._lock, self.faults_explained():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def faults_explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, *UNREADABLE) as error:
            code = getattr(error, "sqlite_errorname", "")
            if not isinstance(error, OSError) and not code.startswith(_PASSING_FAULTS):
                raise self._damaged(str(error)) from None
            raise AutogptError(
                f"Cannot use {self.path.parent}: {error}. If the disk is full or the folder read-only, "
                "fix that and run again. Stored trials are intact."
            ) from None

    def _damaged(self, cause: str) -> AutogptError:
        return AutogptError(
            f"The store {self.path} is damaged ({cause}). Move that file away and run again: "
            "it is rebuilt from the trial folders beside it, and no trial is paid for twice."
        )
