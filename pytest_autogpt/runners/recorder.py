"""A pytest plugin that writes each test's result to a file, as lines of JSON.

It is copied into the graded run, whose Python and pytest may be as old as 3.7 and 5. So it imports
nothing of ours, and uses only hooks and syntax that those have. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import gc
import json
import os
import posixpath
import sys
from typing import Any

import pytest

OUTPUT_LIMIT = 2000
COLLECTING_THRESHOLD = 100003

# Taken out of the environment, so that a pytest started by a test is not recorded too.
_orders = json.loads(os.environ.pop("AUTOGPT_RECORDER", "{}"))
for _name, _value in _orders.get("restore", {}).items():
    if _value is None:
        os.environ.pop(_name, None)
    else:
        os.environ[_name] = _value


class Recorder:
    """Appends a line of JSON to the results file for each event of the test run."""

    def __init__(self, config: Any, path: str, snapshot: str) -> None:
        self.config = config
        self.snapshot = snapshot
        self.root = os.path.relpath(
            os.path.realpath(str(getattr(config, "rootpath", None) or config.rootdir)), snapshot
        )
        # Bound now: tests replace these with mocks.
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.write_bytes = os.write
        self.dumps = json.dumps
        self.fixture_modules: set[str] = set()

    def write(self, **record: object) -> None:
        self.write_bytes(self.descriptor, (self.dumps(record) + "\n").encode())

    def name(self, nodeid: str) -> str:
        """Return a test's id relative to the snapshot, so that it is the same whichever root folder pytest picks."""
        path, separator, rest = nodeid.partition("::")
        return posixpath.normpath(posixpath.join(self.root, path)) + separator + rest if self.root != "." else nodeid

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        self.fixture_modules.add(getattr(fixturedef.func, "__module__", ""))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        report = (yield).get_result()
        # A test that raised has not passed, whatever another plugin makes of its report.
        report.autogpt_raised = call.excinfo is not None

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.name(report.nodeid)
        if report.failed:
            self.write(event="failed", test=test, output=_short_output(report))
        elif report.skipped and hasattr(report, "context"):
            self.write(event="subtest_skipped", test=test)
        elif report.skipped or hasattr(report, "wasxfail"):
            self.write(event="skipped", test=test, output=_short_output(report))
        elif report.passed and getattr(report, "autogpt_raised", False):
            self.write(event="failed", test=test, output="It raised, but was reported as passed.")
        elif report.passed and report.when != "setup" and not hasattr(report, "context"):
            self.write(event=report.when, test=test)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            event = "broken" if report.failed else "skipped"
            self.write(event=event, test=self.name(report.nodeid), output=_short_output(report))

    def pytest_sessionfinish(self) -> None:
        plugins = self.config.pluginmanager
        # A project that is itself a pytest plugin has plugins and fixtures for its source.
        shipped = {"_pytest", *(_package_of(plugin) for plugin, _ in plugins.list_plugin_distinfo())}
        helpers = [*plugins.get_plugins(), *map(sys.modules.get, self.fixture_modules)]
        files = {self.file_of(helper) for helper in helpers if _package_of(helper) not in shipped}
        modules = [(name, self.file_of(module)) for name, module in list(sys.modules.items()) if "." not in name]
        self.write(
            event="finished",
            plugin_files=sorted(file for file in files if file and not os.path.isabs(file)),
            imported=sorted(name for name, file in modules if os.path.isabs(file)),
        )
        # Every result is written. Sweeping up after a large suite would take seconds more.
        if hasattr(gc, "freeze"):
            gc.freeze()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Any:
        # Collecting makes many objects that stay, and the garbage collector would go through them again and again.
        usual = gc.get_threshold()
        gc.set_threshold(max(usual[0], COLLECTING_THRESHOLD) if usual[0] else 0)
        yield
        if gc.get_threshold()[0] == COLLECTING_THRESHOLD:
            gc.set_threshold(usual[0])

    def file_of(self, module: object) -> str:
        """Return a module's file, as a relative path if it is in the snapshot, or "" if it has none."""
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        return str(file or "").replace(self.snapshot + os.sep, "")


def _package_of(module: object) -> str:
    return str(getattr(module, "__name__", "")).partition(".")[0]


def _short_output(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[-1])
    lines = str(report.longrepr or "").splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "\n".join(errors or lines[-10:])[:OUTPUT_LIMIT]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    # Every test runs, in this process, whatever the project's addopts say.
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    for name in ("stepwise", "stepwise_skip", "stepwise_reset", "usepdb", "looponfail", "distload"):
        setattr(config.option, name, False)
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
    yield


def pytest_configure(config: Any) -> None:
    if _orders:
        config.pluginmanager.register(Recorder(config, _orders["results"], _orders["snapshot"]), "autogpt-recorder")
        _orders.clear()
