"""Giving the revisions and trials of formats 1 and 2 today's keys."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from pytest_autogpt.agents.builtin.preset import fingerprint_of
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import PARTS, Grading, Revision, Task, Trial
from pytest_autogpt.core.serialization import UNREADABLE
from pytest_autogpt.store import identity
from pytest_autogpt.store.contents import StoredRevision, StoredTrial
from pytest_autogpt.store.database import FORMAT
from pytest_autogpt.store.folders import REVISION_FILE, TRIAL_FILE, TrialFiles, damaged_file
from pytest_autogpt.store.migrations import defaults

UNRECORDED = "unrecorded"
"""The start of a key for what format 1 did not record. `adoption` replaces it when the trial is first replayed."""

_EARLIER_METHOD = 2
"""The `GRADING_METHOD` of both formats."""
_INPUT_NAMES = {
    "the code": identity.CODE,
    "the prompt": identity.PROMPT,
    "the agent": identity.AGENT,
    "the agent files": identity.AGENT_FILES,
    "the fixture autogpt_attempt": identity.ATTEMPT_FIXTURE,
    "the files that hooks wrote": identity.HOOK_FILES,
    "the packages that hooks installed": identity.HOOK_PACKAGES,
    "the audit's parts": PARTS,
}
_INPUT_PREFIXES = {"the file ": identity.FILE, "the variable ": identity.VARIABLE}
_MALFORMED = (*UNREADABLE, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class RawRevision:
    """A revision's record, of any format, with what lies beside it."""

    record: dict[str, Any]
    used: float
    agent_files: dict[str, str] | None
    folder: Path


@dataclass(frozen=True)
class RawTrial:
    record: dict[str, Any]
    task: Task
    folder: Path


def convert(
    revisions: Sequence[RawRevision], trials: Sequence[RawTrial], git: Git, salts: Collection[str]
) -> tuple[list[StoredRevision], list[StoredTrial]]:
    """Return today's records. `salts` are those that a revision of format 1 may have had."""
    todays: dict[str, Revision] = {}
    for raw in revisions:
        try:
            todays[raw.record["id"]] = _todays_revision(raw, salts)
        except _MALFORMED as error:
            raise damaged_file(raw.folder / REVISION_FILE, error) from None
    new_ids = _new_ids(revisions, todays)
    converter = _TrialConverter(git, {raw.record["id"]: raw.record for raw in revisions}, new_ids)
    todays_trials = []
    for raw_trial in trials:
        try:
            todays_trials.append(converter.convert(raw_trial))
        except _MALFORMED as error:
            raise damaged_file(raw_trial.folder / TRIAL_FILE, error) from None
    return _joined(revisions, todays, new_ids), _with_paid_outages_reopened(todays_trials)


def _format_of(record: Mapping[str, Any], default: int, file: Path) -> int:
    number = int(record.get("format", default))
    if number > FORMAT:
        raise AutogptError(f"{file} was written by a newer version of pytest-autogpt. Upgrade it. Nothing was changed.")
    return number


def _todays_revision(raw: RawRevision, salts: Collection[str]) -> Revision:
    record = raw.record
    stored_format = _format_of(record, 1, raw.folder / REVISION_FILE)
    if stored_format == FORMAT:
        return msgspec.convert(record, Revision)
    revision = msgspec.convert({"agent_file_words": record.get("harness_words", ()), **record}, Revision)
    if stored_format == 1:
        revision = replace(revision, salt=_salt_in_format_1(record, salts))
    if "harness" in revision.setup and revision.setup.get("agent_files") != "current":
        revision = replace(revision, labels={"overlay": "(name not recorded)"})
    set_up = _todays_set_up(revision.setup, stored_format)
    return replace(revision, id=identity.revision_id(revision.variant, set_up, revision.salt), setup=set_up)


def _salt_in_format_1(record: Mapping[str, Any], salts: Collection[str]) -> str:
    """Return the salt that gave a revision its id. If it is lost, as that of a ``--fresh`` is, the id serves as one."""
    for salt in ("", *salts):
        if digest([record["variant"], record["setup"], salt]) == record["id"]:
            return salt
    return str(record["id"])


