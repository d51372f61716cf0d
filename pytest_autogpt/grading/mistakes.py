"""Telling how a patch came to fail its task's tests. It explains a verdict, and has no say in it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pytest_autogpt.core.launchers import program_of
from pytest_autogpt.core.records import MistakeKind, Verification
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.text import count, first_few, one_line
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import NOT_FINISHED, NOT_LOADED
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import parse_python

MOST_FILES_NAMED = 3

_ERROR_LINE = re.compile(r"^.*(?:\w(?:Error|Exception)\b|\berror\b|\.go:\d+:\d+: |Cannot find).*$", re.MULTILINE)
_RUNNERS = {"tox", "nox", "jest", "mocha", "rspec", "phpunit", "mvn", "mvnw", "gradle", "gradlew"}
"""Besides those with "test" in their name."""
_SCRIPT_RUNNERS = {"python", "node", "sh", "bash", "make", "just", "task", "npm", "pnpm", "yarn", "bun"}
_ONLY_MENTION = {"test", "ls", "cd", "cat", "grep", "rg", "find", "echo", "mkdir", "git", "head", "tail", "tree", "rm"}


def mistakes_in(
    context: TaskContext, verification: Verification, patched: Tree, failures: Mapping[str, str]
) -> dict[MistakeKind, str]:
    """`failures` has the output of every required test that did not pass with `patched`."""
    changed = sorted(
        path for path in context.shown.keys() | patched.keys() if context.shown.get(path) != patched.get(path)
    )
    real = context.task.source_files
    mistakes: dict[MistakeKind, str] = {}
    if error := _load_error(context, verification, patched, changed, failures):
        mistakes["does_not_load"] = error
    elif failures.keys() <= set(verification.pass_to_pass):
        return {"regression": describe_broken(list(failures), len(failures))}
    if set(real).isdisjoint(changed):
        mistakes["wrong_file"] = f"It changed {_listed(changed)}, and the real fix changes {_listed(real)}."
    if mistakes:
        return mistakes
    detail = f"{count(len(failures), 'test')} did not pass, such as {one_line(next(iter(failures)))}."
    if missed := [path for path in real if path not in changed]:
        detail += f" The real fix also changes {_listed(missed)}."
    return {"incomplete": detail}


def describe_broken(tests: Sequence[str], number: int) -> str:
    return f"It broke {count(number, 'test')}, such as {one_line(''.join(tests[:1]))}."


def untested(commands: Sequence[str], test_cmd: str) -> dict[MistakeKind, str]:
    """Return the mistake of an agent that had a shell, if none of its `commands` seems to run tests."""
    ours = test_cmd.partition("{")[0].strip()
    for command in commands:
        if any(map(_runs_tests, calls_in(command))) or (len(ours.split()) > 1 and ours in command):
            return {}
    return {"untested": f"It ran {count(len(commands), 'command')}, and no test."}


def _runs_tests(call: Call) -> bool:
    if call.program in _ONLY_MENTION:
        return False
    if call.program in _RUNNERS or "test" in call.program:
        return True
    for form in call.forms:
        program = program_of(form)
        if "test" in form[1:3] or (program in ("make", "just") and "check" in form):
            return True
        if program in _SCRIPT_RUNNERS and any("test" in word for word in form[1:3]) and "install" not in form:
            return True
    return False


def _load_error(
    context: TaskContext, verification: Verification, patched: Tree, changed: Sequence[str], failures: Mapping[str, str]
) -> str:
    """Return why the code cannot be loaded, unless it only lacks something that the task asks for."""
    for path in changed:
        is_python = path in context.fixed and parse_python(path, context.fixed[path].data)
        if is_python and path in patched and not parse_python(path, patched[path].data):
            return f"{path} has a syntax error."
    new_modules = {PurePosixPath(path).stem for path in context.task.source_files if path not in context.shown}
    asked_for = new_modules.union(verification.introduced)
    for output in failures.values():
        if output.startswith((NOT_LOADED, NOT_FINISHED)):
            for line in _ERROR_LINE.findall(output.removeprefix(NOT_LOADED))[-1:]:
                if asked_for.isdisjoint(re.findall(r"\w+", line)):
                    return one_line(line.removeprefix("E "))
    return ""


def _listed(paths: Sequence[str]) -> str:
    return first_few(paths, MOST_FILES_NAMED) or "nothing"
