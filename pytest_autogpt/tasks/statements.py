"""What the agent is told."""

import re

from pytest_autogpt.core.trees import text_of
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.names import needed_by_tests

SHORTEST_QUOTE = 12

_NOT_CODE = re.compile(r"(import|from|use|package)\s|#|//|\*|\"\"\"|@")


def write_prompt(context: TaskContext) -> str:
    # It never opens with the commit's text, which a command line could take for an option or a command.
    parts = ["Make this change to the repository in the current directory:", context.task.prompt]
    if not context.settings.hide_tests:
        files = "\n".join(f"- {path}" for path in context.task.test_files)
        parts.append(f"These test files describe it, and must pass when you are done:\n{files}")
    else:
        parts.append("Tests that you cannot see will check it.")
        if names := "\n".join(f"- {name}" for name in needed_by_tests(context)):
            parts.append(f"They use these new names:\n{names}")
    parts.append("Change the source, not the tests or their settings: those are put back before grading.")
    return "\n\n".join(parts) + "\n"


def prompt_flags(context: TaskContext) -> tuple[str, ...]:
    return ("prompt_quotes_fix",) if _quotes_the_fix(context) else ()


def _quotes_the_fix(context: TaskContext) -> bool:
    """Return whether the commit's message holds a line of code that the fix adds."""
    prompt = " ".join(context.task.prompt.split())
    for path in context.task.source_files:
        old = {" ".join(line.split()) for line in text_of(context.before, path).splitlines()}
        for line in {" ".join(line.split()) for line in text_of(context.fixed, path).splitlines()} - old:
            if is_telling_code(line) and line in prompt:
                return True
    return False


def is_telling_code(line: str) -> bool:
    """Return whether a line is code, and long enough that quoting it gives something away."""
    return len(line) >= SHORTEST_QUOTE and bool(re.search(r"[=(\[{+*<>]|^return\b", line)) and not _NOT_CODE.match(line)
