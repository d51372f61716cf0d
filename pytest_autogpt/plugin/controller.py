"""The process that the user started: it mines, plans the run, serves the workers and alone writes results."""

import secrets
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock, Timeout

from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.files import read_agent_files
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.selection import task_aliases
from pytest_autogpt.core.config import FOLDER, config_path, load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.settings import EnvironmentSettings, TestSettings
from pytest_autogpt.core.text import printable
from pytest_autogpt.engine import fingerprint, project
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.engine.coordinator import RunCoordinator, open_run
from pytest_autogpt.engine.first_config import ensure_config
from pytest_autogpt.engine.plan import Plan, other_checkouts
from pytest_autogpt.engine.recovery import RecoveryStore, recover
from pytest_autogpt.engine.regrading import rivals_of
from pytest_autogpt.engine.revisions import choose_arm
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.execution.executors import executor_for
from pytest_autogpt.plugin import planning, rpc
from pytest_autogpt.plugin.batch import BatchPlugin
from pytest_autogpt.plugin.hosts import Hosts, use_workers_well
from pytest_autogpt.plugin.isolation import start_folder
from pytest_autogpt.plugin.reporting import Reporter
from pytest_autogpt.plugin.worker import WorkerPlugin, set_properties
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.history.miner import resolve_tip


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.batch = next((each for each in config.pluginmanager.get_plugins() if isinstance(each, BatchPlugin)), None)
        self.coordinator: RunCoordinator
        self.plan: Plan
        self.store: Store
        self.warnings: list[str] = []
        self._told = 0

    def install(self) -> None:
        use_workers_well(self.config)
        self.config.pluginmanager.register(self, "autogpt-controller")
        self.config.pluginmanager.register(Hosts(self.config, self.warnings), "autogpt-hosts")

    # Before xdist starts its workers.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self._start_run()
        except (AutogptError, OSError) as error:
            if self.batch:
                self.batch.refusal = str(error)
            raise pytest.UsageError(printable(str(error))) from None

    def pytest_runtest_logreport(self) -> None:
        while self._told < len(self.coordinator.trials.results):
            result, self._told = self.coordinator.trials.results[self._told], self._told + 1
            try:
                self.config.hook.pytest_autogpt_trial_finished(
                    config=self.config,
                    task=next(task for task in self.plan.tasks if task.id == result.trial.task),
                    trial=result.trial,
                    folder=self.store.files(result.trial).folder,
                    replayed=result.replayed,
                )
            except Exception as error:
                # Ending the run here would cut off the trials in flight.
                self.warnings.append(f"pytest_autogpt_trial_finished raised {error!r}.")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[rpc.CHANNEL] = channel = node.gateway.newchannel()
        rpc.serve(self.coordinator, self.plan, channel)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Make an error of a crashed worker's item, which xdist calls a failure although the agent did not fail."""
        report.when = "setup"
        report.longrepr = f"harness: {report.longrepr}. The next run tries it again."
        report.location = (report.location[0], None, crashitem.partition("::")[2])
        task = crashitem.partition("[")[2][:10]
        set_properties(report, task=task, variant=self.plan.arms[0].revision.variant, reason="harness")

    def _start_run(self) -> None:
        git = self._open_repository()
        plan, mined = self._plan_run(git)
        aliases, budget = task_aliases(git, self.store), Budget(plan.config.bench.budget)
        if self.batch:
            plan, budget = self.batch.take_over(git, self.store, plan, budget, aliases)
        self.coordinator, self.plan = open_run(git, self.store, plan, budget, aliases)
        if self.batch:
            self.batch.watch(self.coordinator)
        else:
            reporter = Reporter(self.config, self.coordinator, self.plan, self.store, mined, self.warnings)
            self.config.pluginmanager.register(reporter, "autogpt-reporter")
        WorkerPlugin(self.config, self.coordinator, self.plan, git.path).install()

    def _open_repository(self) -> Git:
        config = self.config
        git = open_repository(start_folder(config))
        resolve_tip(git, "HEAD")
        _check_arguments(config.args if config.args_source == config.ArgsSource.ARGS else [], git.path)
        if getattr(config.option, "dist", None) == "each":
            raise AutogptError(
                "--dist=each would pay for every trial on every worker. Use --autogpt-repeat for repeats."
            )
        ensure_config(git.path)
        return git

    def _plan_run(self, git: Git) -> tuple[Plan, int]:
        """Return the plan that the options ask for, and how many tasks there are in all."""
        config, option = self.config, self.config.option
        settings = planning.with_options(load_config(git.path), config)
        bench, agent = settings.bench, planning.find_agent(config, settings.bench.agent, settings)
        overlay = None if option.autogpt_overlay is None else Path(option.autogpt_overlay).expanduser().absolute()
        files = read_agent_files(git, option.autogpt_agent_files or "history", option.autogpt_without or [], overlay)
        variant = planning.variant_name(config, agent, bench, files)
        if not option.collectonly:
            agent.check()
        executor_for(EnvironmentSettings.of(settings)).check()
        self.warnings += check_set_up(agent, settings, files)
        planning.hook_checks(config, settings)
        may_pay = self.batch.asks_judges if self.batch else bench.agent not in DRY_RUNS and not option.collectonly
        judges = planning.set_up_judges(config, settings, git) if may_pay else {}

        self.store = store = Store(git.path)
        config.add_cleanup(store.close)
        store.check()
        mined, mining = project.current_tasks(git, store, TestSettings.of(settings))
        tasks, verify_only = (
            planning.limit_tasks(config, planning.edit_tasks(config, mined)),
            option.autogpt_verify_only,
        )
        if not option.collectonly:
            # Evolution holds a lock of its own, and its arms are no one else's.
            if verify_only or not self.batch:
                self._wait_for_turn(store, "verify" if verify_only else f"variant-{variant}")
            recover(RecoveryStore(git, store), partial(planning.find_agent, config))
        edited = not set(tasks) <= set(mined)
        keys = planning.set_up_keys(config, bench, agent, title_only=mining.options.title_only, tasks_edited=edited)
        salt = secrets.token_hex(8) if option.autogpt_fresh else None
        plan = Plan(
            repository=str(git.path),
            checkouts=other_checkouts(git),
            config=settings,
            arms=[
                choose_arm(
                    store.revisions(), variant, keys, files, salt=salt, labels=planning.labels(config, agent, bench)
                )
            ],
            tasks=tasks,
            mode="verify" if verify_only else "run",
            repeat=option.autogpt_repeat or 1,
            keep=option.autogpt_keep,
            graded_alike=() if verify_only or self.batch else rivals_of(store, variant, sandbox=bench.sandbox),
            retry_lost=verify_only and not self.batch,
            snapshot_hooks=fingerprint.of_plugins(config.pluginmanager.get_plugins(), [fingerprint.SNAPSHOT_HOOK]),
            judges=judges,
            modules={file.name: file.read_text("utf-8", "replace") for file in (git.path / FOLDER).glob("*.py")},
            scripts=planning.scripts_of(agent),
        )
        if self.batch:
            self.batch.set_up = SetUp(agent=agent, config=settings, keys=keys, tasks=tasks, checkouts=plan.checkouts)
        return plan, len(mined)

    def _wait_for_turn(self, store: Store, name: str) -> None:
        """Wait for another run of the same name, since two at once would pay for each trial twice."""
        lock = FileLock(store.folder / "locks" / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print("autogpt: another run of this variant is under way; waiting for it to end", file=sys.stderr)
            lock.acquire()
        self.config.add_cleanup(lock.release)


def _check_arguments(args: Sequence[str], root: Path) -> None:
    for arg in args:
        if "config.toml::" not in arg and Path(arg).resolve() not in (config_path(root), *config_path(root).parents):
            raise AutogptError(
                f"With --autogpt-agent, pytest runs tasks from history, not {arg}. "
                "Choose tasks with -k or by node id; --collect-only lists them."
            )
