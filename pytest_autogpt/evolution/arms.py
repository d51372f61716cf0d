"""Running evolution's arms under one budget, and reading their stored trials."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pytest_autogpt.agents.files.reading import with_installed_plugins
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import outcomes_of
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.engine import Batch, BatchOutcome, Engine, Listener, SetUp
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import CODE, PROMPT, grading_by
from pytest_autogpt.store.revisions import choose_revision
from pytest_autogpt.store.store import Store


class OutOfMoneyError(AutogptError):
    """The budget is spent, or the trials that were priced. Nothing is lost: the same command goes on from here."""

    def __init__(self, budget: Budget) -> None:
        if budget.is_out_of_trials:
            super().__init__(f"Paused: the {budget.most_trials:,} trials that were priced have been run.")
        else:
            super().__init__(f"Paused: {dollars(budget.charged)} of the {dollars(budget.cap)} budget is spent.")


def require_money(budget: Budget) -> None:
    if budget.cap and not budget.left:
        raise OutOfMoneyError(budget)


def require_trials(budget: Budget) -> None:
    require_money(budget)
    if budget.is_out_of_trials:
        raise OutOfMoneyError(budget)


class ArmRunner:
    def __init__(
        self, store: Store, aliases: Aliases, set_up: SetUp, engine: Engine, budget: Budget, listener: Listener
    ) -> None:
        self._store = store
        self._aliases = aliases
        self._keys = set_up.keys
        self._engine = engine
        self.budget = budget
        self.listener = listener
        self.config = set_up.config
        self._confirmed: set[str] = set()
        self._opened = time.time()
        self._agent = set_up.agent
        self._dry_run_agent = ""
        if set_up.agent.declared_capabilities.is_dry_run:
            self._dry_run_agent = set_up.agent.name
        self._grading = grading_by(set_up.config.bench)

    def arm(self, purpose: str, name: str, tree: Tree, salt: str = "") -> Arm:
        """Return the arm whose agent files are `tree`. Arms that are made of the same things share their trials."""
        variant = "+".join(filter(None, [self._dry_run_agent, purpose, name]))
        files = with_installed_plugins(agent_files.as_agent_files(tree), self._agent, Git(self._store.root))
        revision = choose_revision(self._store.revisions(), variant, self._keys, files, salt=salt, purpose=purpose)
        return Arm(revision=revision, files=files, bench=self.config.bench)

    def outcomes(self, arm: Arm) -> Outcomes:
        """Return an arm's trials. One that other settings graded has no verdict until a run has graded it again."""
        trials = []
        for trial in outcomes_of(self._store, arm.revision, self._aliases).trials:
            if trial.grading and trial.grading.differences(self._grading):
                trials.append(replace(trial, verdict=None))
            else:
                trials.append(trial)
        return Outcomes(arm.revision.variant, trials)

    def are_comparable(self, trials: Sequence[Trial]) -> bool:
        """Return whether trials of one task had the same task. A stored one may predate a new prompt or hook.

        Beside a new trial, it counts once a run has replayed it, which shows that it had today's inputs.
        """
        if all(trial.id in self._confirmed for trial in trials):
            return True
        given = {(trial.inputs[CODE], trial.inputs[PROMPT]) for trial in trials}
        return len(given) <= 1 and all(trial.started < self._opened for trial in trials)

    def scope(self, arms: Sequence[Outcomes]) -> CheckScope:
        return CheckScope(self.config.checks, arms, {task for arm in arms for task in arm.scored})

    def run(
        self, arms: Sequence[Arm], tasks: Sequence[str], repeats: int, is_enough: Callable[[Collection[str]], bool]
    ) -> BatchOutcome:
        require_money(self.budget)
        self.budget.resume()
        ran = self._engine.run(
            Batch(
                arms=list(arms),
                tasks=list(tasks),
                repeats=repeats,
                budget=self.budget,
                is_enough=lambda lost: is_enough(lost) or self._lacks_costs(arms),
                say=self.listener.say,
                confirmed=self._confirmed,
            )
        )
        if ran.problem and not ran.outage:
            raise AutogptError(ran.problem)
        if self._lacks_costs(arms):
            raise AutogptError(
                'The objective is cost, but the agent reports none. Have it print {"total_cost_usd": ...} as its last '
                "line, give [prices] in the config, or choose another objective."
            )
        return ran

    def run_once_each(self, label: str, arm: Arm, tasks: Sequence[str]) -> Outcomes:
        """Run trials for the learner, which can do without a few."""

        def count_complete() -> int:
            outcomes = self.outcomes(arm)
            scored = outcomes.scored.keys() & tasks
            return len(scored - self.scope([outcomes]).unsettled)

        def show_progress(lost: Collection[str]) -> bool:
            self.listener.progress(f"{label}: {count_complete()} of {count(len(tasks), 'task')}")
            return False

        if count_complete() < len(tasks):
            ran = self.run([arm], tasks, 1, show_progress)
            if ran.out_of_money:
                raise OutOfMoneyError(self.budget)
            scored = self.outcomes(arm).scored.keys() & tasks
            if 2 * len(scored) < len(tasks) or (ran.outage and ran.scored):
                raise too_many_errors(ran, len(tasks))
        return self.outcomes(arm)

    def _lacks_costs(self, arms: Sequence[Arm]) -> bool:
        """Return whether the objective is cost, and the agent has finished trials without ever reporting one."""
        if self.config.objective() != "cost" or self._dry_run_agent:
            return False
        costs = []
        for arm in arms:
            for trial in self.outcomes(arm).trials:
                if trial.scored and trial.run and not trial.run.timed_out:
                    costs.append(trial.run.cost_usd)
        return len(costs) > 1 and all(cost is None for cost in costs)


def too_many_errors(ran: BatchOutcome, tasks: int) -> AutogptError:
    cause = ran.problem or f"{len(ran.lost)} of {count(tasks, 'task')} ended in an error."
    return AutogptError(f"{cause}\nFinished trials are kept. Run `autogpt doctor`, then this command again.")
