"""Running a trial without the plugin, which is quicker where only the verdict matters."""

from dataclasses import replace
from functools import cached_property

from pytest_autogpt import trial
from pytest_autogpt.agents import agent_named
from pytest_autogpt.config import Builtin, Config, load_config
from pytest_autogpt.git import Git
from pytest_autogpt.mining import MineOptions, load_sources, mine
from pytest_autogpt.model import File
from pytest_autogpt.snapshot import Harness, Workspace


class NewestTask:
    def __init__(self, repo):
        self.repo = repo
        git, config = Git(repo.path), load_config(repo.path)
        task = mine(git, config.bench, MineOptions(limit=1))[0][0]
        self.sources = load_sources(git, task)
        self.case = trial.Case(trial.Host.at(git, config), task, self.sources)

    @cached_property
    def verification(self):
        return trial.verify(self.case)

    def attempt(self, agent, overlay=None, prices=None, builtin=None, **bench):
        assert self.verification.valid, "\n".join(self.case.log)
        config = Config(bench=replace(self.case.bench, **bench), prices=prices or {}, builtin=Builtin(**builtin or {}))
        case = trial.Case(replace(self.case.host, config=config), self.case.task, self.sources)
        files = {path: File(text.encode()) for path, text in (overlay or {}).items()}
        with Workspace.create() as workspace:
            site = case.set_up(workspace, Harness(overlay=files).applied_to(case.shown), self.verification.environment)
            return trial.attempt(case, site, agent_named(agent, config), trial.write_prompt(case), "trial")

    def grade(self, attempt):
        verdict, self.verification = trial.grade(self.case, self.verification, attempt)
        return verdict

    def verdict(self, code):
        """Of a scripted agent, or of `oracle`."""
        return self.grade(self.attempt(code if code == "oracle" else self.repo.agent(code)))
