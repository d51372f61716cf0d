"""Finding the scripts and settings files that a check's command depends on.

Other files in the command are what it checks.
"""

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
_VARIABLE = re.compile(r"\$[({]?\w+[)}]?(?=\s)")
_JAVASCRIPT = re.compile(r"\.[cm]?[jt]s$")
_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn)\b")
_SEPARATORS = {";", "&&", "||", "|", "(", "{", "then", "else", "do", "xargs"}
_TASK_FILES = {"make": "Makefile", "just": "justfile", "nox": "noxfile.py"}


class ScriptFinder:
    """Finds what commands run in `tree`, other than the `subjects`.

    Those are the task's source files. A patch must be free to change them, even if a check runs them.
    """

    def __init__(self, tree: Tree, subjects: Collection[str]) -> None:
        self._tree = tree
        self._subjects = subjects
        self.modules: set[str] = set()
        """The modules that the commands seen so far start with ``python -m``."""

    def of_command(self, command: str) -> set[str]:
        return self.with_helpers(self._run_by(command))

    def with_helpers(self, paths: Iterable[str]) -> set[str]:
        """Return those of `paths` that exist, and all that they start, import or extend."""
        waiting = list(paths)
        scripts = set()
        while waiting:
            path = posixpath.normpath(waiting.pop())
            if path in self._tree and path not in scripts and path not in self._subjects:
                scripts.add(path)
                waiting += self._helpers_of(path)
        return scripts

    def _run_by(self, command: str) -> Iterator[str]:
        words = _words_of(command)
        folders = [""]
        for previous, word in itertools.pairwise(words):
            if previous in ("cd", "-C"):
                folders.append(word)
        for name in self._programs_and_settings(words):
            for folder in folders:
                yield posixpath.join(folder, name)

    def _programs_and_settings(self, words: list[str]) -> Iterator[str]:
        may_be_a_program = True
        program = ""
        for previous, word in itertools.pairwise(["", *words]):
            option, _, value = word.partition("=")
            if value and _NAMES_SETTINGS.fullmatch(option):
                yield value
            elif may_be_a_program and previous == "-m":
                self.modules.add(word.partition(".")[0])
                module = word.replace(".", "/")
                yield f"{module}.py"
                yield f"{module}/__main__.py"
            elif may_be_a_program and previous == "-c":
                yield from self._run_by(word)
            elif may_be_a_program:
                program = word
                yield _TASK_FILES.get(word, word)
                if _PACKAGE_MANAGER.fullmatch(word):
                    yield from self._run_by_package_scripts(words)
            elif _NAMES_SETTINGS.fullmatch(previous) and program not in ("test", "["):
                yield word

            if word in _SEPARATORS:
                may_be_a_program = True
            elif not _RUNS_A_FILE.fullmatch(word):
                may_be_a_program = False

    def _run_by_package_scripts(self, names: list[str]) -> Iterator[str]:
        try:
            scripts = json.loads(text_of(self._tree, "package.json"))["scripts"]
            lines = [_PACKAGE_MANAGER.sub("", line) for name, line in scripts.items() if name in names]
        except (ValueError, LookupError, TypeError, AttributeError):
            return
        for line in lines:
            yield from self._run_by(line)

    def _helpers_of(self, script: str) -> Iterator[str]:
        text = text_of(self._tree, script)
        folder = posixpath.dirname(script)
        if _holds_shell_commands(script, text):
            for line in text.splitlines():
                # make allows a - before a recipe.
                yield from self._run_by(line.strip().lstrip("@-"))

        references = _EXTENDS.findall(text)
        if _JAVASCRIPT.search(script):
            references += _IMPORTS.findall(text)
        for reference in references:
            for name in re.findall(r"[\w./-]+\.\w+", reference):
                yield posixpath.join(folder, name)

        is_program = text.startswith("#!") or script.endswith((".sh", ".py"))
        if is_program and folder and folder not in map(posixpath.dirname, self._subjects):
            yield from self._files_named_in(text, folder)

    def _files_named_in(self, text: str, folder: str) -> Iterator[str]:
        """Yield the files of `folder` that a script names, such as a module or a list of words."""
        words = set(re.findall(r"[\w-]+", text))
        for path in self._tree:
            its_folder, name = posixpath.split(path)
            if its_folder == folder and name.lstrip(".").partition(".")[0] in words:
                yield path


def _words_of(command: str) -> list[str]:
    text = command.replace("\\\n", " ")
    # A variable may hold a program, as make's $(SHELL) does.
    text = _VARIABLE.sub("env", text)
    text = text.replace("\n", " ; ")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return [word.lstrip("@") for word in lexer]
    except ValueError:
        return text.split()


def _holds_shell_commands(script: str, text: str) -> bool:
    if posixpath.basename(script) in _TASK_FILES.values() or script.endswith(".sh"):
        return True
    return bool(re.match(r"#!.*sh\b", text))
