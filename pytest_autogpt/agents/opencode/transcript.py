"""Reading opencode's events, and its database, which alone has the sub-agents and the version."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.add_ons.uses import SERVER, Sign
from pytest_autogpt.agents.base import CRASHED, Output, valid_cost
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, named_cause
from pytest_autogpt.agents.transcripts import author, call_step, outcome_of, require_known_format, run_of
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage

Event = dict[str, Any]

DATABASE = "home/data/opencode/opencode.db"
LOGS = "home/data/opencode/log/*.log"

_FAILED_SERVER = re.compile(r'message="server unavailable" key=(\S+) .*status=(\S+)')
_FAILED_REQUEST = re.compile(r"timestamp=(\S+) level=ERROR .*stream error")


@dataclass
class _Reply:
    """One message of the model's, with its parts."""

    message: Event
    is_by_sub_agent: bool
    version: str
    parts: list[Event] = field(default_factory=list)

    @property
    def model(self) -> str:
        return f"{self.message['providerID']}/{self.message['modelID']}"


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    replies = _replies(output.scratch / DATABASE)
    steps = [step for reply in replies for step in _steps(reply)]
    main_replies = [reply for reply in replies if not reply.is_by_sub_agent]
    has_ending = bool(main_replies) or any("error" in event for event in events)
    require_known_format(output, has_ending=has_ending, has_events=bool(steps))

    message = _error_message(events)
    is_waiting = output.timed_out and bool(replies) and _is_waiting_to_retry(replies[-1], output.scratch)
    flags = []
    cause = None
    if steps and is_full_context(message):
        flags.append("context_limit")
    else:
        cause = _failure(message, bool(steps) and not is_waiting, output)
    if cause and not output.timed_out and not message:
        flags.append(CRASHED)

    counted = [reply for reply in replies if dig(reply.message, "tokens", "output")]
    usage = [_usage(reply) for reply in counted]
    run = replace(run_of(output, steps, usage, flags), cost_usd=_total_cost(counted), unavailable=cause)
    if not main_replies:
        return run
    return replace(run, model=main_replies[-1].model, version=main_replies[-1].version)


def _error_message(events: list[Event]) -> str:
    """Return the error that the output ends with, or ""."""
    if not events or events[-1].get("type") != "error":
        return ""
    error = events[-1].get("error")
    if not error:
        return ""
    message = dig(error, "data", "message")
    status = dig(error, "data", "statusCode")
    return f"{message} ({error.get('name')}, status {status})"


def _total_cost(replies: list[_Reply]) -> float | None:
    """Return None unless every reply has a cost. opencode gives a model that it has no price for a cost of 0."""
    costs = [valid_cost(reply.message.get("cost")) for reply in replies]
    if not costs or not all(costs):
        return None
    return sum(filter(None, costs))


def failed_servers(output: Output) -> Iterator[Sign]:
    for file in output.scratch.glob(LOGS):
        for name, status in _FAILED_SERVER.findall(file.read_text(errors="replace")):
            yield Sign(SERVER + name, "not started", f"opencode gives the server the status `{status}`")


def _replies(database: Path) -> list[_Reply]:
    if not database.exists():
        return []
    with contextlib.closing(sqlite3.connect(database)) as connection:
        # One that was stopped as it started has no tables yet.
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'part'").fetchall():
            return []
        rows = connection.execute(
            "SELECT message.id, data, parent_id, version FROM message JOIN session ON session.id = session_id "
            "ORDER BY message.time_created"
        )
        messages = {}
        for message_id, data, parent, version in rows:
            messages[message_id] = _Reply(json.loads(data), bool(parent), version)
        for message_id, data in connection.execute("SELECT message_id, data FROM part ORDER BY time_created"):
            messages[message_id].parts.append(json.loads(data))
    return [reply for reply in messages.values() if reply.message["role"] == "assistant"]


def _steps(reply: _Reply) -> Iterator[Step]:
    by = author(is_sub_agent=reply.is_by_sub_agent)
    for part in reply.parts:
        if part["type"] == "text" and part["text"]:
            yield Step(kind="message", text=part["text"], by=by)
        elif part["type"] == "tool":
            yield _tool_step(part, by)


def _tool_step(part: Event, by: str) -> Step:
    error = dig(part, "state", "error")
    is_refused = part["tool"] == "invalid" or "permission" in str(error) or "rule which prevents" in str(error)
    status = dig(part, "state", "metadata", "exit")
    if status and not error:
        error = f"exit status {status}"
    outcome = outcome_of(has_failed=bool(error), is_refused=is_refused)
    return call_step(part["tool"], dig(part, "state", "input"), outcome=outcome, error=error, by=by)


def _usage(reply: _Reply) -> Usage:
    tokens = reply.message["tokens"]
    read = tokens["cache"]["read"]
    written = tokens["cache"]["write"]
    return Usage(
        model=reply.model,
        input_tokens=tokens["input"] + read + written,
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=tokens["output"] + tokens["reasoning"],
    )


def _is_waiting_to_retry(reply: _Reply, scratch: Path) -> bool:
    """Return whether the request for this reply failed, and nothing of it has arrived. Only the log has failures."""
    began = reply.message["time"]["created"] / 1000
    if any(_steps(reply)):
        return False
    for file in scratch.glob(LOGS):
        for failed_at in _FAILED_REQUEST.findall(file.read_text(errors="replace")):
            if datetime.fromisoformat(failed_at).timestamp() >= began:
                return True
    return False


def _failure(message: str, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if output.timed_out:
        return None if answered else NO_ANSWER
    if message:
        return named_cause(message, "run `opencode auth login`")
    if answered and not output.exit_code:
        return None
    return f"opencode ended without a result, with {output.last_words}"
