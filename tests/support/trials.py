"""Running a trial's parts without the plugin or a store, which is quicker where only the verdict matters."""

from dataclasses import replace
from functools import cached_property, partial

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Builtin, Config, load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verdict import grade
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.run.attempt import run_agent
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.registry import load_sources
from pytest_autogpt.tasks.source import MineOptions
from pytest_autogpt.tasks.statements import write_prompt


class _Discard:
    def save_output(self, trial, output):
        pass

    def save_run(self, trial, run):
        pass


class NewestTask:
    def __init__(self, repo):
        self.repo = repo
        git, self.config = Git(repo.path), load_config(repo.path)
        tests = self.config.bench
        self.task = mine(git, tests, MineOptions(limit=1))[0][0]
        self.sources = load_sources(git, self.task)
        self.tester = self._tester(self.config)

    def _tester(self, config):
        worker = WorkerContext(
            repository=self.repo.path,
            settings=EnvironmentSettings.of(config),
            last_release=partial(last_release, Git(self.repo.path)),
        )
        return TaskTester(TaskContext(self.task, self.sources, config.bench), worker)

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
        with Workspace.create() as workspace:
            prepared = tester.preparer.prepare(
                workspace, files.applied_to(tester.context.shown), self.verification.environment
            )
            return run_agent(
                agent_named(agent, config),
                write_prompt(tester.context),
                tester,
                prepared,
                config=config,
                trial="trial",
                sink=_Discard(),
            )

    def grade(self, attempt):
        verdict, self.verification = grade(self.tester, self.verification, attempt)
        return verdict

    def verdict(self, code):
        """Of a scripted agent, or of `oracle`."""
        return self.grade(self.attempt(code if code == "oracle" else self.repo.agent(code)))
