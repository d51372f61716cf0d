"""What learning, screening and validating share: the agent, its tasks, the harness and the money."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.config import DEFAULT_BUDGET, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.arm import Arm
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.engine import Batch, Engine, Listener, Ran
from pytest_autogpt.evolution.skills import history, placement
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.evolution.skills.split import Landmark, held_out
from pytest_autogpt.store import Store


class OutOfMoneyError(AutogptError):
    """Nothing is lost: the same command goes on from here."""


class Purse:
    """One budget for all the trials and learners of a command."""

    def __init__(self, asked_for: float | None) -> None:
        self.cap = DEFAULT_BUDGET if asked_for is None else asked_for
        self.asked_for = asked_for is not None
        self.spent = 0.0
        self.unpriced = 0

    def left(self) -> float:
        """For something that is about to spend. 0 stands for no cap."""
        if self.cap and round(self.cap - self.spent, 6) <= 0:
            raise self.empty()
        return self.cap and round(self.cap - self.spent, 6)

    def empty(self) -> OutOfMoneyError:
        return OutOfMoneyError(f"Paused: {dollars(self.spent)} of the {dollars(self.cap)} budget is spent.")


class EvolutionContext:
    def __init__(
        self, git: Git, store: Store, library: Library, engine: Engine, listener: Listener, budget: float | None
    ) -> None:
        self.git, self.store, self.library, self.engine = git, store, library, engine
        self.say, self.progress = listener.say, listener.progress
        self.set_up = engine.set_up()
        self.config: Config = self.set_up.config
        budgets = (budget, self.config.evolve.budget, self.config.bench.budget)
        self.purse = Purse(next((each for each in budgets if each is not None), None))
        self.place: placement.Place = self.set_up.agent.declared_capabilities.skills_place
        self.mined = store.tasks()
        self.is_limited = len(self.set_up.tasks) == self.config.evolve.limit < len(self.mined)

    @cached_property
    def verifications(self) -> dict[str, Verification]:
        total = len(self.set_up.tasks)
        return self.engine.verify(lambda done: self.progress(f"Verifying tasks, at no cost: {done} of {total}"))

    @cached_property
    def valid(self) -> list[Task]:
        """The tasks in use that can be scored. Newest first, whatever order a hook gave them."""
        usable = {task for task, found in self.verifications.items() if found.valid}
        return [task for task in self.mined if task.id in usable]

    def split(self, cutoff: Landmark | None = None) -> tuple[list[Task], list[Task]]:
        """Training tasks and held-out ones, as they are or as a further `cutoff` would make them."""
        held = {task.id for task in held_out(self.mined, [*self.library.cutoffs, *filter(None, [cutoff])])}
        return [task for task in self.valid if task.id not in held], [task for task in self.valid if task.id in held]

    def next_cutoff(self) -> Landmark | None:
        """The one that holds out the newest half, unless that would be a move backwards or none."""
        if not self.valid:
            raise AutogptError("None of the tasks in use is valid. `autogpt bench tasks` says why.")
        cutoff = Landmark.of(self.valid[len(self.valid) // 2])
        return cutoff if not self.library.cutoffs or self.split(cutoff) != self.split() else None

    def fix_cutoff(self, cutoff: Landmark | None) -> None:
        if cutoff:
            self.library.record(history.Cutoff(newest_training=cutoff))
        training, held = self.split()
        self.say(
            f"{count(len(self.valid), 'valid task')}: {len(training)} for training, the newest {len(held)} held out."
        )

    def harness(self) -> Tree:
        return agent_files.standing(self.git, self.library)

    def harness_with(self, skill: Skill) -> Tree:
        agent_files.check_testable(self.git, skill, self.place)
        return agent_files.with_skill(self.harness(), self.library, skill, self.place)

    def context(self) -> str:
        """Changes when the user changes the agent or its files, and not when a skill is promoted."""
        promoted = [name for name, entry in self.library.entries.items() if entry.installed]
        return digest([self.set_up.settings, placement.users_own(self.harness(), promoted)])

    def arm(self, purpose: str, name: str, tree: Tree, salt: str = "") -> Arm:
        variant = f"{purpose}+{name}" if name else purpose
        return Arm.of(variant, self.set_up.settings, agent_files.as_agent_files(tree), salt, purpose)

    def outcomes(self, arm: Arm) -> Outcomes:
        return Outcomes(arm.revision.variant, self.store.trials(arm.revision.id))

    def run(
        self, arms: Sequence[Arm], tasks: Sequence[str], repeats: int, is_enough: Callable[[Collection[str]], bool]
    ) -> Ran:
        batch = Batch(
            arms=list(arms),
            tasks=list(tasks),
            repeats=repeats,
            budget=self.purse.left(),
            budget_asked_for=self.purse.asked_for,
            is_enough=is_enough,
        )
        ran = self.engine.run(batch)
        self.purse.spent += ran.spent
        self.purse.unpriced += ran.unpriced
        if ran.problem and not ran.outage:
            raise AutogptError(ran.problem)
        return ran

    def run_once_each(self, label: str, arms: Sequence[Arm], tasks: Sequence[str]) -> list[Outcomes]:
        """For evidence and screening, which can do without a few tasks of the first arm, and any of the others."""

        def complete() -> int:
            return len(set(tasks).intersection(*(self.outcomes(arm).scored for arm in arms)))

        def show(lost: Collection[str]) -> bool:
            self.progress(f"{label}: {complete()} of {count(len(tasks), 'task')}")
            return False

        if complete() < len(tasks):
            ran = self.run(arms, tasks, 1, show)
            if ran.out_of_money:
                raise self.purse.empty()
            if 2 * len(self.outcomes(arms[0]).scored.keys() & tasks) < len(tasks) or (ran.outage and ran.scored):
                cause = ran.problem or f"{len(ran.lost)} of {count(len(tasks), 'task')} ended in an error."
                raise AutogptError(f"{cause}\nFinished trials are kept. Run `autogpt doctor`, then this command again.")
        return [self.outcomes(arm) for arm in arms]
