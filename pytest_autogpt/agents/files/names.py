"""Telling agent files from the project's own, by their names and places."""

import posixpath
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from pytest_autogpt.agents.files.opened import opened_paths
from pytest_autogpt.agents.files.unread import files_with
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.core.trees import File, folders_of, follow

# Those of Cursor, which can be run as a command.
_OTHER_INSTRUCTIONS = (".cursorrules",)
_OTHER_FOLDERS = (".cursor",)
_OTHER_SETTINGS = ("opencode.json", "opencode.jsonc")

_CAPABILITIES = [preset.declared_capabilities for preset in PRESETS]
_INSTRUCTIONS = sorted(set(_OTHER_INSTRUCTIONS).union(*(agent.instruction_files for agent in _CAPABILITIES)))
_FOLDERS = sorted(set(_OTHER_FOLDERS).union(*(agent.folders for agent in _CAPABILITIES)))
_FILES = [*_INSTRUCTIONS, *_OTHER_SETTINGS]
_TOP_SETTINGS = (".mcp.json", ".github/mcp.json", ".github/hooks/*.json", ".github/copilot/settings.json")

PATHSPECS = (*(f":(icase)*{name}" for name in _FILES), *(f"*{name}*" for name in _FOLDERS), *_TOP_SETTINGS)
IGNORES_CASE = sys.platform == "darwin"
"""Whether an agent that looks for AGENTS.md also finds agents.md."""


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)).replace(r"\*", "[^/]+")


_AT_THE_TOP = "(?<!/)"
# At the top such a name is meant for agents in any case. Further down it may be a page of the manual.
_IN_OTHER_CASE = f"{'' if IGNORES_CASE else _AT_THE_TOP}(?i:{_any_of(_INSTRUCTIONS)})"
_AGENT_FILE = re.compile(
    rf"(?:^|/)(({_any_of(_FILES)}|{_IN_OTHER_CASE}|{_AT_THE_TOP}({_any_of(_TOP_SETTINGS)}))$|({_any_of(_FOLDERS)})(/|$))"
)
_INSTRUCTION_FILE = re.compile(rf"(^|/)({_any_of(_INSTRUCTIONS)}|{_IN_OTHER_CASE})$")
_MAY_GUIDE_AN_AGENT = re.compile(
    r"^[^/]+$|\.mdc?$"
    r"|^[^/]+/(skills|rules|instructions|commands?|agents?|prompts|chatmodes|hooks|plugins?|tools?)(/|$)"
    r"|^[^/]+/(settings|config|mcp|hooks|opencode)[^/]*\.(jsonc?|toml)$"
)
_RULE_FILE = re.compile(r"(rules|instructions)/.*\.mdc?$")
_SKILL = re.compile(r"[^/]+/skills/[^/]+(?=/)")
_DOCUMENT = re.compile(
    r"\.(mdx?|mdc|markdown|rst|adoc|txt)$|(^|/)README$|^(\.\w+|docs?)/(.*/)?\w[\w-]*$",
    re.IGNORECASE,
)
_NOT_A_DOCUMENT = re.compile(
    r"(^|/)(change[-_]?logs?|changes|\.changeset|history|news(fragments)?|release[-_]?notes|releases)"
    r"(\.\w+)?(/|$)"
    r"|(^|/)(test[-_]?data|_*(fixtures?|snapshots)_*|node_modules)/"
    r"|(^|/)(tests?|__tests__)/(.*\.txt$|(.*/)?(data|expected|golden|cases)/)"
    r"|(requirements|constraints).*\.txt$|CMakeLists",
    re.IGNORECASE,
)

_TESTS = re.compile(r"tests?|__tests__|specs?|e2e|\w+_tests")
_KINDS_OF_TEST = re.compile(r"unit|integration|functional|acceptance|e2e|system|smoke|perf\w*|helpers|support|utils")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*[_.](test|spec)\.\w+|[^/]*(Tests?|Spec)\.\w+|conftest\.py)$")
_MAY_BE_A_TEST = re.compile(r"[tT]est|[sS]pec|e2e")
_CODE = re.compile(r"(?<!__init__)\.(py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|c|cc|cpp|swift|exs?|sh|sql)$")
_SAMPLES = re.compile(
    r"test[-_]?data|_*(fixtures?|snapshots)_*|node_modules"  # For tests and dependencies.
    r"|templates?|scaffolds?|skeletons?|boilerplates?|\{\{.*"  # For new projects.
)
_PERHAPS_SAMPLES = re.compile(r"_?(data|resources|assets|static|samples?|prompts|cases|golden|expected)")
_OWN_FOLDER = r"(__file__|__dirname|import\.meta|go:embed|include_str|resources\.)"
_BETWEEN_STRINGS = re.compile(r"""["']\)?\s*[/,]\s*["']""")
_PATH = re.compile(r"[\w./-]+")


def is_agent_file(path: str) -> bool:
    """Return whether some agent loads instructions, a skill or settings under this name."""
    return bool(_AGENT_FILE.search(path))


def is_instruction_file(path: str) -> bool:
    """Return whether `path` is a main file of instructions, such as a CLAUDE.md."""
    return bool(_INSTRUCTION_FILE.search(path)) and not skill_of(path)


def as_looked_up(path: str) -> str:
    """Return the path under which an agent would find this file."""
    folder, name = posixpath.split(path)
    for known in _INSTRUCTIONS:
        if IGNORES_CASE and known.lower() == name.lower():
            return posixpath.join(folder, known)
    return path


def is_rule_file(path: str) -> bool:
    _, rest = _split(path)
    return bool(_RULE_FILE.search(rest)) and not skill_of(path)


