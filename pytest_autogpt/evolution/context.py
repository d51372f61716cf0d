"""The parts that one ``learn``, ``validate`` or ``evolve`` command works with."""

from pytest_autogpt.analysis.aliases import task_aliases
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.arms import ArmRunner
from pytest_autogpt.evolution.engine import Engine, Listener
from pytest_autogpt.evolution.held_out import HeldOutAttempts
from pytest_autogpt.evolution.skills import history, placement
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.evolution.task_split import TaskSplit
from pytest_autogpt.store import Store


class EvolutionContext:
    def __init__(
        self, git: Git, store: Store, library: Library, engine: Engine, listener: Listener, budget: float | None
    ) -> None:
        self.git, self.store, self.library, self.engine = git, store, library, engine
        self.say, self.progress = listener.say, listener.progress
        self.set_up = engine.set_up()
        self.config = self.set_up.config
        self.place: placement.Place = self.set_up.agent.declared_capabilities.skills_place
        caps = (budget, self.config.evolve.budget, self.config.bench.budget)
        self.budget = Budget(next((cap for cap in caps if cap is not None), None))
        self.attempts = HeldOutAttempts(store.folder / "attempts", library)
        studied = {task for event in library.events(history.Learnt) for task in event.tasks}
        self.aliases = task_aliases(git, store, {*studied, *self.attempts.waiting_tasks()})
        self.tasks = TaskSplit(store.tasks(), self.set_up, library, engine, listener)
        self.arms = ArmRunner(store, self.aliases, self.set_up, engine, self.budget, listener)

    def standing(self) -> Tree:
        """Return the checkout's agent files as they stand."""
        return agent_files.standing(self.git, self.library)

    def with_skill(self, skill: Skill) -> Tree:
        """Return the checkout's agent files with `skill` installed."""
        agent_files.check_testable(self.git, skill, self.place)
        return agent_files.with_skill(self.standing(), self.library, skill, self.place)

    def set_up_keys(self) -> tuple[str, str]:
        """Return the key that events record as their `context`, and the key that format 1 stores gave the same.

        They change when the user changes the agent or its files, and not when a skill is promoted.
        """
        promoted = [name for name, entry in self.library.entries.items() if entry.installed]
        return self.set_up.keys.digests(placement.users_own(self.standing(), promoted))
