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


def start_of(runner: str, script: str, root: Path) -> tuple[list[str], list[str]] | None:
    """Return the variables and the options, as shell text, that `script` gives a runner; or None if it runs none."""
    for command in re.split(r"&&|\|\||;", script):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        places = [place for place, word in enumerate(words) if re.fullmatch(rf"(.*/)?_?{runner}(\.m?js)?", word)]
        if places:
            before = words[: places[0]]
            return _variables_in(before), [shlex.quote(word) for word in _options_in(words[places[0] + 1 :], root)]
    return None


def _variables_in(words: list[str]) -> list[str]:
    variables = dict(word.split("=", 1) for word in words if _VARIABLE.fullmatch(word))
    if words[:1] == ["node"] and words[1:]:
        variables["NODE_OPTIONS"] = " ".join(words[1:])
    return [f"{name}={shlex.quote(value)}" for name, value in variables.items()]


def _options_in(words: list[str], root: Path) -> list[str]:
    kept = []
    while words:
        option = [words.pop(0)]
        if not option[0].startswith("-"):
            continue
        if words and not words[0].startswith("-") and "=" not in option[0]:
            names_tests = "*" in words[0] or (root / words[0]).exists()
            if _WITH_A_VALUE.fullmatch(option[0]) or not names_tests:
                option.append(words.pop(0))
        if not _LEFT_OUT.fullmatch(option[0].partition("=")[0]):
            kept += option
    return kept
