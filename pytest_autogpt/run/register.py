"""Beginning trials and storing each of their stages, for all the workers of a run."""

import contextlib
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentRun, Attempt, Grading, RawOutput, Revision, Task, Trial, Verdict
from pytest_autogpt.run.attempt_locks import AttemptLocks
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.events import Events, TrialResult
from pytest_autogpt.run.plan import Plan, Slot, SlotKey
from pytest_autogpt.run.repricing import reprice
from pytest_autogpt.run.staleness import Staleness
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.counted import counted_trials
from pytest_autogpt.store.identity import ATTEMPT_FIXTURE, Inputs, attempt_key, statement_key
from pytest_autogpt.store.replay import Replays, Wanted
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.changes import marks_of


@dataclass(frozen=True, kw_only=True)
class Gradable:
    """A stored trial that may have to be graded again."""

    trial: Trial
    hide_tests: bool
    """Whether it ran with hidden tests, which decides what its patch applies to."""
    is_dry_run: bool
    was_checked: bool
    """Whether this run has checked it, so that a check which gave no answer is not tried yet again."""


class TrialRegister:
    """`replays` are those of each arm, by its revision."""

    def __init__(
        self,
        git: Git,
        store: Store,
        plan: Plan,
        aliases: Aliases,
        replays: Mapping[str, Replays],
        staleness: Staleness,
        budget: Budget,
        events: Events,
    ) -> None:
        self._git = git
        self._store = store
        self._replays = replays
        self._staleness = staleness
        self._budget = budget
        self._events = events
        self._arms = {arm.revision.id: arm for arm in plan.arms}
        self._tasks = {task.id: task for task in plan.tasks}
        self._attempt_locks = AttemptLocks(store.folder / "locks")
        self._run_id = secrets.token_hex(6)
        self._begun: set[str] = set()
        self._stale: dict[SlotKey, list[tuple[Trial, str]]] = {}
        """For each slot that has been looked up, the stale trials that it passed over, and why."""
        self._revisions_in_use: set[str] = set()
        self._lock = threading.RLock()
        self.regraded: dict[str, tuple[Trial, Trial]] = {}
        self.checked: dict[str, Trial] = {}
        self.bought_again: Counter[str] = Counter()

        self._gradable: dict[str, dict[str, Revision]] = defaultdict(dict)
        """For each task, the trials that are kept graded alike, each with the revision that it counts in."""
        revisions = list(plan.graded_alike)
        if plan.work == "trial":
            revisions += [arm.revision for arm in plan.arms]
        for revision in revisions:
            trials = counted_trials(store, revision, aliases)
            reprice(store, trials, revision, plan.config.prices)
            for trial in trials:
                for task in {trial.task, trial.stored_task} & self._tasks.keys():
                    self._gradable[task][trial.id] = revision
                if revision.id in self._arms:
                    self._mark_giveaway(SlotKey(revision.id, trial.task, trial.repeat), trial)

    def may_replay(self, slot: SlotKey) -> bool:
        return self._replays[slot.revision].may_replay(slot.task, slot.repeat)

    def claim(self, slot: SlotKey, inputs: Inputs) -> None:
        """Wait for any other run that is paying for this attempt, and keep the others waiting until `release`."""

        def say_why() -> None:
            self._events.phase(slot.task, "waiting for a trial with the same inputs, which is under way")

        with self._stopping_on_error():
            self._attempt_locks.acquire(self._arms[slot.revision], attempt_key(inputs, slot.repeat), say_why)
        self._events.phase("", "")

    def release(self) -> None:
        self._attempt_locks.release()

    def find(self, slot: SlotKey, inputs: Inputs) -> Trial | None:
        """Return the stored trial whose agent was paid for with these inputs. It may still need reading or grading."""
        arm = self._arms[slot.revision]
        task = self._tasks[slot.task]
        files = Slot(task, slot.repeat, arm).files
        wanted = Wanted(task=task, repeat=slot.repeat, inputs=inputs, statement=self._statement(slot), files=files)

        def is_stale(trial: Trial) -> bool:
            why = self._staleness.why_stale(slot, trial)
            if why:
                self._stale[slot].append((trial, why))
            return bool(why)

        with self._storing():
            self._stale[slot] = []
            trial = self._replays[slot.revision].find(wanted, is_stale)
            if trial:
                self._gradable[slot.task][trial.id] = arm.revision
                self._set_stale_aside(slot)
                self._mark_giveaway(slot, trial)
            return trial

    def begin(self, slot: SlotKey, task: Task, inputs: Inputs) -> Trial:
        """Record a new trial of `task`, which a fixture may have edited."""
        revision = self._arms[slot.revision].revision
        planned = self._tasks[slot.task]
        trial = Trial(
            id=secrets.token_hex(6),
            variant=revision.variant,
            revision=revision.id,
            task=slot.task,
            repeat=slot.repeat,
            started=time.time(),
            inputs=inputs,
            awaits_fixture=ATTEMPT_FIXTURE in inputs,
            statement=self._statement(slot),
            reworded=planned.reworded,
            marks=tuple(sorted(marks_of(self._git, planned))),
            run_id=self._run_id,
            answer_in=self._arms[slot.revision].giveaways.get(slot.task, ""),
        )
        with self._storing():
            self._say_why_bought_again(slot, inputs)
            self._set_stale_aside(slot)
            self._use_revision(revision)
            self._store.begin_trial(trial, replace(task, id=slot.task))
            self._gradable[slot.task][trial.id] = revision
            self._begun.add(trial.id)
        return trial

    def save_chunk(self, trial: str, sha1: str, offset: int, data: bytes) -> None:
        self._budget.report(None)
        with self._storing():
            self._store.save_chunk(trial, sha1, offset, data)

    def save_output(self, trial: str, output: RawOutput) -> None:
        self._budget.report(None)
        with self._storing():
            self._store.save_output(trial, output)

    def save_run(self, trial: str, run: AgentRun) -> None:
        self._budget.report(run)
        with self._storing():
            self._learn_from(self._store.save_run(trial, run))

    def save_attempt(self, trial: str, attempt: Attempt) -> None:
        self._budget.report(attempt.run)
        with self._storing():
            self._learn_from(self._store.save_attempt(trial, attempt))

    def save_verdict(self, trial: str, verdict: Verdict, grading: Grading | None, log: bytes) -> None:
        with self._storing():
            before = self.stored(trial)
            after = self._store.save_verdict(trial, verdict, grading, log)
            if before.is_paid_for and before.verdict and trial not in self._begun:
                first, _ = self.regraded.get(trial, (before, after))
                self.regraded[trial] = (first, after)

    def save_checks(self, trial: str, checks: dict[str, CheckResult], lines: tuple[int, int] | None) -> None:
        with self._storing():
            self.checked[trial] = self._store.save_checks(trial, checks, lines)

    def stored(self, trial: str) -> Trial:
        stored = self._store.trial(trial)
        assert stored
        return stored

    def patch(self, trial: str) -> bytes:
        return self._store.files(self.stored(trial)).patch.read_bytes()

    def chunk(self, trial: str, sha1: str, offset: int, size: int) -> bytes:
        return self._store.files(self.stored(trial)).read_chunk(sha1, offset, size)

    def commands(self, trial: str) -> list[str]:
        """Return the shell commands that a trial's agent ran."""
        work = self._store.files(self.stored(trial)).read_work()
        if not work:
            return []
        return [step.text for step in work.steps if step.kind == "command" and step.outcome != "refused"]

    def output(self, trial: str) -> RawOutput:
        return self._store.files(self.stored(trial)).read_output()

    def attempt(self, trial: str) -> Attempt:
        stored = self.stored(trial)
        assert stored.run
        return self._store.files(stored).read_attempt(stored.run)

    def gradable(self, task: str) -> list[Gradable]:
        """Return the paid trials of this task's change that the run keeps graded alike."""
        with self._lock:
            revisions = dict(self._gradable[task])
        gradable = []
        for name, revision in revisions.items():
            trial = self.stored(name)
            if trial.run and trial.is_paid_for and not trial.awaits_fixture:
                gradable.append(
                    Gradable(
                        trial=trial,
                        hide_tests=revision.hides_tests,
                        is_dry_run=is_dry_run(revision.variant),
                        was_checked=trial.id in self.checked,
                    )
                )
        return gradable

    def finish(self, slot: SlotKey, trial: str) -> TrialResult:
        with self._storing():
            self._use_revision(self._arms[slot.revision].revision)
        stored = self.stored(trial).on_task(slot.task)
        files = self._store.files(stored).worth_opening()
        result = TrialResult(slot=slot, trial=stored, replayed=trial not in self._begun, files=files)
        self._events.emit(result)
        return result

    def _statement(self, slot: SlotKey) -> str:
        invites_tests = self._arms[slot.revision].bench.invites_tests
        return statement_key(self._tasks[slot.task].prompt, invites_tests=invites_tests)

    def _say_why_bought_again(self, slot: SlotKey, inputs: Inputs) -> None:
        """Tell the user before a trial like a stored one is bought, once for each cause."""
        if stale := self._stale.get(slot):
            _, why = stale[-1]
            notice = f"paying again for stored trials of {self._arms[slot.revision].revision.variant}, because {why}"
        elif differences := ", ".join(self._replays[slot.revision].differences(slot.task, slot.repeat, inputs)):
            why = f"of a change in {differences}"
            notice = f"paying again for task {slot.task}, whose stored trial differs in {differences}"
        else:
            return
        self.bought_again[why] += 1
        if self.bought_again[why] == 1:
            self._events.notice(notice)

    def _set_stale_aside(self, slot: SlotKey) -> None:
        for trial, _ in self._stale.get(slot, []):
            self._replays[slot.revision].set_aside(trial)

    def _learn_from(self, trial: Trial) -> None:
        """A new trial may show that the agent has changed, so that more slots will have to be paid for."""
        if trial.id in self._begun and self._staleness.note(trial.revision, trial):
            self._budget.expect([slot for slot in self._staleness.stale_slots() if slot not in self._stale])

    def _mark_giveaway(self, slot: SlotKey, trial: Trial) -> None:
        path = self._arms[slot.revision].giveaways.get(slot.task)
        if path and not trial.answer_in:
            self._store.update_trial(trial.id, lambda stored: replace(stored, answer_in=path))

    def _use_revision(self, revision: Revision) -> None:
        # Not at the start: a run that does nothing must not hide the variant's last results.
        if revision.id not in self._revisions_in_use:
            self._store.use_revision(revision)
            if not revision.purpose:
                self._store.save_agent_files(revision, self._arms[revision.id].seen)
            self._store.set_archived(revision.variant, False)
            self._revisions_in_use.add(revision.id)

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        with self._stopping_on_error(), self._lock:
            yield

    @contextlib.contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """Stop the run if a write fails, since what cannot be stored must not be paid for."""
        try:
            yield
        except (AutogptError, OSError) as error:
            self._budget.stop(str(error))
            raise
