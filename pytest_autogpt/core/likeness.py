"""Whether two trials of a task can be set against each other, so that only the question's subject differs."""

from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.records import Revision, Trial

DAY_S = 86_400

Cause = Literal["model", "own_model", "version", "age", "settings", "grading"]

CHOOSES_THE_MODEL = ("agent", "model", "agent_args")
_CHANGES_THE_TASK = ("setup_cmd", "install_cmd", "services_cmd", "env", "hide_tests", "title_only")


@dataclass(frozen=True)
class Unlike:
    """Why two trials are no pair."""

    cause: Cause
    detail: str


def days_allowed(baseline_days: int, *, reports_model: bool) -> int:
    """Return how far apart two trials may be. A model that is not reported may change unseen, so it gets a day."""
    if reports_model:
        return max(1, baseline_days)
    return 1


class Likeness:
    """The rule for the trials of two revisions. `days` is None for agents that never change."""

    def __init__(self, one: Revision, other: Revision, days: int | None) -> None:
        differences = one.differences(other)
        self._asks_about_model = any(key in differences for key in CHOOSES_THE_MODEL)
        self._asks_about_version = "agent" in differences
        self._settings = [key for key in differences if key in _CHANGES_THE_TASK]
        self._days = days

    def why_unlike(self, one: Trial, other: Trial) -> Unlike | None:
        if self._settings:
            return Unlike("settings", ", ".join(self._settings))
        if not (one.run and other.run):
            return None
        if not self._asks_about_model and (models := _both(one.run.model, other.run.model)):
            # Within one run, it is a variant's own files or settings that choose another model.
            return Unlike("own_model" if one.run_id == other.run_id != "" else "model", models)
        if not self._asks_about_version and (versions := _both(one.run.version, other.run.version)):
            return Unlike("version", versions)
        if self._days is not None and abs(one.started - other.started) > self._days * DAY_S:
            return Unlike("age", "a day" if self._days == 1 else f"{self._days} days")
        return None


def _both(one: str | None, other: str | None) -> str:
    """Return both values if they are known to differ. A run that timed out may have reported none."""
    if one and other and one != other:
        return " and ".join(sorted([one, other]))
    return ""