def _todays_set_up(recorded: Mapping[str, object], stored_format: int) -> identity.SetUp:
    return {
        **_attempt_settings(recorded, stored_format),
        "agent": _todays_agent_key(str(recorded["agent"])),
        "hooks": recorded.get("hooks", ""),
        "title_only": recorded.get("title_only", False),
        "agent_files": recorded.get("agent_files", "history"),
        "without": recorded.get("without", []),
        "file_contents": recorded.get("file_contents", recorded.get("harness", "")),
    }


def _attempt_settings(recorded: Mapping[str, object], stored_format: int) -> dict[str, object]:
    settings = defaults.resolved(recorded, defaults.ATTEMPT)
    name = str(recorded["agent"]).partition(":")[0]
    is_told = any(preset.name == name and preset.declared_capabilities.runs_tests for preset in PRESETS)
    # Format 2 recorded a changed test command just for the agents that were told it, and format 1 for all.
    if is_told or (stored_format == 2 and "test_cmd" in recorded):
        settings["test_cmd"] = recorded.get("test_cmd", defaults.TEST_CMD)
    return settings


def _todays_agent_key(key: str) -> str:
    if key in ("builtin", "builtin-team"):
        return fingerprint_of(key, defaults.BUILTIN)
    return key


def _new_ids(revisions: Sequence[RawRevision], todays: Mapping[str, Revision]) -> dict[str, str]:
    """Return today's id for each stored one.

    Earlier revisions may differ only in what is no longer part of a set-up. The one that ran last then gets the
    set-up's id, and the others stay apart, so that reports show the trials that they showed before.
    """
    new_ids = {}
    taken = set()
    earlier = [raw for raw in revisions if raw.record.get("format") != FORMAT]
    # A revision of format 2 could go on from one of format 1, whose trials then counted as its own.
    successors = {included: raw.record["id"] for raw in earlier for included in raw.record.get("includes", ())}
    for raw in sorted(earlier, key=lambda raw: raw.used, reverse=True):
        old_id = raw.record["id"]
        if old_id not in successors:
            new_id = todays[old_id].id
            new_ids[old_id] = digest([new_id, old_id]) if new_id in taken else new_id
            taken.add(new_id)
    for included, successor in successors.items():
        new_ids[included] = new_ids[successor]
    return new_ids


def _joined(
    revisions: Sequence[RawRevision], todays: Mapping[str, Revision], new_ids: Mapping[str, str]
) -> list[StoredRevision]:
    """Return one revision for each of today's ids, with the newest format's record and the earliest start."""
    groups: dict[str, list[RawRevision]] = defaultdict(list)
    for raw in sorted(revisions, key=lambda raw: raw.record.get("format", 1), reverse=True):
        groups[new_ids.get(raw.record["id"], raw.record["id"])].append(raw)
    joined = []
    for new_id, group in groups.items():
        created = min(todays[raw.record["id"]].created for raw in group)
        texts = [raw.agent_files for raw in group if raw.agent_files is not None]
        joined.append(
            StoredRevision(
                revision=replace(todays[group[0].record["id"]], id=new_id, created=created),
                used=max(raw.used for raw in group),
                agent_files=texts[0] if texts else None,
            )
        )
    return joined


