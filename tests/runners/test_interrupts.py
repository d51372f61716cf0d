"""A test that catches the interrupt at the time limit has neither passed nor failed, whatever runs it."""

import pytest

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.snapshots import prepare_plain_folder

GO = """\
report() { echo '{"Package": "p", "Test": "'$1'", "Action": "'$2'"}'; }
trap 'report Late ACTION; exit' INT
report Early pass
sleep 60
"""
JUNIT = """\
report() { echo "<testsuite><testcase classname='p' name='$2'>$3</testcase></testsuite>" > "$1"; }
mkdir "$1"
trap 'report "$1/late.xml" Late ELEMENT; exit' INT
report "$1/early.xml" Early
sleep 60
"""


def run(tmp_path, test_cmd, script):
    runtime = HostRuntime(Repository(root=tmp_path), Config())
    with Workspace.create() as workspace:
        prepared = prepare_plain_folder(workspace, {"tests.sh": File(script.encode())}, runtime)
        return run_tests(test_cmd, prepared, (), timeout=2)


@pytest.mark.parametrize(
    ("test_cmd", "script"),
    [
        ("sh tests.sh go test {tests}", GO.replace("ACTION", "fail")),
        ("sh tests.sh go test {tests}", GO.replace("ACTION", "pass")),
        ("sh tests.sh {junit}", JUNIT.replace("ELEMENT", '"<failure/>"')),
    ],
    ids=["fails on standard output", "passes on standard output", "fails in a file"],
)
def test_only_what_was_reported_in_time_counts(tmp_path, test_cmd, script):
    results = run(tmp_path, test_cmd, script)
    assert results.timed_out
    assert results.passed == {"p::Early"}
    assert not results.failed


@pytest.mark.parametrize("status", [0, 1])
def test_exit_status_after_the_interrupt_says_nothing(tmp_path, status):
    results = run(tmp_path, "sh tests.sh", f"trap 'exit {status}' INT; sleep 60")
    assert results.timed_out
    assert not results.ran
