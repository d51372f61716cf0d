"""Finding the linters, formatters and type checkers that a project uses, for ``autogpt init``."""

import contextlib
import itertools
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.tools import Tool, tool_of
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File, Tree, dig, text_of, toml_of

_PYTHON = ("*.py", "*.pyi")
_SCRIPTS = ("*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts")
_TYPES = {
    "javascript": ("*.js", "*.mjs", "*.cjs"),
    "markdown": ("*.md",),
    "yaml": ("*.yaml", "*.yml"),
    "python": ("*.py",),
}
_COMMAND_FILES = re.compile(r"tox\.ini|setup\.cfg|Makefile|justfile|\.gitlab-ci\.yml|\.github/workflows/[^/]*\.ya?ml")
_BEFORE_A_COMMAND = re.compile(r"^(commands\s*=|\s+(- )?run:|\s+(?!name:)[\w,{}-]+:\s|\s+[-@])?\s*")
"""tox's key or factor, the key of a CI step, or make's signs."""
_TAKES_A_PATH = re.compile(r"-[cp]|--[\w-]*(config|exclude|include|file|path|project|dir|root|rules)")
_FIXES_OR_SETS_THE_MODE = re.compile(
    r"--(fix(-only)?|write|apply(-unsafe)?|unsafe-fixes|show-fixes|exit-non-zero-on-\w+|check|diff)|-w"
)
_MYPY_SECTION = re.compile(r"^\[mypy\](?s:.*?)(?=^\[|\Z)", re.MULTILINE)
_MYPY_TARGETS = ("files", "packages", "modules")
_LARGEST_SETTINGS_FILE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class SuggestedCheck:
    name: str
    check: Check
    why: str


@dataclass(frozen=True, kw_only=True)
class _Signs:
    """The check that is written for a tool, and what shows that a project uses it."""

    name: str
    run: str
    paths: tuple[str, ...]
    files: str = r"$^"
    """A pattern for its own settings files."""
    table: tuple[str, ...] = ()
    """Its table in pyproject.toml."""
    section: str = ""
    """Its section in setup.cfg or tox.ini."""


_KNOWN = [
    _Signs(
        name="ruff",
        run="ruff check {files}",
        paths=_PYTHON,
        files=r"\.?ruff\.toml",
        table=("tool", "ruff"),
    ),
    _Signs(
        name="ruff-format",
        run="ruff format --check {files}",
        paths=_PYTHON,
        table=("tool", "ruff", "format"),
    ),
    _Signs(
        name="flake8",
        run="flake8 {files}",
        paths=("*.py",),
        files=r"\.flake8",
        section="flake8",
    ),
    _Signs(
        name="black",
        run="black --check {files}",
        paths=_PYTHON,
        table=("tool", "black"),
    ),
    _Signs(
        name="mypy",
        run="mypy {files}",
        paths=("*.py",),
        files=r"\.?mypy\.ini",
        table=("tool", "mypy"),
        section="mypy",
    ),
    _Signs(
        name="pyright",
        run="pyright {files}",
        paths=_PYTHON,
        files=r"pyrightconfig\.json",
        table=("tool", "pyright"),
    ),
    _Signs(
        name="eslint",
        run="eslint {files}",
        paths=_SCRIPTS,
        files=r"\.eslintrc.*|eslint\.config\.\w+",
    ),
    _Signs(
        name="prettier",
        run="prettier --check {files}",
        paths=(*_SCRIPTS, "*.css", "*.scss", "*.vue"),
        files=r"\.prettierrc.*|prettier\.config\.\w+",
    ),
    _Signs(
        name="biome",
        run="biome check {files}",
        paths=(*_SCRIPTS, "*.json", "*.css"),
        files=r"biome\.jsonc?",
    ),
    _Signs(
        name="tsc",
        run="tsc --noEmit",
        paths=("*.ts", "*.tsx", "*.mts", "*.cts"),
        files=r"tsconfig\.json",
    ),
    _Signs(
        name="gofmt",
        run="gofmt -l {files}",
        paths=("*.go",),
        files=r"go\.mod",
    ),
    _Signs(
        name="go-vet",
        run="go vet ./...",
        paths=("*.go",),
        files=r"go\.mod",
    ),
    _Signs(
        name="clippy",
        run="cargo clippy --all-targets",
        paths=("*.rs",),
        files=r"Cargo\.toml",
    ),
]


