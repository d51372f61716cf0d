"""Taking in the trials of another clone's store."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Trial
from pytest_autogpt.store import Store
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.other import OtherStore


def merge_store(store: Store, other: OtherStore) -> int:
    """Return how many trials were new, or further along than the copy here."""
    _merge_revisions(store, other)
    taken = 0
    for theirs in other.trials:
        ours = store.trial(theirs.trial.id)
        is_ahead = _progress(theirs.trial) > _progress(ours)
        if is_ahead:
            _copy_files(theirs.files.folder, store.files(theirs.trial).folder)
            taken += 1
        if ours is None:
            store.begin_trial(theirs.trial, theirs.task)
        if is_ahead or (ours and ours != _joined(ours, theirs.trial)):
            store.update_trial(theirs.trial.id, partial(_joined, theirs=theirs.trial))
    for folder in other.judged:
        if not (folder.is_symlink() or store.judge_files(folder.name).has_unread_output):
            _copy_files(folder, store.judge_files(folder.name).folder)
    store.add_verifications(other.verifications)
    return taken


def _merge_revisions(store: Store, other: OtherStore) -> None:
    """Keep each one's earliest start and latest use, so that the order of merges changes no report."""
    used, known = store.last_uses(), {each.id: each for each in store.revisions()}
    for revision in other.revisions:
        ours = known.get(revision.id, revision)
        first = min(revision, ours, key=lambda each: each.created)
        uses = (each.trial.last_used(revision) for each in other.trials)
        merged = replace(first, includes=tuple(sorted({*revision.includes, *ours.includes})))
        store.use_revision(merged, max(revision.created, used.get(revision.id, 0), *uses))
        if (texts := other.agent_files[revision.id]) is not None and store.agent_files(merged) is None:
            store.save_agent_files(merged, texts)


def _joined(ours: Trial, theirs: Trial) -> Trial:
    """Return the copy that is further along, with what either store has learnt of the trial since it ran."""
    return replace(
        max(ours, theirs, key=_progress),
        inputs=ours.inputs or theirs.inputs,
        checks=theirs.checks | ours.checks | _settled(theirs) | _settled(ours),
        lines=ours.lines or theirs.lines,
        marks=tuple(sorted({*ours.marks, *theirs.marks})),
        used={name: max(ours.used.get(name, 0), theirs.used.get(name, 0)) for name in ours.used | theirs.used},
    )


def _settled(trial: Trial) -> dict[str, CheckResult]:
    return {name: result for name, result in trial.checks.items() if result.state not in ("broken", "waiting")}


def _progress(trial: Trial | None) -> tuple[int, ...]:
    return () if trial is None else (trial.scored, trial.starts, trial.run is not None, trial.verdict is not None)


def _copy_files(source: Path, target: Path) -> None:
    """Copy a trial's files, but for its records. A link could lead anywhere, so it becomes an empty file."""
    files = TrialFiles(source)
    expected = (files.patch, files.prompt, files.transcript, files.stderr, files.test_log)
    # The raw output's record comes last, since it says that the rest is there.
    optional = ("try-*/*", "verdicts/*", files.work.name, "output.json")
    for file in (*expected, *(found for pattern in optional for found in source.glob(pattern))):
        is_plain = file.is_file() and not file.is_symlink() and not (file.parent != source and file.parent.is_symlink())
        write_whole(target / file.relative_to(source), file.read_bytes() if is_plain else b"")
