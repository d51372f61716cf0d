"""Records in SQLite, with each trial's files in a folder beside it.

A trial's folder also holds its record, so the database can always be rebuilt from the folders.
"""

import itertools
import json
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
from pytest_autogpt.store.contents import Contents, VerificationRow
from pytest_autogpt.store.database import FORMAT, Database
from pytest_autogpt.store.folders import (
    AGENT_FILES,
    REVISION_FILE,
    TASK_FILE,
    TRIAL_FILE,
    TrialFiles,
    read_record,
    write_record,
)
from pytest_autogpt.store.identity import attempt_key
from pytest_autogpt.store.migrations.reading import read_earlier_database, read_folders
from pytest_autogpt.store.verifications import VerificationTable

T = TypeVar("T")

_AMONG = "IN (SELECT value FROM json_each(?))"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / FOLDER / "data"
        self._db = Database(self.folder / "store.sqlite")
        try:
            if self._db.stored_format() < FORMAT:
                self._fill(root)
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
        return self._db.record(kind, "SELECT data FROM meta WHERE key = ?", key)

    def remember(self, key: str, value: object) -> None:
        with self._db.transaction():
            self._db.query("REPLACE INTO meta VALUES (?, ?)", (key, to_json(value)))
            write_whole(self.folder / f"{key}.json", to_json(value).encode())

    def update_remembered(self, key: str, kind: type[T], change: Callable[[T | None], T]) -> None:
        """Remember `change` of a value. No other run can write between its reading and its writing."""
        with self._db.transaction():
            self.remember(key, change(self.remembered(key, kind)))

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
                self.remember(key, value)

    def made_tasks(self) -> dict[str, str]:
        """Return the source of each task that has trials and was made from today's code."""
        tried = "SELECT id, json_extract(data, '$.source') FROM marks JOIN tasks ON task = id WHERE mark = ''"
        return dict(self._db.query(f"{tried} AND json_extract(data, '$.recipe') NOT NULL"))

    def task_count(self) -> int:
        [(number,)] = self._db.query("SELECT count(position) FROM tasks")
        return int(number)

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

    def introduced_names(self) -> dict[str, list[str]]:
        """Return the names that each verified task's fix introduces, whatever the settings."""
        rows = self._db.query("SELECT task, json_extract(data, '$.introduced') FROM verifications ORDER BY rowid")
        return {task: json.loads(names) for task, names in rows if names not in (None, "[]")}

    def copy_verifications(self, content: str, task: str) -> None:
        """List under the id `task` every verification of that content, whatever its settings."""
        statement = "SELECT ?, settings, conditions, data FROM verifications WHERE conditions LIKE ? ORDER BY rowid"
        self._db.query(f"REPLACE INTO verifications {statement}", (task, f"%:{content}"))

    def add_verifications(self, rows: Iterable[VerificationRow]) -> None:
        """Take in rows from elsewhere, but for those that this store has."""
        with self._db.transaction():
            self._db.write_many("INSERT OR IGNORE INTO verifications VALUES (?, ?, ?, ?)", rows)

    def revisions(self) -> list[Revision]:
        """Return every revision, with the one that ran last at the end."""
        return self._db.records(Revision, "SELECT data FROM revisions ORDER BY used")

    def last_uses(self) -> dict[str, float]:
        """Return when each revision last ran."""
        return dict(self._db.query("SELECT id, used FROM revisions"))

    def use_revision(self, revision: Revision, when: float | None = None) -> None:
        when = when or time.time()
        file = self._revision_folder(revision) / REVISION_FILE
        with self._db.faults_explained():
            write_record(file, revision, used=when)
        self._index_revision(revision, when)

    def save_agent_files(self, revision: Revision, texts: dict[str, str]) -> None:
        with self._db.transaction():
            write_whole(self._revision_folder(revision) / AGENT_FILES, to_json(texts).encode())
            self._index_agent_files(revision, texts)

    def agent_files(self, revision: Revision) -> dict[str, str] | None:
        """Return the text of the files that a revision's agent saw, if that was recorded."""
        return self._db.record(dict[str, str], "SELECT data FROM agent_files WHERE revision = ?", revision.id)

    def save_overlay(self, files: Tree) -> Path:
        """Write files to a folder that is named by their content, and return it. One that a user has edited stays."""
        with self._db.faults_explained():
            for number in itertools.count():
                folder = self.folder / "overlays" / f"trimmed-{digest([tree_digest(files), number])[:6]}"
                present = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
                wanted = {folder / path: file.data for path, file in files.items()}
                if present.items() <= wanted.items():
                    break
            for path, file in files.items():
                write_whole(folder / path, file.data)
                (folder / path).chmod(0o755 if file.mode == EXECUTABLE else 0o644)
        return folder

    def archived(self) -> set[str]:
        """Return the variants that are hidden from reports."""
        return {file.parent.name for file in self.folder.glob("trials/*/archived")}

    def set_archived(self, variant: str, archived: bool) -> None:
        marker = self.folder / "trials" / variant / "archived"
        with self._db.faults_explained():
            if archived:
                marker.touch()
            else:
                marker.unlink(missing_ok=True)

    def trials(self, revisions: Collection[str]) -> list[Trial]:
        """Return the trials that any of these revisions ran or replayed, oldest first."""
        return self._trials_where(f"id IN (SELECT trial FROM uses WHERE revision {_AMONG})", to_json(list(revisions)))

    def trials_of_tasks(self, tasks: Collection[str]) -> list[Trial]:
        return self._trials_where(f"task {_AMONG}", to_json(list(tasks)))

    def trials_of_attempt(self, key: str) -> list[Trial]:
        return self._trials_where("attempt = ?", key)

    def tallies(self, leave_out: Collection[str] = ()) -> list[tuple[str, str, str | None, int]]:
        """Return how many trials there are of each variant and task, by the reason of their verdict."""
        keys = "json_extract(data, '$.variant', '$.task', '$.verdict.reason')"
        others = f"SELECT id FROM trials WHERE id NOT {_AMONG}"
        statement = f"SELECT {keys} AS keys, count(*) FROM trials WHERE id IN ({others}) GROUP BY keys"
        rows = self._db.query(statement, [json.dumps(list(leave_out))])
        return [(*json.loads(keys), number) for keys, number in rows]

    def trial(self, name: str) -> Trial | None:
        return self._db.record(Trial, "SELECT data FROM trials WHERE id = ?", name)

    def files(self, trial: Trial) -> TrialFiles:
        """Return a trial's folder. It stays where it was made, though the trial's revision may get another id."""
        for (folder,) in self._db.query("SELECT folder FROM trials WHERE id = ?", [trial.id]):
            return TrialFiles(self.folder / folder)
        name = f"{trial.stored_task or trial.task}-{trial.id}"
        return TrialFiles(self.folder / "trials" / trial.variant / trial.revision / name)

    def learner_files(self, name: str) -> TrialFiles:
        """Return the folder of a learner's run, which is laid out as a trial's is."""
        return TrialFiles(self.folder / "learning" / name)

    def judge_files(self, question: str) -> TrialFiles:
        """Return the folder of a judge's answer, by the question's key. Its raw output stays, and is read each time."""
        return TrialFiles(self.folder / "judged" / question)

    def begin_trial(self, trial: Trial, task: Task) -> None:
        with self._db.transaction():
            folder = self.files(trial).folder
            write_whole(folder / TASK_FILE, to_json(task).encode())
            self._index_task(task)
            self._index_trial(trial, folder)

    def task_of(self, trial: Trial) -> Task:
        """Return the task as the trial was given it, with any edits by hooks; or if that file is gone, as mined."""
        file = self.files(trial).folder / TASK_FILE
        if file.exists():
            return read_record(file, partial(from_json, kind=Task))
        return self.all_tasks()[trial.task]

    def update_trial(self, name: str, change: Callable[[Trial], Trial]) -> Trial:
        """Store `change` of a trial. No other run can write between its reading and its writing."""
        with self._db.transaction():
            stored = self.trial(name)
            assert stored
            trial = change(stored)
            folder = self.files(trial).folder
            if not (folder / TASK_FILE).exists():
                write_whole(folder / TASK_FILE, to_json(self.task_of(trial)).encode())
            write_record(folder / TRIAL_FILE, trial)
            self._index_trial(trial, folder)
        return trial

    def save_chunk(self, name: str, sha1: str, offset: int, data: bytes) -> None:
        trial = self.trial(name)
        assert trial
        with self._db.faults_explained():
            self.files(trial).write_chunk(sha1, offset, data)

    def save_output(self, name: str, output: RawOutput) -> Trial:
        def change(trial: Trial) -> Trial:
            self.files(trial).write_output(output)
            return replace(
                trial, starts=output.number, ended=time.time(), run=None, verdict=None, large_files=output.large_files
            )

        return self.update_trial(name, change)

    def save_run(self, name: str, run: AgentRun) -> Trial:
        """Store what was read from a trial's raw output."""

        def change(trial: Trial) -> Trial:
            return replace(trial, run=self.files(trial).write_work(run), verdict=None)

        trial = self.update_trial(name, change)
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

    def _fill(self, root: Path) -> None:
        """Fill an empty database from the trial folders, or convert an earlier one, in one transaction."""
        with self._db.transaction():
            # Another run may have got here first.
            stored_format = self._db.stored_format()
            if stored_format == FORMAT:
                return
            if stored_format:
                contents = read_earlier_database(self._db, root)
            else:
                contents = read_folders(self.folder, root)
            self._db.start_afresh()
            self._index_contents(contents)

    def _index_contents(self, contents: Contents) -> None:
        self._db.write_many("REPLACE INTO meta VALUES (?, ?)", contents.remembered.items())
        self._db.write_many("REPLACE INTO tasks VALUES (?, ?, ?)", contents.tasks)
        self.add_verifications(contents.verifications)
        for stored in contents.revisions:
            self._index_revision(stored.revision, stored.used)
            if stored.agent_files is not None:
                self._index_agent_files(stored.revision, stored.agent_files)
        for stored_trial in contents.trials:
            self._index_trial(stored_trial.trial, stored_trial.folder)
            self._index_task(stored_trial.task)

    def _index_task(self, task: Task) -> None:
        self._db.query("INSERT OR IGNORE INTO tasks VALUES (?, NULL, ?)", (task.id, to_json(task)))

    def _index_trial(self, trial: Trial, folder: Path) -> None:
        attempt = attempt_key(trial.inputs, trial.repeat)
        row = (trial.id, trial.task, attempt, str(folder.relative_to(self.folder)), to_quick_json(trial))
        self._db.query("REPLACE INTO trials VALUES (?, ?, ?, ?, ?)", row)
        uses = [(revision, trial.id) for revision in (trial.revision, *trial.used)]
        self._db.write_many("REPLACE INTO uses VALUES (?, ?)", uses)
        marks = [(trial.task, mark) for mark in ("", *trial.marks)]
        self._db.write_many("REPLACE INTO marks VALUES (?, ?)", marks)

    def _index_revision(self, revision: Revision, used: float) -> None:
        self._db.query("REPLACE INTO revisions VALUES (?, ?, ?)", (revision.id, used, to_json(revision)))

    def _index_agent_files(self, revision: Revision, texts: dict[str, str]) -> None:
        self._db.query("REPLACE INTO agent_files VALUES (?, ?)", (revision.id, to_json(texts)))

    def _trials_where(self, condition: str, value: str) -> list[Trial]:
        trials = self._db.records(Trial, f"SELECT data FROM trials WHERE {condition}", value)
        return sorted(trials, key=lambda trial: trial.started)

    def _revision_folder(self, revision: Revision) -> Path:
        return self.folder / "trials" / revision.variant / revision.id
