"""Running evolution's arms under one budget, and reading their stored trials."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from pytest_autogpt.analysis.aliases import Aliases
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import outcomes_of
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Grading
from pytest_autogpt.core.settings import changed_settings, grading_settings
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.engine.revisions import Arm, choose_arm
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.engine import Batch, BatchOutcome, Engine, Listener, SetUp
from pytest_autogpt.store import Store


class OutOfMoneyError(AutogptError):
    """The budget is spent. Nothing is lost: the same command goes on from here."""

    def __init__(self, budget: Budget) -> None:
        super().__init__(f"Paused: {dollars(budget.charged)} of the {dollars(budget.cap)} budget is spent.")


def require_money(budget: Budget) -> None:
    if budget.cap and not budget.left:
        raise OutOfMoneyError(budget)


class ArmRunner:
    def __init__(
        self, store: Store, aliases: Aliases, set_up: SetUp, engine: Engine, budget: Budget, listener: Listener
    ) -> None:
        self._store, self._aliases, self._keys = store, aliases, set_up.keys
        self._engine, self.budget, self.listener = engine, budget, listener
        self._grading = Grading(settings=grading_settings(changed_settings(set_up.config.bench)))

    def arm(self, purpose: str, name: str, tree: Tree, salt: str = "") -> Arm:
        """Return the arm whose agent files are `tree`. Arms that are made of the same things share their trials."""
        variant, files = f"{purpose}+{name}" if name else purpose, agent_files.as_agent_files(tree)
        return choose_arm(self._store.revisions(), variant, self._keys, files, salt=salt, purpose=purpose)

    def outcomes(self, arm: Arm) -> Outcomes:
        """Return an arm's trials. One that other settings graded has no verdict until a run has graded it again."""
        trials = outcomes_of(self._store, arm.revision, self._aliases).trials
        return Outcomes(
            arm.revision.variant,
            (replace(t, verdict=None) if t.grading and t.grading.differences(self._grading) else t for t in trials),
        )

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
                is_enough=is_enough,
                say=self.listener.say,
            )
        )
        if ran.problem and not ran.outage:
            raise AutogptError(ran.problem)
        return ran

    def run_once_each(self, label: str, arms: Sequence[Arm], tasks: Sequence[str]) -> list[Outcomes]:
        """Run trials for evidence or screening, which can do without a few of the first arm's, and any of the rest."""

        def complete() -> int:
            return len(set(tasks).intersection(*(self.outcomes(arm).scored for arm in arms)))

        def show(lost: Collection[str]) -> bool:
            self.listener.progress(f"{label}: {complete()} of {count(len(tasks), 'task')}")
            return False

        if complete() < len(tasks):
            ran = self.run(arms, tasks, 1, show)
            if ran.out_of_money:
                raise OutOfMoneyError(self.budget)
            if 2 * len(self.outcomes(arms[0]).scored.keys() & tasks) < len(tasks) or (ran.outage and ran.scored):
                cause = ran.problem or f"{len(ran.lost)} of {count(len(tasks), 'task')} ended in an error."
                raise AutogptError(f"{cause}\nFinished trials are kept. Run `autogpt doctor`, then this command again.")
        return [self.outcomes(arm) for arm in arms]
