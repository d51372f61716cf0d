"""The parts that one ``learn``, ``validate`` or ``evolve`` command works with."""

import shutil
from collections.abc import Sequence

from pytest_autogpt.agents.base import Preset
from pytest_autogpt.agents.files.loading import why_unread
from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.analysis.sequential import Design, error_share, repeats_for
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.arms import ArmRunner
from pytest_autogpt.evolution.engine import Engine, Listener
from pytest_autogpt.evolution.held_out import HeldOutAttempts
from pytest_autogpt.evolution.screening_plan import planned_tasks
from pytest_autogpt.evolution.skills import history, placement
from pytest_autogpt.evolution.skills.format import MAIN_FILE, Skill
from pytest_autogpt.evolution.skills.library import Library, Version
from pytest_autogpt.evolution.task_split import TaskSplit
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.store.aliases import task_aliases
from pytest_autogpt.store.store import Store


class EvolutionContext:
    def __init__(
        self, git: Git, store: Store, library: Library, engine: Engine, listener: Listener, budget: float | None
    ) -> None:
        self.git = git
        self.store = store
        self.library = library
        self.engine = engine
        self.say = listener.say
        self.progress = listener.progress
        self.set_up = engine.set_up()
        self.config = self.set_up.config
        capabilities = self.set_up.agent.declared_capabilities
        self.checkout = read_agent_files(git, "current")
        self.place = self.set_up.agent.place(self.checkout.given({}))
        self.is_dry_run = capabilities.is_dry_run
        self.record_result = library.record
        """Records a screening or an attempt. Those of a dry run say nothing of a skill, and are forgotten."""
        self.folder = store.folder / "attempts"
        """Where unfinished work is noted, so that a command that was cut off can go on."""
        if self.is_dry_run:
            self.record_result = library.pretend
            self.folder = self.folder / "dry-run"
            shutil.rmtree(self.folder, ignore_errors=True)
        if budget is None:
            budget = self.config.evolve.budget
        if budget is None:
            budget = self.config.bench.budget
        self.budget = Budget(budget)
        self.attempts = HeldOutAttempts(self.folder, library, self.record_result)
        studied = {task for event in library.events(history.Learnt) for task in event.tasks}
        aliases = task_aliases(git, store, {*studied, *self.attempts.waiting_tasks(), *planned_tasks(self.folder)})
        # Reports drop a task that overlaps one which was ever run. Here only the tasks in use can displace it.
        in_use = {task.id for task in self.set_up.tasks}
        self.aliases = {task: today for task, today in aliases.items() if today or task not in in_use}
        self.tasks = TaskSplit(store.tasks(), self.set_up, library, engine, listener)
        self.arms = ArmRunner(store, self.aliases, self.set_up, engine, self.budget, listener)

    @property
    def aim(self) -> str:
        """A key for what skills are to improve. It is empty for the tests."""
        objective = self.config.objective()
        if objective == "tests":
            return ""
        rules = {}
        if objective == "accepted":
            rules = {name: check.key for name, check in self.config.checks.items()}
        return digest([objective, rules])

    def design(self, number: int, question: history.Question = "add", *, reuses_baseline: bool = False) -> Design:
        """Return the design of the attempt with this number."""
        return Design(
            alpha=error_share(number, reuses_baseline=reuses_baseline),
            repeats=repeats_for(number, self.config.evolve.repeats),
            objective=self.config.objective(),
            margin=self.config.bench.margin,
            is_removal=question == "remove",
        )

    def fix_split(self, events: Sequence[history.Event]) -> None:
        for event in events:
            self.library.record(event)
        self.say(self.tasks.describe())

    def standing(self) -> Tree:
        """Return the checkout's agent files as they stand."""
        return agent_files.standing(self.git, self.library)

    def with_skills(self, tree: Tree, skills: Sequence[Skill]) -> Tree:
        """Return agent files with these skills installed."""
        new = tree
        for skill in skills:
            agent_files.check_testable(self.git, skill, self.place)
            new = agent_files.with_skill(new, self.library, skill, self.place)
        return agent_files.through_links(tree, new, self.checkout.current.links)

    def without_skills(self, tree: Tree, skills: Sequence[Skill]) -> Tree:
        """Return agent files with these skills, which are in production, taken out."""
        new = tree
        for skill in skills:
            new = agent_files.taken_out(new, self.library, skill.name)
        return agent_files.through_links(tree, new, self.checkout.current.links)

    def is_loaded(self, version: Version) -> bool:
        """Return whether a skill in production lies where this agent would read it."""
        skill = version.skill
        if version.is_own:
            ending = f"/skills/{skill.name}/{MAIN_FILE}"
            paths = [path for path in self.checkout.current.files if path.endswith(ending)]
            return any(self._agent_reads(path) for path in paths)
        place = self.library.entry(skill.name).promotions[-1].place
        if place == self.place:
            return True
        if not isinstance(self.set_up.agent, Preset):
            return False
        path = placement.home(skill, place)
        if skill.kind == "skill":
            path += f"/{MAIN_FILE}"
        return self._agent_reads(path)

    def _agent_reads(self, path: str) -> bool:
        agent = self.set_up.agent
        return agent.reads(path) and not why_unread(agent, path, self.checkout.current.files)

    def set_up_keys(self) -> tuple[str, ...]:
        """Return the keys that an event of this set-up may have as its `context`. A new event gets the first.

        They change when the user changes the agent or its files, and not when a skill is promoted.
        """
        promoted = [entry.installed.skill for entry in self.library.entries.values() if entry.installed]
        return self.set_up.keys.digests(placement.users_own(self.standing(), promoted))
