"""What the workers of a run share about checks: calibrations, and the judges' answers."""

import threading
from collections import Counter

from filelock import FileLock

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, RawOutput
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.store import Store

MOST_SLOW_FAULTS = 2
"""After this many hangs or outages in a row, a check is left out of the rest of the run."""


class Calibrations:
    """What each check says of each real fix. It lasts for one run, since a tool on the machine may change."""

    def __init__(self) -> None:
        self.results: dict[tuple[str, str], CheckResult] = {}
        """Each real fix's result, by the check's name and its inputs."""
        self._slow_faults: Counter[str] = Counter()
        self._last_fault: dict[str, str] = {}

    def find(self, name: str, inputs: str) -> CheckResult | None:
        return self.results.get((name, inputs))

    def save(self, name: str, result: CheckResult) -> None:
        self.results[name, result.inputs] = result

    def note_run(self, name: str, slow_fault: str) -> None:
        """Note that a check has run, and why it hung or could not be reached, if so."""
        self._slow_faults[name] = self._slow_faults[name] + 1 if slow_fault else 0
        self._last_fault[name] = slow_fault

    def why_given_up(self, name: str) -> str:
        return self._last_fault[name] if self._slow_faults[name] >= MOST_SLOW_FAULTS else ""


class JudgeAnswers:
    """Stores the judges' raw output by a key for the question, and pays for it from the run's budget."""

    def __init__(self, store: Store, budget: Budget) -> None:
        self._store, self._budget = store, budget
        self.costs: list[float | None] = []
        """What each answer that this run asked for cost."""
        self._held: dict[int, FileLock] = {}

    def claim(self, key: str) -> RawOutput | None:
        """Return the stored answer. Other workers and runs that have this question wait until `release`."""
        lock = FileLock(self._store.folder / "locks" / f"judge-{key}.lock", thread_local=False)
        lock.acquire()
        self._held[threading.get_ident()] = lock
        files = self._store.judge_files(key)
        return files.read_output() if files.has_unread_output else None

    def begin(self, key: str) -> float | None:
        """Return the dollars that the judge may spend, with 0 for no limit; or None if it may not start."""
        if not self._budget.admit():
            return None
        files = self._store.judge_files(key)
        # Recovery knows its own repository's runs by their folders.
        files.folder.mkdir(parents=True, exist_ok=True)
        files.mark_read()
        return self._budget.left

    def save(self, key: str, output: RawOutput) -> None:
        try:
            self._store.judge_files(key).write_output(output)
        except OSError as error:
            self._budget.stop(f"The judge's answer could not be stored: {error}.")
            raise AutogptError(self._budget.stopped) from None

    def charge(self, run: AgentRun | None) -> None:
        if not (run and run.unavailable and not run.cost_usd):
            self.costs.append(run.cost_usd if run else None)
        self._budget.charge_other(run)
        self._budget.settle()

    def release(self) -> None:
        if lock := self._held.pop(threading.get_ident(), None):
            lock.release()