class _TrialConverter:
    """`revisions` are the stored records by their stored ids, and `new_ids` gives today's id for an earlier one."""

    def __init__(self, git: Git, revisions: Mapping[str, Mapping[str, Any]], new_ids: Mapping[str, str]) -> None:
        self._git = git
        self._revisions = revisions
        self._new_ids = new_ids
        self._task_keys: dict[tuple[Task, Bench], tuple[str, str]] = {}

    def convert(self, raw: RawTrial) -> StoredTrial:
        if _format_of(raw.record, 2, raw.folder / TRIAL_FILE) == FORMAT:
            trial = msgspec.convert(raw.record, Trial)
        else:
            trial = self._with_todays_keys(raw)
        used: dict[str, float] = {}
        for old_id, when in trial.used.items():
            new_id = self._new_ids.get(old_id, old_id)
            used[new_id] = max(when, used.get(new_id, 0))
        trial = replace(trial, revision=self._new_ids.get(trial.revision, trial.revision), used=used)
        return StoredTrial(trial=trial, task=raw.task, folder=raw.folder)

    def _with_todays_keys(self, raw: RawTrial) -> Trial:
        trial = msgspec.convert({**raw.record, "grading": None}, Trial)
        revision = self._revisions[trial.revision]
        recorded = revision["setup"]
        settings = _attempt_settings(recorded, revision.get("format", 1))
        if trial.inputs:
            inputs = identity.setting_inputs(settings) | _renamed_inputs(trial.inputs)
        else:
            inputs = identity.setting_inputs(settings) | self._inputs_in_format_1(raw, recorded)
        inputs[identity.AGENT] = _todays_agent_key(inputs[identity.AGENT])
        invites_tests = bool(recorded.get("hide_tests")) and recorded.get("prompts") == "full"
        return replace(
            trial,
            inputs=inputs,
            statement=identity.statement_key(raw.task.prompt, invites_tests=invites_tests),
            grading=self._todays_grading(raw, trial, recorded),
            checks={name: _todays_result(result) for name, result in trial.checks.items()},
        )

    def _inputs_in_format_1(self, raw: RawTrial, recorded: Mapping[str, Any]) -> identity.Inputs:
        prompt = TrialFiles(raw.folder).prompt
        code_key, _ = self._keys_of_task(raw.task, recorded)
        return {
            identity.CODE: code_key,
            identity.PROMPT: identity.prompt_key(prompt.read_bytes()) if prompt.is_file() else UNRECORDED,
            identity.AGENT: recorded["agent"],
            identity.AGENT_FILES: UNRECORDED,
        }

    def _todays_grading(self, raw: RawTrial, trial: Trial, recorded: Mapping[str, Any]) -> Grading | None:
        if not (trial.verdict and trial.scored):
            return None
        grading = raw.record.get("grading")
        if not grading:
            # Format 1 kept the grading settings with the revision.
            grading = {"settings": None if trial.verdict.reason == "no_change" else recorded}
        settings = grading["settings"]
        if settings is not None:
            settings = defaults.resolved(settings, defaults.VERDICT)
        return Grading(
            settings=settings,
            method=_EARLIER_METHOD,
            tests=grading.get("tests") or self._keys_of_task(raw.task, recorded)[1],
            verification=grading.get("verification", ""),
        )

    def _keys_of_task(self, task: Task, recorded: Mapping[str, Any]) -> tuple[str, str]:
        """Return the keys of the code that the agent got and of the task's tests, which format 1 did not record."""
        bench = msgspec.convert(defaults.resolved(recorded, defaults.VERDICT | defaults.ATTEMPT), Bench)
        if (task, bench) not in self._task_keys:
            keys = (f"{UNRECORDED}:{task.id}", f"{UNRECORDED}:{task.id}")
            if context := identity.context_of(self._git, task, bench, hide_tests=bench.hide_tests):
                keys = (context.code_key, context.tests_key)
            self._task_keys[task, bench] = keys
        return self._task_keys[task, bench]


def _todays_result(result: CheckResult) -> CheckResult:
    """Format 2 had a check pass that had nothing to look at. Only such a pass has a detail."""
    if result.state == "passed" and result.detail:
        return replace(result, state="idle")
    return result


def _renamed_inputs(inputs: Mapping[str, str]) -> identity.Inputs:
    """Format 2 named each input by the words that were shown for it."""
    renamed = {}
    for words, key in inputs.items():
        if words in _INPUT_NAMES:
            renamed[_INPUT_NAMES[words]] = key
        elif re.fullmatch(r"`\w+`", words):
            renamed[identity.SETTING + words.strip("`")] = key
        else:
            [start] = [start for start in _INPUT_PREFIXES if words.startswith(start)]
            renamed[_INPUT_PREFIXES[start] + words.removeprefix(start)] = key
    return renamed


def _with_paid_outages_reopened(trials: Sequence[StoredTrial]) -> list[StoredTrial]:
    """Format 1 took a paid run for an outage because of its exit status alone. Its patch is now there to be graded."""

    def slot_of(trial: Trial) -> tuple[str, str, int]:
        return trial.revision, trial.task, trial.repeat

    paid = {slot_of(stored.trial) for stored in trials if stored.trial.is_paid_for}
    reopened = []
    for stored in trials:
        trial = stored.trial
        run = trial.run
        is_paid_outage = run and not trial.starts and run.cost_usd and (run.unavailable or "").startswith("exit status")
        if run and is_paid_outage and slot_of(trial) not in paid:
            paid.add(slot_of(trial))
            stored = replace(stored, trial=replace(trial, run=replace(run, unavailable=None)))
        reopened.append(stored)
    return reopened
