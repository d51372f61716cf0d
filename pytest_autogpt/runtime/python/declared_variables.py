"""The environment variables that a project's tox, CI, Makefile or scripts give its tests."""

import contextlib
import fnmatch
import re
from collections.abc import Iterator, Mapping

import yaml

from pytest_autogpt.core.trees import Tree, dig, text_of
from pytest_autogpt.runtime.python import declarations

SETTINGS = "DJANGO_SETTINGS_MODULE"
_SCRIPTS = ("manage.py", "runtests.py", "tests/runtests.py")
_CI_FILES = (".gitlab-ci.yml", ".github/workflows/*.y*ml")
_TOX_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg")
DECLARING = (*_SCRIPTS, "Makefile", *_CI_FILES, *_TOX_FILES)

_RUNS_TESTS = re.compile(r"pytest|unittest|runtests|\b(tox|nox)\b|(manage\.py|django|django-admin|make) test")
_NOT_THE_TESTS = re.compile(r"PATH|HOME|CI|TMPDIR|(PYTHON|PYTEST|COV|PIP|UV|TOX|GITHUB|LD)\w*")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=("[^"]*"|'[^']*'|\S+)""")
_SETTINGS_IN_A_SCRIPT = re.compile(rf"""{SETTINGS}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""")
_SETTINGS_OPTION = re.compile(r"--(?:settings|ds)[= ]([\w.]+)")
_MAKE_EXPORT = re.compile(r"^export\s+(\w+)\s*[:?]?=[ \t]*(\S+)", re.MULTILINE)
_MAKE_TEST_RECIPE = re.compile(r"^(?:tests?|check):.*\n((?:\t.*\n?)+)", re.MULTILINE)
_TOX_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")
_TOX_DEFAULT = re.compile(r"\{env:\w+:([^{}]*)\}")

_Variable = tuple[str, str]


def declared_variables(tree: Tree) -> dict[str, str]:
    """Return those with a plain value. tox has the last word, then the Makefile, CI and scripts."""
    declared = dict(_of_scripts(tree))
    declared.update(_of_ci(tree))
    declared.update(_of_make(tree))
    declared.update(_of_tox(tree))
    variables = {}
    for name, value in declared.items():
        is_plain = re.fullmatch(r"\w+", name) and not re.search(r"[${`]", value)
        if is_plain and not _NOT_THE_TESTS.fullmatch(name):
            variables[name] = value.strip("\"'")
    return variables


def variables_in_use(tree: Tree) -> dict[str, str]:
    """Return the declared variables that the project's code names, or that Django reads."""
    modules = [file.data for path, file in tree.items() if path.endswith(".py")]
    return {
        name: value
        for name, value in declared_variables(tree).items()
        if name == SETTINGS or any(name.encode() in module for module in modules)
    }


def _of_scripts(tree: Tree) -> Iterator[_Variable]:
    for path in _SCRIPTS:
        if setting := _SETTINGS_IN_A_SCRIPT.search(text_of(tree, path)):
            yield SETTINGS, setting[1]


def _of_commands(text: str) -> Iterator[_Variable]:
    lines = text.replace("\\\n", " ").splitlines()
    for line in filter(_RUNS_TESTS.search, lines):
        yield from _ASSIGNMENT.findall(line)
        for module in _SETTINGS_OPTION.findall(line):
            yield SETTINGS, module


def _of_make(tree: Tree) -> Iterator[_Variable]:
    text = text_of(tree, "Makefile").replace("\r\n", "\n")
    yield from _MAKE_EXPORT.findall(text)
    for recipe in _MAKE_TEST_RECIPE.findall(text):
        yield from _of_commands(recipe)


def _of_ci(tree: Tree) -> Iterator[_Variable]:
    for path in sorted(filter(_is_ci_file, tree)):
        with contextlib.suppress(yaml.YAMLError, RecursionError):
            yield from _of_job(yaml.load(tree[path].text, yaml.BaseLoader), ())


def _is_ci_file(path: str) -> bool:
    return any(fnmatch.fnmatch(path, pattern) for pattern in _CI_FILES)


def _of_job(node: object, inherited: tuple[_Variable, ...]) -> Iterator[_Variable]:
    """Yield the variables of each step under `node` that runs tests, with those from above it."""
    if isinstance(node, list):
        for child in node:
            yield from _of_job(child, inherited)
    if not isinstance(node, dict):
        return
    own = node.get("env") or node.get("variables")
    if isinstance(own, dict):
        inherited += tuple(_with_text_values(own))
    script = node.get("run") or node.get("script") or ""
    if isinstance(script, list):
        script = "\n".join(map(str, script))
    if _RUNS_TESTS.search(str(script)):
        yield from inherited
        yield from _of_commands(str(script))
    for child in node.values():
        yield from _of_job(child, inherited)


def _of_tox(tree: Tree) -> Iterator[_Variable]:
    ini = declarations.tox_ini(tree)
    yield from _of_commands(ini.get("testenv", "commands", fallback=""))
    variables: list[_Variable] = []
    for key in ("setenv", "set_env"):
        for line in ini.get("testenv", key, fallback="").splitlines():
            if assignment := _TOX_ASSIGNMENT.fullmatch(line):
                variables.append((assignment[1], assignment[2]))
    variables += _with_text_values(dig(declarations.tox_table(tree), "env_run_base", "set_env") or {})
    for name, value in variables:
        yield name, _TOX_DEFAULT.sub(r"\1", value)


def _with_text_values(table: Mapping[str, object]) -> list[_Variable]:
    return [(name, value) for name, value in table.items() if isinstance(value, str)]
