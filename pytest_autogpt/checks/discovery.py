"""Finding the linters, formatters and type checkers that a project already uses, for ``autogpt init``."""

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
from pytest_autogpt.core.trees import File, dig, text_of, toml_of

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
_MENDS = re.compile(r"--(fix(-only)?|write|apply(-unsafe)?|unsafe-fixes|show-fixes|exit-non-zero-on-\w+|check|diff)|-w")


@dataclass(frozen=True, kw_only=True)
class Found:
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
    _Signs(name="ruff", run="ruff check {files}", paths=_PYTHON, files=r"\.?ruff\.toml", table=("tool", "ruff")),
    _Signs(name="ruff-format", run="ruff format --check {files}", paths=_PYTHON, table=("tool", "ruff", "format")),
    _Signs(name="flake8", run="flake8 {files}", paths=("*.py",), files=r"\.flake8", section="flake8"),
    _Signs(name="black", run="black --check {files}", paths=_PYTHON, table=("tool", "black")),
    _Signs(
        name="mypy", run="mypy {files}", paths=("*.py",), files=r"\.?mypy\.ini", table=("tool", "mypy"), section="mypy"
    ),
    _Signs(
        name="pyright", run="pyright {files}", paths=_PYTHON, files=r"pyrightconfig\.json", table=("tool", "pyright")
    ),
    _Signs(name="eslint", run="eslint {files}", paths=_SCRIPTS, files=r"\.eslintrc.*|eslint\.config\.\w+"),
    _Signs(
        name="prettier",
        run="prettier --check {files}",
        paths=(*_SCRIPTS, "*.css", "*.scss", "*.vue"),
        files=r"\.prettierrc.*|prettier\.config\.\w+",
    ),
    _Signs(name="biome", run="biome check {files}", paths=(*_SCRIPTS, "*.json", "*.css"), files=r"biome\.jsonc?"),
    _Signs(name="tsc", run="tsc --noEmit", paths=("*.ts", "*.tsx", "*.mts", "*.cts"), files=r"tsconfig\.json"),
    _Signs(name="gofmt", run="gofmt -l {files}", paths=("*.go",), files=r"go\.mod"),
    _Signs(name="go-vet", run="go vet ./...", paths=("*.go",), files=r"go\.mod"),
    _Signs(name="clippy", run="cargo clippy --all-targets", paths=("*.rs",), files=r"Cargo\.toml"),
]


def find_tool_checks(git: Git) -> Iterator[Found]:
    project = _Project(git)
    for signs in _KNOWN:
        tool = tool_of(signs.run)
        assert tool
        if why := next(project.reasons(signs, tool), None):
            yield Found(name=signs.name, check=project.check_for(signs, tool), why=why)


