"""Running the test command so that it reports each test through a channel of its own."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.execution.logs import LOG_LIMIT, capped, without_colour
from pytest_autogpt.execution.prepare import PreparedWorkspace
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runners.results import Results

# Runners keep what a test prints in a file of their own, which our cap on logs does not reach.
_FILE_LIMIT = "ulimit -S -f 1000000 2>/dev/null"
_STREAM_LIMIT = 200_000_000


def run_tests(
    test_cmd: str, prepared: PreparedWorkspace, files: Sequence[str], timeout: float, detail: Detail = "failures"
) -> Results:
    """Run `files`, or with none the whole suite."""
    runner, report = runner_for(test_cmd), prepared.workspace.root / "results" / "report"
    shutil.rmtree(report.parent, ignore_errors=True)
    report.parent.mkdir()
    command = shell_command(test_cmd, files, report)
    variables = runner.prepare(prepared.snapshot, prepared.tree, report)
    variables |= runner.adapt(detail, prepared.snapshot, report, variables)
    process = replace(
        prepared.process(["/bin/sh", "-c", f"{_FILE_LIMIT}\n{command}"], logs="results", timeout=timeout),
        env={"PYTHONHASHSEED": "0", **prepared.snapshot.env, **variables},
        limit=_STREAM_LIMIT if runner.reports_on_stdout else LOG_LIMIT,
    )
    done = prepared.executor.run(process)
    text = done.output if runner.reports_on_stdout else report.read_text(errors="replace") if report.is_file() else ""
    try:
        results = runner.results(done, _without_paths(text, prepared.workspace))
    except (KeyError, TypeError, ValueError):
        problem = f"Error: this version of {runner.name} writes a report that cannot be read"
        results = Results(broken={runner.name: problem})
    results.passed -= {*results.failed, *results.skipped}
    results.timed_out, results.duration_s = done.timed_out, done.duration_s
    results.log = f"$ {command}\n" + without_colour(capped(done.stdout).decode(errors="replace"))
    return results


def shell_command(test_cmd: str, files: Sequence[str], report: Path) -> str:
    """Fill in `test_cmd` for `files`. A runner that reports through a file writes to `report`."""
    runner = runner_for(test_cmd)
    options = runner.options(files, report)
    command = f"{test_cmd} {{tests}}" if options and "{tests}" not in test_cmd else test_cmd
    values = {
        "{tests}": shlex.join([*options, *runner.paths(files)]),
        "{junit}": shlex.quote(str(runner.junit_file(report))),
    }
    return re.sub(r"\{tests\}|\{junit\}", lambda found: values[found[0]], command)


def _without_paths(text: str, workspace: Workspace) -> str:
    """Take out the snapshot's path, which is new in every run and which test ids may hold."""
    return text.replace(str(workspace.code), "<snapshot>").replace(f"/{workspace.root.name}/", "/<workspace>/")
