"""Which stored trials a comparison buys again, because they would be no pair with the other arms' trials."""

import itertools
import time
from collections.abc import Iterable, Mapping

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.likeness import CHOOSES_THE_MODEL, DAY_S, Likeness, days_allowed
from pytest_autogpt.core.records import Trial
from pytest_autogpt.run.plan import Plan, SlotKey

_WHAT_RAN = {"model": "the model", "version": "the agent's version"}


class Staleness:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._arms = {arm.revision.id: arm for arm in plan.arms}
        self._stored: Mapping[SlotKey, Trial] = {}
        self._newest: dict[str, tuple[str, set[str]]] = {}
        """By `_key`, the newest run that reported a model or a version, and all that it reported."""
        self._reports_model: dict[str, bool] = {}
        """Whether each arm's agent does, as far as its trials show."""

    def expect(self, stored: Mapping[SlotKey, Trial]) -> None:
        """Note the trial that each slot would replay."""
        self._stored = stored
        for slot, trial in sorted(stored.items(), key=lambda item: item[1].started):
            self.note(slot.revision, trial)

    def note(self, revision: str, trial: Trial) -> bool:
        """Take in what a trial, which is newer than those before, says of its agent. Return whether that is news."""
        run = trial.run
        if not run or run.unavailable:
            return False
        reports_model = bool(run.model) or self._reports_model.get(revision, False)
        is_news = self._reports_model.get(revision) != reports_model
        self._reports_model[revision] = reports_model
        for field in _WHAT_RAN:
            if value := getattr(run, field):
                run_id, before = self._newest.get(self._key(revision, field), ("", set()))
                values = {value, *before} if run_id == trial.run_id != "" else {value}
                self._newest[self._key(revision, field)] = (trial.run_id, values)
                is_news |= values != before
        return is_news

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
        for field, noun in _WHAT_RAN.items():
            then = getattr(trial.run, field)
            _, now = self._newest.get(self._key(slot.revision, field), ("", set()))
            if then and now and then not in now:
                return f"{noun} has changed from {then} to {', '.join(sorted(now))}"
        days = self._days(self._arms)
        if time.time() - trial.started <= days * DAY_S:
            return ""
        if all(self._reports_model.values()):
            return f"the stored ones are older than baseline_days, which is {days}"
        return "the stored ones are over a day old, and an agent reports no model"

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

    def _days(self, revisions: Iterable[str]) -> int:
        reports_model = all(self._reports_model.get(revision, True) for revision in revisions)
        return days_allowed(self._plan.config.evolve.baseline_days, reports_model=reports_model)

    def _key(self, revision: str, field: str) -> str:
        """Return a key that is the same for the arms that should report the same model, or the same version."""
        set_up = self._arms[revision].revision.setup
        choices = CHOOSES_THE_MODEL if field == "model" else ("agent",)
        return digest([field, [set_up.get(key) for key in choices]])
