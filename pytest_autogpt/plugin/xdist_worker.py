"""Starting an xdist worker, which may be on another machine."""

import os
import shlex
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_autogpt.core.config import Bench, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.plugin.collection import ItemRunner
from pytest_autogpt.plugin.hooks import PytestHooks
from pytest_autogpt.plugin.hosts import LAST_FAILED
from pytest_autogpt.plugin.isolation import find_checkout
from pytest_autogpt.plugin.rpc import CHANNEL, Connection
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Arm, Plan
from pytest_autogpt.run.recovery import recover
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.store.identity import agent_set_up


def start_worker(config: pytest.Config) -> None:
    connection = Connection(config.workerinput[CHANNEL])  # type: ignore[attr-defined]
    coordinator = connection.coordinator()
    plan = connection.plan()
    root = find_checkout(config)
    if root is None or str(root) != plan.root:
        root = _make_home(config, plan)
        plan = _with_scripts_here(plan, root)
        config.pluginmanager.register(RemoteWorker(config, coordinator, plan), "autogpt-remote-worker")
    ItemRunner(config, coordinator, plan, root).install()
    config.pluginmanager.register(connection, "autogpt-connection")


class RemoteWorker:
    """A plugin for a worker outside the repository, whose machine the controller knows nothing of."""

    def __init__(self, config: pytest.Config, coordinator: RunCoordinator, plan: Plan) -> None:
        self._config = config
        self._coordinator = coordinator
        self._plan = plan
        self._hooks = PytestHooks(config)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Apply --lf and --ff by the controller's cache."""
        failed = set(self._config.workerinput[LAST_FAILED])  # type: ignore[attr-defined]
        if getattr(self._config.option, "lf", False):
            items[:] = [item for item in items if item.nodeid in failed] or items
        elif getattr(self._config.option, "failedfirst", False):
            items.sort(key=lambda item: item.nodeid not in failed)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        """Check this machine. No item is handed out until every worker has collected."""
        try:
            recover(self._coordinator.recovery, self._hooks.find_agent)
            runtime = open_runtime(self._plan.repository, self._plan.config)
            runtime.check()
            runtime.receive(self._coordinator.runtime.send)
            for arm in self._plan.arms:
                self._check_set_up(arm)
        except (AutogptError, OSError) as error:
            self._coordinator.budget.stop(f"The worker on {socket.gethostname()} cannot take part. {error}")

    def _check_set_up(self, arm: Arm) -> None:
        agent = self._hooks.find_agent(arm.bench.agent, self._plan.config_of(arm))
        agent.check()
        here = agent_set_up(arm.bench, agent, self._hooks.plugins(), title_only=False)
        if here["agent"] != arm.revision.setup["agent"]:
            raise AutogptError(
                "Its agent differs from the controller's. Only .autogpt/*.py and the script that the command names "
                "are sent to it, so install the same version of the rest there."
            )
        if here["hooks"] != arm.revision.setup["hooks"]:
            raise AutogptError("Its hooks differ from the controller's. Only .autogpt/*.py is sent to it.")


def _make_home(config: pytest.Config, plan: Plan) -> Path:
    """Make a folder with the file that items hang from, and the user's conftest beside it."""
    workspace = Workspace.create()
    config.add_cleanup(workspace.remove)
    anchor = config_path(workspace.code)
    anchor.parent.mkdir()
    anchor.touch()
    for name, text in plan.modules.items():
        anchor.with_name(name).write_text(text, "utf-8")
    # xdist puts a copy of the controller's pytest there, which is not for the graded tests.
    os.environ["PYTHONPATH"] = os.environ.get("PYTHONPATH", "").removeprefix(os.getcwd() + os.pathsep)
    return workspace.code


def _with_scripts_here(plan: Plan, home: Path) -> Plan:
    """Use an agent's script at the controller's path if it is there too, and otherwise the copy that was sent."""
    places: dict[str, str] = {}
    for word, (name, code) in plan.scripts.items():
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

    return replace(plan, arms=[replace(arm, bench=moved(arm.bench)) for arm in plan.arms])
