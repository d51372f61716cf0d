"""What the agent is told."""

from collections.abc import Iterable, Iterator

from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import squeezed
from pytest_autogpt.tasks.flags import flags_of
from pytest_autogpt.tasks.needs import Needs

MOST_MESSAGES = 20


def write_prompt(context: TaskContext) -> str:
    # It never opens with the commit's text, which a command line could take for an option or a command.
    parts = ["Make this change to the repository in the current directory:", context.task.prompt]
    if context.settings.hide_tests:
        parts += ["Tests that you cannot see will check it.", *_what_tests_need(context)]
    else:
        parts += _listed("These test files describe it, and must pass when you are done:", context.task.test_files)
    if context.settings.invites_tests:
        parts.append("You may write tests of your own. They do not replace the hidden ones. Leave the tests' settings.")
    else:
        parts.append("Change the source, not the tests or their settings: those are put back before grading.")
    return "\n\n".join(parts) + "\n"


def prompt_flags(context: TaskContext) -> tuple[str, ...]:
    flags = list(flags_of(context.task, context.fix))
    if unstated_details(context):
        flags.append("unstated_detail")
    return tuple(flags)


def unstated_details(context: TaskContext) -> list[str]:
    """Return the messages, exceptions and numbers that the hidden tests need, and that the prompt does not give."""
    if not context.settings.hide_tests:
        return []
    needs = Needs(context)
    prompt = squeezed(write_prompt(context))
    details = [*needs.messages(), *needs.exceptions(), *needs.numbers()]
    return [detail for detail in details if detail not in prompt]


def _what_tests_need(context: TaskContext) -> Iterator[str]:
    needs = Needs(context)
    yield from _listed("They use these new names:", needs.names())
    if context.settings.prompts == "full":
        exceptions = [f"`{name}`" for name in needs.exceptions()]
        yield from _listed("They expect these exceptions:", exceptions)
        messages = [f'"{text}"' for text in needs.messages()[:MOST_MESSAGES]]
        yield from _listed("They hold this text:", messages)


def _listed(heading: str, items: Iterable[str]) -> list[str]:
    lines = [f"- {item}" for item in items]
    if not lines:
        return []
    return ["\n".join([heading, *lines])]
