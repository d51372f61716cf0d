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
from pytest_autogpt.agents.transcripts import SUB_AGENT, call_step, require_known_format, run_of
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
    is_sub_agents: bool
    version: str
    parts: list[Event] = field(default_factory=list)

    @property
    def model(self) -> str:
        return f"{self.message['providerID']}/{self.message['modelID']}"


def read_transcript(output: Output) -> AgentRun:
    events, replies = list(json_lines(output.stdout)), _replies(output.scratch / DATABASE)
    steps = [step for reply in replies for step in _steps(reply)]
    main = [reply for reply in replies if not reply.is_sub_agents]
    require_known_format(
        output, has_ending=bool(main) or any("error" in each for each in events), has_events=bool(steps)
    )
    counted = [reply for reply in replies if dig(reply.message, "tokens", "output")]
    # It gives a model that it has no price for a cost of 0.
    costs = [valid_cost(reply.message.get("cost")) for reply in counted]
    error = dig(events[-1], "error") if events and events[-1].get("type") == "error" else None
    message = (
        f"{dig(error, 'data', 'message')} ({error.get('name')}, status {dig(error, 'data', 'statusCode')})"
        if error
        else ""
    )
    is_full = bool(steps) and is_full_context(message)
    is_waiting = output.timed_out and bool(replies) and _is_waiting_to_retry(replies[-1], output.scratch)
    cause = None if is_full else _failure(message, bool(steps) and not is_waiting, output)
    crashed = bool(cause) and not output.timed_out and not message
    return replace(
        run_of(output, steps, list(map(_usage, counted)), [*["context_limit"] * is_full, *[CRASHED] * crashed]),
        cost_usd=sum(filter(None, costs)) if costs and all(costs) else None,
        unavailable=cause,
        model=main[-1].model if main else None,
        version=main[-1].version if main else None,
    )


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
        found = {name: _Reply(json.loads(data), bool(parent), version) for name, data, parent, version in rows}
        for name, data in connection.execute("SELECT message_id, data FROM part ORDER BY time_created"):
            found[name].parts.append(json.loads(data))
    return [reply for reply in found.values() if reply.message["role"] == "assistant"]


def _steps(reply: _Reply) -> Iterator[Step]:
    by = SUB_AGENT if reply.is_sub_agents else ""
    for part in reply.parts:
        if part["type"] == "text" and part["text"]:
            yield Step(kind="message", text=part["text"], by=by)
        elif part["type"] == "tool":
            error, status = dig(part, "state", "error"), dig(part, "state", "metadata", "exit")
            is_refused = part["tool"] == "invalid" or "permission" in str(error) or "rule which prevents" in str(error)
            yield call_step(
                part["tool"],
                dig(part, "state", "input"),
                outcome="refused" if is_refused else "failed" if error or status else "",
                error=error or (status and f"exit status {status}"),
                by=by,
            )


def _usage(reply: _Reply) -> Usage:
    tokens = reply.message["tokens"]
    read, written = tokens["cache"]["read"], tokens["cache"]["write"]
    return Usage(
        model=reply.model,
        input_tokens=tokens["input"] + read + written,
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=tokens["output"] + tokens["reasoning"],
    )


def _is_waiting_to_retry(reply: _Reply, scratch: Path) -> bool:
    """Return whether the request for this reply failed, and nothing of it has arrived. Only the log has failures."""
    logs = (file.read_text(errors="replace") for file in scratch.glob(LOGS))
    failures = (datetime.fromisoformat(time) for log in logs for time in _FAILED_REQUEST.findall(log))
    began = reply.message["time"]["created"] / 1000
    return not any(_steps(reply)) and any(each.timestamp() >= began for each in failures)


def _failure(message: str, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if output.timed_out:
        return None if answered else NO_ANSWER
    if message:
        return named_cause(message, "run `opencode auth login`")
    return None if answered and not output.exit_code else f"opencode ended without a result, with {output.last_words}"
