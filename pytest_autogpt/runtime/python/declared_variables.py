"""The environment variables that a project's tox, CI, Makefile or scripts give its tests."""

import contextlib
import fnmatch
import re
from collections.abc import Iterator

import yaml

from pytest_autogpt.core.trees import Tree, dig, text_of, toml_of
from pytest_autogpt.runtime.python import declarations

SETTINGS = "DJANGO_SETTINGS_MODULE"
DECLARING = (
    *("manage.py", "runtests.py", "tests/runtests.py", "Makefile", ".gitlab-ci.yml", ".github/workflows/*.y*ml"),
    *("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"),
)

_RUNS_TESTS = re.compile(r"pytest|unittest|runtests|\b(tox|nox)\b|(manage\.py|django|django-admin|make) test")
_NOT_THE_TESTS = re.compile(r"PATH|HOME|CI|TMPDIR|(PYTHON|PYTEST|COV|PIP|UV|TOX|GITHUB|LD)\w*")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=("[^"]*"|'[^']*'|\S+)""")


def declared_variables(tree: Tree) -> dict[str, str]:
    """Return those with a plain value. tox has the last word, then the Makefile, CI and the scripts."""
    found = dict(
        [*_of_scripts(tree), *_of_ci(tree), *_of_make(text_of(tree, "Makefile").replace("\r\n", "\n")), *_of_tox(tree)]
    )
    plain = {name: value.strip("\"'") for name, value in found.items() if not re.search(r"[${`]", value)}
    return {
        name: value
        for name, value in plain.items()
        if re.fullmatch(r"\w+", name) and not _NOT_THE_TESTS.fullmatch(name)
    }


def variables_in_use(tree: Tree) -> dict[str, str]:
    """Return the declared variables that the project's code names, or that Django reads."""
    code = [file.data for path, file in tree.items() if path.endswith(".py")]
    return {
        name: value
        for name, value in declared_variables(tree).items()
        if name == SETTINGS or any(name.encode() in each for each in code)
    }


def _of_scripts(tree: Tree) -> Iterator[tuple[str, str]]:
    for path in DECLARING[:3]:
        for module in re.findall(rf"""{SETTINGS}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""", text_of(tree, path))[:1]:
            yield SETTINGS, module


def _of_commands(text: str) -> Iterator[tuple[str, str]]:
    for line in filter(_RUNS_TESTS.search, text.replace("\\\n", " ").splitlines()):
        yield from _ASSIGNMENT.findall(line)
        yield from ((SETTINGS, module) for module in re.findall(r"--(?:settings|ds)[= ]([\w.]+)", line))


def _of_make(text: str) -> Iterator[tuple[str, str]]:
    yield from re.findall(r"^export\s+(\w+)\s*[:?]?=[ \t]*(\S+)", text, re.MULTILINE)
    for recipe in re.findall(r"^(?:tests?|check):.*\n((?:\t.*\n?)+)", text, re.MULTILINE):
        yield from _of_commands(recipe)


def _of_ci(tree: Tree) -> Iterator[tuple[str, str]]:
    for path in sorted(path for path in tree if any(fnmatch.fnmatch(path, each) for each in DECLARING[4:6])):
        with contextlib.suppress(yaml.YAMLError, RecursionError):
            yield from _of_job(yaml.load(tree[path].text, yaml.BaseLoader), ())


def _of_job(node: object, inherited: tuple[tuple[str, str], ...]) -> Iterator[tuple[str, str]]:
    """Yield the variables of each step under `node` that runs tests, with those of the job and the workflow."""
    if isinstance(node, dict):
        own = node.get("env") or node.get("variables")
        inherited += tuple((k, v) for k, v in own.items() if isinstance(v, str)) if isinstance(own, dict) else ()
        script = node.get("run") or node.get("script") or ""
        if _RUNS_TESTS.search(text := "\n".join(map(str, script)) if isinstance(script, list) else str(script)):
            yield from (*inherited, *_of_commands(text))
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _of_job(child, inherited)


def _of_tox(tree: Tree) -> Iterator[tuple[str, str]]:
    table = dig(toml_of(tree, "pyproject.toml"), "tool", "tox") or toml_of(tree, "tox.toml")
    ini = declarations.tox_ini(tree)
    lines = [line for key in ("setenv", "set_env") for line in ini.get("testenv", key, fallback="").splitlines()]
    pairs = [found.groups() for line in lines if (found := re.fullmatch(r"\s*(\w+)\s*=\s*(.*?)\s*", line))]
    pairs += [item for item in (dig(table, "env_run_base", "set_env") or {}).items() if isinstance(item[1], str)]
    yield from _of_commands(ini.get("testenv", "commands", fallback=""))
    yield from ((name, re.sub(r"\{env:\w+:([^{}]*)\}", r"\1", value)) for name, value in pairs)
