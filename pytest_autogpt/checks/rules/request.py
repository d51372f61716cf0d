"""What the agent that proposes checks is told, and the folder that it works in."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files

from pytest_autogpt.agents.files import markdown
from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.agents.questions import as_data
from pytest_autogpt.checks.rules.proposals import Proposal
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File, Files, Tree

LARGEST_FILE = 100_000
MOST_CODE = 1_500_000
MOST_PATHS = 20_000

_SETTINGS = re.compile(r"pyproject\.toml|setup\.cfg|tox\.ini|package\.json|Makefile|justfile|\.pre-commit-config\.yaml")
_ASK = """
**`ask`** is a question about the patch, which a model answers. Yes must mean that the rule is kept or does not apply.
It costs money in every trial, so use it only for a rule that matters and that no other kind can check.

```toml
[checks.error-messages]
rule = "AGENTS.md#Errors"
says = "An error message says how to fix the problem"
ask = "Does every error message that the change adds say how to fix the problem? Answer yes if it adds none."
example = {path = "src/shop/cart.py", text = "def pay():\\n    raise ValueError('bad')"}
```
"""
_OWN_TESTS = """
**`own_tests`** is for a rule that a change needs tests.
Those that the patch adds must fail without the rest of it, and pass with it.

```toml
[checks.tested]
rule = "AGENTS.md#Tests"
says = "Every fix needs a regression test"
own_tests = true
example = {path = "src/shop/cart.py", text = ""}
```
"""
_TESTS_GIVEN = "It is given the task's tests and their command, so no trial shows whether it would write any."
_TESTS_HIDDEN = "It is given the command that runs the tests, but not the task's own tests."
_AGAIN = """
## This time

The proposals below were dropped, each for the reason given. Write `checks.toml` with one entry for each, and for no
other rule. Keep `rule`, and keep `says` unless that was the fault. Fix the check, or list the rule as unchecked. If
real fixes fail a check that is true to its rule, then the team does not follow the rule: leave that check as it is.

"""


def write_prompt(bench: Bench, dropped: Sequence[tuple[Proposal, str]] = ()) -> str:
    text = files(__package__).joinpath("instructions.md").read_text("utf-8")
    more_kinds = ""
    if bench.hide_tests:
        more_kinds += _OWN_TESTS
    if bench.judge:
        more_kinds += _ASK
    tests = _TESTS_HIDDEN if bench.hide_tests else _TESTS_GIVEN
    prompt = text.replace("$MORE_KINDS", more_kinds).replace("$TESTS", tests)
    if not dropped:
        return prompt
    material = {}
    for number, (proposal, why) in enumerate(dropped, 1):
        material[f"Proposal {number}"] = f"{proposal.text}\nWhy it was dropped: {why}"
    return prompt + _AGAIN + as_data(material)


def make_folder(
    parts: Sequence[Part], project: Files, changed_lately: Iterable[str], commands: Iterable[str], existing: str
) -> Tree:
    """Return the files that the agent is given. No agent file is among them, since it would obey one."""
    texts = {
        "files.txt": "\n".join(sorted(project)[:MOST_PATHS]),
        "commands.txt": "\n".join(dict.fromkeys(commands)),
        "existing.toml": existing,
    }
    for number, part in enumerate(parts, 1):
        texts[f"parts/{number:03}.txt"] = f"Part: {part.name}\n\n{part.text}"
    folder = {path: File(f"{text}\n".encode(errors="replace")) for path, text in texts.items()}
    named = [code for part in parts for code in markdown.code_in(part.text.encode(errors="replace"))]
    wanted = [*filter(_SETTINGS.fullmatch, project), *named, *changed_lately]
    return folder | {f"project/{path}": file for path, file in _sample(project, dict.fromkeys(wanted)).items()}


def _sample(project: Mapping[str, File], paths: Collection[str]) -> Tree:
    sample = {}
    room = MOST_CODE
    for path in paths:
        if path not in project or is_agent_file(path):
            continue
        try:
            file = project[path]
        except (AutogptError, KeyError):
            continue
        if file.mode in (REGULAR, EXECUTABLE) and len(file.data) <= min(room, LARGEST_FILE) and b"\0" not in file.data:
            sample[path] = File(file.data)
            room -= len(file.data)
    return sample
