"""The results of one run of the tests."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

OUTPUT_LIMIT = 2000
"""How many characters of a failed test's output are kept."""

NOT_LOADED = "could not be loaded: "
NOT_FINISHED = "did not run to its end"
"""How `Results.why_not` begins for a test that has no result of its own."""

Place = tuple[str, int]
"""The file and first line of a function."""

_SKIPPED_SUBTESTS = re.compile(r" \(\d+ subtests skipped\)$")
_ID_SEPARATOR = re.compile("::|/")
_FUNCTION_WITH_CASE = re.compile(r"(::[^\[]*)\[.*\]$", re.DOTALL)


@dataclass
class Calls:
    """The functions that were called, by the test that was running, or else by the file that was being imported."""

    by_test: dict[str, set[Place]] = field(default_factory=dict)
    by_import: dict[str, set[Place]] = field(default_factory=dict)


@dataclass(kw_only=True)
class Results:
    """Which tests passed, failed or were skipped in one run, and how the run went."""

    passed: set[str] = field(default_factory=set)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """The files or packages that could not be loaded, each with its error."""
    timed_out: bool = False
    duration_s: float = 0.0
    log: str = ""
    setup_error: str = ""
    imported: tuple[str, ...] = ()
    plugin_files: tuple[str, ...] = ()
    calls: Calls | None = None
    """What a traced run saw."""
    readers: dict[str, set[str]] | None = None
    """For each file that was opened in an observed run, the project's files whose code did so. See ``observer.py``."""
    stray_error: str = ""
    """An error outside any test, for which the runner fails the run."""
    was_concurrent: bool = False
    """Whether another test run was going on, so that they may have collided on a port or a file."""
    may_collide: bool = True
    """Whether an agent could have held a port that it wanted."""
    seal: str = ""
    refusal: str = ""
    """If any test did not pass: what the seal refused, and how to allow that."""
    setup_hosts: tuple[str, ...] = ()
    """The hosts that its snapshot's set-up reached."""
    _occurrences: dict[str, int] = field(default_factory=dict)

    def add(self, test: str, outcome: Literal["passed", "failed", "skipped"], output: str = "") -> None:
        """Note a test's result. A name that has come before gets a number, since it is another test."""
        number = self._occurrences.get(test, 0) + 1
        self._occurrences[test] = number
        name = test
        if number > 1:
            name = f"{test} #{number}"
        if outcome == "passed":
            self.passed.add(name)
        elif outcome == "failed":
            self.failed[name] = output[:OUTPUT_LIMIT]
        else:
            self.skipped[name] = output[:OUTPUT_LIMIT]

    @property
    def ran(self) -> bool:
        return bool(self.passed or self.failed)

    def saw(self, test: str) -> bool:
        return test in self.passed or test in self.failed or test in self.skipped

    def lacks(self, test: str) -> bool:
        """Return whether the code has no such test, as against one that could not be loaded or was not reached."""
        return not (self.saw(test) or self.timed_out or test.partition("::")[0] in self.broken)

    def why_not(self, test: str) -> str:
        """Return a short explanation of why `test` did not pass: its output, where there is any."""
        for name in (test, _SKIPPED_SUBTESTS.sub("", test)):
            if name in self.failed:
                return self.failed[name]
            if name in self._failed_functions:
                return self._failed_functions[name]
        owners = _with_owners(test)
        for name in owners:
            if name in self.broken:
                return NOT_LOADED + self.broken[name]
        for name in owners:
            if name in self.skipped:
                return f"skipped or xfailed: {self.skipped[name]}"
        if self.timed_out:
            return "did not finish within the time limit"
        last_lines = "\n".join(self.log[-OUTPUT_LIMIT:].strip().splitlines()[-5:])
        return f"{NOT_FINISHED}\n{self.setup_error or last_lines}".strip()

    @cached_property
    def _failed_functions(self) -> dict[str, str]:
        return {any_case(name): output for name, output in reversed(self.failed.items())}


def _with_owners(test: str) -> list[str]:
    """Return a test's id, and then those of the folders, file and classes that hold it."""
    owners = [test[: separator.start()] for separator in _ID_SEPARATOR.finditer(test)]
    return [test, *owners]


def any_case(test: str) -> str:
    """Return the id that stands for all cases of a parametrised test: ``test_add[*]`` for ``test_add[3]``."""
    return _FUNCTION_WITH_CASE.sub(r"\1[*]", test, count=1)


def changing_cases(first: Iterable[str], second: Iterable[str]) -> dict[str, int]:
    """Return the test functions whose case ids differ between two runs, each with its number of cases.

    Such ids hold something like a time or a memory address.
    """
    first = set(first)
    second = set(second)
    renamed = set(map(any_case, first - second)) & set(map(any_case, second - first))
    counts = Counter(map(any_case, first)) & Counter(map(any_case, second))
    return {function: counts[function] for function in renamed}


def passing(passed: Iterable[str], failed: Iterable[str], case_counts: Mapping[str, int]) -> set[str]:
    """Return the tests that passed, counting each function in `case_counts` as one test."""
    passed = set(passed)
    if not case_counts:
        return passed
    counts = Counter(map(any_case, passed))
    failing = set(map(any_case, failed))
    tests = {test for test in passed if any_case(test) not in case_counts}
    for function, cases in case_counts.items():
        if counts[function] >= cases and function not in failing:
            tests.add(function)
    return tests
