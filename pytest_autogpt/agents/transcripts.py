"""The one form of transcript: turning a tool call into a step, summing up a run, and showing it to a person."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pytest_autogpt.agents.base import LONGEST_FINAL_MESSAGE, Output, UnknownFormatError
from pytest_autogpt.agents.failure_modes import flags_of, paths_in_shell
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage, Work

SUB_AGENT = "sub-agent"
LONGEST_LINE = 300
"""How many characters of a tool call a readable transcript shows."""

Outcome = Literal["", "failed", "refused"]
"""How a tool call ended. It is empty for one that succeeded."""

_SHELLS = ("bash", "run_shell_command", "shell")
_PATH_KEYS = ("file_path", "filePath", "path", "dir_path")
_SKILL_ARGUMENT = re.compile(r'"(?:skill|name)": "([^"]+)"')
_SKILL_FILE = re.compile(r"skills/(?:[\w.-]+/)*([\w.-]+)/SKILL\.md")


def call_step(tool: str, arguments: object, *, outcome: Outcome = "", error: object = "", by: str = "") -> Step:
    """Return the step for a tool call."""
    given = arguments if isinstance(arguments, Mapping) else {}
    path_keys = list(_PATH_KEYS)
    if tool.lower() == "glob":
        path_keys.append("pattern")
    error_line = ""
    if outcome:
        error_line = one_line(str(error or ""), LONGEST_LINE)
    step = Step(
        kind="tool",
        tool=tool,
        text=json.dumps(arguments, sort_keys=True, ensure_ascii=False),
        outcome=outcome,
        error=error_line,
        by=by,
        paths=tuple(str(given[key]) for key in path_keys if key in given),
    )
    command = given.get("command")
    if tool.lower() in _SHELLS and isinstance(command, str):
        # A here-document holds text, not paths.
        paths = paths_in_shell(command.partition("<<")[0])
        return replace(step, kind="command", text=command, paths=paths)
    return step


def outcome_of(*, has_failed: bool, is_refused: bool = False) -> Outcome:
    if is_refused:
        return "refused"
    if has_failed:
        return "failed"
    return ""


def author(*, is_sub_agent: bool) -> str:
    """Return who a step is by. The main agent has no name."""
    return SUB_AGENT if is_sub_agent else ""


def run_of(output: Output, steps: Sequence[Step], usage: Sequence[Usage] = (), flags: Sequence[str] = ()) -> AgentRun:
    """Return what the steps and the requests say of a run, to which its preset adds the rest."""
    calls = [step for step in steps if step.kind != "message"]
    refused = [step for step in calls if step.outcome == "refused"]
    succeeded = [step for step in calls if not step.outcome]
    skills = [name for step in succeeded for name in _skills_loaded(step)]
    run = AgentRun(
        model_calls=sum(used.requests for used in usage),
        tool_calls=len(calls),
        denied=tuple(f"{step.tool} {step.text[:200]}" for step in refused),
        skills=tuple(dict.fromkeys(skills)),
        final_message=_final_message(steps),
        flags=(*flags_of(calls, output.snapshot), *flags),
        work=Work(steps=tuple(steps), usage=tuple(usage)),
    )
    if not usage:
        return run
    return replace(
        run,
        input_tokens=sum(used.input_tokens for used in usage),
        cached_tokens=sum(used.cached_tokens for used in usage),
        output_tokens=sum(used.output_tokens for used in usage),
    )


def _final_message(steps: Sequence[Step]) -> str:
    for step in reversed(steps):
        if step.kind == "message" and not step.by:
            return step.text[-LONGEST_FINAL_MESSAGE:]
    return ""


def first_value(records: Iterable[object], *keys: str) -> Any:
    """Return the first value at `keys` that is not empty, or None if no record has one."""
    for record in records:
        if value := dig(record, *keys):
            return value
    return None


def first_event(events: Iterable[dict[str, Any]], kind: str) -> dict[str, Any]:
    """Return the first event whose type is `kind`, or an empty one."""
    for event in events:
        if event.get("type") == kind:
            return event
    return {}


def with_sub_agents(main: Sequence[Step], others: Iterable[Step]) -> list[Step]:
    """Return the main agent's steps, with those that were recorded apart put before its last."""
    return [*main[:-1], *others, *main[-1:]]


def require_known_format(output: Output, *, has_ending: bool, has_events: bool) -> None:
    """Raise if an agent evidently worked and nothing shows it. Taken for an outage, the run would be bought again."""
    ended_well = output.exit_code == 0 and not output.timed_out
    if ended_well and not has_ending and output.stdout.strip():
        raise UnknownFormatError
    if output.changed_source and not has_events:
        raise UnknownFormatError


def as_text(steps: Sequence[Step]) -> str:
    return "\n".join(line for step in steps for line in _lines(step))


def _lines(step: Step) -> Iterator[str]:
    who = f"[{step.by}] " if step.by else ""
    if step.kind == "message":
        yield who + step.text
    elif step.kind == "command":
        yield who + one_line(f"$ {step.text}", LONGEST_LINE)
    else:
        yield who + one_line(f"> {step.tool} {step.text}", LONGEST_LINE)
    if step.outcome and step.error:
        yield f"  {step.outcome}: {step.error}"
    elif step.outcome:
        yield f"  {step.outcome}"


def _skills_loaded(step: Step) -> list[str]:
    """An agent loads a skill with a tool for that, or by reading its file."""
    tool = step.tool.lower()
    if tool in ("skill", "activate_skill"):
        return _SKILL_ARGUMENT.findall(step.text)[:1]
    if step.kind == "command" or tool in ("read", "read_file", "view"):
        return _SKILL_FILE.findall(step.text)
    return []
