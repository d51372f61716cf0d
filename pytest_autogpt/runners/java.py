"""What Maven and Gradle share: their test files, and the JUnit reports that they leave in the build folders."""

import re
from pathlib import Path

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.junit import JUnit

_SOURCE_ROOT_OR_SUFFIX = re.compile(r"(^|.*/)src/\w+/\w+/|\.\w+$")


class JavaRunner(JUnit):
    needs_tests_argument = True
    downloads = True
    reports = ""
    """A glob for its reports in the snapshot."""
    test_files = r"src/test/(.*/)?(Test[A-Z][^/]*|[^/]*(Tests?|TestCase|Spec))\.(java|kt|groovy|scala)"
    code_files = r"\.(java|kt|groovy|scala)$"

    def report_files(self, snapshot: Snapshot, report: Path) -> list[Path]:
        return sorted(snapshot.path.glob(self.reports))

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        """Remove any report that came with the patch."""
        for file in self.report_files(snapshot, report):
            if file.parent.resolve() == file.parent:
                file.unlink()
        return {}


def class_of(path: str) -> str:
    """Return the class in a source file: ``a.AppTest`` for ``src/test/java/a/AppTest.java``."""
    return _SOURCE_ROOT_OR_SUFFIX.sub("", path).replace("/", ".")
