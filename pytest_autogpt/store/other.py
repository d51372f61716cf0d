"""Another clone's store, read for merging. It may have come through CI, so nothing in it is trusted as a path."""

import contextlib
import re
import sqlite3
from collections.abc import Mapping
from pathlib import Path

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AUDIT, TRAINING, Revision, Verification
from pytest_autogpt.core.serialization import UNREADABLE, from_json
from pytest_autogpt.store.contents import StoredTrial, VerificationRow
from pytest_autogpt.store.database import FORMAT
from pytest_autogpt.store.folders import TRIAL_FILE, TrialFiles
from pytest_autogpt.store.migrations.reading import read_folders, todays_verifications

_MERGED_PURPOSES = ("", TRAINING, AUDIT)
"""A held-out test is decided where it ran. Its result travels in the committed history."""


class OtherStore:
    """All its records are read at once, so that a damaged one stops a merge before it has begun.

    `root` is the repository that it will be merged into.
    """

    def __init__(self, folder: Path, root: Path) -> None:
        self.folder = folder
        data = _data_folder(folder)
        self.verifications = _read_valid_verifications(data / "store.sqlite", root)
        self.judged = [file.parent for file in sorted(data.glob("judged/*/output.json"))]
        """The folders of its judges' answers."""
        contents = read_folders(data, root)
        revisions = {stored.revision.id: stored.revision for stored in contents.revisions}
        for revision in revisions.values():
            _check_names(data / "trials", revision.variant, revision.id)
        for stored_trial in contents.trials:
            _check_trial(stored_trial, revisions)
        self.revisions = [stored for stored in contents.revisions if stored.revision.purpose in _MERGED_PURPOSES]
        self.trials = [
            stored for stored in contents.trials if revisions[stored.trial.revision].purpose in _MERGED_PURPOSES
        ]


def _data_folder(folder: Path) -> Path:
    for data in (folder / "data", folder / FOLDER / "data", folder):
        if (data / "trials").is_dir() or (data / "store.sqlite").is_file():
            return data
    raise AutogptError(f"{folder} holds no results. Name the .autogpt folder of a clone that has run trials.")


def _check_trial(stored: StoredTrial, revisions: Mapping[str, Revision]) -> None:
    trial = stored.trial
    file = stored.folder / TRIAL_FILE
    _check_names(file, trial.id, trial.task, trial.stored_task or trial.task, stored.task.commit, stored.task.parent)
    _check_names(file, *(large.sha1 for large in trial.large_files.values() if large))
    revision = revisions.get(trial.revision)
    if not revision or trial.variant != revision.variant or trial.task != stored.task.id:
        raise AutogptError(f"{file} does not belong to the records beside it. Copy that store again.")
    patch = TrialFiles(stored.folder).patch
    if (trial.run or trial.starts) and not patch.is_file():
        raise AutogptError(f"{patch} is missing. Copy that store again, with its empty files too.")


def _check_names(place: Path, *names: str) -> None:
    if not all(re.fullmatch(r"\w[\w.+-]*", name) for name in names):
        raise AutogptError(f"{place} holds a name that is not valid. Copy that store again.")


def _read_valid_verifications(path: Path, root: Path) -> list[VerificationRow]:
    if not path.is_file():
        return []
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=60)) as other:
            (stored_format,) = other.execute("PRAGMA user_version").fetchone()
            if stored_format > FORMAT:
                raise AutogptError(
                    f"{path} was written by a newer version of pytest-autogpt. Upgrade, and merge again."
                )
            rows = other.execute("SELECT task, settings, conditions, data FROM verifications ORDER BY rowid").fetchall()
        # A task may have failed there for a fault of that machine's.
        return [row for row in todays_verifications(rows, root) if from_json(row.data, Verification).valid]
    except (sqlite3.Error, *UNREADABLE) as error:
        raise AutogptError(
            f"{path} is damaged ({error}). Move it away: the trials beside it can be merged without it."
        ) from None
