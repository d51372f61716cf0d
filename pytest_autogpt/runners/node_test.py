"""Node's own test runner, from Node 20."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.node import LineReporting, read_package
from pytest_autogpt.runners.node_scripts import start_of

# Its JUnit reporter does not say which file a test is in.
_REPORTER = """\
module.exports = async function* (events) {
  const names = {};
  for await (const { type, data } of events) {
    if (type === "test:start") names[data.file] = [...(names[data.file] || []).slice(0, data.nesting), data.name];
    if ((type !== "test:pass" && type !== "test:fail") || data.details.type === "suite") continue;
    const error = data.details.error;
    yield JSON.stringify({
      file: (data.file || "").replace("file://", ""),
      names: [...(names[data.file] || []).slice(0, data.nesting), data.name],
      outcome: data.skip || data.todo ? "skipped" : error ? "failed" : "passed",
      output: error ? String(error.message) : "",
    }) + "\\n";
  }
};
"""
_COMMAND = re.compile(r"(?:^|[\s/])((?:node|tsx)\s(?:[^;&|]*\s)?--test)(?:\s|$)")


class NodeTest(LineReporting):
    name = "node"

    def recognises(self, test_cmd: str) -> bool:
        return bool(_COMMAND.search(test_cmd))

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        return [
            f"--test-reporter={report.with_name('reporter.cjs')}",
            f"--test-reporter-destination={report}",
            "--test-reporter=spec",
            "--test-reporter-destination=stdout",
        ]

    def write_helpers(self, report: Path) -> None:
        report.with_name("reporter.cjs").write_text(_REPORTER)

    def detect(self, root: Path) -> tuple[str, str] | None:
        script = read_package(root)[1]
        command = _COMMAND.search(script)
        if not command:
            return None
        program = command[1].split()[0]
        # The command starts after the last && before the program, and may begin with variables.
        start = script.rfind("&", 0, command.start(1)) + 1
        variables, options = start_of(program, script[start:], root) or ([], [])
        launcher = ["npx", "--no-install"] if program == "tsx" else []
        return " ".join([*variables, *launcher, program, *options, "{tests}"]), ""
