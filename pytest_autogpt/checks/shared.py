"""The checks' results on the real fixes, which the workers of a run share."""

from collections import Counter

from pytest_autogpt.core.checks import CheckResult

MOST_SLOW_FAULTS = 2
"""After this many hangs or outages in a row, a check is left out of the rest of the run."""


class Calibrations:
    """What each check says of each real fix. It lasts for one run, since a tool on the machine may change."""

    def __init__(self) -> None:
        self._results: dict[tuple[str, str], CheckResult] = {}
        """Each real fix's result, by the check's name and its inputs."""
        self._slow_faults: Counter[str] = Counter()
        self._last_fault: dict[str, str] = {}

    def find(self, name: str, inputs: str) -> CheckResult | None:
        return self._results.get((name, inputs))

    def save(self, name: str, result: CheckResult) -> None:
        self._results[name, result.inputs] = result

    def by_check(self) -> dict[str, list[CheckResult]]:
        results: dict[str, list[CheckResult]] = {}
        for (name, _), result in self._results.items():
            results.setdefault(name, []).append(result)
        return results

    def note_run(self, name: str, slow_fault: str) -> None:
        """Note that a check has run, and why it hung or could not be reached, if so."""
        if slow_fault:
            self._slow_faults[name] += 1
        else:
            self._slow_faults[name] = 0
        self._last_fault[name] = slow_fault

    def why_given_up(self, name: str) -> str:
        if self._slow_faults[name] >= MOST_SLOW_FAULTS:
            return self._last_fault[name]
        return ""
