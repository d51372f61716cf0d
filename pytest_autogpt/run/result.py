"""What came of a run."""

from collections import Counter
from dataclasses import dataclass

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.records import Trial, Verification
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.events import NOT_NEEDED, SlotEnded, TrialResult
from pytest_autogpt.run.expectation import Expectation
from pytest_autogpt.run.plan import Plan, Slot
from pytest_autogpt.run.stopping import Stop


@dataclass(frozen=True, kw_only=True)
class RunResult:
    plan: Plan
    left_out: list[str]
    warnings: list[str]
    selected: list[Slot]
    """The slots that were to be run."""
    endings: list[SlotEnded]
    results: list[TrialResult]
    regraded: list[tuple[Trial, Trial]]
    """Each trial whose stored patch was graded again, before and after."""
    checked: list[Trial]
    """The trials whose checks were applied."""
    bought_again: Counter[str]
    """How many trials were paid for in place of stored ones, by a clause that says why."""
    verifications: dict[str, Verification]
    """The verifications that were made or used, by task id."""
    calibrations: dict[str, list[CheckResult]]
    """What each check said of the real fixes, by its name."""
    judge_costs: list[float | None]
    budget: Budget
    parts: list[Part]
    """The parts of an audit."""
    expectation: Expectation
    stop: Stop
    """Why it bought no more, if it stopped by itself."""

    @property
    def asked_tasks(self) -> set[str]:
        """The tasks that were selected, less those that turned out not to be needed."""
        unneeded = {ending.slot.task for ending in self.endings if ending.reason == NOT_NEEDED}
        return {slot.task.id for slot in self.selected} - unneeded

    @property
    def lost(self) -> dict[str, str]:
        """The tasks that ended in an error or proved invalid, each with its message."""
        return {ending.slot.task: ending.problem for ending in self.endings if ending.is_lost}

    def reasons(self, revision: str | None = None) -> Counter[str]:
        """Return how many slots ended for each reason, in one arm or in all."""
        endings = (ending for ending in self.endings if revision in (None, ending.slot.revision))
        return Counter(ending.reason for ending in endings if ending.reason)

    def trials_of(self, revision: str) -> list[Trial]:
        return [result.trial for result in self.results if result.slot.revision == revision]
