"""Feeding the gate: the agent files with a skill against those without, task by task, until it has a verdict.

The verdict is worked out from stored trials alone, in the attempt's order. So it is the same however many
workers ran them, and however often the run was cut off.
"""

from collections.abc import Callable, Collection
from statistics import fmean

from pytest_autogpt.analysis.sequential import Gate, error_share
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import count, points
from pytest_autogpt.engine.revisions import Arm
from pytest_autogpt.evolution.arms import ArmRunner, OutOfMoneyError
from pytest_autogpt.evolution.held_out import HeldOutAttempt
from pytest_autogpt.evolution.pairs import Pairs


class Experiment:
    def __init__(
        self,
        runner: ArmRunner,
        attempt: HeldOutAttempt,
        arms: tuple[Arm, Arm],
        *,
        save: Callable[[HeldOutAttempt], None],
        label: str,
        weigh_costs: bool,
    ) -> None:
        """The arm without the skill comes first."""
        self.attempt, self.arms = attempt, arms
        self._runner, self._save, self._label = runner, save, label
        self.gate = Gate(
            alpha=error_share(attempt.number),
            tasks=len(attempt.tasks),
            repeats=attempt.repeats,
            weigh_costs=weigh_costs,
        )

    def decide(self) -> None:
        to_retry = {task for arm in self.arms for task in self._runner.outcomes(arm).errored}
        while not self._advance():
            to_retry = self._run_some({task for task in self._left() if task in to_retry})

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
            return self._advance() or self.gate.repeats != repeats or bool(lost and not to_retry)

        ran = self._runner.run(self.arms, tasks, repeats, is_enough)
        if self._advance():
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
            raise AutogptError("No trial was run. If PYTEST_ADDOPTS or a conftest deselects items, take that out.")
        return {task for task in ran.lost ^ to_retry if not pairs.is_complete(task, repeats)}

    def _pairs(self) -> Pairs:
        return Pairs(*map(self._runner.outcomes, self.arms))

    def _advance(self) -> bool:
        """Give the gate the tasks that are next in order and complete, and return whether it has a verdict."""
        pairs, gate, read = self._pairs(), self.gate, len(self.gate.pairs)
        for task in self.attempt.tasks[read:]:
            if gate.verdict or not (pairs.is_complete(task, gate.repeats) or task in self.attempt.given_up):
                break
            gate.add(self.attempt.given_up.get(task) or pairs.of(task, gate.repeats))
        if len(gate.pairs) > read:
            gains = [pair.least for pair in gate.pairs]
            more = f"; it looks cheaper, so {gate.repeats} repeats" if gate.repeats > self.attempt.repeats else ""
            wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
            self._runner.listener.progress(
                f"{self._label}: {len(gains)} of at most {count(gate.tasks, 'task')}, won {wins}, lost {losses}, "
                f"{points(fmean(gains))} points so far{more}"
            )
        return gate.verdict is not None
