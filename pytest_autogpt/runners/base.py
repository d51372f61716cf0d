"""What a test runner must provide. docs/architecture.md walks through adding one."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runners.settings import Merger
from pytest_autogpt.runtime.protocol import Finished

Detail = Literal["outcomes", "failures", "calls", "reads"]
"""What is wanted of a run: just which tests pass, also why the others fail, or also its `calls` or `readers`."""


class TestRunner(Protocol):
    """All that is known of one way to run tests. A subclass needs `name`, `recognises` and `read`."""

    name: str
    test_files: str = ""
    """A regular expression for the files that it can be handed. Empty means those of every known runner."""
    further_test_files: str = ""
    """The same for files that are tests only in a project that uses this runner."""
    code_files: str = "."
    """A regular expression for the files among `test_globs` that it can be handed."""
    own_files: str = ""
    """A regular expression for its settings and helpers, which are put back before grading."""
    shared_files: Mapping[str, Merger] = {}
    """Files that hold its settings among other things, by name, each with the function that puts those back."""
    reports_on_stdout: bool = False
    """Whether `read` gets the command's output, and not the report file."""
    reports_in_xml: bool = False
    ids_start_with_file: bool = False
    """Whether its test ids have the form ``PATH::NAME``."""
    runs_python: bool = False
    """Whether its tests need a Python environment, whatever their files are called."""
    needs_variables: tuple[str, ...] = ()
    """The variables that it cannot start without, which are taken from the project's files."""
    needs_tests_argument: bool = False
    """Whether a command without ``{tests}``, or one that passes and reports nothing, is graded by its exit code."""
    downloads: bool = False
    """Whether its command is also the project's build, and so needs the package indexes."""
    install_cmd: str = ""
    """What a first config installs dependencies with, if `detect` has chosen this runner."""
    graded_by: Literal["test", "exit_code"] = "test"

    def recognises(self, test_cmd: str) -> bool:
        """Return whether `test_cmd` starts this runner."""

    def read(self, report: str) -> Results:
        """Parse a report, in which ``<snapshot>`` stands for the snapshot's path. It is empty if none was written."""

    def results(self, done: Finished, report: str) -> Results:
        """Return the results of a finished run. A runner that needs the exit status overrides this."""
        return self.read(report)

    def command(self, test_cmd: str) -> str:
        """Return `test_cmd` without what would keep it from reporting every test."""
        return test_cmd

    def report_files(self, snapshot: Snapshot, report: Path) -> list[Path]:
        """Return the files that a run has written its results to. `read` gets their text, one after the other."""
        if report.is_file():
            return [report]
        return []

    def file_of(self, test: str) -> str:
        """Return the file that a test is in, or "" if its id does not say."""
        if self.ids_start_with_file:
            return test.partition("::")[0]
        return ""

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        """Return the options that make it report each test. No `files` means the whole suite."""
        return []

    def checks_types(self, test_cmd: str, tree: Tree) -> bool:
        """Return whether a run may also check the types of the whole project, however few tests it has."""
        return False

    def options_without_types(self, report: Path) -> list[str]:
        """Return the options that leave that check out, and write the files beside `report` that they name."""
        return []

    def write_helpers(self, report: Path) -> None:
        """Write the files beside `report` that its options name."""
        return

    def paths(self, files: Sequence[str]) -> list[str]:
        """Return the arguments that select `files`, which follow the options."""
        arguments = []
        for path in files:
            if path.startswith("-"):
                arguments.append(f"./{path}")
            else:
                arguments.append(path)
        return arguments

    def junit_file(self, report: Path) -> Path:
        """Return what ``{junit}`` stands for."""
        return report.with_name("junit.xml")

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        """Write any helper files beside `report`, and return the variables to add for the run."""
        return {}

    def adapt(self, detail: Detail, snapshot: Snapshot, report: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that make it report in this `detail`, given those from `prepare`. It need not."""
        return {}

    def protected_modules(self, own: set[str], imported: Collection[str]) -> set[str]:
        """Return the top-level Python modules that a patch may not shadow, given the project's own."""
        return set()

    def files_named_in(self, tree: Tree) -> Iterable[str]:
        """Return the helper files that its settings in `tree` name."""
        return ()

    def detect(self, root: Path) -> tuple[str, str] | None:
        """Return ``test_cmd`` and ``setup_cmd`` for a first config, if the project at `root` uses this runner."""
        return None


def starts_program(test_cmd: str, pattern: str) -> bool:
    """Return whether a word of `test_cmd`, or the module after ``-m``, matches `pattern`."""
    return bool(re.search(rf"(?:^|[\s/]|-m){pattern}(?:\s|$)", test_cmd))
