"""The process that the user started: it mines, plans the run, serves the workers and alone writes results."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock, Timeout

from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.files import read_agent_files
from pytest_autogpt.analysis.comparison import usual_cost
from pytest_autogpt.core.config import DEFAULT_BUDGET, FOLDER, config_path, load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.settings import EnvironmentSettings, TestSettings
from pytest_autogpt.core.text import printable
from pytest_autogpt.engine import project
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.engine.recovery import RecoveryStore, recover
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.execution.executors import executor_for
from pytest_autogpt.plugin import fingerprint, plan, rpc
from pytest_autogpt.plugin.batch import BatchPlugin
from pytest_autogpt.plugin.coordinator import RunCoordinator
from pytest_autogpt.plugin.hosts import Hosts, use_workers_well
from pytest_autogpt.plugin.isolation import start_folder
from pytest_autogpt.plugin.reporting import Reporter
from pytest_autogpt.plugin.worker import Worker, set_properties
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.history.miner import resolve_tip


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.steering = next(
            (each for each in config.pluginmanager.get_plugins() if isinstance(each, BatchPlugin)), None
        )
        self.coordinator: RunCoordinator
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
            self._plan_run()
        except (AutogptError, OSError) as error:
            if self.steering:
                self.steering.refusal = str(error)
            raise pytest.UsageError(printable(str(error))) from None

    def pytest_runtest_logreport(self) -> None:
        while self._told < len(self.coordinator.results):
            result, self._told = self.coordinator.results[self._told], self._told + 1
            try:
                self.config.hook.pytest_autogpt_trial_finished(
                    config=self.config,
                    task=self.coordinator.tasks[result.trial.task],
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
        rpc.serve(self.coordinator, channel)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """xdist calls a crashed worker's item a failure. It is no failure of the agent's."""
        report.when = "setup"
        report.longrepr = f"harness: {report.longrepr}. The next run tries it again."
        report.location = (report.location[0], None, crashitem.partition("::")[2])
        task = crashitem.partition("[")[2][:10]
        set_properties(report, task=task, variant=self.coordinator.plan().arms[0].revision.variant, reason="harness")

    def _plan_run(self) -> None:
        config, option = self.config, self.config.option
        git = open_repository(start_folder(config))
        resolve_tip(git, "HEAD")
        _check_arguments(config.args if config.args_source == config.ArgsSource.ARGS else [], git.path)
        if getattr(option, "dist", None) == "each":
            raise AutogptError(
                "--dist=each would pay for every trial on every worker. Use --autogpt-repeat for repeats."
            )
        project.ensure_config(git.path)
        settings = plan.with_options(load_config(git.path), config)
        bench = settings.bench
        agent = plan.find_agent(config, bench.agent, settings)
        overlay = None if option.autogpt_overlay is None else Path(option.autogpt_overlay).expanduser().absolute()
        harness = read_agent_files(git, option.autogpt_agent_files or "history", option.autogpt_without or [], overlay)
        variant = plan.variant_name(config, agent, bench, harness)
        if not option.collectonly:
            agent.check()
        executor_for(EnvironmentSettings.of(settings)).check()
        self.warnings += check_set_up(agent, settings, harness)

        self.store = store = Store(git.path)
        config.add_cleanup(store.close)
        store.check()
        mined, mining = project.current_tasks(git, store, TestSettings.of(settings))
        tasks, checkouts = plan.choose_tasks(config, mined), plan.other_checkouts(git)
        if not option.collectonly:
            # Evolution holds a lock of its own, and its arms are no one else's.
            if option.autogpt_verify_only or not self.steering:
                self._wait_for_turn(store, "verify" if option.autogpt_verify_only else f"variant-{variant}")
            recover(RecoveryStore(git, store), partial(plan.find_agent, config))
        edited = not set(tasks) <= set(mined)
        recorded = plan.settings_of(config, bench, agent, title_only=mining.options.title_only, tasks_edited=edited)
        run = plan.Plan(
            repository=str(git.path),
            checkouts=checkouts,
            config=settings,
            arms=[plan.choose_arm(store, variant, recorded, harness, fresh=option.autogpt_fresh)],
            tasks=tasks,
            repeat=option.autogpt_repeat or 1,
            keep=option.autogpt_keep,
            verify_only=option.autogpt_verify_only,
            retry_lost=option.autogpt_verify_only and not self.steering,
            modules={file.name: file.read_text("utf-8", "replace") for file in (git.path / FOLDER).glob("*.py")},
            scripts=plan.scripts_of(agent),
        )
        self._open_ledger(git, run)
        if self.steering:
            self.steering.coordinator = self.coordinator
            self.steering.set_up = SetUp(
                agent=agent, config=settings, settings=recorded, tasks=tasks, checkouts=checkouts
            )
        else:
            reporter = Reporter(config, self.coordinator, store, len(mined), self.warnings)
            config.pluginmanager.register(reporter, "autogpt-reporter")
        Worker(config, self.coordinator, self.coordinator.plan(), git.path).install()

    def _open_ledger(self, git: Git, run: plan.Plan) -> None:
        bench, steering = run.config.bench, self.steering
        budget = Budget(DEFAULT_BUDGET if bench.budget is None else bench.budget, asked_for=bench.budget is not None)
        if steering and (batch := steering.batch):
            tasks = {task.id: task for task in run.tasks}
            if gone := set(batch.tasks) - set(tasks):
                raise AutogptError(f"The history has changed, and task {min(gone)} is gone. Run this command again.")
            chosen = [tasks[name] for name in batch.tasks]
            run = replace(run, arms=batch.arms, tasks=chosen, repeat=batch.repeats)
            budget = Budget(batch.budget, asked_for=batch.budget_asked_for)
        budget.expected = usual_cost(run.arms[0].revision, self.store) or 0
        conditions = [
            bench.test_timeout,
            bench.sandbox,
            fingerprint.of_plugins(self.config, [fingerprint.SNAPSHOT_HOOK]),
        ]
        conditions += bench.sandbox_writable if bench.sandbox else ()
        after_trial = steering.after_trial if steering else lambda: None
        self.coordinator = RunCoordinator(git, self.store, run, budget, digest(conditions), after_trial)

    def _wait_for_turn(self, store: Store, name: str) -> None:
        """Two runs of one variant at once would pay for each trial twice. The second replays the first's."""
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
