"""Starting an xdist worker, which may be on another machine."""

import os
import shlex
import socket
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from pytest_autogpt.core.config import Bench, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.plugin.hosts import LAST_FAILED
from pytest_autogpt.plugin.isolation import find_checkout
from pytest_autogpt.plugin.planning import find_agent, set_up_keys
from pytest_autogpt.plugin.rpc import CHANNEL, Connection
from pytest_autogpt.plugin.worker import WorkerPlugin
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.recovery import recover
from pytest_autogpt.runtime.registry import executor_for
from pytest_autogpt.store.revisions import Arm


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
        self._find_scripts(root)
        # xdist puts a copy of the controller's pytest there, which is not for the graded tests.
        os.environ["PYTHONPATH"] = os.environ.get("PYTHONPATH", "").removeprefix(os.getcwd() + os.pathsep)
        return root

    def _find_scripts(self, home: Path) -> None:
        """Use an agent's script at the controller's path if it is there too, and otherwise the copy that was sent."""
        places: dict[str, str] = {}
        for word, (name, code) in self.plan.scripts.items():
            path = Path(name)
            if not (os.path.isfile(path) and path.read_bytes() == code):
                path = home / str(len(places)) / path.name
                write_whole(path, code)
                path.chmod(0o755)
            places[word] = str(path)

        def moved(bench: Bench) -> Bench:
            if "{prompt" not in bench.agent:
                return bench
            return replace(bench, agent=shlex.join(places.get(word, word) for word in shlex.split(bench.agent)))

        arms = [replace(arm, bench=moved(self.plan.config_of(arm).bench)) for arm in self.plan.arms]
        self.plan = replace(self.plan, arms=arms)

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
            for arm in self.plan.arms:
                self._check_set_up(arm)
        except (AutogptError, OSError) as error:
            self.coordinator.budget.stop(f"The worker on {socket.gethostname()} cannot take part. {error}")

    def _check_set_up(self, arm: Arm) -> None:
        bench, wanted = self.plan.config_of(arm).bench, arm.revision.setup
        agent = find_agent(self.config, bench.agent, self.plan.config_of(arm))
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
