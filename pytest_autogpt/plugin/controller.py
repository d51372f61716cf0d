"""The process that the user started: it mines, plans the run, serves the workers and alone writes results."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock, Timeout

from pytest_autogpt import process, project
from pytest_autogpt.config import config_path, load_config
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.git import open_repository
from pytest_autogpt.mining import resolve_tip
from pytest_autogpt.model import digest
from pytest_autogpt.plugin import fingerprint, plan, remote
from pytest_autogpt.plugin.isolation import start_folder
from pytest_autogpt.plugin.ledger import Ledger
from pytest_autogpt.plugin.reporting import Reporter
from pytest_autogpt.plugin.worker import Worker, set_properties
from pytest_autogpt.reports.text import printable
from pytest_autogpt.snapshot import read_harness
from pytest_autogpt.store import Store
from pytest_autogpt.trial import recover


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.ledger: Ledger

    # Before xdist starts its workers.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        with _as_usage_error():
            self._plan_run()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[remote.CHANNEL] = channel = node.gateway.newchannel()
        remote.serve(self.ledger, channel)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """xdist calls a crashed worker's item a failure. It is no failure of the agent's."""
        report.when = "setup"
        report.longrepr = f"harness: {report.longrepr}. The next run resumes this trial."
        task = crashitem.partition("[")[2][:10]
        set_properties(report, task=task, variant=self.ledger.revision.variant, reason="harness")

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
        agent = plan.find_agent(config, bench.agent)
        overlay = None if option.autogpt_overlay is None else Path(option.autogpt_overlay).expanduser().absolute()
        harness = read_harness(git, option.autogpt_agent_files or "history", option.autogpt_without or [], overlay)
        variant = plan.variant_name(config, agent, bench, harness)
        if not option.collectonly:
            agent.check()
        if bench.sandbox:
            process.check_sandbox()

        store = Store(git.path)
        config.add_cleanup(store.close)
        store.check()
        tasks, mining = project.current_tasks(git, store, bench, progress=_show_mining)
        conftest = config_path(git.path).with_name("conftest.py")
        run = plan.Plan(
            repository=str(git.path),
            checkouts=plan.other_checkouts(git),
            config=settings,
            variant=variant,
            harness=harness,
            tasks=plan.choose_tasks(config, tasks),
            repeat=option.autogpt_repeat or 1,
            keep=option.autogpt_keep,
            verify_only=option.autogpt_verify_only,
            conftest=conftest.read_text("utf-8", "replace") if conftest.exists() else "",
        )
        warnings = list(plan.check_set_up(agent, run))
        if not option.collectonly:
            self._wait_for_turn(store, "verify" if run.verify_only else f"variant-{variant}")
            recover(git, store, partial(plan.find_agent, config))
        revision = plan.choose_revision(config, store, run, agent, mining.options.title_only)
        conditions = [bench.test_timeout, bench.sandbox, fingerprint.of_plugins(config, [fingerprint.SNAPSHOT_HOOK])]
        conditions += bench.sandbox_writable if bench.sandbox else ()
        self.ledger = Ledger(git, store, run, revision, digest(conditions))
        config.pluginmanager.register(Reporter(config, self.ledger, store, len(tasks), warnings), "autogpt-reporter")
        Worker(config, self.ledger, git.path).install()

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


def _show_mining(commits: int) -> None:
    if sys.stderr.isatty():
        print(f"autogpt: mining, {commits:,} commits read", end="\r", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (AutogptError, OSError) as error:
        raise pytest.UsageError(printable(str(error))) from None
