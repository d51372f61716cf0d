"""Telling, before a run spends and without building any snapshot, which of its trials it will have to pay for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Revision, Trial
from pytest_autogpt.run.plan import Plan, Slot, SlotKey
from pytest_autogpt.run.staleness import Staleness
from pytest_autogpt.store.identity import AGENT_FILE_KEYS, statement_key
from pytest_autogpt.store.replay import Replays
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.context import own_files
from pytest_autogpt.tasks.overlaps import Overlaps
from pytest_autogpt.tasks.registry import list_sources

Outlook = Literal["stored", "perhaps", "reworded", "full_prompt", "other_prompt", "todays_files", "stale", "new"]
"""What will become of a slot.

It is `stored`, or `perhaps` stored under another commit or hook. Or a stored trial no longer replays, because its task
is `reworded` in tasks.toml, now has a `full_prompt` or some `other_prompt`, or now gets `todays_files` in place of its
day's, or is `stale` beside the other arms' trials. Otherwise it is `new`.
"""


@dataclass(frozen=True)
class Expectation:
    slots: list[Slot] = field(default_factory=list)
    """The slots whose tasks are not known to be invalid."""
    by_outlook: Mapping[Outlook, list[Slot]] = field(default_factory=dict)
    stale: Mapping[SlotKey, str] = field(default_factory=dict)
    """Why each stale slot is."""

    @property
    def new(self) -> list[Slot]:
        """The slots that will probably be paid for, in order."""
        stored = {slot.key for slot in self.with_outlook("stored")}
        return [slot for slot in self.slots if slot.key not in stored]

    def with_outlook(self, outlook: Outlook) -> list[Slot]:
        return self.by_outlook.get(outlook, [])


def expect(
    git: Git,
    store: Store,
    plan: Plan,
    replays: Mapping[str, Replays],
    staleness: Staleness,
    selected: Sequence[Slot],
) -> Expectation:
    verifications = store.verifications(plan.config.bench).newest()
    invalid = {task for task, verification in verifications.items() if not verification.valid}
    overlaps = Overlaps(plan.tasks, lambda task: task.id not in invalid)
    slots = [slot for slot in selected if slot.task.id not in invalid and not overlaps.run_instead_of(slot.task)]
    replayable = {name: arm_replays.revisions() for name, arm_replays in replays.items()}
    outlooks: dict[SlotKey, Outlook] = {}
    stored = {}
    tried = {name: arm_replays.tried_tasks() for name, arm_replays in replays.items()}
    for slot in slots:
        if slot.task.id not in tried[slot.key.revision]:
            outlooks[slot.key] = "new"
            continue
        revisions = replayable[slot.key.revision]
        trials = replays[slot.key.revision].of_task(slot.task.id, slot.repeat, revisions)
        paid = [trial for trial in trials if trial.is_paid_for]
        if trial := _stored_trial(slot, paid, revisions):
            stored[slot.key] = trial
            outlooks[slot.key] = "stored"
            continue
        outlooks[slot.key] = _outlook(git, slot, paid, revisions)
        if outlooks[slot.key] == "perhaps":
            stored[slot.key] = _differing_in(slot, paid, revisions, "hooks", *AGENT_FILE_KEYS)[-1]
    staleness.expect(stored)
    stale = staleness.stale_slots()
    by_outlook: dict[Outlook, list[Slot]] = defaultdict(list)
    for slot in slots:
        by_outlook["stale" if slot.key in stale else outlooks[slot.key]].append(slot)
    return Expectation(slots, by_outlook, stale)


def _differing_in(slot: Slot, paid: Sequence[Trial], revisions: Mapping[str, Revision], *keys: str) -> list[Trial]:
    """Return the trials of the revisions that differ from the slot's in these keys at most."""
    alike = {name for name, other in revisions.items() if set(slot.arm.revision.differences(other)) <= {*keys}}
    return [trial for trial in paid if not alike.isdisjoint([trial.revision, *trial.used])]


def _stored_trial(slot: Slot, paid: Sequence[Trial], revisions: Mapping[str, Revision]) -> Trial | None:
    """Return the trial that a slot will replay: the one that it did last, or else the newest."""
    statement = statement_key(slot.task.prompt, invites_tests=slot.arm.bench.invites_tests)
    alike = _differing_in(slot, paid, revisions)
    same = [trial for trial in alike if trial.statement == statement and trial.task == slot.task.id]
    return max(same, key=lambda trial: (trial.last_used(slot.arm.revision), trial.started), default=None)


def _outlook(git: Git, slot: Slot, paid: Sequence[Trial], revisions: Mapping[str, Revision]) -> Outlook:
    arm = slot.arm
    task = slot.task
    statement = statement_key(task.prompt, invites_tests=arm.bench.invites_tests)
    alike = _differing_in(slot, paid, revisions, "hooks")
    if any(trial.statement == statement for trial in alike):
        return "perhaps"

    if arm.has_default_files and not alike:
        by_mode = _differing_in(slot, paid, revisions, "hooks", "agent_files", "file_contents")
        alike = [trial for trial in by_mode if _ran_with_history(trial, revisions)]
        if alike and not _had_todays_files(git, slot):
            return "todays_files"
        if any(trial.statement == statement for trial in alike):
            return "perhaps"
    if not alike:
        return "new"
    if all(trial.reworded != task.reworded for trial in alike):
        return "reworded"
    with_message = statement_key(task.message or task.prompt, invites_tests=False)
    if any(trial.statement == with_message for trial in alike):
        return "full_prompt"
    return "other_prompt"


def _ran_with_history(trial: Trial, revisions: Mapping[str, Revision]) -> bool:
    return trial.revision in revisions and revisions[trial.revision].setup["agent_files"] == "history"


def _had_todays_files(git: Git, slot: Slot) -> bool:
    """Return whether the agent files of a task's day are those of today."""
    listing = list_sources(git, slot.task)
    project = listing.files_before(git)
    own = own_files(slot.task, listing.changes)
    of_its_day = replace(slot.files, mode="history")
    return of_its_day.given(project, own) == slot.files.given(project, own)
