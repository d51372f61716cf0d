"""Records in SQLite, with each trial's files in a folder beside it.

A trial's folder also holds its record, so the database can always be rebuilt from the folders.
"""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

from pytest_autogpt.core.config import FOLDER, Bench
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Attempt, Revision, Task, Trial, Verdict, Verification
from pytest_autogpt.core.serialization import from_json, to_json, to_quick_json
from pytest_autogpt.store.database import Database
from pytest_autogpt.store.folders import TrialFiles, read_record
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.store.upgrade import read_verification

T = TypeVar("T")


class Store:
    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER / "data"
        self._db = Database(self.folder / "store.sqlite")
        try:
            self._db.prepare(self._read_folders)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def check(self) -> None:
        self._db.check()

    def remembered(self, key: str, kind: type[T]) -> T | None:
        return next(iter(self._records(kind, "SELECT data FROM meta WHERE key = ?", key)), None)

    def tasks(self) -> list[Task]:
        """Those of the newest mining, newest first."""
        return self._records(Task, "SELECT data FROM tasks WHERE position IS NOT NULL ORDER BY position")

    def all_tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self._records(Task, "SELECT data FROM tasks")}

    def save_tasks(self, tasks: Iterable[Task], **to_remember: object) -> None:
        with self._db.transaction():
            self._db.query("UPDATE tasks SET position = NULL")
            rows = ((task.id, position, to_quick_json(task)) for position, task in enumerate(tasks))
            self._db.write_many("REPLACE INTO tasks VALUES (?, ?, ?)", rows)
            for key, value in to_remember.items():
                self._db.query("REPLACE INTO meta VALUES (?, ?)", (key, to_json(value)))
                self._write(self.folder / f"{key}.json", to_json(value).encode())

    def verification(self, task: str, bench: Bench, conditions: str) -> Verification | None:
        """`conditions` names what else could change the result, such as the sandbox."""
        statement = "SELECT data FROM verifications WHERE task = ? AND settings = ? AND conditions = ?"
        return next(
            (read_verification(data) for (data,) in self._db.query(statement, (task, _settings(bench), conditions))),
            None,
        )

    def verifications(self, bench: Bench) -> dict[str, Verification]:
        """Each task's newest under these settings."""
        statement = "SELECT task, data FROM verifications WHERE settings = ? ORDER BY rowid"
        with self._db.faults_explained():
            return {task: read_verification(data) for task, data in self._db.query(statement, [_settings(bench)])}

    def save_verification(self, task: str, bench: Bench, conditions: str, found: Verification, log: bytes) -> None:
        if log:
            self._write(self.verification_log(task), log)
        row = (task, _settings(bench), conditions, to_json(found))
        self._db.query("REPLACE INTO verifications VALUES (?, ?, ?, ?)", row)

    def verification_log(self, task: str) -> Path:
        return self.folder / "verify" / f"{task}.txt"

    def revisions(self) -> list[Revision]:
        """The one most recently run comes last."""
        return self._records(Revision, "SELECT data FROM revisions ORDER BY used")

    def use_revision(self, revision: Revision, when: float | None = None) -> None:
        file, when = self._revision_folder(revision.variant, revision.id) / "revision.json", when or time.time()
        self._write(file, to_json(revision).encode())
        # A database that is rebuilt takes the order from the files.
        os.utime(file, (when, when))
        self._index_revision(revision, when)

    def trials(self, revision: str) -> list[Trial]:
        """Oldest first."""
        found = self._records(Trial, "SELECT data FROM trials WHERE revision = ?", revision)
        return sorted(found, key=lambda trial: trial.started)

    def trial(self, name: str) -> Trial | None:
        return next(iter(self._records(Trial, "SELECT data FROM trials WHERE id = ?", name)), None)

    def files(self, trial: Trial) -> TrialFiles:
        return TrialFiles(self._revision_folder(trial.variant, trial.revision) / f"{trial.task}-{trial.id}")

    def begin_trial(self, trial: Trial) -> None:
        self._index_trial(trial)

    def save_attempt(self, trial: Trial, task: Task, attempt: Attempt) -> Trial:
        files = self.files(trial)
        self._write(files.patch, attempt.patch)
        self._write(files.prompt, attempt.prompt.encode(errors="replace"))
        self._write(files.transcript, attempt.transcript)
        self._write(files.stderr, attempt.stderr)
        return self._save(replace(trial, run=attempt.run, verdict=None), task)

    def attempt(self, trial: Trial) -> Attempt:
        assert trial.run
        files = self.files(trial)
        with self._db.faults_explained():
            return Attempt(
                patch=files.patch.read_bytes(),
                run=trial.run,
                prompt=files.prompt.read_bytes().decode(),
                transcript=files.transcript.read_bytes(),
                stderr=files.stderr.read_bytes(),
            )

    def save_verdict(self, trial: Trial, task: Task, verdict: Verdict, log: bytes) -> Trial:
        self._write(self.files(trial).test_log, log)
        return self._save(replace(trial, verdict=verdict), task)

    def take_in(self, other: OtherStore) -> int:
        """Returns how many trials were new, or further along than the copy here."""
        taken = [each for each in other.trials if _progress(each.trial) > _progress(self.trial(each.trial.id))]
        used, known = dict(self._db.query("SELECT id, used FROM revisions")), {r.id: r for r in self.revisions()}
        for revision in other.revisions:
            # The earliest start and the latest use, so that the order of merges changes no report.
            started = [each.trial.started for each in other.trials if each.trial.revision == revision.id]
            first = min(revision, known.get(revision.id, revision), key=lambda each: each.created)
            self.use_revision(first, max(revision.created, used.get(revision.id, 0), *started))
        for each in taken:
            for name in ("patch", "prompt", "transcript", "stderr", "test_log"):
                source: Path = getattr(each.files, name)
                is_plain = source.is_file() and not source.is_symlink()
                self._write(getattr(self.files(each.trial), name), source.read_bytes() if is_plain else b"")
            self._index_task(each.task)
            self._save(each.trial, each.task)
        with self._db.transaction():
            self._db.write_many("INSERT OR IGNORE INTO verifications VALUES (?, ?, ?, ?)", other.verifications)
        return len(taken)

    def _save(self, trial: Trial, task: Task) -> Trial:
        if not (self.files(trial).folder / "task.json").exists():
            self._write(self.files(trial).folder / "task.json", to_json(task).encode())
        self._write(self.files(trial).folder / "trial.json", to_json(trial).encode())
        self._index_trial(trial)
        return trial

    def _index_task(self, task: Task) -> None:
        self._db.query("INSERT OR IGNORE INTO tasks VALUES (?, NULL, ?)", (task.id, to_json(task)))

    def _index_trial(self, trial: Trial) -> None:
        self._db.query("REPLACE INTO trials VALUES (?, ?, ?)", (trial.id, trial.revision, to_json(trial)))

    def _index_revision(self, revision: Revision, used: float) -> None:
        self._db.query("REPLACE INTO revisions VALUES (?, ?, ?)", (revision.id, used, to_json(revision)))

    def _read_folders(self) -> None:
        for file in self.folder.glob("*.json"):
            self._db.query("REPLACE INTO meta VALUES (?, ?)", (file.stem, to_json(read_record(file, object))))
        for file in self.folder.glob("trials/*/*/revision.json"):
            self._index_revision(read_record(file, Revision), file.stat().st_mtime)
        for file in self.folder.glob("trials/*/*/*/trial.json"):
            self._index_trial(read_record(file, Trial))
            self._index_task(read_record(file.with_name("task.json"), Task))

    def _revision_folder(self, variant: str, revision: str) -> Path:
        return self.folder / "trials" / variant / revision

    def _records(self, kind: type[T], statement: str, *values: object) -> list[T]:
        rows: Sequence[tuple[str]] = self._db.query(statement, values)
        with self._db.faults_explained():
            return [from_json(data, kind) for (data,) in rows]

    def _write(self, path: Path, data: bytes) -> None:
        with self._db.faults_explained():
            write_whole(path, data)


def _progress(trial: Trial | None) -> tuple[bool, ...]:
    return () if trial is None else (trial.scored, trial.run is not None, trial.verdict is not None)


def _settings(bench: Bench) -> str:
    return digest([bench.test_cmd, bench.setup_cmd, bench.env, bench.test_globs, bench.source_globs])
