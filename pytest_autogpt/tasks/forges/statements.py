"""From an issue or a pull request to a prompt."""

import re

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.flags import is_thin
from pytest_autogpt.tasks.forges.api import Forge, Item
from pytest_autogpt.tasks.history.full_prompts import LONGEST_PROMPT
from pytest_autogpt.tasks.history.log import LONGEST_BRANCH
from pytest_autogpt.tasks.history.messages import clean_message

_NOISE = re.compile(
    r"<!--.*?(-->|\Z)|!\[[^\]]*\]\([^)]*\)|<img [^>]*>"  # A template's comments, and pictures.
    r"|^[ \t]*[-*] \[[ xX]\] [^\n]*\n?|^_No response_$"  # A template's checklist, and a form's empty field.
    r"|^```(diff|patch|suggestion)\b.*?(^```|\Z)",
    re.DOTALL | re.MULTILINE,
)
_EMPTY_SECTION = re.compile(r"^(#+ .*|Checklist:?)\s*(?=^#+ |\Z)", re.MULTILINE)


def linked_statement(forge: Forge, git: Git, task: Task, fix: Fix) -> tuple[str, str] | None:
    """Return the first linked text that says more than the task's prompt does, with its address."""
    options = ("--no-show-signature", f"--max-count={LONGEST_BRANCH}", "--topo-order", "--format=%B")
    messages = git.text("log", *options, f"{task.parent}..{task.commit}")
    for item in forge.linked(task.commit, messages, task.date):
        text = as_prompt(item, fix)
        if not is_thin(text) or len(text.split()) > len(task.prompt.split()):
            return text, item.url
    return None


def as_prompt(item: Item, fix: Fix) -> str:
    body = _EMPTY_SECTION.sub("", _NOISE.sub("", item.body.replace("\r\n", "\n")))
    text = fix.unquoted(clean_message(f"{item.title}\n\n{body}"[: 10 * LONGEST_PROMPT]))
    return text if len(text) <= LONGEST_PROMPT else text[:LONGEST_PROMPT].rpartition("\n")[0] + "\n[...]"
