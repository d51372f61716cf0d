"""The one form of transcript: turning a tool call into a step, summing up a run, and showing it to a person."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pytest_autogpt.agents.base import LONGEST_FINAL_MESSAGE, Output, UnknownFormatError
from pytest_autogpt.agents.failure_modes import flags_of, paths_in_shell
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.work import Step, Usage, Work

SUB_AGENT = "sub-agent"
LONGEST_LINE = 300
"""How many characters of a tool call a readable transcript shows."""

_SHELLS = ("bash", "run_shell_command", "shell")
_PATH_KEYS = ("file_path", "filePath", "path", "dir_path")


def call_step(
    tool: str, arguments: object, *, outcome: Literal["", "failed", "refused"] = "", error: object = "", by: str = ""
) -> Step:
    """Return the step for a tool call."""
    given = arguments if isinstance(arguments, Mapping) else {}
    keys = [*_PATH_KEYS, *["pattern"] * (tool.lower() == "glob")]
    step = Step(
        kind="tool",
        tool=tool,
        text=json.dumps(arguments, sort_keys=True, ensure_ascii=False),
        outcome=outcome,
        error=one_line(str(error or ""), LONGEST_LINE) if outcome else "",
        by=by,
        paths=tuple(str(given[key]) for key in keys if key in given),
    )
    if tool.lower() in _SHELLS and isinstance(command := given.get("command"), str):
        # A here-document holds text, not paths.
        return replace(step, kind="command", text=command, paths=paths_in_shell(command.partition("<<")[0]))
    return step


def run_of(output: Output, steps: Sequence[Step], usage: Sequence[Usage] = (), flags: Sequence[str] = ()) -> AgentRun:
    """Return what the steps and the requests say of a run, to which its preset adds the rest."""
    calls = [step for step in steps if step.kind != "message"]
    messages = [step.text for step in steps if step.kind == "message" and not step.by]
    return AgentRun(
        input_tokens=sum(each.input_tokens for each in usage) if usage else None,
        cached_tokens=sum(each.cached_tokens for each in usage) if usage else None,
        output_tokens=sum(each.output_tokens for each in usage) if usage else None,
        model_calls=sum(each.requests for each in usage),
        tool_calls=len(calls),
        denied=tuple(f"{step.tool} {step.text[:200]}" for step in calls if step.outcome == "refused"),
        skills=tuple(dict.fromkeys(name for step in calls if not step.outcome for name in _skills_loaded(step))),
        final_message=messages[-1][-LONGEST_FINAL_MESSAGE:] if messages else "",
        flags=(*flags_of(calls, output.snapshot), *flags),
        work=Work(steps=tuple(steps), usage=tuple(usage)),
    )


def with_sub_agents(main: Sequence[Step], others: Iterable[Step]) -> list[Step]:
    """Return the main agent's steps, with those that were recorded apart put before its last."""
    return [*main[:-1], *others, *main[-1:]]


def require_known_format(output: Output, *, has_ending: bool, has_events: bool) -> None:
    """Raise if an agent evidently worked and nothing shows it. Taken for an outage, the run would be bought again."""
    ended_well = output.exit_code == 0 and not output.timed_out
    if (ended_well and not has_ending and output.stdout.strip()) or (output.changed_source and not has_events):
        raise UnknownFormatError


def as_text(steps: Sequence[Step]) -> str:
    return "\n".join(line for step in steps for line in _lines(step))


def _lines(step: Step) -> Iterator[str]:
    who = f"[{step.by}] " * bool(step.by)
    if step.kind == "message":
        yield who + step.text
    else:
        yield who + one_line(f"$ {step.text}" if step.kind == "command" else f"> {step.tool} {step.text}", LONGEST_LINE)
    if step.outcome:
        yield f"  {step.outcome}{': ' * bool(step.error)}{step.error}"


def _skills_loaded(step: Step) -> list[str]:
    """An agent loads a skill with a tool for that, or by reading its file."""
    if step.tool.lower() in ("skill", "activate_skill"):
        return re.findall(r'"(?:skill|name)": "([^"]+)"', step.text)[:1]
    is_reading = step.kind == "command" or step.tool.lower() in ("read", "read_file", "view")
    return re.findall(r"skills/(?:[\w.-]+/)*([\w.-]+)/SKILL\.md", step.text) if is_reading else []
