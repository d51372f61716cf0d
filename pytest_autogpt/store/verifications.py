"""The stored verifications of one choice of test and environment settings."""

import json

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Verification
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.settings import run_settings
from pytest_autogpt.store.database import Database


class VerificationTable:
    """A row's `conditions` name all else that could change its result, and end in ``:`` and the task's content key.

    Format 1 had no content key, and knew its rows by the task's id.
    """

    def __init__(self, database: Database, bench: Bench) -> None:
        self._db = database
        self._settings = digest(run_settings(bench))
        self.logs = database.path.parent / "verify"

    def newest(self) -> dict[str, Verification]:
        """Return each task's newest verification, by task id."""
        rows = self._db.query(
            "SELECT task, data FROM verifications WHERE settings = ? ORDER BY rowid", [self._settings]
        )
        with self._db.faults_explained():
            return {task: from_json(data, Verification) for task, data in dict(rows).items()}

    def flags(self) -> dict[str, tuple[str, ...]]:
        """Return the flags of each task's newest verification. This is much quicker than `newest`."""
        statement = "SELECT task, json_extract(data, '$.flags') FROM verifications WHERE settings = ? ORDER BY rowid"
        return {task: tuple(json.loads(flags or "[]")) for task, flags in self._db.query(statement, [self._settings])}

    def by_content(self, conditions: str, content: str) -> Verification | None:
        return self._last("conditions = ?", f"{conditions}:{content}")

    def by_task_id(self, conditions: str, task: str) -> Verification | None:
        """Return a row of format 1."""
        return self._last("conditions = ? AND task = ?", conditions, task)

    def save(self, task: str, conditions: str, content: str, found: Verification, log: bytes = b"") -> None:
        if log:
            with self._db.faults_explained():
                write_whole(self.logs / f"{task}.txt", log)
        row = (task, self._settings, f"{conditions}:{content}", to_json(found))
        self._db.query("REPLACE INTO verifications VALUES (?, ?, ?, ?)", row)

    def _last(self, where: str, *values: str) -> Verification | None:
        statement = f"SELECT data FROM verifications WHERE settings = ? AND {where} ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._db.records(Verification, statement, self._settings, *values)), None)
