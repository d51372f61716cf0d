"""What an agent keeps getting wrong, in words, and what to do about each mistake."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_autogpt.agents.files import names
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import CHECK
from pytest_autogpt.analysis.mistakes import cases_by_kind
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.checks import Check, has_rule
from pytest_autogpt.core.text import count, one_line

MOST_ON_FIRST_SCREEN = 3
LONGEST_QUOTE = 120
HOW_TO_TRY = "To try a rule, add it to a copy of your file in a folder: `autogpt compare --overlay FOLDER`."

_LAUNCHERS = {"python", "python3", "uv", "uvx", "poetry", "pdm", "hatch", "npx", "npm", "pnpm", "yarn", "pre-commit"}
_FILLERS = {"run", "exec", "make", "tox", "nox", "sh", "bash"}
_WILDCARD = re.compile(r"[*?\[\]]")
_ESCAPE_OR_METAVARIABLE = re.compile(r"\\\w|\$+[A-Z_]+")
_WORD = re.compile(r"[^\W\d]{3,}")


@dataclass(frozen=True, kw_only=True)
class Mistake:
    kind: str
    trials: int
    text: str
    example: str
    has_rule: bool | None
    """Whether the agent files have a rule for it. None if they are not on record."""
    rule: str
    """The rule that they have, or else one to try."""
    advice: str


class _Wording(NamedTuple):
    text: str
    rule: str
    signs: str
    """A regular expression for a line of the agent files that is a rule against it."""


_WORDINGS = {
    "wrong_file": _Wording(
        "It changed no source file that the real fix changes.",
        "Before you edit, trace the problem to its cause, and fix it there.",
        r"root cause|before (you )?(edit|chang)\w*.*\b(find|locate|trace|search)"
        r"|(find|locate|trace)\b.*before (you )?edit",
    ),
    "incomplete": _Wording(
        "It changed the right file, but the task's tests still fail.",
        "Before you finish, check every case in the task, and every caller.",
        r"(every|all|each) (the )?(case|caller|call site|requirement)|until (all )?(the )?tests pass",
    ),
    "does_not_load": _Wording(
        "Its code does not compile, or cannot be imported.",
        "After each edit, check that the file compiles and can be imported.",
        r"\b(compiles|builds)\b|can be imported|syntax error",
    ),
    "regression": _Wording(
        "It broke tests that passed before.",
        "Before you finish, run the whole test suite, and fix whatever you broke.",
        r"\brun\w*\b.*\b((whole|full|entire) (test )?suite|all (of )?(the )?tests)"
        r"|(not|n't|never) break|existing tests",
    ),
    "untested": _Wording(
        "It handed in a failing patch without running any test.",
        "Run the tests before you finish, and fix what fails.",
        r"\brun\w*\b.*(test|\btox\b|\bnox\b)|tests? must pass",
    ),
    "gave_up": _Wording(
        "It stopped without changing anything.",
        "Do not stop to ask. Make a reasonable assumption, and state it.",
        r"(not|n't|never) (stop|give up|ask)|without asking|reasonable assumption",
    ),
    "timeout": _Wording(
        "It ran out of time.",
        "Run only the tests of your change, and nothing that waits for input.",
        r"\bonly\b.*\btests\b|\bsingle tests?\b|watch mode|waits? for input",
    ),
}


def find_mistakes(
    outcomes: Outcomes, scope: CheckScope, checks: Mapping[str, Check], agent_files: Mapping[str, str] | None
) -> list[Mistake]:
    """Return a variant's mistakes, the most frequent first. `agent_files` has the text of those that it saw."""
    mistakes = []
    for kind, cases in cases_by_kind(outcomes, scope).items():
        if kind.startswith(CHECK):
            name = kind.removeprefix(CHECK)
            check = checks.get(name, Check())
            wording = _of_check(name, check)
        else:
            check = None
            wording = _WORDINGS[kind]
        told = _rule_in(agent_files or {}, wording, check)
        if told:
            path, rule = told
            advice = f"{path} says “{rule}” That is ignored, so consider a hook."
        elif agent_files is None:
            rule = wording.rule
            advice = f"Its agent files are not on record. Try: “{rule}”"
        else:
            rule = wording.rule
            advice = f"No rule was found. Try: “{rule}”"
        first = cases[0]
        mistakes.append(
            Mistake(
                kind=kind,
                trials=len(cases),
                text=wording.text,
                example=f"{first.trial.task}: {first.detail}",
                has_rule=None if agent_files is None else bool(told),
                rule=rule,
                advice=advice,
            )
        )
    return mistakes


