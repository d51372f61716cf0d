"""Any other command, which counts as one test that passes if it exits with 0."""

from pytest_autogpt.runners.generic import GenericRunner
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.protocol import Finished

WHOLE_COMMAND = "test_cmd"
"""The id of that test."""


class ExitCode(GenericRunner):
    name = "exit_code"
    graded_by = "exit_code"

    def recognises(self, test_cmd: str) -> bool:
        return True

    def read(self, report: str) -> Results:
        """Describe a failed run by the end of its output."""
        return Results(failed={WHOLE_COMMAND: "\n".join(report.splitlines()[-15:])})

    def results(self, done: Finished, report: str) -> Results:
        if done.timed_out:
            return Results()
        if done.ok:
            return Results(passed={WHOLE_COMMAND})
        return self.read(done.output)
