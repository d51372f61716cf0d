"""Running the test command so that it reports each test through a channel of its own."""

import json
import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_autogpt.core.config import Bench, Runner
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.execution.local import LOG_LIMIT, capped, run_process
from pytest_autogpt.execution.sandbox import Sandbox
from pytest_autogpt.runners import formats
from pytest_autogpt.runners.results import Results

RECORDER_MODULE = "_autogpt_recorder"
WHOLE_COMMAND = "test_cmd"
"""The one test of a command that is graded by its exit code."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Runners keep what a test prints in a file of their own, which our cap on logs does not reach.
_FILE_LIMIT = "ulimit -S -f 1000000 2>/dev/null"
_STREAM_LIMIT = 200_000_000
_READERS: dict[Runner, Callable[[str], Results]] = {
    "pytest": formats.from_recorder,
    "vitest": formats.from_jest,
    "jest": formats.from_jest,
    "go": formats.from_go,
    "cargo": formats.from_cargo,
    "junit": formats.from_junit,
}


def run_tests(
    bench: Bench,
    snapshot: Snapshot,
    files: Sequence[str],
    *,
    scratch: Path,
    timeout: float,
    has_pytest_settings: bool,
    sandbox: Sandbox | None,
) -> Results:
    """Run `files`, or with none the whole suite. `scratch` is a folder outside the snapshot."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    report, runner = scratch / "report", bench.runner
    env = {"PYTHONHASHSEED": "0", **snapshot.env}
    if runner == "pytest":
        env |= _install_recorder(snapshot, scratch, report, has_pytest_settings)
    elif runner == "cargo":
        env["RUSTC_BOOTSTRAP"] = "1"  # libtest keeps its JSON behind this.
    command = shell_command(bench, files, report)
    streamed = runner in ("go", "cargo")
    done = run_process(
        ["/bin/sh", "-c", f"{_FILE_LIMIT}\n{command}"],
        cwd=snapshot.path,
        env=env,
        logs=scratch,
        timeout=timeout,
        limit=_STREAM_LIMIT if streamed else LOG_LIMIT,
        sandbox=sandbox,
    )
    if runner == "exit_code":
        output = "\n".join(done.output.splitlines()[-15:])
        results = Results(passed={WHOLE_COMMAND}) if done.ok else Results(failed={WHOLE_COMMAND: output})
    else:
        text = done.output if streamed else report.read_text(errors="replace") if report.is_file() else ""
        try:
            results = _READERS[runner](_without_paths(text, snapshot.path, scratch.parent))
        except (KeyError, TypeError, ValueError):
            results = Results(broken={runner: f"Error: this version of {runner} writes a report that cannot be read"})
    results.passed -= {*results.failed, *results.skipped}
    results.timed_out, results.duration_s = done.timed_out, done.duration_s
    results.log = f"$ {command}\n" + _COLOUR.sub("", capped(done.stdout).decode(errors="replace"))
    return results


def shell_command(bench: Bench, files: Sequence[str], report: Path) -> str:
    """``test_cmd`` for `files`. A runner that reports through a file writes to `report`."""
    junit = report if bench.runner == "junit" else report.with_name("junit.xml")
    paths = [f"./{path}" if path.startswith("-") else path for path in files]
    command, options = bench.test_cmd, []
    match bench.runner:
        case "vitest":
            options = ["--reporter=json", "--reporter=default", f"--outputFile={report}"]
        case "jest":
            options = ["--json", f"--outputFile={report}", "--ci", "--bail=0"]
            options += ["--runTestsByPath"] if files else []
        case "go":
            # vet stops the tests over style, and its rules are newer than most commits.
            options = ["-json", "-count=1", "-vet=off"]
            paths = sorted({f"./{posixpath.dirname(path)}" for path in files}) or ["./..."]
        case "cargo":
            names = {re.sub(r"(^|.*/)tests/|(/main)?\.rs$", "", path) for path in files}
            options = ["--no-fail-fast", "--color=never", *(f"--test={name}" for name in sorted(names))]
            paths = ["--", "-Zunstable-options", "--format=json"]
    if options and "{tests}" not in command:
        command += " {tests}"
    values = {"{tests}": shlex.join([*options, *paths]), "{junit}": shlex.quote(str(junit))}
    return re.sub(r"\{tests\}|\{junit\}", lambda found: values[found[0]], command)


def _install_recorder(snapshot: Snapshot, scratch: Path, report: Path, has_settings: bool) -> dict[str, str]:
    """By variables, so that it loads however the command reaches pytest."""
    shutil.copyfile(Path(__file__).with_name("recorder.py"), scratch / f"{RECORDER_MODULE}.py")
    # pytest looks upwards for settings and conftests. This ends its search just above the snapshot.
    (snapshot.path.parent / "pytest.ini").write_text("[pytest]\n")
    options = ["-p", RECORDER_MODULE, *([] if has_settings else [f"--rootdir={snapshot.path}"])]
    before = {name: snapshot.env.get(name) for name in ("PYTHONPATH", "PYTEST_ADDOPTS")}
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(scratch), before["PYTHONPATH"]])),
        "PYTEST_ADDOPTS": f"{shlex.join(options)} {before['PYTEST_ADDOPTS'] or ''}",
        "AUTOGPT_RECORDER": json.dumps({"results": str(report), "snapshot": str(snapshot.path), "restore": before}),
    }


def _without_paths(text: str, snapshot: Path, workspace: Path) -> str:
    """Test ids may hold the snapshot's path, which is new in every run."""
    return text.replace(str(snapshot), "<snapshot>").replace(f"/{workspace.name}/", "/<workspace>/")
