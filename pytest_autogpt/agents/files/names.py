"""Telling agent files from the project's own, by their names and places."""

import posixpath
import re
from collections.abc import Mapping
from functools import cache, partial

from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.core.trees import File

# Those of Cursor, which can be run as a command.
_OTHER_INSTRUCTIONS = (".cursorrules",)
_OTHER_FOLDERS = (".cursor",)
_OTHER_SETTINGS = ("opencode.json", "opencode.jsonc")

_CAPABILITIES = [preset.declared_capabilities for preset in PRESETS]
_INSTRUCTIONS = sorted({*_OTHER_INSTRUCTIONS, *(name for each in _CAPABILITIES for name in each.instruction_files)})
_FOLDERS = sorted({*_OTHER_FOLDERS, *(name for each in _CAPABILITIES for name in each.folders)})
_FILES = [*_INSTRUCTIONS, *_OTHER_SETTINGS]

PATHSPECS = (*(f"*{name}" for name in _FILES), *(f"*{name}*" for name in _FOLDERS))

_AGENT_FILE = re.compile(rf"(?:^|/)(({'|'.join(map(re.escape, _FILES))})$|({'|'.join(map(re.escape, _FOLDERS))})(/|$))")
_INSTRUCTION_FILE = re.compile(rf"(^|/)({'|'.join(map(re.escape, _INSTRUCTIONS))})$")
_RULE_FILE = re.compile(r"(rules|instructions)/.*\.mdc?$")
_SKILL = re.compile(r"[^/]+/skills/[^/]+(?=/)")
_DOCUMENT = re.compile(
    r"\.(mdx?|mdc|markdown|rst|adoc|txt)$|(^|/)README$|^(\.\w+|docs?)/(.*/)?\w[\w-]*$", re.IGNORECASE
)
_NOT_A_DOCUMENT = re.compile(
    r"(^|/)(change[-_]?logs?|changes|\.changeset|history|news(fragments)?|release[-_]?notes|releases)(\.\w+)?(/|$)"
    r"|(^|/)(test[-_]?data|_*(fixtures?|snapshots)_*|node_modules)/"
    r"|(^|/)(tests?|__tests__)/(.*\.txt$|(.*/)?(data|expected|golden|cases)/)"
    r"|(requirements|constraints).*\.txt$|CMakeLists",
    re.IGNORECASE,
)

_TESTS = re.compile(r"tests?|__tests__|specs?|e2e|\w+_tests")
_KINDS_OF_TEST = re.compile(r"unit|integration|functional|acceptance|e2e|system|smoke|perf\w*|helpers|support|utils")
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*[_.](test|spec)\.\w+|[^/]*(Tests?|Spec)\.\w+|conftest\.py)$")
_CODE = re.compile(r"(?<!__init__)\.(py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|c|cc|cpp|swift|exs?|sh|sql)$")
_SAMPLES = re.compile(
    r"test[-_]?data|_*(fixtures?|snapshots)_*|node_modules|templates?|scaffolds?|skeletons?|boilerplates?|\{\{.*"
)
_PERHAPS_SAMPLES = re.compile(r"_?(data|resources|assets|static|samples?|prompts|cases|golden|expected)")


def is_agent_file(path: str) -> bool:
    """Return whether `path` has a name under which some agent loads instructions, a skill or settings."""
    return bool(_AGENT_FILE.search(path))


def is_instruction_file(path: str) -> bool:
    """Return whether `path` is a main file of instructions, such as a CLAUDE.md."""
    return bool(_INSTRUCTION_FILE.search(path)) and not skill_of(path)


def is_rule_file(path: str) -> bool:
    return is_agent_file(path) and bool(_RULE_FILE.search(_split(path)[1])) and not skill_of(path)


def skill_of(path: str) -> str:
    """Return the folder of the skill that `path` belongs to, or "" if there is none."""
    home, rest = _split(path)
    return posixpath.join(home, found[0]) if (found := _SKILL.match(rest)) else ""


def home_of(path: str) -> str:
    """Return the folder that an agent file applies to: ``a`` for both ``a/CLAUDE.md`` and ``a/.claude/rules/b.md``."""
    return _split(path)[0]


def is_document(path: str) -> bool:
    """Return whether an imported file is prose. Today's source, settings or changelog would hold the answers."""
    return bool(_DOCUMENT.search(path)) and not _NOT_A_DOCUMENT.search(path)


def agent_paths(project: Mapping[str, File]) -> list[str]:
    """Return the paths of a project's agent files, less its own data of the same names."""
    is_data = cache(partial(_is_project_data, project))
    places = ((path, *_split(path)) for path in filter(is_agent_file, project))
    return [path for path, home, rest in places if not is_data(home, rest.partition("/")[0])]


def _is_project_data(project: Mapping[str, File], home: str, name: str) -> bool:
    """Return whether the file or folder `name` in `home` is test data, a template or a package's resource."""
    if not home:
        return False
    folders = home.lower().split("/")
    if any(map(_SAMPLES.fullmatch, folders)):
        return True
    below = [each for each in project if each.startswith(home + "/") and not is_agent_file(each)]
    tests = next((number for number, name in enumerate(folders, 1) if _TESTS.fullmatch(name)), 0)
    has_tests = _KINDS_OF_TEST.fullmatch(folders[-1]) or any(map(_TEST_FILE.search, below))
    if 0 < tests < len(folders) and (any(map(_PERHAPS_SAMPLES.fullmatch, folders[tests:])) or not has_tests):
        return True
    code = list(filter(_CODE.search, below))
    if not code and any(map(_PERHAPS_SAMPLES.fullmatch, folders)):
        return True
    # The code beside it opens it.
    opened = rf"(__file__|__dirname|import\.meta|go:embed|include_str|resources\.).*{re.escape(name)}"
    beside = (project.get(each) for each in code if posixpath.dirname(each) == home)
    return any(file and re.search(opened.encode(), file.data) for file in beside)


def _split(path: str) -> tuple[str, str]:
    found = _AGENT_FILE.search(path)
    return (path[: found.start()], path[found.start(1) :]) if found else (posixpath.dirname(path), "")
