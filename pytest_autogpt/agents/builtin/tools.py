"""The tools as the model sees them. A docstring here is a tool's description."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

import msgspec

from pytest_autogpt.agents.builtin.conversation import Call
from pytest_autogpt.core.serialization import UNREADABLE

_INNER_CAPITAL = re.compile(r"(?<=.)([A-Z])")


class ToolError(Exception):
    """A tool call failed. The message is sent back to the model."""


class Tool(msgspec.Struct, frozen=True):
    """The base class of tools. An instance is one call, and its fields are the arguments."""

    @classmethod
    def called(cls) -> str:
        """Return the name by which the model calls this tool: ``read_file`` for `ReadFile`."""
        return _INNER_CAPITAL.sub(r"_\1", cls.__name__).lower()


class ListFiles(Tool, frozen=True):
    """List the files under a folder."""

    path: str = "."


class Search(Tool, frozen=True):
    """Find the lines that match a regular expression, in a file or under a folder."""

    pattern: str
    path: str = "."


class ReadFile(Tool, frozen=True):
    """Read a file, or some of its lines."""

    path: str
    first_line: int = 1
    lines: int = 400


class LoadSkill(Tool, frozen=True):
    """Read the instructions of one of the listed skills."""

    name: str


class RunTests(Tool, frozen=True):
    """Run the task's tests."""


class WriteFile(Tool, frozen=True):
    """Create a file, or replace all of one."""

    path: str
    content: str


class EditFile(Tool, frozen=True):
    """Replace text in a file. `old` must occur exactly once."""

    path: str
    old: str
    new: str


# One step of a plan. A docstring here would be sent to the model, in the schema of `Plan`.
class SubTask(msgspec.Struct, frozen=True):
    intent: Annotated[str, msgspec.Meta(description="What to do, and how to tell that it worked.")]
    files: Annotated[tuple[str, ...], msgspec.Meta(description="The files that it will change.")] = ()


class Plan(Tool, frozen=True):
    """Split the current goal into sub-tasks, which are then worked on."""

    subtasks: Annotated[tuple[SubTask, ...], msgspec.Meta(min_length=1, max_length=8)]


class Finish(Tool, frozen=True):
    """End the current goal or sub-task. Say in a sentence what came of it, or why it failed."""

    outcome: Literal["done", "failed"]
    evaluation: str


@cache
def schema_of(tool: type[Tool]) -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([tool], ref_template="{name}")

    def inlined(value: Any) -> Any:
        """Replace each ``$ref`` with its definition, because small servers do not follow references."""
        if not isinstance(value, dict):
            return value
        definition = definitions.get(value.get("$ref", ""), value)
        return {key: inlined(inner) for key, inner in definition.items() if key != "title"}

    parameters = inlined(definitions[tool.__name__])
    description = parameters.pop("description")
    function = {"name": tool.called(), "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def parse(call: Call, offered: Sequence[type[Tool]]) -> Tool:
    by_name = {tool.called(): tool for tool in offered}
    if call.name not in by_name:
        raise ToolError(f"There is no tool `{call.name}` here. There are: {', '.join(by_name)}.")
    try:
        arguments = json.loads(call.arguments or "{}")
        return msgspec.convert(arguments, by_name[call.name], strict=False)
    except UNREADABLE as error:
        raise ToolError(f"The arguments of {call.name} are not valid: {error}.") from None
