"""Whole runs of the engine in this process, without pytest."""

import contextlib
import secrets
from dataclasses import dataclass, field, replace

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.analysis.selection import select
from pytest_autogpt.checks.judge import set_up_judge
from pytest_autogpt.core.config import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.run import project
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.coordinator import RunCoordinator, open_run
from pytest_autogpt.run.plan import Plan, slots
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.run.regrading import rivals_of
from pytest_autogpt.run.steps import NotStartedError, Steps
from pytest_autogpt.run.trial import run_trial
from pytest_autogpt.run.worker import InvalidTaskError, Worker
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import task_aliases, task_edits
from pytest_autogpt.store.revisions import SetUpKeys, choose_arm

from support import steady


@dataclass
class Run:
    coordinator: RunCoordinator
    reasons: list = field(default_factory=list)
    """How each slot ended, newest task first."""
    notices: list = field(default_factory=list)

    @property
    def trials(self):
        return [result.trial for result in self.coordinator.trials.results]

    @property
    def paid(self):
        return sum(not result.replayed for result in self.coordinator.trials.results)

    @property
    def regraded(self):
        return len(self.coordinator.trials.regraded)


def bench(repo, agent, variant="v", *, repeat=1, fresh=False, edit=list, hook=None, files=None, checks=None, **options):
    """Run a variant. `agent` is a name, a command or an Agent, and `options` are keys of [bench].

    `edit` changes the list of tasks and `hook` each snapshot, and `checks` are functions by name, as a user's hooks would give.
    """
    git, config = Git(repo.path), load_config(repo.path)
    config = replace(config, bench=replace(config.bench, agent=agent if isinstance(agent, str) else "mine", **options))
    found = agent_named(agent, config) if isinstance(agent, str) else agent

    if hook:
        (repo.path / steady.MARK).unlink(missing_ok=True)

    class Given(Steps):
        changes_snapshot = hook is not None

        def agent(self):
            return found

    with Store(repo.path) as store:
        tasks, _ = project.current_tasks(git, store, config)
        tasks = task_edits(git, store).applied_to(tasks)
        recover(RecoveryStore(git, store), lambda *_: found)
        keys = SetUpKeys.of(config.bench, found, [], title_only=False, tasks_edited=False)
        arm = choose_arm(
            store.revisions(), variant, keys, files or AgentFiles(), salt=secrets.token_hex(8) if fresh else None
        )
        plan = Plan(
            repository=str(repo.path),
            checkouts=[],
            config=config,
            arms=[arm],
            tasks=edit(tasks),
            repeat=repeat,
            graded_alike=rivals_of(store, variant, sandbox=False),
            judges={
                name: set_up_judge(check, config, agent_named, git)
                for name, check in config.checks.items()
                if check.ask
            },
        )
        coordinator, plan = open_run(git, store, plan, Budget(config.bench.budget), task_aliases(git, store))
        run, worker = (
            Run(coordinator),
            Worker(coordinator, plan, prepare_hook=hook or (lambda *_: None), hook_checks=lambda: checks or {}),
        )
        coordinator.trials.on_notice = run.notices.append
        for slot in slots(plan):
            with contextlib.closing(Given(worker, slot)) as each:
                run.reasons.append(_reason(each))
            coordinator.release()
    return run


def _reason(steps):
    try:
        return run_trial(steps).trial.verdict.reason
    except InvalidTaskError as error:
        return error.verification.reason
    except NotStartedError:
        return "not started"


def report(repo, *names):
    with Store(repo.path) as store:
        selection = select(store, task_aliases(Git(repo.path), store), names)
        return build_report(selection, store, load_config(repo.path))
