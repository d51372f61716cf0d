"""Reading a whole store, of any format, as today's records.

Nothing in the trial folders is rewritten here, so a migration is one transaction on the database. A folder's records
are converted whenever they are read again, which is only to rebuild a database or to merge.
"""

import json
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.store.contents import Contents, VerificationRow
from pytest_autogpt.store.database import Database
from pytest_autogpt.store.folders import AGENT_FILES, REVISION_FILE, TASK_FILE, TRIAL_FILE, read_record
from pytest_autogpt.store.identity import listing_key
from pytest_autogpt.store.migrations.records import RawRevision, RawTrial, convert

_RENAMED_IN_VERIFICATIONS = {"targets": "fail_to_pass", "kept": "pass_to_pass"}


def read_folders(data: Path, root: Path) -> Contents:
    """Read the store in the folder `data` from its files alone. `root` is the repository that has its commits."""
    trials = []
    for file in sorted(data.glob(f"trials/*/*/*/{TRIAL_FILE}")):
        if file.parent.with_name(REVISION_FILE).exists():
            trials.append(RawTrial(_read_object(file), _read_task(file.parent), file.parent))
    last_uses = _last_uses(trials)
    revisions = []
    for file in sorted(data.glob(f"trials/*/*/{REVISION_FILE}")):
        record = _read_object(file)
        used = record.get("used") or last_uses.get(file.parent.name, 0)
        revisions.append(_raw_revision(record, used, file.parent))
    todays_revisions, todays_trials = convert(revisions, trials, Git(root), _salts_of_attempts(data))
    remembered = {file.stem: to_json(read_record(file, json.loads)) for file in data.glob("*.json")}
    return Contents(revisions=todays_revisions, trials=todays_trials, remembered=remembered)


def read_earlier_database(database: Database, root: Path) -> Contents:
    """Read a database of format 1 or 2, and keep a copy of it."""
    data = database.path.parent
    write_whole(data / f"store.format-{database.stored_format()}.sqlite", database.serialize())
    # Format 2 cached bytecode of real fixes there, which no sandbox hides any more.
    shutil.rmtree(cache_root() / "bytecode", ignore_errors=True)

    tasks = database.query("SELECT id, position, data FROM tasks")
    mined = {name: text for name, _, text in tasks}
    revisions = []
    for used, text in database.query("SELECT used, data FROM revisions"):
        record = json.loads(text)
        revisions.append(_raw_revision(record, used, data / "trials" / record["variant"] / record["id"]))
    trials = []
    for (text,) in database.query("SELECT data FROM trials"):
        record = json.loads(text)
        folder = data / "trials" / record["variant"] / record["revision"] / f"{record['task']}-{record['id']}"
        # Format 1 wrote no file until the agent had ended.
        task = _read_task(folder) if (folder / TASK_FILE).exists() else from_json(mined[record["task"]], Task)
        trials.append(RawTrial(record, task, folder))
    todays_revisions, todays_trials = convert(revisions, trials, Git(root), _salts_of_attempts(data))
    verifications = database.query("SELECT task, settings, conditions, data FROM verifications ORDER BY rowid")
    return Contents(
        revisions=todays_revisions,
        trials=todays_trials,
        verifications=todays_verifications(verifications, root),
        remembered=dict(database.query("SELECT key, data FROM meta")),
        tasks=tasks,
    )


def todays_verifications(rows: Iterable[tuple[str, str, str, str]], root: Path) -> list[VerificationRow]:
    """Convert rows of any format. An earlier one is listed if it had the config's settings.

    It is never reused, but is in doubt: the one that replaces it must not lose its tests.
    """
    bench = load_config(root).bench
    todays_keys = {_earlier_listing_key(bench): listing_key(bench)}
    converted = []
    for task, settings, conditions, text in rows:
        record = from_json(text, dict[str, object])
        renamed = {_RENAMED_IN_VERIFICATIONS.get(key, key): value for key, value in record.items()}
        verification = msgspec.convert({"in_doubt": True, **renamed}, Verification)
        converted.append(VerificationRow(task, todays_keys.get(settings, settings), conditions, to_json(verification)))
    return converted


def _last_uses(trials: Iterable[RawTrial]) -> dict[str, float]:
    """Return when each revision last ran or chose a trial. A file's own time is lost in a copy."""
    last_uses: dict[str, float] = {}
    for trial in trials:
        uses = {trial.folder.parent.name: trial.record.get("started", 0), **trial.record.get("used", {})}
        for revision, when in uses.items():
            last_uses[revision] = max(when, last_uses.get(revision, 0))
    return last_uses


def _earlier_listing_key(bench: Bench) -> str:
    settings: list[object] = [bench.test_cmd, bench.setup_cmd, bench.env, bench.test_globs, bench.source_globs]
    commands = {"install_cmd": bench.install_cmd, "services_cmd": bench.services_cmd}
    if given := {name: command for name, command in commands.items() if command}:
        settings.append(given)
    return digest(settings)


def _raw_revision(record: dict[str, Any], used: float, folder: Path) -> RawRevision:
    agent_files = None
    if (folder / AGENT_FILES).exists():
        agent_files = read_record(folder / AGENT_FILES, partial(from_json, kind=dict[str, str]))
    return RawRevision(record, used, agent_files, folder)


def _salts_of_attempts(data: Path) -> list[str]:
    """Return the salts that held-out attempts gave their arms, which format 1 did not record with the revisions."""
    attempts = [_read_object(file) for file in data.glob("attempts/*.json")]
    return [attempt[key] for attempt in attempts for key in ("id", "seed") if key in attempt]


def _read_object(file: Path) -> dict[str, Any]:
    return read_record(file, partial(from_json, kind=dict[str, Any]))


def _read_task(folder: Path) -> Task:
    return read_record(folder / TASK_FILE, partial(from_json, kind=Task))
