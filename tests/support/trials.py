"""Running a trial without the plugin, which is quicker where only the verdict matters."""

from dataclasses import replace
from functools import cached_property

from pytest_autogpt.agents import agent_named
from pytest_autogpt.agents.files import AgentFiles
from pytest_autogpt.core.config import Builtin, Config, load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File
from pytest_autogpt.engine.attempt import run_agent
from pytest_autogpt.engine.grading import grade
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.tasks.context import TaskContext, WorkerContext
from pytest_autogpt.tasks.history.files import load_sources
from pytest_autogpt.tasks.history.miner import MineOptions, mine
from pytest_autogpt.tasks.statements import write_prompt
from pytest_autogpt.tasks.verification import verify


class NewestTask:
    def __init__(self, repo):
        self.repo = repo
        git, config = Git(repo.path), load_config(repo.path)
        task = mine(git, config.bench, MineOptions(limit=1))[0][0]
        self.sources = load_sources(git, task)
        self.case = TaskContext(WorkerContext.at(git, config), task, self.sources)

    @cached_property
    def verification(self):
        return verify(self.case)

    def attempt(self, agent, overlay=None, prices=None, builtin=None, **bench):
        assert self.verification.valid, "\n".join(self.case.log)
        config = Config(bench=replace(self.case.bench, **bench), prices=prices or {}, builtin=Builtin(**builtin or {}))
        case = TaskContext(replace(self.case.host, config=config), self.case.task, self.sources)
        files = {path: File(text.encode()) for path, text in (overlay or {}).items()}
        with Workspace.create() as workspace:
            site = case.set_up(
                workspace, AgentFiles(overlay=files).applied_to(case.shown), self.verification.environment
            )
            return run_agent(case, site, agent_named(agent, config), write_prompt(case), "trial")

    def grade(self, attempt):
        verdict, self.verification = grade(self.case, self.verification, attempt)
        return verdict

    def verdict(self, code):
        """Of a scripted agent, or of `oracle`."""
        return self.grade(self.attempt(code if code == "oracle" else self.repo.agent(code)))
