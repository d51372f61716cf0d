"""Starting an xdist worker, which may be on another machine."""

import os
import socket
import tempfile
from functools import partial
from pathlib import Path
from typing import cast

import pytest

from pytest_autogpt import process
from pytest_autogpt.config import config_path
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.plugin.isolation import find_checkout
from pytest_autogpt.plugin.ledger import Ledger
from pytest_autogpt.plugin.plan import Plan, find_agent, settings_of
from pytest_autogpt.plugin.remote import CHANNEL, RemoteLedger
from pytest_autogpt.plugin.worker import Worker
from pytest_autogpt.trial import recover


class Visitor:
    """For a worker outside the repository, whose machine the controller knows nothing of."""

    def __init__(self, config: pytest.Config, ledger: Ledger, plan: Plan) -> None:
        self.config, self.ledger, self.plan = config, ledger, plan

    def make_home(self) -> Path:
        """Items need a file to hang from, and the user's conftest beside it."""
        folder = tempfile.TemporaryDirectory(prefix="autogpt-worker-")
        self.config.add_cleanup(folder.cleanup)
        root = Path(folder.name)
        config_path(root).parent.mkdir()
        config_path(root).touch()
        config_path(root).with_name("conftest.py").write_text(self.plan.conftest, "utf-8")
        # xdist puts a copy of the controller's pytest there, which is not for the graded tests.
        os.environ["PYTHONPATH"] = os.environ.get("PYTHONPATH", "").removeprefix(os.getcwd() + os.pathsep)
        return root

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        """No item is handed out until every worker has collected."""
        try:
            recover(self.ledger, partial(find_agent, self.config))
            self._check_set_up()
        except (AutogptError, OSError) as error:
            self.ledger.stop(f"The worker on {socket.gethostname()} cannot take part. {error}")

    def _check_set_up(self) -> None:
        bench, wanted = self.plan.config.bench, self.plan.arms[0].revision.setup
        agent = find_agent(self.config, bench.agent, self.plan.config)
        agent.check()
        if bench.sandbox:
            process.check_sandbox()
        here = settings_of(self.config, bench, agent, title_only=False, tasks_edited=False)
        if here["agent"] != wanted["agent"]:
            raise AutogptError("Its agent differs from the controller's. Put the same script at the same path there.")
        if here.get("hooks") != wanted.get("hooks"):
            raise AutogptError("Its hooks differ from the controller's. Only .autogpt/conftest.py is sent to it.")


def start_worker(config: pytest.Config) -> None:
    remote = RemoteLedger(config.workerinput[CHANNEL])  # type: ignore[attr-defined]
    ledger = cast(Ledger, remote)
    plan, root = ledger.plan(), find_checkout(config)
    if not root or str(root) != plan.repository:
        visitor = Visitor(config, ledger, plan)
        root = visitor.make_home()
        config.pluginmanager.register(visitor, "autogpt-visitor")
    Worker(config, ledger, plan, root).install()
    config.pluginmanager.register(remote, "autogpt-remote-ledger")
