"""The SQLite file: its schema, and its faults as messages."""

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.serialization import UNREADABLE, from_json

T = TypeVar("T")

SCHEMA_VERSION = 2

_FORMAT_1 = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, data TEXT NOT NULL)",
    # A task that the newest mining did not find has no position, and stays for its trials.
    "CREATE TABLE tasks (id TEXT PRIMARY KEY, position INTEGER, data TEXT NOT NULL)",
    "CREATE TABLE verifications (task TEXT, settings TEXT, conditions TEXT, data TEXT NOT NULL,"
    " PRIMARY KEY (task, settings, conditions))",
    "CREATE TABLE revisions (id TEXT PRIMARY KEY, used REAL NOT NULL, data TEXT NOT NULL)",
    "CREATE TABLE trials (id TEXT PRIMARY KEY, revision TEXT NOT NULL, data TEXT NOT NULL)",
)
_ADDED_BY_FORMAT_2 = (
    # The revisions that a trial counts in: its own, and those that have replayed it.
    "CREATE TABLE uses (revision TEXT, trial TEXT, PRIMARY KEY (revision, trial)) WITHOUT ROWID",
    # Every task that has a trial has the empty mark, at least.
    "CREATE TABLE marks (task TEXT, mark TEXT, PRIMARY KEY (task, mark)) WITHOUT ROWID",
    "CREATE INDEX verifications_by_content ON verifications (conditions)",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


class Database:
    """A connection that is safe to share between threads, to a file that other runs may be using."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self.faults_explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)

    def prepare(self, fill: Callable[[], None], migrate: Callable[[], None]) -> None:
        """Make the file and call `fill`, or bring it to this format and call `migrate`, in one transaction."""
        if self._version() < SCHEMA_VERSION:
            with self.transaction():
                # Another run may have got here first.
                if self._version() == 0:
                    self._run_all(*_FORMAT_1, *_ADDED_BY_FORMAT_2)
                    fill()
                elif self._version() == 1:
                    write_whole(self.path.with_name("store.format-1.sqlite"), self._connection.serialize())
                    self._run_all(*_ADDED_BY_FORMAT_2)
                    migrate()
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

    def records(self, kind: type[T], statement: str, *values: object) -> list[T]:
        """Return the records whose JSON a query selects."""
        with self.faults_explained():
            return [from_json(data, kind) for (data,) in self.query(statement, values)]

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
                "mend that and run again. Stored trials are intact."
            ) from None

    def _run_all(self, *statements: str) -> None:
        for statement in statements:
            self.query(statement)

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _damaged(self, cause: str) -> AutogptError:
        return AutogptError(
            f"The store {self.path} is damaged ({cause}). Move that file away and run again: "
            "it is rebuilt from the trial folders beside it, and no trial is paid for twice."
        )


_PASSING_FAULTS = tuple(f"SQLITE_{code}" for code in ("FULL", "IOERR", "BUSY", "READONLY", "CANTOPEN", "PERM"))