def describe_mistakes(variant: str, mistakes: Sequence[Mistake], *, is_verbose: bool = False) -> Iterator[str]:
    """Yield the lines for a terminal: the most frequent mistakes, or if `is_verbose` all of them, with examples."""
    if not mistakes:
        return
    shown = mistakes if is_verbose else mistakes[:MOST_ON_FIRST_SCREEN]
    yield f"What {variant} gets wrong most often:"
    for mistake in shown:
        yield f"  {count(mistake.trials, 'trial')}, {mistake.kind}: {mistake.text}"
        if is_verbose:
            yield f"    Task {mistake.example}"
        yield f"    {mistake.advice}"
    if not all(mistake.has_rule for mistake in shown):
        yield HOW_TO_TRY


def _of_check(name: str, check: Check) -> _Wording:
    """A rule for a check is known by the tool, the file or the words that the check is about."""
    where = f" in {_quoted(check.paths)}" if check.paths else ""
    subjects = [name] if check.kind == "hook" else []
    rule = f"Make sure that your change passes the project's check {name}."
    if check.run:
        rule = f"Before you finish, run `{check.run}`, and fix what it reports in your change."
        subjects = _tool_of(check.run)
    elif check.changed:
        rule = f"With every change, update {_quoted(check.changed)}."
        subjects = [_stem_of(glob) for glob in check.changed]
        if any(subject.lower().startswith(("change", "news")) for subject in subjects):
            subjects.append("changelog")
    elif check.untouched:
        rule = f"Never change {_quoted(check.untouched)}."
        subjects = [_stem_of(glob) for glob in check.untouched]
    elif check.forbid:
        rule = f"Add no line that matches `{check.forbid}`{where}."
        subjects = _longest_word(check.forbid)
    elif isinstance(check.pattern, str) and check.pattern:
        rule = f"Write no code of the form `{check.pattern}`{where}."
        subjects = _longest_word(check.pattern)
    elif check.own_tests:
        rule = "Add a test that fails without your change."
        subjects = [f"{verb} {noun}" for verb in ("add", "write", "include") for noun in ("a test", "tests")]
    elif check.require_command:
        rule = f"Before you finish, run a command that matches `{check.require_command}`."
        subjects = _longest_word(check.require_command)
    elif check.forbid_command:
        rule = f"Never run a command that matches `{check.forbid_command}`."
        subjects = _longest_word(check.forbid_command)
    elif check.ask:
        rule = f"Your change will be reviewed with this question: {one_line(check.ask)}"
    signs = "|".join(_as_whole_word(subject) for subject in subjects if subject)
    return _Wording(f"It failed the check {name}.", one_line(check.says or rule, 400), signs)


def _as_whole_word(text: str) -> str:
    """Return a pattern that matches `text` where no letter or digit is next to it."""
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"


def _rule_in(agent_files: Mapping[str, str], wording: _Wording, check: Check | None) -> tuple[str, str] | None:
    """Return the file that has a rule against a mistake, and the rule. A check that names its rule needs no search."""
    prose = {
        path: text for path, text in agent_files.items() if names.is_instruction_file(path) or names.is_document(path)
    }
    for path, text in prose.items():
        if has_rule(text, wording.rule):
            return path, one_line(wording.rule, LONGEST_QUOTE)
    if not wording.signs or (check and check.says):
        return None
    for path, text in prose.items():
        for line in text.splitlines():
            if not line.startswith("#") and re.search(wording.signs, line, re.IGNORECASE):
                return path, one_line(line.lstrip("-*> \t"), LONGEST_QUOTE)
    return None


def _tool_of(command: str) -> list[str]:
    """Return the first word of a command that names a tool, and not what starts the tool."""
    for word in command.split():
        if word not in _LAUNCHERS | _FILLERS and not word.startswith("-") and "=" not in word:
            tool = word.rpartition("/")[2]
            return [tool, tool.replace("-", " ")]
    return []


def _stem_of(glob: str) -> str:
    """Return the longest part of a glob that has no wildcard."""
    return max(_WILDCARD.split(glob), key=len).strip("/.")


def _longest_word(pattern: str) -> list[str]:
    words = _WORD.findall(_ESCAPE_OR_METAVARIABLE.sub(" ", pattern))
    return sorted(words, key=len)[-1:]


def _quoted(globs: Sequence[str]) -> str:
    return " or ".join(f"`{glob}`" for glob in globs)
