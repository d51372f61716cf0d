"""Running a trial's parts without the plugin or a store, which is quicker where only the verdict matters."""

from dataclasses import replace
from functools import cached_property, partial
from types import SimpleNamespace
from unittest import mock

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Builtin, Config
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verdict import grade_patch
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.run.assignment import Assignment
from pytest_autogpt.run.attempt import run_agent
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.snapshots import SnapshotFactory
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.registry import load_sources
from pytest_autogpt.tasks.source import MineOptions
from pytest_autogpt.tasks.statements import write_prompt

_TRIAL = Trial(id="trial", variant="v", revision="r", task="task", repeat=1, started=0)


class NewestTask:
    """Its verdicts are those of one run, and share their controls. `next_run` forgets those."""

    def __init__(self, repo):
        self.repo = repo
        self.config = load_config(repo.path)
        git = Git(repo.path)
        tasks, _ = mine(git, self.config.bench, MineOptions(limit=1))
        self.task = tasks[0]
        self.sources = load_sources(git, self.task)
        self.next_run()

    def next_run(self):
        self.tester = self._tester(self.config)

    def _tester(self, config):
        runtime = open_runtime(Repository(root=self.repo.path), config)
        factory = SnapshotFactory(runtime, config, last_release=partial(last_release, Git(self.repo.path)))
        return TaskTester(TaskContext(self.task, self.sources, config.bench), factory)

    @cached_property
    def verification(self):
        return verify(self.tester)

    def attempt(self, agent, overlay=None, prices=None, builtin=None, **bench):
        assert self.verification.valid, "\n".join(self.tester.log)
        config = Config(
            bench=replace(self.config.bench, **bench), prices=prices or {}, builtin=Builtin(**builtin or {})
        )
        tester = self._tester(config)
        files = AgentFiles(overlay={path: File(text.encode()) for path, text in (overlay or {}).items()})
        assignment = Assignment(
            slot=None,
            # What the worker is given to store is dropped.
            task=SimpleNamespace(context=tester.context, tester=tester, worker=mock.MagicMock()),
            config=config,
            agent=agent_named(agent, config),
            agent_key="",
            prompt=write_prompt(tester.context),
        )
        with Workspace.create() as workspace:
            tree = files.applied_to(tester.context.shown)
            prepared = tester.snapshots.prepare(workspace, tree, self.verification.environment, is_trusted=True)
            return run_agent(assignment, prepared, _TRIAL)

    def grade(self, attempt):
        verdict, self.verification = grade_patch(self.tester, self.verification, attempt)
        return verdict

    def verdict(self, code):
        """Return the verdict on a scripted agent, or on `oracle`."""
        if code == "oracle":
            return self.grade(self.attempt("oracle"))
        return self.grade(self.attempt(self.repo.agent(code)))
