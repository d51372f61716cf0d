"""Feeding the gate: the agent files with a skill against those without, task by task, until it has a verdict.

The verdict is worked out from stored trials alone, in the attempt's order. So it is the same however many
workers ran them, and however often the run was cut off.
"""

from collections.abc import Callable, Collection, Sequence

from pytest_autogpt.analysis.sequential import Design, Gate
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.arms import ArmRunner, OutOfMoneyError, require_money
from pytest_autogpt.evolution.held_out import Baseline, HeldOutAttempt
from pytest_autogpt.evolution.pairs import Pairs
from pytest_autogpt.run.plan import Arm


class Experiment:
    def __init__(
        self,
        runner: ArmRunner,
        attempt: HeldOutAttempt,
        design: Design,
        arms_of: Callable[[HeldOutAttempt], tuple[Arm, Arm]],
        *,
        save: Callable[[HeldOutAttempt], None],
        label: str,
    ) -> None:
        """`arms_of` gives the arm without the skill first."""
        self.attempt, self.arms, self.gate = attempt, arms_of(attempt), Gate(design, len(attempt.tasks))
        self.earlier_arms: list[Arm] = []
        """The baseline that it began with, if the agent then turned out to have changed."""
        self._runner, self._arms_of, self._save, self._label = runner, arms_of, save, label
        self._needs_checks = design.objective == "accepted"
        self._is_baseline_stale = False

    def decide(self) -> None:
        to_retry = {task for arm in self.arms for task in self._runner.outcomes(arm).errored}
        while not self._advance():
            if self._is_baseline_stale:
                self._buy_new_baseline()
            to_retry = self._run_some({task for task in self._left() if task in to_retry})

    def _buy_new_baseline(self) -> None:
        attempt = self.attempt
        attempt.given_up |= dict(zip(attempt.tasks, self.gate.pairs, strict=False))
        attempt.baseline = Baseline.new(attempt.baseline.key)
        self._save(attempt)
        old, self.arms, self._is_baseline_stale = self.arms, self._arms_of(attempt), False
        self.earlier_arms += [arm for arm in old if arm.revision.id not in {new.revision.id for new in self.arms}]
        self._runner.listener.say("The stored baseline had another model or version of the agent, so a new one is run.")

    def _left(self) -> list[str]:
        return [task for task in self.attempt.tasks[len(self.gate.pairs) :] if task not in self.attempt.given_up]

    def _run_some(self, to_retry: set[str]) -> set[str]:
        """Run a batch, and return the tasks that still wait for their second try."""
        tasks, repeats, read = self._left(), self.gate.repeats, len(self.gate.pairs)
        if to_retry:
            # One untried task goes first, which tells an outage from a fault of these tasks' own.
            tried = {trial.task for trial in self._runner.outcomes(self.arms[1]).trials} | to_retry
            tasks = [task for task in tasks if task not in tried][:1] + [task for task in tasks if task in to_retry]

        def is_enough(lost: Collection[str]) -> bool:
            # The gate cannot get past a lost task, and would see nothing of what was paid for after it.
            has_changed = self._advance() or self._is_baseline_stale or self.gate.repeats != repeats
            return has_changed or bool(lost and not to_retry)

        ran = self._runner.run(self.arms, tasks, repeats, is_enough)
        if self._advance() or self._is_baseline_stale:
            return set()
        if ran.outage and not ran.scored:
            raise AutogptError(f"{ran.problem}\nFinished trials are kept: the same command goes on from here.")
        pairs = self._pairs()
        if twice := ran.lost & to_retry:
            self.attempt.given_up |= {task: pairs.of(task, repeats) for task in twice}
            self._save(self.attempt)
        if ran.out_of_money:
            raise OutOfMoneyError(self._runner.budget)
        if not (ran.scored or ran.lost or len(self.gate.pairs) > read):
            if pairs.is_complete(tasks[0], repeats) and not pairs.is_complete(tasks[0], repeats, with_checks=True):
                require_money(self._runner.budget)
                raise AutogptError(
                    f"A check gave no answer on the task {tasks[0]}. Run `autogpt doctor`. "
                    "Finished trials are kept: the same command goes on from here."
                )
            raise AutogptError("No trial was run. If PYTEST_ADDOPTS or a conftest deselects items, take that out.")
        return {task for task in ran.lost ^ to_retry if not pairs.is_complete(task, repeats)}

    def _pairs(self) -> Pairs:
        without, with_skill = map(self._runner.outcomes, self.arms)
        return Pairs(without, with_skill, self._runner.config.checks)

    def _advance(self) -> bool:
        """Give the gate the tasks that are next in order and complete, and return whether it has a verdict."""
        pairs, gate, read = self._pairs(), self.gate, len(self.gate.pairs)
        for task in self.attempt.tasks[read:]:
            if gate.verdict:
                break
            if task not in self.attempt.given_up:
                if not pairs.is_complete(task, gate.repeats, with_checks=self._needs_checks):
                    break
                without, with_skill = pairs.scored(task, gate.repeats)
                if not self._runner.are_comparable([*without, *with_skill]):
                    break
                if self._ran_with_another_agent(without, with_skill):
                    self._is_baseline_stale = True
                    break
            gate.add(self.attempt.given_up.get(task) or pairs.of(task, gate.repeats))
        if len(gate.pairs) > read:
            gains = [pair.gain(gate.design.objective) for pair in gate.pairs]
            more = f"; {gate.repeats} repeats, to show that the tests hold" * (gate.repeats > self.attempt.repeats)
            wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
            self._runner.listener.progress(
                f"{self._label}: {len(gains)} of at most {count(gate.tasks, 'task')}, won {wins}, lost {losses}{more}"
            )
        return gate.verdict is not None

    def _ran_with_another_agent(self, without: Sequence[Trial], with_skill: Sequence[Trial]) -> bool:
        """Return whether a task's reused trials had a model or an agent version that none of its new ones has."""
        trials = [(trial.started < self.attempt.began, trial.run) for trial in (*without, *with_skill) if trial.run]
        for known in ([(is_old, getattr(run, fact)) for is_old, run in trials] for fact in ("model", "version")):
            old, new = ({value for is_old, value in known if value and is_old == age} for age in (True, False))
            if new and old - new:
                return True
        return False
