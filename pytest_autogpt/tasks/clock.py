"""Whether the passing of time could change the results of a task's targets."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from pytest_autogpt.core.trees import folders_of, text_of
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import parse_python

_CLOCK = re.compile(r"\b(today|now|utcnow|time|Now)\(\)|new Date\(\)|\bnow\(")
_LOOKS_UP_NAMES = re.compile(r"\b(globals|eval)\(|sys\.modules\[__name__")
_CALLED_BY_THE_RUNNER = re.compile(r"set_?up|tear_?down|pytest_|load_tests|__", re.IGNORECASE)

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def task_reads_the_clock(context: TaskContext, targets: Collection[str]) -> bool:
    folders = {"", *(f"{folder}/" for path in context.task.test_files for folder in folders_of(path))}
    paths = [*context.task.test_files, *(f"{folder}conftest.py" for folder in folders)]
    files = {path: text_of(context.fixed, path) for path in paths}
    return any(map(_CLOCK.search, (*context.fix.added, *context.fix.removed))) or targets_read_the_clock(files, targets)


def targets_read_the_clock(files: Mapping[str, str], targets: Collection[str]) -> bool:
    """Return whether the test files read the clock, apart from definitions that no target can reach by name."""
    if not any(map(_CLOCK.search, files.values())):
        return False
    # Only ids of this form are sure to hold their function's name.
    if not all(".py::" in target for target in targets):
        return True
    reached = [" ".join(targets)]
    unreached: defaultdict[str, list[str]] = defaultdict(list)
    for path, text in files.items():
        module, lines = parse_python(path, text), re.split(r"\r\n?|\n", text)
        for node in _reached_only_by_name(module) if module else ():
            span = slice(min(each.lineno for each in (node, *node.decorator_list)) - 1, node.end_lineno)
            unreached[node.name].append("\n".join(lines[span]))
            lines[span] = [""] * len(lines[span])
        reached.append("\n".join(lines))
    for code in reached:
        for name in unreached.keys() & re.findall(r"\w+", code):
            reached += unreached.pop(name)
    return any(_CLOCK.search(code) or _LOOKS_UP_NAMES.search(code) for code in reached[1:])


def _reached_only_by_name(parent: ast.Module | ast.ClassDef) -> Iterator[_Definition]:
    """Yield tests and plain helpers, each class after its tests. A decorator or a base may put a helper to use."""
    for node in parent.body:
        if not isinstance(node, _Definition) or _CALLED_BY_THE_RUNNER.match(node.name):
            continue
        if isinstance(node, ast.ClassDef):
            yield from _reached_only_by_name(node)
        if node.name.lower().startswith("test"):
            if not any("fixture" in ast.unparse(each).partition("(")[0] for each in node.decorator_list):
                yield node
        elif isinstance(parent, ast.Module) and not (node.decorator_list or getattr(node, "bases", None)):
            yield node
