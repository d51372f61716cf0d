"""Reading from a package's test script how its runner is started, less which tests it runs and how it reports."""

import re
import shlex
from pathlib import Path

_WITH_A_VALUE = re.compile(
    r"-[rcCtuRO]|--(require|import|(experimental-)?loader|config|conditions|env(-file|ironment)?|timeout|ui|file|dir"
    r"|root(Dir)?|project|extension|pool|mode|ignore|exclude|node-option|reporter\S*|test-reporter\S*|outputFile|spec)"
)
_LEFT_OUT = re.compile(
    r"-[wROb]|--(watch\w*|(experimental-test-)?coverage\S*|collectCoverage\S*|(test-)?reporter\S*|outputFile|json|bail"
    r"|spec|recursive|updateSnapshot|run|test-coverage\S*)"
)
_VARIABLE = re.compile(r"[A-Z_]\w*=.*")
_BETWEEN_COMMANDS = re.compile(r"&&|\|\||;")


def start_of(runner: str, script: str, root: Path) -> tuple[list[str], list[str]] | None:
    """Return the variables and the options, as shell text, that `script` gives a runner; or None if it runs none."""
    runners_program = re.compile(rf"(.*/)?_?{runner}(\.m?js)?")
    for command in _BETWEEN_COMMANDS.split(script):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        for position, word in enumerate(words):
            if runners_program.fullmatch(word):
                variables = _variables_in(words[:position])
                options = _options_in(words[position + 1 :], root)
                return variables, [shlex.quote(option) for option in options]
    return None


def _variables_in(words: list[str]) -> list[str]:
    variables = dict(word.split("=", 1) for word in words if _VARIABLE.fullmatch(word))
    if words[:1] == ["node"] and words[1:]:
        variables["NODE_OPTIONS"] = " ".join(words[1:])
    return [f"{name}={shlex.quote(value)}" for name, value in variables.items()]


def _options_in(words: list[str], root: Path) -> list[str]:
    kept = []
    while words:
        option = words.pop(0)
        if not option.startswith("-"):
            continue
        arguments = [option]
        if words and _is_value_of(option, words[0], root):
            arguments.append(words.pop(0))
        if not _LEFT_OUT.fullmatch(option.partition("=")[0]):
            kept += arguments
    return kept


def _is_value_of(option: str, word: str, root: Path) -> bool:
    """Return whether the word after an option is its value, and not another option or a choice of tests."""
    if word.startswith("-") or "=" in option:
        return False
    names_tests = "*" in word or (root / word).exists()
    return bool(_WITH_A_VALUE.fullmatch(option)) or not names_tests
