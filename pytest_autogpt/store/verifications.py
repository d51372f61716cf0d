"""The stored verifications of one choice of test and environment settings."""

import json

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Verification
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.store.contents import VerificationRow
from pytest_autogpt.store.database import Database
from pytest_autogpt.store.identity import listing_key


class VerificationTable:
    """A row's `conditions` name all that could change its result, and end in ``:`` and the task's content key."""

    def __init__(self, database: Database, bench: Bench) -> None:
        self._db = database
        self._settings = listing_key(bench)
        self.logs = database.path.parent / "verify"

    def newest(self) -> dict[str, Verification]:
        """Return each task's newest verification, by task id."""
        statement = "SELECT task, data FROM verifications WHERE settings = ? ORDER BY rowid"
        newest = dict(self._db.query(statement, [self._settings]))
        with self._db.faults_explained():
            return {task: from_json(data, Verification) for task, data in newest.items()}

    def flags(self) -> dict[str, tuple[str, ...]]:
        """Return the flags of each task's newest verification. This is much quicker than `newest`."""
        statement = "SELECT task, json_extract(data, '$.flags') FROM verifications WHERE settings = ? ORDER BY rowid"
        return {task: tuple(json.loads(flags or "[]")) for task, flags in self._db.query(statement, [self._settings])}

    def find(self, conditions: str, content: str) -> Verification | None:
        statement = "SELECT data FROM verifications WHERE conditions = ? ORDER BY rowid DESC LIMIT 1"
        return self._db.record(Verification, statement, f"{conditions}:{content}")

    def save(self, task: str, conditions: str, content: str, verification: Verification, log: bytes = b"") -> None:
        if log:
            with self._db.faults_explained():
                write_whole(self.logs / f"{task}.txt", log)
        row = VerificationRow(task, self._settings, f"{conditions}:{content}", to_json(verification))
        self._db.query("REPLACE INTO verifications VALUES (?, ?, ?, ?)", row)
