"""Beginning trials and storing each of their stages, for all the workers of a run."""

import contextlib
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.selection import outcomes_of
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentRun, Attempt, Grading, RawOutput, Revision, Task, Trial, Verdict
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.plan import Plan, SlotKey
from pytest_autogpt.run.repricing import reprice
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import ATTEMPT_FIXTURE, CODE, code_key
from pytest_autogpt.store.replay import StoredTrials
from pytest_autogpt.tasks.changes import marks_of


@dataclass(frozen=True, kw_only=True)
class Result:
    """A finished trial, as an item reports it."""

    trial: Trial
    replayed: bool
    files: dict[str, str]
    """The paths, on the controller, of those of its files that are worth opening, by label."""


@dataclass(frozen=True, kw_only=True)
class Gradable:
    """A stored trial that may have to be graded again."""

    trial: Trial
    hide_tests: bool
    """Whether it ran with hidden tests, which decides what its patch applies to."""
    code: str
    """For a trial that ran under another task id, the key of the files that it began from."""
    is_dry_run: bool
    was_checked: bool
    """Whether this run has checked it, so that a check which gave no answer is not tried yet again."""


class TrialRegister:
    def __init__(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> None:
        self._git, self._store, self._budget = git, store, budget
        self._revisions = {arm.revision.id: arm.revision for arm in plan.arms}
        self._seen = {arm.revision.id: arm.seen for arm in plan.arms}
        self._settings = plan.config.bench
        self._tasks = {task.id: task for task in plan.tasks}
        self._gradable: dict[str, dict[str, Revision]] = defaultdict(dict)
        for revision in (*plan.graded_alike, *(self._revisions.values() if plan.mode == "run" else ())):
            trials = outcomes_of(store, revision, aliases).trials
            reprice(store, trials, revision, plan.config.prices)
            for trial in trials:
                for task in {trial.task, trial.stored_task} & self._tasks.keys():
                    self._gradable[task][trial.id] = revision
        self.stored = StoredTrials(git, store, plan.arms, aliases)
        self.results: list[Result] = []
        self.by_revision: dict[str, list[Trial]] = defaultdict(list)
        """The same trials, by the arm that ran or replayed each."""
        self.regraded: dict[str, tuple[Trial, Trial]] = {}
        """Each trial whose stored patch was graded again, before and after, by its id."""
        self.checked: dict[str, Trial] = {}
        """The trials whose checks this run has applied, by id."""
        self.bought_again: Counter[str] = Counter()
        """How many trials were paid for in place of stored ones, by what differed."""
        self.on_notice: Callable[[str], None] = lambda line: None
        self.on_result: Callable[[], None] = lambda: None
        self._begun: set[str] = set()
        self._in_use: set[str] = set()
        self._said: set[str] = set()
        self._lock = threading.RLock()

    def may_replay(self, slot: SlotKey) -> bool:
        return self.stored.may_replay(slot)

    def find(self, slot: SlotKey, inputs: dict[str, str], adopts: bool) -> Trial | None:
        """Return the stored trial whose agent was paid for with these inputs. It may still need reading or grading.

        `adopts` says whether format 1 gave the agent the same files, so that its trials may be taken.
        """
        with self._storing():
            trial = self.stored.find(slot, self._tasks[slot.task], inputs, adopts=adopts)
            if trial:
                self._gradable[slot.task][trial.id] = self._revisions[slot.revision]
            return trial

    def begin(self, slot: SlotKey, task: Task, inputs: dict[str, str]) -> Trial | None:
        """Record a new trial of `task`, which a fixture may have edited. Return None if the budget forbids it."""
        if not self._budget.admit(slot):
            return None
        revision = self._revisions[slot.revision]
        trial = Trial(
            id=secrets.token_hex(6),
            variant=revision.variant,
            revision=revision.id,
            task=slot.task,
            repeat=slot.repeat,
            started=time.time(),
            inputs=inputs,
            awaits_fixture=ATTEMPT_FIXTURE in inputs,
            reworded=self._tasks[slot.task].reworded,
            marks=tuple(sorted(marks_of(self._git, self._tasks[slot.task]))),
        )
        with self._storing():
            self._say_what_differs(slot, inputs)
            self._use_revision(revision)
            self._store.begin_trial(trial, replace(task, id=slot.task))
            self.stored.add(revision.id, trial)
            self._gradable[slot.task][trial.id] = revision
            self._begun.add(trial.id)
        return trial

    def save_output(self, trial: str, output: RawOutput) -> None:
        self._budget.report(None)
        with self._storing():
            self._store.save_output(trial, output)

    def save_run(self, trial: str, run: AgentRun) -> None:
        self._budget.report(run)
        with self._storing():
            self._store.save_run(trial, run)

    def save_attempt(self, trial: str, attempt: Attempt) -> None:
        self._budget.report(attempt.run)
        with self._storing():
            self._store.save_attempt(trial, attempt)

    def save_verdict(self, trial: str, verdict: Verdict, grading: Grading | None, log: bytes) -> None:
        with self._storing():
            before = self._trial(trial)
            after = self._store.save_verdict(trial, verdict, grading, log)
            if before.is_paid_for and before.verdict and trial not in self._begun:
                self.regraded[trial] = (self.regraded.get(trial, (before,))[0], after)

    def save_checks(self, trial: str, checks: dict[str, CheckResult], lines: tuple[int, int] | None) -> None:
        with self._storing():
            self.checked[trial] = self._store.save_checks(trial, checks, lines)

    def notify(self, line: str) -> None:
        """Tell the user, unless this run has said it already."""
        with self._lock:
            if line not in self._said:
                self._said.add(line)
                self.on_notice(line)

    def patch(self, trial: str) -> bytes:
        return self._store.files(self._trial(trial)).patch.read_bytes()

    def commands(self, trial: str) -> list[str]:
        """Return the shell commands that a trial's agent ran."""
        work = self._store.files(self._trial(trial)).read_work()
        return [
            step.text for step in (work.steps if work else ()) if step.kind == "command" and step.outcome != "refused"
        ]

    def output(self, trial: str) -> RawOutput:
        return self._store.files(self._trial(trial)).read_output()

    def attempt(self, trial: str) -> Attempt:
        stored = self._trial(trial)
        assert stored.run
        return self._store.files(stored).read_attempt(stored.run)

    def gradable(self, task: str) -> list[Gradable]:
        """Return the paid trials of this task's change that the run keeps graded alike."""
        with self._lock:
            found = [(self._trial(name), revision) for name, revision in self._gradable[task].items()]
        return [
            Gradable(
                trial=trial,
                hide_tests=revision.hides_tests,
                code="" if trial.task == task else self._code(trial, revision),
                is_dry_run=is_dry_run(revision.variant),
                was_checked=trial.id in self.checked,
            )
            for trial, revision in found
            if trial.run and trial.is_paid_for and not trial.awaits_fixture
        ]

    def finish(self, slot: SlotKey, trial: str) -> Result:
        with self._storing():
            self._use_revision(self._revisions[slot.revision])
        stored = self._trial(trial).on_task(slot.task)
        result = Result(
            trial=stored, replayed=trial not in self._begun, files=self._store.files(stored).worth_opening()
        )
        self.results.append(result)
        self.by_revision[slot.revision].append(stored)
        self.on_result()
        return result

    def _code(self, trial: Trial, revision: Revision) -> str:
        return trial.inputs.get(CODE) or code_key(self._git, self._store.task_of(trial), self._settings, revision)

    def _trial(self, name: str) -> Trial:
        trial = self._store.trial(name)
        assert trial
        return trial

    def _say_what_differs(self, slot: SlotKey, inputs: dict[str, str]) -> None:
        """Tell the user before a trial like a stored one is bought, once for each cause."""
        if why := ", ".join(self.stored.differences(slot, inputs)):
            self.bought_again[why] += 1
            if self.bought_again[why] == 1:
                self.on_notice(f"paying again for task {slot.task}, whose stored trial differs in {why}")

    def _use_revision(self, revision: Revision) -> None:
        # Not at the start: a run that does nothing must not hide the variant's last results.
        if revision.id not in self._in_use:
            self._store.use_revision(revision)
            if not revision.purpose:
                self._store.save_agent_files(revision, self._seen[revision.id])
            self._store.set_archived(revision.variant, False)
            self._in_use.add(revision.id)

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        """Stop the run if a write fails, since what cannot be stored must not be paid for."""
        try:
            with self._lock:
                yield
        except AutogptError as error:
            self._budget.stop(str(error))
            raise
