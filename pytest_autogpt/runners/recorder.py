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
        root = getattr(config, "rootpath", None) or config.rootdir
        self.root = os.path.relpath(os.path.realpath(str(root)), snapshot)
        # Bound now: tests replace these with mocks.
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.write_bytes = os.write
        self.dumps = json.dumps
        self.fixture_modules: set[str] = set()

    def write(self, **record: object) -> None:
        self.write_bytes(self.descriptor, (self.dumps(record) + "\n").encode())

    def name(self, nodeid: str) -> str:
        """Return a test's id relative to the snapshot, so that it is the same whichever root folder pytest picks."""
        if self.root == ".":
            return nodeid
        path, separator, rest = nodeid.partition("::")
        return posixpath.normpath(posixpath.join(self.root, path)) + separator + rest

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
        if report.failed:
            self.write(event="broken", test=self.name(report.nodeid), output=_short_output(report))
        elif not report.passed:
            self.write(event="skipped", test=self.name(report.nodeid), output=_short_output(report))

    def pytest_sessionfinish(self) -> None:
        self.write(event="finished", plugin_files=self.own_plugin_files(), imported=self.foreign_modules())
        # Every result is written. Sweeping up after a large suite would take seconds more.
        if hasattr(gc, "freeze"):
            gc.freeze()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Any:
        # Collecting makes many objects that stay, and the garbage collector would go through them again and again.
        usual = gc.get_threshold()[0]
        # A threshold of 0 means that it is switched off.
        if usual:
            gc.set_threshold(max(usual, COLLECTING_THRESHOLD))
        yield
        if gc.get_threshold()[0] == COLLECTING_THRESHOLD:
            gc.set_threshold(usual)

    def own_plugin_files(self) -> list[str]:
        """Return the files in the snapshot that pytest has loaded as plugins, or taken fixtures from."""
        plugins = self.config.pluginmanager
        # A project that is itself a pytest plugin has plugins and fixtures for its source.
        shipped = {"_pytest"}
        for plugin, _ in plugins.list_plugin_distinfo():
            shipped.add(_package_of(plugin))
        helpers = [*plugins.get_plugins(), *map(sys.modules.get, self.fixture_modules)]
        files = {self.file_of(helper) for helper in helpers if _package_of(helper) not in shipped}
        return sorted(file for file in files if file and not os.path.isabs(file))

    def foreign_modules(self) -> list[str]:
        """Return the top-level modules that were imported from outside the snapshot."""
        names = []
        for name, module in list(sys.modules.items()):
            if "." not in name and os.path.isabs(self.file_of(module)):
                names.append(name)
        return sorted(names)

    def file_of(self, module: object) -> str:
        """Return a module's file, as a relative path if it is in the snapshot, or "" if it has none."""
        if type(module) is not type(sys):
            return ""
        file = vars(module).get("__file__")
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
        config.option.numprocesses = 0
        config.option.dist = "no"
        config.option.tx = []
    yield


def pytest_configure(config: Any) -> None:
    if _orders:
        recorder = Recorder(config, _orders["results"], _orders["snapshot"])
        config.pluginmanager.register(recorder, "autogpt-recorder")
        _orders.clear()
