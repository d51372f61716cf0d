"""Taking in the trials of another clone's store."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Trial
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.store.store import Store


def merge_store(store: Store, other: OtherStore) -> int:
    """Return how many trials were new, or further along than the copy here."""
    _merge_revisions(store, other)
    taken = 0
    for theirs in other.trials:
        ours = store.trial(theirs.trial.id)
        is_ahead = ours is None or _progress(theirs.trial) > _progress(ours)
        if is_ahead:
            _copy_files(theirs.folder, store.files(theirs.trial).folder)
            taken += 1
        if ours is None:
            store.begin_trial(theirs.trial, theirs.task)
        if is_ahead or (ours and ours != _joined(ours, theirs.trial)):
            store.update_trial(theirs.trial.id, partial(_joined, theirs=theirs.trial))
    for folder in other.judged:
        answer = store.judge_files(folder.name)
        if not folder.is_symlink() and not answer.has_unread_output():
            _copy_files(folder, answer.folder)
    store.add_verifications(other.verifications)
    return taken


def _merge_revisions(store: Store, other: OtherStore) -> None:
    """Keep each one's earliest start and latest use, so that the order of merges changes no report."""
    last_uses = store.last_uses()
    ours = {revision.id: revision for revision in store.revisions()}
    for stored in other.revisions:
        theirs = stored.revision
        earliest = min(theirs, ours.get(theirs.id, theirs), key=lambda revision: revision.created)
        uses = [stored_trial.trial.last_used(theirs) for stored_trial in other.trials]
        store.use_revision(earliest, max(theirs.created, last_uses.get(theirs.id, 0), *uses))
        if stored.agent_files is not None and store.agent_files(earliest) is None:
            store.save_agent_files(earliest, stored.agent_files)


def _joined(ours: Trial, theirs: Trial) -> Trial:
    """Return the copy that is further along, with what either store has learnt of the trial since it ran."""
    used = {name: max(ours.used.get(name, 0), theirs.used.get(name, 0)) for name in ours.used | theirs.used}
    return replace(
        max(ours, theirs, key=_progress),
        inputs=ours.inputs,
        checks=theirs.checks | ours.checks | _settled_checks(theirs) | _settled_checks(ours),
        lines=ours.lines or theirs.lines,
        marks=tuple(sorted({*ours.marks, *theirs.marks})),
        used=used,
        answer_in=ours.answer_in or theirs.answer_in,
        set_aside_by=tuple(sorted({*ours.set_aside_by, *theirs.set_aside_by})),
    )


def _settled_checks(trial: Trial) -> dict[str, CheckResult]:
    return {name: result for name, result in trial.checks.items() if result.state not in ("broken", "waiting")}


def _progress(trial: Trial) -> tuple[int, ...]:
    return trial.scored, trial.starts, trial.run is not None, trial.verdict is not None


def _copy_files(source: Path, target: Path) -> None:
    """Copy a trial's files, but for its records. A link could lead anywhere, so it becomes an empty file."""
    files = TrialFiles(source)
    paths = [files.patch, files.prompt, files.transcript, files.stderr, files.test_log]
    # The raw output's record comes last, since it says that the rest is there.
    for pattern in ("try-*/*", "verdicts/*", f"{files.large_files.name}/*", files.work.name, files.unread_output.name):
        paths += source.glob(pattern)
    for path in paths:
        is_linked = path.is_symlink() or (path.parent != source and path.parent.is_symlink())
        data = b""
        if path.is_file() and not is_linked:
            data = path.read_bytes()
        write_whole(target / path.relative_to(source), data)
