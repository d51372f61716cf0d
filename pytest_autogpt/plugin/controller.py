"""The process that the user started: it mines, plans the run, serves the workers and alone writes results."""

import os
import re
import secrets
import sys
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock, Timeout

from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.core.config import FOLDER, config_path, load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.text import printable
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.plugin import planning, rpc
from pytest_autogpt.plugin.batch import BatchPlugin
from pytest_autogpt.plugin.hosts import Hosts, use_workers_well
from pytest_autogpt.plugin.isolation import start_folder
from pytest_autogpt.plugin.question import Question
from pytest_autogpt.plugin.reporting import Reporter
from pytest_autogpt.plugin.worker import WorkerPlugin, prepare_snapshot, set_properties, slots_of
from pytest_autogpt.run import project
from pytest_autogpt.run.arms import HALVES, arm_of, audit_arms, parts_to_audit
from pytest_autogpt.run.coordinator import RunCoordinator, budget_for, open_run
from pytest_autogpt.run.first_config import ensure_config
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.run.regrading import rivals_of
from pytest_autogpt.run.twins import refuse_twins, seen_on
from pytest_autogpt.run.variants import ResolvedVariant, resolve
from pytest_autogpt.runtime.registry import executor_for
from pytest_autogpt.store import Store, fingerprint
from pytest_autogpt.store.aliases import task_aliases, task_edits
from pytest_autogpt.store.revisions import Arm, SetUpKeys
from pytest_autogpt.tasks.history.files import other_checkouts
from pytest_autogpt.tasks.history.miner import resolve_tip


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.batch = next((each for each in config.pluginmanager.get_plugins() if isinstance(each, BatchPlugin)), None)
        self.question = next((p for p in config.pluginmanager.get_plugins() if isinstance(p, Question)), None)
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
            if self.question:
                self.question.refusal = error
                raise pytest.UsageError() from None
            raise pytest.UsageError(printable(str(error))) from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self.coordinator.progress.note_item_done()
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
        for slot in slots_of(self.plan, [crashitem]).values():
            set_properties(report, task=slot.task.id, variant=slot.arm.revision.variant, reason="harness")

    def _start_run(self) -> None:
        git = self._open_repository()
        plan, mined = self._plan_run(git)
        aliases, budget = task_aliases(git, self.store), budget_for(plan, self.store)
        if self.batch:
            plan, budget = self.batch.take_over(git, self.store, plan, budget, aliases)
        self.coordinator, self.plan = open_run(git, self.store, plan, budget, aliases)
        if self.question:
            self.question.plan = self.plan
        if self.batch:
            self.batch.watch(self.coordinator)
        else:
            reporter = Reporter(
                self.config, self.coordinator, self.plan, self.store, mined, self.warnings, self.question
            )
            self.config.pluginmanager.register(reporter, "autogpt-reporter")
        WorkerPlugin(self.config, self.coordinator, self.plan, git.path).install()
        if self.plan.mode in ("verify", "calibrate") or not self.batch:
            self._report_progress()

    def _report_progress(self) -> None:
        """Say what takes so long, on the real error stream: pytest holds back all that is printed during an item."""
        ended, stream = threading.Event(), os.fdopen(os.dup(2), "w", errors="replace", buffering=1)
        # pytest leaves its line of dots open.
        start = "" if self.batch else "\n"
        thread = threading.Thread(
            target=self.coordinator.progress.report_until,
            args=(ended, lambda line: print(f"{start}autogpt: {printable(line)}", file=stream)),
            daemon=True,
        )
        thread.start()
        for step in (stream.close, thread.join, ended.set):
            self.config.add_cleanup(step)

    def _open_repository(self) -> Git:
        config = self.config
        git = open_repository(start_folder(config))
        resolve_tip(git, "HEAD")
        _check_arguments(config.args if config.args_source == config.ArgsSource.ARGS else [], git.path)
        if getattr(config.option, "dist", None) == "each":
            raise AutogptError(
                "--dist=each would pay for every trial on every worker. Use --autogpt-repeat for repeats."
            )
        if config.pluginmanager.has_plugin("dsession") and re.search("[\udc80-\udcff]", str(git.path)):
            raise AutogptError(
                f"This locale cannot spell {git.path}, so xdist cannot send it to its workers. "
                "Set PYTHONUTF8=1, or use a UTF-8 locale."
            )
        ensure_config(git.path)
        return git

    def _plan_run(self, git: Git) -> tuple[Plan, int]:
        """Return the plan that the options ask for, and how many tasks there are in all."""
        config, option, verify_only = self.config, self.config.option, self.config.option.autogpt_verify_only
        variants = self._resolve_variants(git)
        settings, names = variants[0].config, [each.name for each in variants]
        planning.hook_checks(config, settings)
        is_paid = any(each.config.bench.agent not in DRY_RUNS for each in variants) and not option.collectonly
        may_pay = self.batch.asks_judges if self.batch else is_paid
        judges = planning.set_up_judges(config, settings, git) if may_pay else {}
        if self.question and self.question.is_audit:
            self.question.parts, names = parts_to_audit(git, variants[0]), list(HALVES)

        self.store = store = Store(git.path)
        config.add_cleanup(store.close)
        store.check()
        remine = self.batch.remine if self.batch else None
        mined, mining = project.current_tasks(git, store, settings, remine, partial(prepare_snapshot, config))
        edits = task_edits(git, store)
        mined = edits.applied_to(mined)
        edited = planning.edit_tasks(config, mined)
        tasks = planning.limit_tasks(config, edited, for_each_source=bool(self.batch and self.batch.limits_each_source))
        self.warnings += [*edits.warnings, *planning.unused_sources(edited, tasks)]
        refuse_twins(git, tasks, variants)
        if not option.collectonly:
            # Evolution holds a lock of its own, and its arms are no one else's.
            for name in ["verify"] if verify_only else [] if self.batch else [f"variant-{n}" for n in sorted(names)]:
                self._wait_for_turn(store, name)
            recover(RecoveryStore(git, store), partial(planning.find_agent, config))
        keys_of = partial(
            planning.set_up_keys,
            config,
            title_only=mining.options.title_only,
            tasks_edited=not set(tasks) <= set(mined),
        )
        keys = [keys_of(each.config.bench, each.agent) for each in variants]
        is_alone = verify_only or self.batch or names == list(HALVES)
        plan = Plan(
            repository=str(git.path),
            checkouts=other_checkouts(git),
            config=settings,
            arms=self._arms(git, variants, keys, tasks[0]),
            tasks=tasks,
            mode="verify" if verify_only else "run",
            repeat=option.autogpt_repeat or 1,
            keep=option.autogpt_keep,
            graded_alike=() if is_alone else rivals_of(store, *names, sandbox=settings.bench.sandbox),
            retry_lost=verify_only and not self.batch,
            snapshot_hooks=fingerprint.of_plugins(config.pluginmanager.get_plugins(), [fingerprint.SNAPSHOT_HOOK]),
            judges=judges,
            modules={file.name: file.read_text("utf-8", "replace") for file in (git.path / FOLDER).glob("*.py")},
            scripts={word: found for each in variants for word, found in planning.scripts_of(each.agent).items()},
        )
        if self.batch:
            agent = variants[0].agent
            self.batch.set_up = SetUp(agent=agent, config=settings, keys=keys[0], tasks=tasks, checkouts=plan.checkouts)
        return plan, len(mined)

    def _resolve_variants(self, git: Git) -> list[ResolvedVariant]:
        """Return the variants of the run, each checked as far as that costs nothing."""
        config = self.config
        warnings = planning.check_repeated_options(config)
        settings = planning.with_options(load_config(git.path), config)
        requests = self.question.requests if self.question else planning.requests_of(config, settings, git.path)
        find_agent = partial(planning.find_agent, config)
        variants = resolve(requests, planning.variant_options(config), settings, git, find_agent)
        for agent in {} if config.option.collectonly else {v.config.bench.agent: v.agent for v in variants}.values():
            agent.check()
        executor_for(EnvironmentSettings.of(settings)).check()
        warnings += planning.misleading_options(planning.variant_options(config), variants)
        warnings += (line for each in variants for line in check_set_up(each.agent, each.config, each.files, git.path))
        self.warnings += dict.fromkeys(warnings)
        return variants

    def _arms(
        self, git: Git, variants: Sequence[ResolvedVariant], keys: Sequence[SetUpKeys], newest: Task
    ) -> list[Arm]:
        stored, salt = self.store.revisions(), secrets.token_hex(8) if self.config.option.autogpt_fresh else None
        if self.question and self.question.is_audit:
            return audit_arms(variants[0], self.question.parts, keys[0], stored, salt)
        seen = seen_on(git, newest, variants)
        return [arm_of(each, key, stored, salt, files) for each, key, files in zip(variants, keys, seen, strict=True)]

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