def skill_of(path: str) -> str:
    """Return the folder of the skill that `path` belongs to, or "" if there is none."""
    home, rest = _split(path)
    skill = _SKILL.match(rest)
    if not skill:
        return ""
    return posixpath.join(home, skill[0])


def home_of(path: str) -> str:
    """Return the folder that an agent file applies to.

    That is ``a`` for both ``a/CLAUDE.md`` and ``a/.claude/rules/b.md``.
    """
    home, _ = _split(path)
    return home


def is_document(path: str) -> bool:
    """Return whether an imported file is prose.

    Today's source, settings or changelog would hold the answers.
    """
    return bool(_DOCUMENT.search(path)) and not _NOT_A_DOCUMENT.search(path)


def agent_paths(project: Mapping[str, File]) -> list[str]:
    """Return the paths of a project's agent files, less its own data of the same names."""
    places = _Places(project)
    paths = [path for path in filter(is_agent_file, project) if not places.holds_data(path)]
    used_by_tests = _used_by_tests(project, paths)
    return [path for path in paths if path not in used_by_tests]


class _Places:
    """Tells test data, templates and a package's resources by where they lie."""

    def __init__(self, project: Mapping[str, File]) -> None:
        self._project = project
        self._answers: dict[tuple[str, str], bool] = {}

    def holds_data(self, path: str) -> bool:
        home, rest = _split(path)
        name = rest.partition("/")[0]
        if (home, name) not in self._answers:
            self._answers[home, name] = bool(home) and self._is_data(home, name)
        return self._answers[home, name]

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted(self._project)

    def _is_data(self, home: str, name: str) -> bool:
        """Return whether the file or folder `name` in `home` is the project's data."""
        folders = home.lower().split("/")
        if any(map(_SAMPLES.fullmatch, folders)):
            return True
        below = self._own_files_below(home)
        if inside_tests := _folders_inside_tests(folders):
            has_tests = _KINDS_OF_TEST.fullmatch(folders[-1]) or any(map(_TEST_FILE.search, below))
            if not has_tests or any(map(_PERHAPS_SAMPLES.fullmatch, inside_tests)):
                return True
        code = list(filter(_CODE.search, below))
        if not code and any(map(_PERHAPS_SAMPLES.fullmatch, folders)):
            return True
        opens_it = re.compile(f"{_OWN_FOLDER}.*{re.escape(name)}".encode())
        beside = [path for path in code if posixpath.dirname(path) == home]
        mentions = files_with(self._project, beside, frozenset([name.encode()]))
        return any(opens_it.search(data) for _, data in mentions)

    def _own_files_below(self, folder: str) -> list[str]:
        # "0" is the character after "/".
        start = bisect_left(self._sorted_paths, f"{folder}/")
        stop = bisect_left(self._sorted_paths, f"{folder}0")
        return [path for path in self._sorted_paths[start:stop] if not is_agent_file(path)]


def _folders_inside_tests(folders: list[str]) -> list[str]:
    for position, folder in enumerate(folders):
        if _TESTS.fullmatch(folder):
            return folders[position + 1 :]
    return []


def _used_by_tests(project: Mapping[str, File], paths: Collection[str]) -> set[str]:
    """Return those of the agent files `paths` that the project's tests need.

    A mistake costs more one way than the other. To keep a file that guides an agent spoils the
    comparison, so a test must be seen to open that very file. To keep any other costs nothing, so
    it is enough that a test names it or its folder. The main instructions at the top are never
    data: they are what is measured, and a test that opens them only lints them.
    """
    candidates = {path for path in paths if home_of(path) or not is_instruction_file(path)}
    inert_by_name: dict[str, set[str]] = defaultdict(set)
    for path in candidates:
        home, rest = _split(path)
        if not _MAY_GUIDE_AN_AGENT.search(rest):
            for name in (*folders_of(rest), rest):
                inert_by_name[posixpath.join(home, name)].add(path)

    known = candidates.union(inert_by_name)
    used: set[str] = set()
    for test, code in _tests_that_mention(project, candidates):
        for path in opened_paths(test, code):
            # This is a folder where the file's name is in a variable.
            opened = _longest_start(path, known)
            used.update(inert_by_name.get(opened, ()))
            if opened in candidates:
                target = follow(project, path) or opened
                used.update([opened, _longest_start(target, candidates)])
        for path in _PATH.findall(_BETWEEN_STRINGS.sub("/", code)):
            name = path.rstrip("/").rpartition("./")[2]
            # To name the whole of `.claude`, as a list of folders to skip does, is to name no file.
            if name in inert_by_name and "/" in _split(name)[1]:
                used |= inert_by_name[name]
    return used


def _longest_start(path: str, known: Collection[str]) -> str:
    starts = [start for start in folders_of(f"{path}/") if start in known]
    return max(starts, key=len, default="")


def _tests_that_mention(project: Mapping[str, File], paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the path and the code of each test that could be about one of these agent files."""
    words = frozenset(_split(path)[1].partition("/")[0].encode() for path in paths)
    if not words:
        return
    tests = list(filter(_is_code_of_tests, filter(_MAY_BE_A_TEST.search, project)))
    for path, data in files_with(project, tests, words):
        yield path, File(data).text


def _is_code_of_tests(path: str) -> bool:
    if not _CODE.search(path) or is_agent_file(path):
        return False
    folders = path.lower().split("/")[:-1]
    if any(_TESTS.fullmatch(folder) or folder == "testing" for folder in folders):
        return True
    return bool(_TEST_FILE.search(path))


def _split(path: str) -> tuple[str, str]:
    """Return an agent file's home, and the rest of its path. The rest is "" for any other file."""
    name = _AGENT_FILE.search(path)
    if not name:
        return posixpath.dirname(path), ""
    return path[: name.start()], path[name.start(1) :]
