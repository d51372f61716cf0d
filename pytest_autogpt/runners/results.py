"""The results of one run of the tests."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

OUTPUT_LIMIT = 2000
"""How many characters of a failed test's output are kept."""


Place = tuple[str, int]
"""The file and first line of a function."""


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

    @property
    def ran(self) -> bool:
        return bool(self.passed or self.failed)

    def saw(self, test: str) -> bool:
        return test in self.passed or test in self.failed or test in self.skipped

    def why_not(self, test: str) -> str:
        """Return a short explanation of why `test` did not pass: its output, where there is any."""
        for name, output in self.failed.items():
            if test in (name, any_case(name)) or test.startswith(f"{name} ("):
                return output
        for outcomes, verb in ((self.broken, "could not be loaded"), (self.skipped, "skipped or xfailed")):
            for name, output in outcomes.items():
                if test == name or test.startswith((f"{name}::", f"{name}/")):
                    return f"{verb}: {output}"
        if self.timed_out:
            return "did not finish within the time limit"
        last_lines = "\n".join(self.log.strip().splitlines()[-5:])
        return f"did not run to its end\n{self.setup_error or last_lines}".strip()


def any_case(test: str) -> str:
    """Return the id that stands for all cases of a parametrised test: ``test_add[*]`` for ``test_add[3]``."""
    return re.sub(r"(::[^\[]*)\[.*\]$", r"\1[*]", test, count=1, flags=re.DOTALL)


def changing_cases(first: Iterable[str], second: Iterable[str]) -> dict[str, int]:
    """Return the test functions whose case ids differ between two runs, each with its number of cases.

    Such ids hold something like a time or a memory address.
    """
    first, second = set(first), set(second)
    renamed = set(map(any_case, first - second)) & set(map(any_case, second - first))
    counts = Counter(map(any_case, first)) & Counter(map(any_case, second))
    return {function: counts[function] for function in renamed}


def passing(passed: Iterable[str], failed: Iterable[str], case_counts: Mapping[str, int]) -> set[str]:
    """Return the tests that passed, counting each function in `case_counts` as one test."""
    passed = set(passed)
    if not case_counts:
        return passed
    counts, failing = Counter(map(any_case, passed)), set(map(any_case, failed))
    whole = {function for function, cases in case_counts.items() if counts[function] >= cases} - failing
    return {test for test in passed if any_case(test) not in case_counts} | whole
