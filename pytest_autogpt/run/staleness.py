"""Which stored trials a comparison buys again, because they would be no pair with the other arms' trials."""

import itertools
import time
from collections.abc import Mapping, Sequence

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.likeness import DAY_S, Likeness, days_allowed
from pytest_autogpt.core.records import Trial
from pytest_autogpt.run.plan import Plan, SlotKey

_WHAT_RAN = {"model": "the model", "version": "the agent's version"}


class Staleness:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._arms = {arm.revision.id: arm for arm in plan.arms}
        self._stored: Mapping[SlotKey, Trial] = {}
        self._newest_runs: dict[str, tuple[str, set[tuple[str, str]]]] = {}
        """For each agent and model that is asked for, its newest run, and each model and version reported in that."""
        self._reporting: set[str] = set()
        """The arms whose agents report their model."""

    def expect(self, stored: Mapping[SlotKey, Trial]) -> None:
        """Note the trial that each slot would replay."""
        self._stored = stored
        for slot, trial in sorted(stored.items(), key=lambda item: item[1].started):
            self.note(slot.revision, trial)

    def note(self, revision: str, trial: Trial) -> bool:
        """Take in what a trial, which is newer than those before, says of its agent. Return whether that is news."""
        run = trial.run
        if not run or run.unavailable or not (run.model or run.version):
            return False
        if run.model:
            self._reporting.add(revision)
        agent = self._agent_of(revision)
        run_id, before = self._newest_runs.get(agent, ("", set()))
        reports = {(field, getattr(run, field)) for field in _WHAT_RAN if getattr(run, field)}
        if run_id and run_id == trial.run_id:
            reports |= before
        self._newest_runs[agent] = (trial.run_id, reports)
        return reports != before

    def stale_slots(self) -> dict[SlotKey, str]:
        reasons = {slot: self.why_stale(slot, trial) for slot, trial in self._stored.items()}
        return {slot: reason for slot, reason in reasons.items() if reason}

    def why_stale(self, slot: SlotKey, trial: Trial) -> str:
        """Return why a slot must not replay a trial, as a clause, or "" if it may."""
        if not (self._plan.renews and trial.run) or self._arms[slot.revision].is_free:
            return ""
        group = {revision: self._stored.get(slot._replace(revision=revision)) for revision in self._arms}
        group[slot.revision] = trial
        stored = {revision: other for revision, other in group.items() if other}
        if len(stored) == len(group) and self._go_together(stored):
            return ""
        if self._plan.config.objective() == "time":
            return "times are compared only within one run"
        _, reports = self._newest_runs.get(self._agent_of(slot.revision), ("", set()))
        for field, noun in _WHAT_RAN.items():
            then = getattr(trial.run, field)
            now = {value for reported, value in reports if reported == field}
            if then and now and then not in now:
                return f"{noun} has changed from {then} to {', '.join(sorted(now))}"
        days = self._days([slot.revision])
        if time.time() - trial.started <= days * DAY_S:
            return ""
        if slot.revision in self._reporting:
            return f"the stored ones are older than baseline_days, which is {days}"
        return "the stored ones are over a day old, and the agent reports no model"

    def _go_together(self, trials: Mapping[str, Trial]) -> bool:
        runs = {trial.run_id for trial in trials.values()}
        if len(runs) == 1 and all(runs):
            # If these are no pair, new ones would be none either.
            return True
        if self._plan.config.objective() == "time":
            return False
        for one, other in itertools.combinations(trials, 2):
            likeness = Likeness(self._arms[one].revision, self._arms[other].revision, self._days([one, other]))
            if likeness.why_unlike(trials[one], trials[other]):
                return False
        return True

    def _days(self, revisions: Sequence[str]) -> int:
        reports_model = self._reporting.issuperset(revisions)
        return days_allowed(self._plan.config.evolve.baseline_days, reports_model=reports_model)

    def _agent_of(self, revision: str) -> str:
        set_up = self._arms[revision].revision.setup
        return digest([set_up.get(key) for key in ("agent", "model", "agent_args")])
