"""The packages that a command such as ``npx`` or ``uvx`` would fetch, and the program of theirs that it would start."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from pathlib import Path

import tomli

from pytest_autogpt.checks.tools import Index, Package
from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.shell import Call

_FETCHERS: dict[tuple[str, ...], Index] = {
    ("npx",): "npm",
    ("bunx",): "npm",
    ("bun", "x"): "npm",
    ("pnpm", "dlx"): "npm",
    ("uvx",): "pypi",
    ("uv", "tool", "run"): "pypi",
    ("pipx", "run"): "pypi",
}
_NAMES_THE_PACKAGE = {"npm": ("-p", "--package"), "pypi": ("--from", "--spec")}
_CHOOSES_AN_INDEX = re.compile(r"-[if]|--(\S*(index|registry)\S*|find-links|userconfig)|--no|--no-install")
_SCRIPT_METADATA = re.compile(r"^# /// script\r?\n((?:#.*\n)+?)# ///\r?$", re.MULTILINE)
_FROM_AN_INDEX = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(\[[\w,-]+\])?([@=<>~!][\w.^~<>=!,*+-]+)?")


def packages_fetched_by(call: Call) -> list[Package]:
    """Return them as requirements, the main one first. There are none unless all come from a package index."""
    if len(call.forms) < 2:
        return []
    launcher = call.forms[-2]
    command = call.forms[-1]
    index = next((index for start, index in _FETCHERS.items() if tuple(launcher[: len(start)]) == start), None)
    options = [part for word in launcher[: -len(command)] for part in re.split(r"(?<=[a-z])=(?!=)", word, maxsplit=1)]
    # The same name on the usual index may be a stranger's package.
    if not index or any(map(_CHOOSES_AN_INDEX.fullmatch, options)):
        return []
    pairs = list(itertools.pairwise(options))
    wanted = [value for option, value in pairs if option in _NAMES_THE_PACKAGE[index]] or [command[0]]
    wanted += [value for option, value in pairs if option == "--with"]
    if not all(map(_FROM_AN_INDEX.fullmatch, wanted)):
        return []
    if index == "pypi":
        wanted = [requirement.removesuffix("@latest").replace("@", "==") for requirement in wanted]
    return [Package(index, requirement) for requirement in wanted]


def packages_run_with(call: Call, script: str) -> list[str]:
    """Return what ``uv run`` would add for a command: the packages of ``--with``, and those that its script lists."""
    options = call.words[: -len(call.forms[-1])]
    wanted = [value for option, value in itertools.pairwise(options) if option == "--with"]
    if metadata := _SCRIPT_METADATA.search(script):
        with contextlib.suppress(ValueError):
            table = tomli.loads(re.sub(r"(?m)^# ?", "", metadata[1]))
            if "tool" in table:
                return []
            wanted += [str(line).replace(" ", "") for line in table.get("dependencies", ())]
    if any(map(_CHOOSES_AN_INDEX.fullmatch, options)) or not all(map(_FROM_AN_INDEX.fullmatch, wanted)):
        return []
    return wanted


def has_own_index(package: Package, variables: Iterable[str], npmrc: str) -> bool:
    """Return whether a server's variables, or the project's .npmrc, would get a package from elsewhere."""
    scope = package.name.partition("/")[0] if package.name.startswith("@") else ""
    if package.index == "npm" and re.search(rf"(?m)^\s*({re.escape(scope)}:)?registry\s*=", npmrc):
        return True
    return any(re.fullmatch(r"(uv|pip|npm_config)_\w*(index|registry)\w*", name, re.IGNORECASE) for name in variables)


def pypi_program(call: Call) -> str:
    return re.split(r"[^\w.-]", call.forms[-1][0])[0]


def npm_program(call: Call, modules: Path) -> str:
    """Return the program of the call's name, or else the package's only one."""
    if (modules / ".bin" / call.program).exists():
        return call.program
    name = re.sub(r"(?<=.)@.*", "", call.forms[-1][0])
    manifest = modules / name / "package.json"
    programs = json.loads(manifest.read_bytes()).get("bin", {}) if manifest.exists() else {}
    if not isinstance(programs, dict) or len(set(programs.values())) != 1:
        raise SetupError(f"it has no program {call.program}")
    return str(next(iter(programs)))
