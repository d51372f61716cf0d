"""Commands made from the tools' own settings, for a project that runs no lint command."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.trees import Files, dig, text_of, toml_of

_MYPY_SECTION = re.compile(r"^\[mypy\](?s:.*?)(?=^\[|\Z)", re.MULTILINE)
_MYPY_TARGETS = ("files", "packages", "modules")


@dataclass(frozen=True)
class _Tool:
    name: str
    run: str
    files: str = r"$^"
    """A pattern for its own settings files."""
    table: str = ""
    """Its table under [tool] in pyproject.toml."""
    section: str = ""
    """Its section in setup.cfg or tox.ini."""


_TOOLS = [
    _Tool("ruff", "ruff check .", files=r"\.?ruff\.toml", table="ruff"),
    _Tool("ruff-format", "ruff format --check .", table="ruff.format"),
    _Tool("flake8", "flake8 .", files=r"\.flake8", section="flake8"),
    _Tool("black", "black --check .", table="black"),
    _Tool("mypy", "mypy", files=r"\.?mypy\.ini", table="mypy", section="mypy"),
    _Tool("pyright", "pyright", files=r"pyrightconfig\.json", table="pyright"),
    _Tool("eslint", "eslint .", files=r"\.eslintrc.*|eslint\.config\.\w+"),
    _Tool("prettier", "prettier --check .", files=r"\.prettierrc.*|prettier\.config\.\w+"),
    _Tool("biome", "biome check --max-diagnostics=5000 .", files=r"biome\.jsonc?"),
    _Tool("tsc", "tsc --noEmit", files=r"tsconfig\.json"),
    _Tool("gofmt", "gofmt -l .", files=r"go\.mod"),
    _Tool("go-vet", "go vet ./...", files=r"go\.mod"),
    _Tool("clippy", "cargo clippy --all-targets -- -D warnings", files=r"Cargo\.toml"),
]


def checks_from_settings(tree: Files) -> Iterator[SuggestedCheck]:
    for tool in _TOOLS:
        if why := next(_signs_of(tool, tree), None):
            yield SuggestedCheck(name=tool.name, check=Check(run=_command_of(tool, tree)), why=why)


def _signs_of(tool: _Tool, tree: Files) -> Iterator[str]:
    if tool.table and dig(toml_of(tree, "pyproject.toml"), "tool", *tool.table.split(".")) is not None:
        yield f"pyproject.toml has [tool.{tool.table}]"
    for path in tree:
        if "/" not in path and re.fullmatch(tool.files, path):
            yield f"the project has {path}"
    for path in ("setup.cfg", "tox.ini"):
        if tool.section and re.search(rf"^\[{tool.section}\]", text_of(tree, path), re.MULTILINE):
            yield f"{path} has [{tool.section}]"


def _command_of(tool: _Tool, tree: Files) -> str:
    if tool.name == "tsc" and '"references"' in text_of(tree, "tsconfig.json"):
        # Without this it reads only the files of the top project, which often has none.
        return "tsc --build"
    if tool.name == "mypy" and not _mypy_names_its_files(tree):
        packages = {path.partition("/")[0] for path in tree if re.fullmatch(r"(src/)?\w+/__init__\.py", path)}
        return shlex.join(["mypy", *(sorted(packages - {"test", "tests"}) or ["."])])
    return tool.run


def _mypy_names_its_files(tree: Files) -> bool:
    for path in ("mypy.ini", ".mypy.ini", "setup.cfg"):
        for section in _MYPY_SECTION.findall(text_of(tree, path)):
            if re.search(rf"^({'|'.join(_MYPY_TARGETS)})\s*=", section, re.MULTILINE):
                return True
    return any(dig(toml_of(tree, "pyproject.toml"), "tool", "mypy", key) for key in _MYPY_TARGETS)
