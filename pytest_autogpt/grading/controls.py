"""The controls of one run, which its workers share.

A control is a run of the tests on the real fix or on the empty patch. A patch's failure counts only if the real fix has
passed, and its pass only if the empty patch has failed, in the same run and in the same place. No control is stored.
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pytest_autogpt.runners.results import Results

MOST_CONTROLS = 64
"""Each names every test that it ran, so only the newest are kept. One that is dropped is run again."""


@dataclass(frozen=True, kw_only=True)
class SuiteTime:
    """How long a project's whole suite takes."""

    seconds: float
    finished: bool
    """If not, it was cut off after `seconds`."""


class Controls:
    """Each worker is served by a thread of its own, by which it is known here.

    `suite_times` are those that earlier runs measured, and `remember` stores them when one is added.
    """

    def __init__(
        self,
        suite_times: Mapping[str, SuiteTime] | None = None,
        remember: Callable[[dict[str, SuiteTime]], None] = lambda times: None,
    ) -> None:
        self._suite_times = dict(suite_times or {})
        self._remember = remember
        self._results: dict[str, Results] = {}
        self._claims: dict[int, str] = {}
        self._changed = threading.Condition()

    def claim(self, key: str) -> Results | None:
        """Return the control. If there is none, the caller must run it, and other workers wait until `release`."""
        with self._changed:
            self._changed.wait_for(lambda: key not in self._claims.values())
            if key not in self._results:
                self._claims[threading.get_ident()] = key
            return self._results.get(key)

    def save(self, key: str, results: Results) -> None:
        with self._changed:
            self._results[key] = replace(results, log="", readers=None)
            if len(self._results) > MOST_CONTROLS:
                del self._results[next(iter(self._results))]

    def release(self) -> None:
        with self._changed:
            self._claims.pop(threading.get_ident(), None)
            self._changed.notify_all()

    def suite_time(self, key: str) -> SuiteTime | None:
        return self._suite_times.get(key)

    def save_suite_time(self, key: str, measured: SuiteTime) -> SuiteTime:
        """Return the time to go by. If another worker has just measured it too, all go by the first."""
        with self._changed:
            known = self._suite_times.get(key)
            if known and (known.finished or (known.seconds >= measured.seconds)):
                return known
            self._suite_times[key] = measured
            self._remember(self._suite_times)
            return measured
