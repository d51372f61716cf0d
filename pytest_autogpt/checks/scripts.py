"""Finding the scripts and settings files that a check's command depends on. Other files in it are what it checks."""

import itertools
import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator

from pytest_autogpt.core.trees import Tree, text_of

_RUNS_A_FILE = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|!|if|source|exec|command|time|timeout|nice|uv|poetry|pdm|run|npx"
    r"|(.*/)?(env|(ba|z|da)?sh|python[\d.]*|node|tsx|ruby|perl)"
)
_NAMES_SETTINGS = re.compile(r"-[cfp]|--[\w-]*(config|rcfile|project|rules|file|ignore-path|baseline)[\w-]*")
_EXTENDS = re.compile(r"""\bextends?["']?\s*[=:]\s*(\[[^\]]*\]|\S+)""")
_IMPORTS = re.compile(r"""\b(?:from|import|require)\W+?(["'][^"']+["'])""")
_SEPARATORS = {";", "&&", "||", "|", "(", "{", "then", "else", "do", "xargs"}
_TASK_FILES = {"make": "Makefile", "just": "justfile", "nox": "noxfile.py"}


class ScriptFinder:
    """`subjects` are the task's source files. A patch must be free to change those, even if a check runs them."""

    def __init__(self, tree: Tree, subjects: Collection[str]) -> None:
        self._tree, self._subjects = tree, subjects
        self.modules: set[str] = set()
        """The modules that the commands seen so far start with ``python -m``."""

    def of_command(self, command: str) -> set[str]:
        return self.with_helpers(self._run_by(command))

    def with_helpers(self, paths: Iterable[str]) -> set[str]:
        """Return those of `paths` that exist, with the files that they start, import or extend, at any depth."""
        waiting, found = list(paths), set()
        while waiting:
            path = posixpath.normpath(waiting.pop())
            if path in self._tree and path not in found and path not in self._subjects:
                found.add(path)
                waiting += self._helpers_of(path)
        return found

    def _run_by(self, command: str) -> Iterator[str]:
        # A variable may hold a program, as make's $(SHELL) does.
        text = re.sub(r"\$[({]?\w+[)}]?(?=\s)", "env", command.replace("\\\n", " ")).replace("\n", " ; ")
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = [word.lstrip("@") for word in lexer]
        except ValueError:
            words = text.split()
        folders = ["", *(word for previous, word in itertools.pairwise(words) if previous in ("cd", "-C"))]
        return (posixpath.join(folder, word) for word in self._programs_and_settings(words) for folder in folders)

    def _programs_and_settings(self, words: list[str]) -> Iterator[str]:
        is_start, program = True, ""
        for previous, word in itertools.pairwise(["", *words]):
            option, _, value = word.partition("=")
            if value and _NAMES_SETTINGS.fullmatch(option):
                yield value
            elif is_start and previous == "-m":
                self.modules.add(word.partition(".")[0])
                yield from (f"{word.replace('.', '/')}{end}" for end in (".py", "/__main__.py"))
            elif is_start and previous == "-c":
                yield from self._run_by(word)
            elif is_start:
                program = word
                yield _TASK_FILES.get(word, word)
                yield from self._run_by_package_scripts(words) if word in ("npm", "pnpm", "yarn") else ()
            elif _NAMES_SETTINGS.fullmatch(previous) and program not in ("test", "["):
                yield word
            is_start = word in _SEPARATORS or (is_start and bool(_RUNS_A_FILE.fullmatch(word)))

    def _run_by_package_scripts(self, names: list[str]) -> list[str]:
        try:
            scripts = json.loads(text_of(self._tree, "package.json"))["scripts"]
            lines = [re.sub(r"\b(npm|pnpm|yarn)\b", "", line) for name, line in scripts.items() if name in names]
        except (ValueError, LookupError, TypeError, AttributeError):
            return []
        return [path for line in lines for path in self._run_by(line)]

    def _helpers_of(self, script: str) -> Iterator[str]:
        text, folder = text_of(self._tree, script), posixpath.dirname(script)
        if posixpath.basename(script) in _TASK_FILES.values() or script.endswith(".sh") or re.match(r"#!.*sh\b", text):
            # make allows a - before a recipe.
            yield from (path for line in text.splitlines() for path in self._run_by(line.strip().lstrip("@-")))
        imports = _IMPORTS.findall(text) if re.search(r"\.[cm]?[jt]s$", script) else []
        for listed in (*_EXTENDS.findall(text), *imports):
            yield from (posixpath.join(folder, name) for name in re.findall(r"[\w./-]+\.\w+", listed))
        is_program = text.startswith("#!") or script.endswith((".sh", ".py"))
        if is_program and folder and all(posixpath.dirname(path) != folder for path in self._subjects):
            # Files beside it that it names, such as a module or a list of words.
            names = set(re.findall(r"[\w-]+", text))
            beside = (path for path in self._tree if posixpath.dirname(path) == folder)
            yield from (path for path in beside if posixpath.basename(path).lstrip(".").partition(".")[0] in names)
