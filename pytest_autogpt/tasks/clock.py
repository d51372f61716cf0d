"""Whether the passing of time could change the results of a task's targets."""

import ast
import re
from collections.abc import Collection

from pytest_autogpt.core.trees import text_of
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import parse_python

_CLOCK = re.compile(r"\b(today|now|utcnow|time|Now)\(\)|new Date\(\)|\bnow\(")


def task_reads_the_clock(context: TaskContext, targets: Collection[str]) -> bool:
    """Return whether the fix, a target, or anything else in the test files but another test, reads the clock."""
    return any(map(_CLOCK.search, (*context.fix.added, *context.fix.removed))) or any(
        file_reads_the_clock(path, text_of(context.fixed, path), targets) for path in context.task.test_files
    )


def file_reads_the_clock(path: str, text: str, targets: Collection[str]) -> bool:
    if not _CLOCK.search(text):
        return False
    # Only ids of this form are sure to hold their function's name.
    module = parse_python(path, text) if all(".py::" in target for target in targets) else None
    if not module:
        return True
    named, lines = set(re.findall(r"\w+", " ".join(targets))), text.split("\n")
    classes = (node.body for node in module.body if isinstance(node, ast.ClassDef))
    for node in (node for body in (module.body, *classes) for node in body):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or not node.name.startswith("test"):
            continue
        if any("fixture" in ast.unparse(each).partition("(")[0] for each in node.decorator_list):
            continue
        span = slice(node.lineno - 1, node.end_lineno)
        # A second mention may be a call.
        if _CLOCK.search("\n".join(lines[span])) and node.name not in named and _mentions(node.name, text) == 1:
            lines[span] = [""] * len(lines[span])
    return any(map(_CLOCK.search, lines))


def _mentions(name: str, text: str) -> int:
    return len(re.findall(rf"\b{name}\b", text))
