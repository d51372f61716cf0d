"""Another clone's store, read for merging. It may have come through CI, so nothing in it is trusted as a path."""

import contextlib
import re
import sqlite3
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AUDIT, TRAINING, Revision, Task, Trial
from pytest_autogpt.core.serialization import UNREADABLE, to_json
from pytest_autogpt.store.database import SCHEMA_VERSION
from pytest_autogpt.store.folders import TrialFiles, read_agent_files, read_record, read_trial_folder
from pytest_autogpt.store.upgrade import read_revision, read_verification


@dataclass(frozen=True)
class StoredTrial:
    trial: Trial
    task: Task
    files: TrialFiles


class OtherStore:
    """All its records are read at once, so that a damaged one stops a merge before it has begun."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        places = (folder / "data", folder / FOLDER / "data", folder)
        data = next((each for each in places if (each / "trials").is_dir() or (each / "store.sqlite").is_file()), None)
        if not data:
            raise AutogptError(f"{folder} holds no results. Name the .autogpt folder of a clone that has run trials.")
        self.verifications = _read_verifications(data / "store.sqlite")
        self.judged = [file.parent for file in sorted(data.glob("judged/*/output.json"))]
        """The folders of its judges' answers."""
        self.revisions: list[Revision] = []
        self.agent_files: dict[str, dict[str, str] | None] = {}
        self.trials: list[StoredTrial] = []
        for file in sorted(data.glob("trials/*/*/revision.json")):
            revision = read_record(file, read_revision)
            # A held-out test is decided where it ran. Its result travels in the committed history.
            if revision.purpose in ("", TRAINING, AUDIT):
                _check_names(file, revision.variant, revision.id)
                self.revisions.append(revision)
                self.agent_files[revision.id] = read_agent_files(file.parent)
                self.trials += (_read_trial(each, revision) for each in sorted(file.parent.glob("*/trial.json")))


def _read_trial(file: Path, revision: Revision) -> StoredTrial:
    trial, task = read_trial_folder(file.parent, revision)
    _check_names(file, trial.id, trial.task, task.commit, task.parent)
    if (trial.variant, trial.revision, trial.task) != (revision.variant, revision.id, task.id):
        raise AutogptError(f"{file} does not belong to the records beside it. Copy that store again.")
    files = TrialFiles(file.parent)
    if (trial.run or trial.starts) and not files.patch.is_file():
        raise AutogptError(f"{files.patch} is missing. Copy that store again, with its empty files too.")
    return StoredTrial(replace(trial, stored_task=""), task, files)


def _check_names(file: Path, *names: str) -> None:
    if not all(re.fullmatch(r"\w[\w.+-]*", name) for name in names):
        raise AutogptError(f"{file} holds a name that is not valid. Copy that store again.")


def _read_verifications(path: Path) -> list[tuple[str, str, str, str]]:
    if not path.is_file():
        return []
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=60)) as other:
            if other.execute("PRAGMA user_version").fetchone()[0] > SCHEMA_VERSION:
                raise AutogptError(
                    f"{path} was written by a newer version of pytest-autogpt. Upgrade, and merge again."
                )
            rows = other.execute("SELECT task, settings, conditions, data FROM verifications ORDER BY rowid").fetchall()
        # A task may have failed there for a fault of that machine's.
        found = [(task, settings, conditions, read_verification(data)) for task, settings, conditions, data in rows]
        return [(task, settings, conditions, to_json(each)) for task, settings, conditions, each in found if each.valid]
    except (sqlite3.Error, *UNREADABLE) as error:
        raise AutogptError(
            f"{path} is damaged ({error}). Move it away: the trials beside it can be merged without it."
        ) from None
