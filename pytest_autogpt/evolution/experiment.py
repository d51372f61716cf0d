"""Feeding the gate: the agent files with a skill against those without, task by task, until it has a verdict.

The verdict is worked out from stored trials alone, in the attempt's order. So it is the same however many
workers ran them, and however often the run was cut off.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NoReturn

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
        self.attempt = attempt
        self.arms = arms_of(attempt)
        self.gate = Gate(design, len(attempt.tasks))
        self.earlier_arms: list[Arm] = []
        """The baseline that it began with, if the agent then turned out to have changed."""
        self._runner = runner
        self._arms_of = arms_of
        self._save = save
        self._label = label
        self._needs_checks = design.objective == "accepted"
        self._is_baseline_stale = False

    def decide(self) -> None:
        to_retry = {task for arm in self.arms for task in self._runner.outcomes(arm).errored}
        while not self._advance():
            if self._is_baseline_stale:
                self._buy_new_baseline()
            to_retry = self._run_some({task for task in self._tasks_left() if task in to_retry})

    def _buy_new_baseline(self) -> None:
        attempt = self.attempt
        attempt.given_up |= dict(zip(attempt.tasks, self.gate.pairs, strict=False))
        attempt.baseline = Baseline.new(attempt.baseline.key)
        self._save(attempt)
        old_arms = self.arms
        self.arms = self._arms_of(attempt)
        self._is_baseline_stale = False
        in_use = {arm.revision.id for arm in self.arms}
        self.earlier_arms += [arm for arm in old_arms if arm.revision.id not in in_use]
        self._runner.listener.say("The stored baseline had another model or version of the agent, so a new one is run.")

    def _tasks_left(self) -> list[str]:
        unread = self.attempt.tasks[len(self.gate.pairs) :]
        return [task for task in unread if task not in self.attempt.given_up]

    def _run_some(self, to_retry: set[str]) -> set[str]:
        """Run a batch, and return the tasks that still wait for their second try."""
        tasks = self._tasks_left()
        repeats = self.gate.repeats
        read = len(self.gate.pairs)
        if to_retry:
            # One untried task goes first, which tells an outage from a fault of these tasks' own.
            tried = {trial.task for trial in self._runner.outcomes(self.arms[1]).trials} | to_retry
            untried = [task for task in tasks if task not in tried]
            tasks = untried[:1] + [task for task in tasks if task in to_retry]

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
        lost_twice = ran.lost & to_retry
        if lost_twice:
            for task in lost_twice:
                self.attempt.given_up[task] = pairs.of(task, repeats)
            self._save(self.attempt)
        if ran.out_of_money:
            raise OutOfMoneyError(self._runner.budget)
        if not (ran.scored or ran.lost or len(self.gate.pairs) > read):
            self._fail_without_progress(pairs, tasks[0], repeats)
        return {task for task in ran.lost ^ to_retry if not pairs.is_complete(task, repeats)}

    def _fail_without_progress(self, pairs: Pairs, task: str, repeats: int) -> NoReturn:
        """Raise the error that says why a batch, which began with `task`, brought the gate nothing."""
        has_trials = pairs.is_complete(task, repeats)
        if has_trials and not pairs.is_complete(task, repeats, with_checks=True):
            require_money(self._runner.budget)
            raise AutogptError(
                f"A check gave no answer on the task {task}. Run `autogpt doctor`. "
                "Finished trials are kept: the same command goes on from here."
            )
        raise AutogptError("No trial was run. If PYTEST_ADDOPTS or a conftest deselects items, take that out.")

    def _pairs(self) -> Pairs:
        without = self._runner.outcomes(self.arms[0])
        with_skill = self._runner.outcomes(self.arms[1])
        return Pairs(without, with_skill, self._runner.config.checks)

    def _advance(self) -> bool:
        """Give the gate the tasks that are next in order and complete, and return whether it has a verdict."""
        pairs = self._pairs()
        gate = self.gate
        read = len(self.gate.pairs)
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
            self._show_progress()
        return gate.verdict is not None

    def _show_progress(self) -> None:
        gate = self.gate
        gains = [pair.gain(gate.design.objective) for pair in gate.pairs]
        wins = sum(gain > 0 for gain in gains)
        losses = sum(gain < 0 for gain in gains)
        line = f"{self._label}: {len(gains)} of at most {count(gate.tasks, 'task')}"
        line += f", won {wins}, lost {losses}"
        if gate.repeats > self.attempt.repeats:
            line += f"; {gate.repeats} repeats, to show that the tests hold"
        self._runner.listener.progress(line)

    def _ran_with_another_agent(self, without: Sequence[Trial], with_skill: Sequence[Trial]) -> bool:
        """Return whether a task's reused trials had a model or an agent version that none of its new ones has."""
        trials = [*without, *with_skill]
        reused = [trial for trial in trials if trial.started < self.attempt.began]
        new = [trial for trial in trials if trial.started >= self.attempt.began]
        for field in ("model", "version"):
            new_values = _reported(new, field)
            if new_values and _reported(reused, field) - new_values:
                return True
        return False


def _reported(trials: Sequence[Trial], field: str) -> set[str]:
    """Return the values that the trials' runs have in one field, where they have any."""
    values = [getattr(trial.run, field) for trial in trials if trial.run]
    return {value for value in values if value}
