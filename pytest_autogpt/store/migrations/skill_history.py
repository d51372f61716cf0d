"""Reading the events of an earlier skill history as today's. The history's files are never edited."""

import base64
from typing import Any


def todays_event(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 lacks only fields that have defaults, but for these two kinds of event."""
    if record["format"] == 1 and record["event"] == "added":
        return _with_binary_files_apart(record)
    if record["format"] == 1 and record["event"] == "measured":
        return _with_measures(record)
    return record


def _with_binary_files_apart(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept binary files among the texts, with escapes."""
    texts = {}
    binary = {}
    for name, text in record["files"].items():
        data = text.encode(errors="surrogateescape")
        if data.decode(errors="replace") == text:
            texts[name] = text
        else:
            binary[name] = base64.b64encode(data).decode()
    return {**record, "files": texts, "binary": binary}


def _with_measures(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 measured only the tests and the cost."""
    measures: dict[str, object] = {"tests": {"difference": record["effect"], "interval": record["interval"]}}
    if record.get("cost_ratio") is not None:
        measures["cost"] = {"ratio": record["cost_ratio"]}
    return {**record, "measures": measures}