class _Project:
    """The checkout's paths, and its small files at the top, where tools keep their settings."""

    def __init__(self, git: Git) -> None:
        self._paths = git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        files = {path: git.path / path for path in self._paths if "/" not in path or _COMMAND_FILES.fullmatch(path)}
        self._tree = {
            path: File(file.read_bytes())
            for path, file in files.items()
            if file.is_file() and file.stat().st_size < 1e6
        }
        self._pyproject, self._hooks = toml_of(self._tree, "pyproject.toml"), pre_commit.hooks_of(self._tree)
        self._package = self._json("package.json")
        self._commands = list(self._listed_commands())

    def reasons(self, signs: _Signs, tool: Tool) -> Iterator[str]:
        """Yield each sign that the project uses a tool, the plainest first."""
        if self._hook(tool):
            yield f"{pre_commit.FILE} runs it"
        if signs.table and dig(self._pyproject, *signs.table) is not None:
            yield f"pyproject.toml has [{'.'.join(signs.table)}]"
        yield from (f"the project has {path}" for path in self._tree if re.fullmatch(signs.files, path))
        for path in ("setup.cfg", "tox.ini") if signs.section else ():
            if re.search(rf"^\[{signs.section}\]", text_of(self._tree, path), re.MULTILINE):
                yield f"{path} has [{signs.section}]"
        yield from (f"{path} runs it" for path, command in self._commands if tool.arguments_in(command) is not None)
        is_dependency = any(dig(self._package, table, tool.package) for table in ("devDependencies", "dependencies"))
        # Without a tsconfig.json, tsc has nothing to check.
        if is_dependency and signs.name != "tsc":
            yield "package.json depends on it"

    def check_for(self, signs: _Signs, tool: Tool) -> Check:
        run, paths, hook = signs.run, signs.paths, self._hook(tool)
        if hook:
            words = shlex.split(hook.arguments_for(tool) or "")
            options = [
                word
                for previous, word in itertools.pairwise(["", *words])
                # The check names the files to look at, in place of the hook's.
                if not _MENDS.fullmatch(word) and (_TAKES_A_PATH.fullmatch(previous) or not self._globs([word], paths))
            ]
            run = run.replace(tool.words, " ".join([tool.words, *map(shlex.quote, options)]))
            if signs.name == "prettier" and (kinds := hook.types_or or hook.types):
                paths = tuple(glob for kind in kinds for glob in _TYPES.get(kind, (f"*.{kind}",)))
        if signs.name == "mypy" and self._mypy_names_its_files():
            # As the maintainers run it, which also finds the callers that a patch breaks.
            return Check(run=run.removesuffix(" {files}"), paths=_PYTHON)
        if signs.name in ("mypy", "pyright"):
            paths = self._globs(self._typed_places(tool), paths) or paths
        if hook and (hook.files or hook.exclude):
            paths = self._narrowed(paths, hook)
        return Check(run=run, paths=paths)

    def _hook(self, tool: Tool) -> pre_commit.Hook | None:
        return next((hook for hook in self._hooks if hook.arguments_for(tool) is not None), None)

    def _mypy_names_its_files(self) -> bool:
        texts = (text_of(self._tree, path) for path in ("mypy.ini", ".mypy.ini", "setup.cfg"))
        sections = (found for text in texts for found in re.findall(r"^\[mypy\](?s:.*?)(?=^\[|\Z)", text, re.M))
        in_ini = any(re.search(r"^(files|packages|modules)\s*=", section, re.M) for section in sections)
        return in_ini or any(dig(self._pyproject, "tool", "mypy", key) for key in ("files", "packages", "modules"))

    def _typed_places(self, tool: Tool) -> list[str]:
        """Return the files and folders that the project gives a type checker. The rest may never have been typed."""
        settings = self._json("pyrightconfig.json") or dig(self._pyproject, "tool", "pyright")
        if tool.program == "pyright" and isinstance(included := dig(settings, "include"), list):
            return list(map(str, included))
        given = [
            *(tool.arguments_in(line) for _, line in self._commands),
            *(h.arguments_for(tool) for h in self._hooks),
        ]
        words = " ".join(filter(None, given)).split()
        return [word for previous, word in itertools.pairwise(["", *words]) if not _TAKES_A_PATH.fullmatch(previous)]

    def _globs(self, places: Sequence[str], endings: Sequence[str]) -> tuple[str, ...]:
        globs: list[str] = []
        for place in (each.removeprefix("./").rstrip("/") for each in places):
            if place in self._paths:
                globs.append(f"/{place}")
            elif any(path.startswith(f"{place}/") for path in self._paths):
                globs += (f"/{place}/**/{ending}" for ending in endings)
        return tuple(dict.fromkeys(globs))

    def _narrowed(self, globs: tuple[str, ...], hook: pre_commit.Hook) -> tuple[str, ...]:
        """Add an exception for each folder or file at the top that the hook's patterns mostly leave out."""
        spec = GitIgnoreSpec.from_lines(globs)
        votes: Counter[str] = Counter()
        with contextlib.suppress(re.error):
            for path in filter(spec.match_file, self._paths):
                is_run = re.search(hook.files, path) and not (hook.exclude and re.search(hook.exclude, path))
                votes["".join(path.partition("/")[:2])] += 1 if is_run else -1
        return *globs, *(f"!/{top}{'**' * top.endswith('/')}" for top, vote in sorted(votes.items()) if vote < 0)

    def _listed_commands(self) -> Iterator[tuple[str, str]]:
        """Yield the commands of tox, package.json, make and CI, each with the file that has it."""
        lines = [
            (path, line)
            for path in self._tree
            if _COMMAND_FILES.fullmatch(path)
            for line in self._tree[path].text.splitlines()
        ]
        scripts = dig(self._package, "scripts")
        lines += [("package.json", str(line)) for line in (scripts.values() if isinstance(scripts, dict) else ())]
        for path, table in (
            ("pyproject.toml", dig(self._pyproject, "tool", "tox")),
            ("tox.toml", toml_of(self._tree, "tox.toml")),
        ):
            lines += [(path, line) for line in _tox_commands(table)]
        for path, line in lines:
            yield from ((path, command.strip()) for command in _BEFORE_A_COMMAND.sub("", line).split("&&"))

    def _json(self, path: str) -> object:
        try:
            return json.loads(text_of(self._tree, path))
        except ValueError:
            return None


def _tox_commands(table: object) -> Iterator[str]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if key == "commands" and isinstance(value, list):
            yield from (" ".join(word for word in words if isinstance(word, str)) for words in value)
        elif key == "legacy_tox_ini":
            yield from str(value).splitlines()
        else:
            yield from _tox_commands(value)
