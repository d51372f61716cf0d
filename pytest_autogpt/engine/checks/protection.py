"""Putting back the settings and scripts of checks, as they were when the agent began."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import partial

from pytest_autogpt.core.trees import SYMLINK, File, Tree, follow, overlaid, text_of
from pytest_autogpt.runners import settings
from pytest_autogpt.tasks.context import TaskContext

_SETTINGS = re.compile(
    r"(^|/)(\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc|\.isort\.cfg|pyrightconfig\.json|setup\.cfg|tox\.(ini|toml)"
    r"|\.(eslint|prettier|markdownlint|stylelint)(rc|ignore)?(\.[^/]*)?|(eslint|prettier)\.config\.\w+|biome\.jsonc?"
    r"|[jt]sconfig[^/]*\.json|\.?(clippy|rustfmt)\.toml|\.golangci\.\w+|\.cargo/config(\.toml)?|rust-toolchain(\.toml)?"
    r"|\.editorconfig|\.(git)?ignore|\.pre-commit-config\.yaml|\.npmrc|(site|user)customize\.py)$"
)
_RUNS_A_FILE = re.compile(
    r"\w+=.*|-.*|!|\.|source|exec|env|(ba|z|da)?sh|python[\d.]*|node|ruby|perl|uv|poetry|run|npx|tsx"
)
_NAMES_SETTINGS = re.compile(r"-[cfp]|--[\w-]*(config|rcfile|project|rules|file|ignore-path|baseline)[\w-]*")
_TASK_FILES = {"make": "Makefile", "just": "justfile", "nox": "noxfile.py"}
_PACKAGE_JSON: settings.Keys = tuple(
    (key,) for key in ("eslintConfig", "eslintIgnore", "prettier", "scripts", "devDependencies", "overrides", "pnpm")
)


_SHARED: dict[str, settings.Merger] = {
    "pyproject.toml": partial(settings.merge_toml, (("tool",), ("project", "requires-python"))),
    "Cargo.toml": partial(settings.merge_toml, (("lints",), ("workspace", "lints"))),
    "package.json": partial(settings.merge_json, _PACKAGE_JSON),
}


class CheckProtection:
    """Knows which of one task's paths decide what these commands say."""

    def __init__(self, context: TaskContext, commands: Iterable[str]) -> None:
        self._context = context
        # A script that came with the real fix is the only version that there is.
        self._known = context.fixed | context.shown
        self._modules: set[str] = set()
        self.scripts = {path for command in commands for path in self._scripts_of(command)}

    def covers(self, path: str) -> bool:
        """Return whether `path` is a check's own, and so is not what its findings are about."""
        return path in self.scripts or bool(_SETTINGS.search(path)) or posixpath.basename(path) in _SHARED

    def text_of(self, command: str) -> str:
        """Return a command with the scripts that it runs, to look for tools in."""
        texts = [text_of(self._known, path) for path in self._scripts_of(command) if not _SETTINGS.search(path)]
        return "\n".join([command, *texts])

    def restore(self, tree: Tree) -> Tree:
        shown = self._context.shown
        real: dict[str, File | None] = {}
        for path in tree.keys() | shown.keys():
            if tree.get(path) == shown.get(path):
                continue
            if merge := _SHARED.get(posixpath.basename(path)):
                real[path] = settings.with_runner_settings(merge, tree.get(path), shown.get(path), shown.get(path))
            elif _SETTINGS.search(path) or self._shadows_a_tool(path) or _leads_outside(tree, path):
                real[path] = shown.get(path)
        return overlaid(tree, real | {path: self._known[path] for path in self.scripts - _SHARED.keys()})

    def _shadows_a_tool(self, path: str) -> bool:
        """`python -m mypy` would start a new ``mypy.py``."""
        module = re.split(r"[./]", path)[0]
        return module in {*self._modules, "mypy", "flake8"} and path not in self._known and path.endswith(".py")

    def _scripts_of(self, command: str) -> set[str]:
        """Return the scripts and settings that a command names, and the helpers that those name in turn."""
        waiting = [path for word in self._words_run_by(command) if (path := posixpath.normpath(word)) in self._known]
        found: set[str] = set()
        while waiting:
            if (script := waiting.pop()) not in found:
                found.add(script)
                waiting += self._helpers_of(script)
        return found

    def _words_run_by(self, command: str) -> Iterator[str]:
        """Yield the words that are programs or settings. Other files in a command are what it checks."""
        lexer = shlex.shlex(command.replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(lexer)
        except ValueError:
            words = command.split()
        is_start = True
        for previous, word in zip(["", *words], words, strict=False):
            option, _, value = word.partition("=")
            if value and _NAMES_SETTINGS.fullmatch(option):
                yield value
            elif is_start and previous == "-m":
                self._modules.add(word.partition(".")[0])
                yield from (f"{word.replace('.', '/')}{end}" for end in (".py", "/__main__.py"))
            elif is_start or _NAMES_SETTINGS.fullmatch(previous):
                yield _TASK_FILES.get(word, word).lstrip("@")
                if is_start and previous == "-c":
                    yield from self._words_run_by(word)
                elif word in ("npm", "pnpm", "yarn"):
                    yield from (each for line in self._package_scripts(words) for each in self._words_run_by(line))
            is_separator = word in (";", "&&", "||", "|", "(", "then", "do", "xargs")
            is_start = is_separator or (is_start and bool(_RUNS_A_FILE.fullmatch(word)))

    def _package_scripts(self, names: list[str]) -> list[str]:
        try:
            lines = [
                line
                for name, line in json.loads(text_of(self._known, "package.json"))["scripts"].items()
                if name in names
            ]
            return [re.sub(r"\b(npm|pnpm|yarn)\b", "", line) for line in lines]
        except (ValueError, LookupError, TypeError, AttributeError):
            return []

    def _helpers_of(self, script: str) -> list[str]:
        """Return the scripts that a script starts, and the files beside it that it names, such as a module."""
        text, folder = text_of(self._known, script), posixpath.dirname(script)
        is_shell = script in _TASK_FILES.values() or script.endswith(".sh") or bool(re.match(r"#!.*sh\b", text))
        lines = text.splitlines() if is_shell else []
        started = [posixpath.normpath(word) for line in lines for word in self._words_run_by(line)]
        names, sources = set(re.findall(r"[\w-]+", text)), self._context.task.source_files
        is_among_source = not folder or any(posixpath.dirname(path) == folder for path in sources)
        beside = [
            path
            for path in self._known
            if not is_among_source
            and posixpath.dirname(path) == folder
            and posixpath.basename(path).lstrip(".").partition(".")[0] in names
        ]
        return [path for path in (*started, *beside) if path in self._known and path not in sources]


def _leads_outside(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].mode == SYMLINK and follow(tree, path) is None
