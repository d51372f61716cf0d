"""Records in SQLite, with each trial's files in a folder beside it.

A trial's folder also holds its record, so the database can always be rebuilt from the folders.
"""

import itertools
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.config import FOLDER, Bench
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.records import AgentRun, Attempt, Grading, RawOutput, Revision, Task, Trial, Verdict
from pytest_autogpt.core.serialization import from_json, to_json, to_quick_json
from pytest_autogpt.core.trees import EXECUTABLE, Tree
from pytest_autogpt.store.database import Database
from pytest_autogpt.store.folders import AGENT_FILES, TrialFiles, read_agent_files, read_record, read_trial_folder
from pytest_autogpt.store.upgrade import read_revision, read_verification, upgraded_trial
from pytest_autogpt.store.verifications import VerificationTable

T = TypeVar("T")


class Store:
    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER / "data"
        self._db = Database(self.folder / "store.sqlite")
        try:
            self._db.prepare(self._read_folders, self._migrate)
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
        return next(iter(self._db.records(kind, "SELECT data FROM meta WHERE key = ?", key)), None)

    def tasks(self) -> list[Task]:
        """Return the tasks of the newest mining, newest first."""
        return self._db.records(Task, "SELECT data FROM tasks WHERE position IS NOT NULL ORDER BY position")

    def task_ids(self) -> set[str]:
        return {name for (name,) in self._db.query("SELECT id FROM tasks WHERE position IS NOT NULL")}

    def all_tasks(self) -> dict[str, Task]:
        return {task.id: task for task in self._db.records(Task, "SELECT data FROM tasks")}

    def save_tasks(self, tasks: Iterable[Task], **to_remember: object) -> None:
        with self._db.transaction():
            self._db.query("UPDATE tasks SET position = NULL")
            rows = ((task.id, position, to_quick_json(task)) for position, task in enumerate(tasks))
            self._db.write_many("REPLACE INTO tasks VALUES (?, ?, ?)", rows)
            for key, value in to_remember.items():
                self._db.query("REPLACE INTO meta VALUES (?, ?)", (key, to_json(value)))
                write_whole(self.folder / f"{key}.json", to_json(value).encode())

    def made_tasks(self) -> dict[str, str]:
        """Return the source of each task that has trials and was made from today's code."""
        tried = "SELECT id, json_extract(data, '$.source') FROM marks JOIN tasks ON task = id WHERE mark = ''"
        return dict(self._db.query(f"{tried} AND json_extract(data, '$.recipe') NOT NULL"))

    def task_count(self) -> int:
        return int(self._db.query("SELECT count(position) FROM tasks")[0][0])

    def tried_tasks(self) -> set[str]:
        return {task for (task,) in self._db.query("SELECT task FROM marks WHERE mark = ''")}

    def marks_of_gone_tasks(self) -> dict[str, set[str]]:
        """Return the marks of each task that has trials, and that the newest mining did not find."""
        marks: dict[str, set[str]] = defaultdict(set)
        for task, mark in self._db.query("SELECT task, mark FROM marks JOIN tasks ON task = id WHERE position IS NULL"):
            marks[task] |= {mark} - {""}
        return dict(marks)

    def verifications(self, bench: Bench) -> VerificationTable:
        return VerificationTable(self._db, bench)

    def verified_tasks(self) -> set[str]:
        return {task for (task,) in self._db.query("SELECT DISTINCT task FROM verifications")}

    def copy_verifications(self, content: str, task: str) -> None:
        """List under the id `task` every verification of that content, whatever its settings."""
        statement = "SELECT ?, settings, conditions, data FROM verifications WHERE conditions LIKE ? ORDER BY rowid"
        self._db.query(f"REPLACE INTO verifications {statement}", (task, f"%:{content}"))

    def revisions(self) -> list[Revision]:
        """Return every revision, with the one that ran last at the end."""
        return self._db.records(Revision, "SELECT data FROM revisions ORDER BY used")

    def last_uses(self) -> dict[str, float]:
        """Return when each revision last ran."""
        return dict(self._db.query("SELECT id, used FROM revisions"))

    def use_revision(self, revision: Revision, when: float | None = None) -> None:
        file, when = self._variant_folder(revision.variant) / revision.id / "revision.json", when or time.time()
        with self._db.faults_explained():
            write_whole(file, to_json(revision).encode())
            # A database that is rebuilt takes the order from the files.
            os.utime(file, (when, when))
        self._index_revision(revision, when)

    def save_agent_files(self, revision: Revision, texts: dict[str, str]) -> None:
        with self._db.faults_explained():
            write_whole(self._variant_folder(revision.variant) / revision.id / AGENT_FILES, to_json(texts).encode())

    def agent_files(self, revision: Revision) -> dict[str, str] | None:
        """Return the text of the files that a revision's agent saw. Format 1 did not record them."""
        return read_agent_files(self._variant_folder(revision.variant) / revision.id)

    def save_overlay(self, files: Tree) -> Path:
        """Write files to a folder that is named by their content, and return it. One that a user has edited stays."""
        with self._db.faults_explained():
            for number in itertools.count():
                folder = self.folder / "overlays" / f"trimmed-{digest([tree_digest(files), number])[:6]}"
                there = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
                if there.items() <= {folder / path: file.data for path, file in files.items()}.items():
                    break
            for path, file in files.items():
                write_whole(folder / path, file.data)
                (folder / path).chmod(0o755 if file.mode == EXECUTABLE else 0o644)
        return folder

    def archived(self) -> set[str]:
        """Return the variants that are hidden from reports."""
        return {file.parent.name for file in self.folder.glob("trials/*/archived")}

    def set_archived(self, variant: str, archived: bool) -> None:
        marker = self._variant_folder(variant) / "archived"
        with self._db.faults_explained():
            if archived:
                marker.touch()
            else:
                marker.unlink(missing_ok=True)

    def trials(self, revisions: Collection[str]) -> list[Trial]:
        """Return the trials that any of these revisions ran or replayed, oldest first."""
        used = "SELECT trial FROM uses WHERE revision IN (SELECT value FROM json_each(?))"
        found = self._db.records(Trial, f"SELECT data FROM trials WHERE id IN ({used})", to_json(list(revisions)))
        return sorted(found, key=lambda trial: trial.started)

    def tallies(self, leave_out: Collection[str] = ()) -> list[tuple[str, str, str | None, int]]:
        """Return how many trials there are of each variant and task, by the reason of their verdict."""
        keys = "json_extract(data, '$.variant', '$.task', '$.verdict.reason')"
        others = "SELECT id FROM trials WHERE id NOT IN (SELECT value FROM json_each(?))"
        statement = f"SELECT {keys} AS keys, count(*) FROM trials WHERE id IN ({others}) GROUP BY keys"
        rows = self._db.query(statement, [json.dumps(list(leave_out))])
        return [(*json.loads(keys), number) for keys, number in rows]

    def trial(self, name: str) -> Trial | None:
        return next(iter(self._db.records(Trial, "SELECT data FROM trials WHERE id = ?", name)), None)

    def files(self, trial: Trial) -> TrialFiles:
        name = f"{trial.stored_task or trial.task}-{trial.id}"
        return TrialFiles(self._variant_folder(trial.variant) / trial.revision / name)

    def learner_files(self, name: str) -> TrialFiles:
        """Return the folder of a learner's run, which is laid out as a trial's is."""
        return TrialFiles(self.folder / "learning" / name)

    def judge_files(self, question: str) -> TrialFiles:
        """Return the folder of a judge's answer, by the question's key. Its raw output stays, and is read each time."""
        return TrialFiles(self.folder / "judged" / question)

    def begin_trial(self, trial: Trial, task: Task) -> None:
        with self._db.transaction():
            write_whole(self.files(trial).folder / "task.json", to_json(task).encode())
            self._index_task(task)
            self._index_trial(trial)

    def task_of(self, trial: Trial) -> Task:
        """Return the task as the trial was given it, with any edits by hooks."""
        file = self.files(trial).folder / "task.json"
        # Format 1 wrote no file until the agent had ended.
        return read_record(file, partial(from_json, kind=Task)) if file.exists() else self.all_tasks()[trial.task]

    def update_trial(self, name: str, change: Callable[[Trial], Trial]) -> Trial:
        """Store `change` of a trial. No other run can write between its reading and its writing."""
        with self._db.transaction():
            stored = self.trial(name)
            assert stored
            trial = change(stored)
            if not (task_file := self.files(trial).folder / "task.json").exists():
                write_whole(task_file, to_json(self.task_of(trial)).encode())
            write_whole(task_file.with_name("trial.json"), to_json(trial).encode())
            self._index_trial(trial)
        return trial

    def save_output(self, name: str, output: RawOutput) -> Trial:
        def change(trial: Trial) -> Trial:
            self.files(trial).write_output(output)
            return replace(trial, starts=output.number, ended=time.time(), run=None, verdict=None)

        return self.update_trial(name, change)

    def save_run(self, name: str, run: AgentRun) -> Trial:
        """Store what was read from a trial's raw output."""
        trial = self.update_trial(name, lambda t: replace(t, run=self.files(t).write_work(run), verdict=None))
        self.files(trial).mark_read()
        return trial

    def save_attempt(self, name: str, attempt: Attempt) -> Trial:
        """Store an attempt that a user's fixture made or changed."""

        def change(trial: Trial) -> Trial:
            self.files(trial).write_attempt(attempt)
            run = self.files(trial).write_work(attempt.run)
            return replace(trial, run=run, verdict=None, awaits_fixture=False, ended=trial.ended or time.time())

        return self.update_trial(name, change)

    def save_verdict(self, name: str, verdict: Verdict, grading: Grading | None = None, log: bytes = b"") -> Trial:
        def change(trial: Trial) -> Trial:
            if trial.scored:
                self.files(trial).keep_verdict(trial)
            write_whole(self.files(trial).test_log, log)
            return replace(trial, verdict=verdict, grading=grading)

        return self.update_trial(name, change)

    def save_checks(self, name: str, checks: dict[str, CheckResult], lines: tuple[int, int] | None) -> Trial:
        return self.update_trial(name, lambda trial: replace(trial, checks=checks, lines=lines))

    def add_verifications(self, rows: Iterable[tuple[str, str, str, str]]) -> None:
        """Take in another store's rows, but for those that this one has."""
        with self._db.transaction():
            self._db.write_many("INSERT OR IGNORE INTO verifications VALUES (?, ?, ?, ?)", rows)

    def _index_task(self, task: Task) -> None:
        self._db.query("INSERT OR IGNORE INTO tasks VALUES (?, NULL, ?)", (task.id, to_json(task)))

    def _index_trial(self, trial: Trial) -> None:
        self._db.query("REPLACE INTO trials VALUES (?, ?, ?)", (trial.id, trial.revision, to_quick_json(trial)))
        self._db.write_many(
            "REPLACE INTO uses VALUES (?, ?)", ((each, trial.id) for each in (trial.revision, *trial.used))
        )
        self._db.write_many("REPLACE INTO marks VALUES (?, ?)", ((trial.task, mark) for mark in ("", *trial.marks)))

    def _index_revision(self, revision: Revision, used: float) -> None:
        self._db.query("REPLACE INTO revisions VALUES (?, ?, ?)", (revision.id, used, to_json(revision)))

    def _read_folders(self) -> None:
        for file in self.folder.glob("*.json"):
            self._db.query("REPLACE INTO meta VALUES (?, ?)", (file.stem, to_json(read_record(file, json.loads))))
        for file in self.folder.glob("trials/*/*/revision.json"):
            revision = read_record(file, read_revision)
            self._index_revision(revision, file.stat().st_mtime)
            for record in file.parent.glob("*/trial.json"):
                trial, task = read_trial_folder(record.parent, revision)
                self._index_trial(trial)
                self._index_task(task)

    def _migrate(self) -> None:
        """Rewrite the rows of format 1. The trial folders stay as they are, and can be read in either format."""
        rows = self._db.query("SELECT rowid, data FROM verifications")
        upgraded = [(to_json(read_verification(data)), number) for number, data in rows]
        self._db.write_many("UPDATE verifications SET data = ? WHERE rowid = ?", upgraded)
        for used, data in self._db.query("SELECT used, data FROM revisions"):
            revision = read_revision(data)
            self._index_revision(revision, used)
            for trial in self._db.records(Trial, "SELECT data FROM trials WHERE revision = ?", revision.id):
                self._index_trial(upgraded_trial(trial, revision))

    def _variant_folder(self, variant: str) -> Path:
        return self.folder / "trials" / variant
