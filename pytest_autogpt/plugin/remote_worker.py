"""Starting an xdist worker, which may be on another machine."""

import os
import shlex
import socket
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from pytest_autogpt.core.config import config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.engine.coordinator import RunCoordinator
from pytest_autogpt.engine.plan import Plan
from pytest_autogpt.engine.recovery import recover
from pytest_autogpt.execution.executors import executor_for
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.plugin.hosts import LAST_FAILED
from pytest_autogpt.plugin.isolation import find_checkout
from pytest_autogpt.plugin.planning import find_agent, set_up_keys
from pytest_autogpt.plugin.rpc import CHANNEL, Connection
from pytest_autogpt.plugin.worker import WorkerPlugin


class RemoteWorker:
    """A plugin for a worker outside the repository, whose machine the controller knows nothing of."""

    def __init__(self, config: pytest.Config, coordinator: RunCoordinator, plan: Plan) -> None:
        self.config, self.coordinator, self.plan = config, coordinator, plan

    def make_home(self) -> Path:
        """Make a folder with the file that items hang from, and the user's conftest beside it."""
        workspace = Workspace.create()
        self.config.add_cleanup(workspace.remove)
        root = workspace.code
        config_path(root).parent.mkdir()
        config_path(root).touch()
        for name, text in self.plan.modules.items():
            config_path(root).with_name(name).write_text(text, "utf-8")
        self._find_script(root)
        # xdist puts a copy of the controller's pytest there, which is not for the graded tests.
        os.environ["PYTHONPATH"] = os.environ.get("PYTHONPATH", "").removeprefix(os.getcwd() + os.pathsep)
        return root

    def _find_script(self, home: Path) -> None:
        """Use the agent's script at the controller's path if it is there too, and otherwise the copy that was sent."""
        bench = self.plan.config.bench
        for word, (name, code) in self.plan.scripts.items() if "{prompt" in bench.agent else ():
            path = Path(name)
            if not (os.path.isfile(path) and path.read_bytes() == code):
                path = home / path.name
                path.write_bytes(code)
                path.chmod(0o755)
            command = shlex.join(str(path) if each == word else each for each in shlex.split(bench.agent))
            self.plan = replace(self.plan, config=replace(self.plan.config, bench=replace(bench, agent=command)))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Apply --lf and --ff by the controller's cache."""
        failed = set(self.config.workerinput[LAST_FAILED])  # type: ignore[attr-defined]
        if getattr(self.config.option, "lf", False):
            items[:] = [item for item in items if item.nodeid in failed] or items
        elif getattr(self.config.option, "failedfirst", False):
            items.sort(key=lambda item: item.nodeid not in failed)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        """Check this machine. No item is handed out until every worker has collected."""
        try:
            recover(self.coordinator.recovery, partial(find_agent, self.config))
            self._check_set_up()
        except (AutogptError, OSError) as error:
            self.coordinator.budget.stop(f"The worker on {socket.gethostname()} cannot take part. {error}")

    def _check_set_up(self) -> None:
        bench, wanted = self.plan.config.bench, self.plan.arms[0].revision.setup
        agent = find_agent(self.config, bench.agent, self.plan.config)
        agent.check()
        executor_for(EnvironmentSettings.of(self.plan.config)).check()
        here = set_up_keys(self.config, bench, agent).current
        if here.get("agent") != wanted.get("agent"):
            raise AutogptError(
                "Its agent differs from the controller's. Only .autogpt/*.py and the script that the command names "
                "are sent to it, so install the same version of the rest there."
            )
        if here.get("hooks") != wanted.get("hooks"):
            raise AutogptError("Its hooks differ from the controller's. Only .autogpt/*.py is sent to it.")


def start_worker(config: pytest.Config) -> None:
    connection = Connection(config.workerinput[CHANNEL])  # type: ignore[attr-defined]
    coordinator, plan, root = connection.coordinator(), connection.plan(), find_checkout(config)
    if not root or str(root) != plan.repository:
        remote = RemoteWorker(config, coordinator, plan)
        root, plan = remote.make_home(), remote.plan
        config.pluginmanager.register(remote, "autogpt-remote-worker")
    WorkerPlugin(config, coordinator, plan, root).install()
    config.pluginmanager.register(connection, "autogpt-connection")