def find_tool_checks(git: Git) -> Iterator[SuggestedCheck]:
    project = _Project(git)
    for signs in _KNOWN:
        tool = tool_of(signs.run)
        assert tool
        if why := next(project.reasons(signs, tool), None):
            yield SuggestedCheck(name=signs.name, check=project.check_for(signs, tool), why=why)


class _Project:
    """The checkout's paths, and its small files at the top, where tools keep their settings."""

    def __init__(self, git: Git) -> None:
        self._paths = git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        self._tree: Tree = {}
        for path in self._paths:
            if "/" in path and not _COMMAND_FILES.fullmatch(path):
                continue
            file = git.path / path
            if file.is_file() and file.stat().st_size < _LARGEST_SETTINGS_FILE:
                self._tree[path] = File(file.read_bytes())
        self._pyproject = toml_of(self._tree, "pyproject.toml")
        self._hooks = pre_commit.hooks_of(self._tree)
        self._package = self._json("package.json")
        self._commands = list(self._listed_commands())

    def reasons(self, signs: _Signs, tool: Tool) -> Iterator[str]:
        """Yield each sign that the project uses a tool, the plainest first."""
        if self._hook(tool):
            yield f"{pre_commit.FILE} runs it"
        if signs.table and dig(self._pyproject, *signs.table) is not None:
            yield f"pyproject.toml has [{'.'.join(signs.table)}]"
        for path in self._tree:
            if re.fullmatch(signs.files, path):
                yield f"the project has {path}"
        if signs.section:
            for path in ("setup.cfg", "tox.ini"):
                if re.search(rf"^\[{signs.section}\]", text_of(self._tree, path), re.MULTILINE):
                    yield f"{path} has [{signs.section}]"
        for path, command in self._commands:
            if tool.arguments_in(command) is not None:
                yield f"{path} runs it"
        # Without a tsconfig.json, tsc has nothing to check.
        if signs.name != "tsc":
            for table in ("devDependencies", "dependencies"):
                if dig(self._package, table, tool.package):
                    yield "package.json depends on it"

    def check_for(self, signs: _Signs, tool: Tool) -> Check:
        run = signs.run
        paths = signs.paths
        hook = self._hook(tool)
        if hook:
            options = self._options_of(hook, tool, paths)
            run = run.replace(tool.words, " ".join([tool.words, *map(shlex.quote, options)]))
            if signs.name == "prettier":
                paths = _globs_of_types(hook.types_or or hook.types) or paths
        if signs.name == "mypy" and self._mypy_names_its_files():
            # As the maintainers run it, which also finds the callers that a patch breaks.
            return Check(run=run.removesuffix(" {files}"), paths=_PYTHON)
        if signs.name in ("mypy", "pyright"):
            paths = self._globs(self._typed_places(tool), paths) or paths
        if hook and (hook.files or hook.exclude):
            paths = self._narrowed(paths, hook)
        return Check(run=run, paths=paths)

    def _hook(self, tool: Tool) -> pre_commit.Hook | None:
        for hook in self._hooks:
            if hook.arguments_for(tool) is not None:
                return hook
        return None

    def _options_of(self, hook: pre_commit.Hook, tool: Tool, endings: Sequence[str]) -> list[str]:
        """Return those of a hook's arguments that the check should give the tool too."""
        words = shlex.split(hook.arguments_for(tool) or "")
        options = []
        for previous, word in itertools.pairwise(["", *words]):
            if _FIXES_OR_SETS_THE_MODE.fullmatch(word):
                continue
            # The check names the files to look at, in place of the hook's.
            if _TAKES_A_PATH.fullmatch(previous) or not self._globs([word], endings):
                options.append(word)
        return options

    def _mypy_names_its_files(self) -> bool:
        for path in ("mypy.ini", ".mypy.ini", "setup.cfg"):
            for section in _MYPY_SECTION.findall(text_of(self._tree, path)):
                if re.search(rf"^({'|'.join(_MYPY_TARGETS)})\s*=", section, re.MULTILINE):
                    return True
        return any(dig(self._pyproject, "tool", "mypy", key) for key in _MYPY_TARGETS)

    def _typed_places(self, tool: Tool) -> list[str]:
        """Return the files and folders that the project gives a type checker.

        The rest may never have been typed.
        """
        if tool.program == "pyright":
            settings = self._json("pyrightconfig.json") or dig(self._pyproject, "tool", "pyright")
            included = dig(settings, "include")
            if isinstance(included, list):
                return list(map(str, included))
        arguments = [tool.arguments_in(command) for _, command in self._commands]
        arguments += [hook.arguments_for(tool) for hook in self._hooks]
        words = " ".join(filter(None, arguments)).split()
        places = []
        for previous, word in itertools.pairwise(["", *words]):
            if not _TAKES_A_PATH.fullmatch(previous):
                places.append(word)
        return places

    def _globs(self, places: Sequence[str], endings: Sequence[str]) -> tuple[str, ...]:
        globs: list[str] = []
        for written in places:
            place = written.removeprefix("./").rstrip("/")
            if place in self._paths:
                globs.append(f"/{place}")
            elif any(path.startswith(f"{place}/") for path in self._paths):
                globs += [f"/{place}/**/{ending}" for ending in endings]
        return tuple(dict.fromkeys(globs))

    def _narrowed(self, globs: tuple[str, ...], hook: pre_commit.Hook) -> tuple[str, ...]:
        """Add an exception for each folder or file at the top that the hook mostly leaves out."""
        spec = GitIgnoreSpec.from_lines(globs)
        votes: Counter[str] = Counter()
        with contextlib.suppress(re.error):
            for path in filter(spec.match_file, self._paths):
                name, slash, _ = path.partition("/")
                if _is_run_on(hook, path):
                    votes[name + slash] += 1
                else:
                    votes[name + slash] -= 1
        exceptions = []
        for top in sorted(votes):
            if votes[top] >= 0:
                continue
            if top.endswith("/"):
                exceptions.append(f"!/{top}**")
            else:
                exceptions.append(f"!/{top}")
        return (*globs, *exceptions)

    def _listed_commands(self) -> Iterator[tuple[str, str]]:
        """Yield the commands of tox, package.json, make and CI, each with the file that has it."""
        for path, line in self._lines_with_commands():
            for command in _BEFORE_A_COMMAND.sub("", line).split("&&"):
                yield path, command.strip()

    def _lines_with_commands(self) -> Iterator[tuple[str, str]]:
        for path in filter(_COMMAND_FILES.fullmatch, self._tree):
            for line in self._tree[path].text.splitlines():
                yield path, line
        scripts = dig(self._package, "scripts")
        if isinstance(scripts, dict):
            for script in scripts.values():
                yield "package.json", str(script)
        for line in _tox_commands(dig(self._pyproject, "tool", "tox")):
            yield "pyproject.toml", line
        for line in _tox_commands(toml_of(self._tree, "tox.toml")):
            yield "tox.toml", line

    def _json(self, path: str) -> object:
        try:
            return json.loads(text_of(self._tree, path))
        except ValueError:
            return None


def _globs_of_types(types: Sequence[str]) -> tuple[str, ...]:
    globs: list[str] = []
    for name in types:
        globs += _TYPES.get(name, [f"*.{name}"])
    return tuple(globs)


def _is_run_on(hook: pre_commit.Hook, path: str) -> bool:
    if not re.search(hook.files, path):
        return False
    return not hook.exclude or not re.search(hook.exclude, path)


def _tox_commands(table: object) -> Iterator[str]:
    if not isinstance(table, dict):
        return
    for key, value in table.items():
        if key == "commands" and isinstance(value, list):
            for words in value:
                yield " ".join(word for word in words if isinstance(word, str))
        elif key == "legacy_tox_ini":
            yield from str(value).splitlines()
        else:
            yield from _tox_commands(value)
