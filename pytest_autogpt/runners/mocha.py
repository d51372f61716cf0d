"""Mocha."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.node import LineReporting

# A reporter of our own, since the JSON one of older releases prints among the tests' output.
_REPORTER = """\
const fs = require("fs");
module.exports = function (runner) {
  const note = (outcome) => (test, error) => fs.appendFileSync(REPORT, JSON.stringify({
    file: test.file || (test.parent && test.parent.file) || "",
    names: test.titlePath ? test.titlePath() : [test.fullTitle()],
    outcome,
    output: error ? String(error.message || error) : "",
  }) + "\\n");
  runner.on("pass", note("passed")).on("fail", note("failed")).on("pending", note("skipped"));
};
"""
_SCRIPT_WITHOUT_DASHES = re.compile(r"npm run mocha (?!-- )")


class Mocha(LineReporting):
    name = "mocha"

    def recognises(self, test_cmd: str) -> bool:
        """Refuse ``npm run mocha`` with no ``--`` after it, since npm would keep the options for itself."""
        return super().recognises(test_cmd) and not _SCRIPT_WITHOUT_DASHES.search(test_cmd)

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        return ["--reporter", str(report.with_name("reporter.cjs")), "--no-bail", "--exit"]

    def write_helpers(self, report: Path) -> None:
        reporter = _REPORTER.replace("REPORT", json.dumps(str(report)))
        report.with_name("reporter.cjs").write_text(reporter)
