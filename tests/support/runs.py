"""Whole runs of the engine in this process, without pytest."""

import contextlib
from dataclasses import dataclass, field, replace
from unittest import mock

from pytest_autogpt.analysis.selection import select
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.run import planning
from pytest_autogpt.run.engine import open_run
from pytest_autogpt.run.events import Notice, Phase, SlotEnded
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import slots
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.run.tasks import InvalidTaskError
from pytest_autogpt.run.trial import NotStartedError, run_trial
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.store.aliases import task_aliases
from pytest_autogpt.store.store import Store

from support import steady

OWN_AGENT = "mine"
"""The name under which an `Agent` object is run."""


@dataclass
class Run:
    result: RunResult
    notices: list = field(default_factory=list)
    phases: list = field(default_factory=list)

    @property
    def reasons(self):
        """How each slot ended, newest task first."""
        return [ending.reason for ending in self.result.endings]

    @property
    def trials(self):
        return [result.trial for result in self.result.results]

    @property
    def paid(self):
        return sum(not result.replayed for result in self.result.results)

    @property
    def regraded(self):
        return len(self.result.regraded)


class GivenHooks(Hooks):
    def __init__(self, agent, edit, hook, checks):
        self._agent = agent
        self._edit = edit
        self._hook = hook
        self._checks = checks

    def modify_tasks(self, tasks):
        tasks[:] = self._edit(tasks)

    def changes_snapshots(self):
        return self._hook is not None

    def prepare_snapshot(self, snapshot, task):
        if self._hook:
            self._hook(snapshot, task)

    def agent(self, name):
        if name == OWN_AGENT:
            return self._agent
        return None

    def checks(self):
        return [self._checks or {}]


def bench(repo, agent, variant="v", *, repeat=1, fresh=False, edit=list, hook=None, checks=None, **settings):
    """Run a variant. `agent` is a name, a command or an Agent.

    `settings` are keys of [bench], or the options `agent_files`, `without` and `overlay`. As a user's hooks would,
    `edit` changes the list of tasks, `hook` changes each snapshot, and `checks` are functions by name.
    """
    if hook:
        (repo.path / steady.MARK).unlink(missing_ok=True)
    name = agent if isinstance(agent, str) else OWN_AGENT
    choices = {key: settings.pop(key) for key in ("agent_files", "without", "overlay") if key in settings}
    options = RunOptions(agent=name, variant=variant, limit=0, repeat=repeat, fresh=fresh, **choices)
    config = load_config(repo.path)
    config = replace(config, bench=replace(config.bench, agent=name, **settings))
    with mock.patch.object(planning, "load_config", return_value=config):
        return carry_out(RunRequest(root=repo.path, options=options), GivenHooks(agent, edit, hook, checks))


def carry_out(request, hooks):
    notices = []
    phases = []

    def note(event):
        if isinstance(event, Notice):
            notices.append(event.text)
        elif isinstance(event, Phase):
            phases.append(event.text)

    with open_run(replace(request, listeners=[note]), hooks) as run:
        selected = slots(run.plan)
        run.select(selected)
        with contextlib.closing(Worker(run.coordinator, run.plan, hooks)) as worker:
            for slot in selected:
                try:
                    run.end_slot(SlotEnded(slot=slot.key, reason=_reason(slot, worker)))
                finally:
                    run.coordinator.release()
        return Run(run.result(), notices, phases)


def _reason(slot, worker):
    try:
        return run_trial(slot, worker).trial.verdict.reason
    except InvalidTaskError as error:
        return error.verification.reason
    except NotStartedError:
        return "budget"


def report(repo, *names):
    with Store(repo.path) as store:
        selection = select(store, task_aliases(Git(repo.path), store), names)
        return build_report(selection, store, load_config(repo.path))
