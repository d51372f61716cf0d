"""Running the test command so that it reports each test through a channel of its own."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path

from pytest_autogpt.core.files import is_real_file
from pytest_autogpt.core.trees import text_of
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runners.base import Detail, TestRunner
from pytest_autogpt.runners.exit_code import WHOLE_COMMAND
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.logs import LOG_LIMIT, capped, without_colour
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.refusals import explain
from pytest_autogpt.runtime.secrets import Secrets
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.runtime.supervised import written_in_time

# Runners keep what a test prints in a file of their own, which our cap on logs does not reach.
_FILE_LIMIT = "ulimit -S -f 1000000 2>/dev/null"
_LOGS = "tests"
_EXPLAINING = 200_000
"""How much of the end of a log is searched for what the seal refused."""
LARGEST_REPORT = 200_000_000


def run_tests(
    test_cmd: str,
    prepared: PreparedWorkspace,
    files: Sequence[str],
    timeout: float,
    detail: Detail = "failures",
    *,
    skips_types: bool = False,
) -> Results:
    """Run `files`, or with none the whole suite."""
    runner = runner_for(test_cmd)
    report = prepared.workspace.root / "results" / "report"
    report.parent.mkdir()
    command = shell_command(test_cmd, files, report, skips_types=skips_types)
    variables = runner.prepare(prepared.snapshot, prepared.tree, report)
    variables |= runner.adapt(detail, prepared.snapshot, report, variables)
    process = prepared.process("tests", ["/bin/sh", "-c", f"{_FILE_LIMIT}\n{command}"], logs=_LOGS, timeout=timeout)
    process = replace(
        process,
        env={"PYTHONHASHSEED": "0", **prepared.snapshot.env, **variables},
        limit=LARGEST_REPORT if runner.reports_on_stdout else LOG_LIMIT,
        reports=report.parent,
        access=replace(process.access, downloads=runner.downloads).plus(writable=[report.parent]),
    )
    done = prepared.runtime.run(process)
    # Only its own, so that a test has the same id whatever has run before.
    secrets = Secrets.among(prepared.runtime.variables_of(process))
    results = _read(runner, done, prepared, report, secrets)
    results.passed -= {*results.failed, *results.skipped}
    results.timed_out = done.timed_out
    results.duration_s = done.duration_s
    results.log = f"$ {command}\n" + without_colour(secrets.mask(capped(done.stdout)).decode(errors="replace"))
    results.seal = done.seal
    results.may_collide = done.may_collide
    results.setup_hosts = tuple(sorted(prepared.setup_hosts))
    results.refusal = _refusal(results, process, done, prepared, files)
    return results


def _refusal(
    results: Results, process: Process, done: Finished, prepared: PreparedWorkspace, files: Sequence[str]
) -> str:
    """Return what the seal refused the tests that did not pass."""
    texts = [*results.failed.values(), *results.broken.values(), *results.skipped.values()]
    if results.failed or results.broken or not results.ran:
        texts += [results.log[-_EXPLAINING:], *(text_of(prepared.tree, path) for path in files)]
    if not texts:
        return ""
    return explain(prepared.runtime.refusals(process, done, "\n".join(texts)))


def shell_command(test_cmd: str, files: Sequence[str], report: Path, *, skips_types: bool = False) -> str:
    """Fill in `test_cmd` for `files`. A runner that reports through a file writes to `report`, whose folder exists."""
    runner = runner_for(test_cmd)
    options = runner.options(files, report)
    if skips_types:
        options = [*options, *runner.options_without_types(report)]
    runner.write_helpers(report)
    command = runner.command(test_cmd)
    if options and "{tests}" not in command:
        command += " {tests}"
    values = {
        "{tests}": shlex.join([*options, *runner.paths(files)]),
        "{junit}": shlex.quote(str(runner.junit_file(report))),
    }
    return re.sub(r"\{tests\}|\{junit\}", lambda placeholder: values[placeholder[0]], command)


def _read(runner: TestRunner, done: Finished, prepared: PreparedWorkspace, report: Path, secrets: Secrets) -> Results:
    files = list(filter(is_real_file, runner.report_files(prepared.snapshot, report)))
    if sum(file.stat().st_size for file in files) > LARGEST_REPORT:
        problem = f"Error: the test report is over the limit of {LARGEST_REPORT // 10**6} MB"
        return Results(broken={runner.name: problem})
    if runner.needs_tests_argument and done.ok and not files:
        return Results(passed={WHOLE_COMMAND})
    logs = prepared.workspace.root / _LOGS
    if runner.reports_on_stdout:
        files = [logs / "stdout"]
    if done.timed_out:
        # A test may catch the interrupt, and then pass or fail because of it. It has done neither.
        parts = [written_in_time(file, logs) for file in files]
    else:
        parts = [file.read_bytes() for file in files]
    text = "\n".join(secrets.mask(part).decode("utf-8-sig", "replace") for part in parts)
    try:
        return runner.results(done, _without_paths(text, prepared.workspace, is_xml=runner.reports_in_xml))
    except (KeyError, TypeError, ValueError) as error:
        return Results(broken={runner.name: f"Error: the report of {runner.name} cannot be read: {error}"})


def _without_paths(report: str, workspace: Workspace, *, is_xml: bool) -> str:
    """The snapshot's path is new in every run, and test ids may hold it."""
    placeholders = {str(workspace.code): "<snapshot>", f"/{workspace.root.name}/": "/<workspace>/"}
    for path, placeholder in placeholders.items():
        if is_xml:
            report = report.replace(escape(path), escape(placeholder))
        else:
            report = report.replace(path, placeholder)
    return report
