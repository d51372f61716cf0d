"""The packages that a command such as ``npx`` or ``uvx`` would fetch, and the program of theirs that it would start."""

import itertools
import json
import re
from pathlib import Path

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
_FROM_AN_INDEX = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(\[[\w,-]+\])?([@=<>~!][\w.^~<>=!,*+-]+)?")


def packages_fetched_by(call: Call) -> list[Package]:
    """Return them as requirements, the main one first. There are none unless all come from a package index."""
    if len(call.forms) < 2:
        return []
    launcher = call.forms[-2]
    command = call.forms[-1]
    index = next((index for start, index in _FETCHERS.items() if tuple(launcher[: len(start)]) == start), None)
    options = [part for word in launcher[: -len(command)] for part in re.split(r"(?<=[a-z])=(?!=)", word, maxsplit=1)]
    if not index or {"--no-install", "--no"}.intersection(options):
        return []
    pairs = list(itertools.pairwise(options))
    wanted = [value for option, value in pairs if option in _NAMES_THE_PACKAGE[index]] or [command[0]]
    wanted += [value for option, value in pairs if option == "--with"]
    if not all(map(_FROM_AN_INDEX.fullmatch, wanted)):
        return []
    if index == "pypi":
        wanted = [requirement.removesuffix("@latest").replace("@", "==") for requirement in wanted]
    return [Package(index, requirement) for requirement in wanted]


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
