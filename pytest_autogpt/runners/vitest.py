"""vitest."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.node import NodeRunner
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.logs import without_colour
from pytest_autogpt.runtime.protocol import Finished

_UNHANDLED = re.compile(r"\u23af (Unhandled Rejection|Uncaught Exception|Unhandled (?:Source )?Error) \u23af+\s+(.*)")
_CONFIG = re.compile(r"(^|/)vite(st)?\.[\w.]+$")
# No command-line option reaches the projects of a workspace, but a reporter does.
_WITHOUT_TYPES = """\
export default class {
  onInit(vitest) {
    for (const { config } of vitest.projects ?? []) {
      if (config.typecheck && !config.typecheck.only) config.typecheck.enabled = false;
    }
  }
}
"""


class Vitest(NodeRunner):
    name = "vitest"
    subcommand = "run"

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        return ["--reporter=json", "--reporter=default", f"--outputFile={report}"]

    def checks_types(self, test_cmd: str, tree: Tree) -> bool:
        if "--typecheck" in test_cmd:
            return True
        config_files = filter(_CONFIG.search, tree)
        return any(b"typecheck" in tree[path].data for path in config_files)

    def options_without_types(self, report: Path) -> list[str]:
        reporter = report.with_name("without-types.mjs")
        reporter.write_text(_WITHOUT_TYPES)
        return [f"--reporter={reporter}"]

    def results(self, done: Finished, report: str) -> Results:
        results = self.read(report)
        if not done.exit_code:
            return results
        # Its JSON says nothing of these, though they fail the run.
        if unhandled := _UNHANDLED.search(without_colour(done.output)):
            kind, message = unhandled.groups()
            results.stray_error = f"{kind}: {message}"
        return results
