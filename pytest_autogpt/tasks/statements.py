"""What the agent is told."""

import re

from pytest_autogpt.core.trees import text_of
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.names import needed_by_tests

SHORTEST_QUOTE = 12


def write_prompt(case: TaskContext) -> str:
    # It never opens with the commit's text, which a command line could take for an option or a command.
    parts = ["Make this change to the repository in the current directory:", case.task.prompt]
    if not case.bench.hide_tests:
        files = "\n".join(f"- {path}" for path in case.task.test_files)
        parts.append(f"These test files describe it, and must pass when you are done:\n{files}")
    else:
        parts.append("Tests that you cannot see will check it.")
        if names := "\n".join(f"- {name}" for name in needed_by_tests(case)):
            parts.append(f"They use these new names:\n{names}")
    parts.append("Change the source, not the tests or their settings: those are put back before grading.")
    return "\n\n".join(parts) + "\n"


def quotes_the_fix(case: TaskContext) -> bool:
    """Whether the commit's message holds a line of code that the fix adds."""
    prompt = " ".join(case.task.prompt.split())
    for path in case.task.source_files:
        old = {" ".join(line.split()) for line in text_of(case.before, path).splitlines()}
        for line in {" ".join(line.split()) for line in text_of(case.fixed, path).splitlines()} - old:
            is_code = re.search(r"[=(\[+*<>]|^return\b", line) and not line.startswith(("#", "//", "*", '"""'))
            if is_code and len(line) >= SHORTEST_QUOTE and line in prompt:
                return True
    return False
