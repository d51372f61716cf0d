"""Running the test command so that it reports each test through a channel of its own."""

import json
import re
import shlex
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path

from pytest_autogpt.runners.base import Detail, TestRunner
from pytest_autogpt.runners.exit_code import WHOLE_COMMAND
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.logs import LOG_LIMIT, capped, without_colour
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.runtime.snapshots import PreparedWorkspace

# Runners keep what a test prints in a file of their own, which our cap on logs does not reach.
_FILE_LIMIT = "ulimit -S -f 1000000 2>/dev/null"
LARGEST_REPORT = 200_000_000


def run_tests(
    test_cmd: str,
    prepared: PreparedWorkspace,
    files: Sequence[str],
    timeout: float,
    detail: Detail = "failures",
    *,
    skips_types: bool = False,
    leave_out: Collection[str] = (),
) -> Results:
    """Run `files`, or with none the whole suite."""
    runner, report = runner_for(test_cmd), prepared.workspace.root / "results" / "report"
    shutil.rmtree(report.parent, ignore_errors=True)
    report.parent.mkdir()
    if leave_out:
        report.with_suffix(".left-out").write_text(json.dumps(list(leave_out)))
    command = shell_command(test_cmd, files, report, skips_types=skips_types)
    variables = runner.prepare(prepared.snapshot, prepared.tree, report)
    variables |= runner.adapt(detail, prepared.snapshot, report, variables)
    process = replace(
        prepared.process(["/bin/sh", "-c", f"{_FILE_LIMIT}\n{command}"], logs="results", timeout=timeout),
        env={"PYTHONHASHSEED": "0", **prepared.snapshot.env, **variables},
        limit=LARGEST_REPORT if runner.reports_on_stdout else LOG_LIMIT,
    )
    done = prepared.executor.run(process)
    results = _read(runner, done, prepared, report)
    results.passed -= {*results.failed, *results.skipped}
    results.timed_out, results.duration_s = done.timed_out, done.duration_s
    results.log = f"$ {command}\n" + without_colour(capped(done.stdout).decode(errors="replace"))
    return results


def shell_command(test_cmd: str, files: Sequence[str], report: Path, *, skips_types: bool = False) -> str:
    """Fill in `test_cmd` for `files`. A runner that reports through a file writes to `report`, whose folder exists."""
    runner = runner_for(test_cmd)
    options = runner.options(files, report) + (runner.options_without_types(report) if skips_types else [])
    runner.write_helpers(report)
    test_cmd = runner.command(test_cmd)
    command = f"{test_cmd} {{tests}}" if options and "{tests}" not in test_cmd else test_cmd
    values = {
        "{tests}": shlex.join([*options, *runner.paths(files)]),
        "{junit}": shlex.quote(str(runner.junit_file(report))),
    }
    return re.sub(r"\{tests\}|\{junit\}", lambda found: values[found[0]], command)


def _read(runner: TestRunner, done: Finished, prepared: PreparedWorkspace, report: Path) -> Results:
    files = runner.report_files(prepared.snapshot, report)
    if sum(file.stat().st_size for file in files) > LARGEST_REPORT:
        problem = f"Error: the test report is over the limit of {LARGEST_REPORT // 10**6} MB"
        return Results(broken={runner.name: problem})
    if runner.needs_tests_argument and done.ok and not files:
        return Results(passed={WHOLE_COMMAND})
    text = done.output if runner.reports_on_stdout else "\n".join(f.read_text("utf-8-sig", "replace") for f in files)
    # The snapshot's path is new in every run, and test ids may hold it.
    escaped, workspace = escape if runner.reports_in_xml else str, prepared.workspace
    for path, name in {str(workspace.code): "<snapshot>", f"/{workspace.root.name}/": "/<workspace>/"}.items():
        text = text.replace(escaped(path), escaped(name))
    try:
        return runner.results(done, text)
    except (KeyError, TypeError, ValueError) as error:
        return Results(broken={runner.name: f"Error: the report of {runner.name} cannot be read: {error}"})
