"""Collecting and running items, on each xdist worker or, when there are none, on the controller."""

import contextlib
from collections.abc import Generator, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from pytest_autogpt.core.config import FOLDER, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.serialization import making_many_records
from pytest_autogpt.plugin.hooks import PytestHooks
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan, Slot, slots
from pytest_autogpt.run.worker import Worker

NODE_ID = f"{FOLDER}/config.toml"
PROPERTY_PREFIX = "autogpt_"
WORKER = pytest.StashKey[Worker]()


def properties_of(pairs: list[tuple[str, object]]) -> dict[str, Any]:
    return {name.removeprefix(PROPERTY_PREFIX): value for name, value in pairs if name.startswith(PROPERTY_PREFIX)}


def set_properties(node: pytest.Item | pytest.TestReport, **values: object) -> None:
    """Set an item's properties of these names, but for those whose value is None."""
    given = {PROPERTY_PREFIX + name: value for name, value in values.items() if value is not None}
    others = [(name, value) for name, value in node.user_properties if name not in given]
    node.user_properties[:] = [*others, *given.items()]


def slots_of(plan: Plan, node_ids: Iterable[str]) -> dict[str, Slot]:
    """Return the slot of each of these items."""
    by_id = {}
    for slot in slots(plan):
        by_id[slot.id] = slot
        # pytest escapes what is not ASCII in an id.
        by_id[slot.id.encode("unicode_escape").decode()] = slot
    by_node = {}
    for node_id in node_ids:
        slot_id = node_id.rpartition("[")[2].partition("]")[0]
        if slot_id in by_id:
            by_node[node_id] = by_id[slot_id]
    return by_node


class ItemRunner:
    """A plugin that makes an item of each of the plan's slots, in place of the project's tests."""

    def __init__(self, config: pytest.Config, coordinator: RunCoordinator, plan: Plan, root: Path) -> None:
        self._config = config
        self._coordinator = coordinator
        self._plan = plan
        self._anchor = config_path(root)
        self._is_remote = str(root) != plan.root

    def install(self) -> None:
        config = self._config
        # Node ids select, from whichever folder.
        chosen = [f"{self._anchor}::{arg.partition('::')[2]}" for arg in config.args if "config.toml::" in arg]
        config.args = chosen or [str(self._anchor)]
        config.pluginmanager.register(self, "autogpt-items")
        config.pluginmanager.import_plugin("pytest_autogpt.plugin.fixtures")

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        with making_many_records():
            return (yield)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if file_path != self._anchor:
            return None
        module = pytest.Module.from_parent(parent, path=file_path, nodeid=NODE_ID)
        kind = "trial" if self._plan.work == "trial" else "upkeep"
        module.obj = import_module(f"pytest_autogpt.plugin.items.{kind}")
        return module

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        ordered = slots(self._plan)
        metafunc.parametrize("_autogpt_slot", ordered, ids=[slot.id for slot in ordered])

    def pytest_itemcollected(self, item: pytest.Function) -> None:
        slot = item.callspec.params["_autogpt_slot"]
        assert isinstance(slot, Slot)
        set_properties(item, task=slot.task.id, variant=slot.arm.revision.variant)
        if self._config.pluginmanager.hasplugin("timeout"):
            # pytest-timeout's limit is meant for unit tests. The agent and the tests have their own.
            item.add_marker(pytest.mark.timeout(0))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        # By now the conftest is loaded, and other plugins have set their variables.
        worker = Worker(self._coordinator, self._plan, PytestHooks(self._config), is_remote=self._is_remote)
        self._config.stash[WORKER] = worker
        self._config.add_cleanup(worker.close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        except Exception:
            set_properties(item, reason="harness")
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        with contextlib.suppress(AutogptError):
            self._coordinator.release()
            stopped, _ = self._coordinator.budget.stop_reason()
            if stopped:
                item.session.shouldfail = "the run was stopped; the cause is above"
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_runtest_metadata(self, item: pytest.Item) -> dict[str, object]:
        return {"autogpt": properties_of(item.user_properties)}
