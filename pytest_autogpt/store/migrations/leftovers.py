"""Converting what an earlier release left unfinished: a killed run's snapshot, and a test of a skill."""

from datetime import datetime
from typing import Any


def todays_recovery_record(record: dict[str, Any]) -> dict[str, Any]:
    if "survey" in record:
        return {**record, "manifest": record["survey"]}
    return record


def todays_held_out_attempt(record: dict[str, Any], *, is_removal: bool, started: str) -> dict[str, Any]:
    """An attempt goes on at its own level, and with the arms that it began with."""
    if "shared_arm" in record:
        return record
    if record.get("design"):
        return {**record, "shared_arm": "with" if is_removal else "without"}
    number = record["number"]
    design = {"alpha": 0.05 / (number * (number + 1)), "repeats": record["repeats"], "is_removal": is_removal}
    baseline = {"key": "", "salt": record["seed"], "bought": 0}
    began = datetime.fromisoformat(started).timestamp()
    return {**record, "design": design, "baseline": baseline, "shared_arm": "without", "began": began}
