"""Searching code for an ast-grep pattern or rule."""

import graphlib
import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_CODE = {
    "python": ".py .pyi",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "kotlin": ".kt .kts",
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .hpp .hh",
    "csharp": ".cs",
    "ruby": ".rb",
    "php": ".php",
    "swift": ".swift",
    "scala": ".scala",
    "lua": ".lua",
    "elixir": ".ex .exs",
}
_ONLY_BY_NAME = {"bash": ".sh .bash", "css": ".css", "html": ".html", "json": ".json", "yaml": ".yaml .yml"}
"""Almost any pattern is valid in these, so they are searched only by a rule that names them."""
_SHORT_NAMES = {"py": "python", "js": "javascript", "jsx": "javascript", "ts": "typescript", "rs": "rust"}
_SETTINGS = ("rule", "constraints", "utils")


@dataclass(frozen=True)
class Match:
    line: int
    text: str
    """The first line of the code that matched."""


class SyntaxPattern:
    """A pattern, a rule's table, or a table with `rule` and any of `constraints`, `utils` and `language`.

    It raises ValueError if it is valid in no language.
    """

    def __init__(self, given: str | Mapping[str, Any]) -> None:
        table = {"pattern": given} if isinstance(given, str) else dict(given)
        endings = _endings_by_language(table.pop("language", None))
        if "rule" not in table:
            settings = {key: table.pop(key) for key in _SETTINGS if key in table}
            table = {"rule": table, **settings}
        if unknown := table.keys() - set(_SETTINGS):
            raise ValueError(f"`{min(unknown)}` has no meaning beside `rule`")
        _refuse_cycles(table.get("utils"))
        self._settings: Any = table
        self._languages: dict[str, str] = {}
        problems = []
        for language, its_endings in endings.items():
            try:
                self._search("", language)
            except Exception as error:
                problems.append(str(error))
            else:
                self._languages |= dict.fromkeys(its_endings.split(), language)
        if not self._languages:
            raise ValueError(" ".join(problems[0].partition("Stack backtrace")[0].split()))

    def reads(self, path: str) -> bool:
        return posixpath.splitext(path)[1] in self._languages

    def matches(self, path: str, text: str) -> list[Match]:
        return self._search(text, self._languages[posixpath.splitext(path)[1]])

    def _search(self, text: str, language: str) -> list[Match]:
        from ast_grep_py import SgRoot

        nodes = SgRoot(text, language).root().find_all(self._settings)
        return [Match(node.range().start.line + 1, node.text().partition("\n")[0].strip()) for node in nodes]


def _refuse_cycles(utils: object) -> None:
    """ast-grep can crash the whole process on rules that match each other."""
    if not isinstance(utils, dict):
        return
    uses = {}
    for name, rule in utils.items():
        uses[json.dumps(name)] = re.findall(r'"matches": \{?("(?:[^"\\]|\\.)*")', json.dumps(rule, default=str))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError:
        raise ValueError("its `utils` match each other in a circle") from None


def _endings_by_language(named: object) -> dict[str, str]:
    if named is None:
        return _CODE
    known = _CODE | _ONLY_BY_NAME
    language = _SHORT_NAMES.get(str(named).lower(), str(named).lower())
    if language not in known:
        raise ValueError(f"its language must be one of {', '.join(known)}")
    return {language: known[language]}
