"""The named commands of make, just and package.json, and all that a command runs by way of them."""

import itertools
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Files, dig, text_of

Runner = Literal["make", "just", "npm"]

RUNNERS: dict[str, Runner] = {"make": "make", "just": "just", "npm": "npm", "pnpm": "npm", "yarn": "npm", "bun": "npm"}
FILES: dict[Runner, tuple[str, ...]] = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "npm": ("package.json",),
}

_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_OPTIONS_WITH_VALUES = (*_FOLDER_OPTIONS, "-f", "--file", "--filter", "--workspace")
_ASSIGNMENT = re.compile(r"(?:export\s+)?([\w.-]+)\s*(\?=|:{0,2}=|\+=)\s*(.*)")
_MAKE_RULE = re.compile(r"([^\s:#=][^:#=]*?)\s*::?(?!=)([^;#]*)(?:;(.*)|#.*)?")
_JUST_RULE = re.compile(r"@?([\w-]+)(?:\s[^:]*)?:(?!=)([^#]*)(#.*)?")
_MAKE_VARIABLE = re.compile(r"(?<!\$)\$[({]([\w.-]+)[)}]")
_JUST_VARIABLE = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")
_DEEPEST_VARIABLE = 5


@dataclass(frozen=True, kw_only=True)
class Target:
    runner: Runner
    name: str
    file: str
    recipe: str
    """Its commands as shell text, less any whose failure the runner ignores."""
    needs: tuple[str, ...] = ()
    """The targets that are run first."""

    @property
    def command(self) -> str:
        if self.runner == "npm":
            return f"npm run {self.name}"
        return f"{self.runner} {self.name}"


def targets_named_by(call: Call) -> list[str]:
    """Return the names that a call gives to make, just, a package manager, tox or nox."""
    pairs = list(itertools.pairwise(["", *call.arguments]))
    if call.program in ("tox", "nox"):
        return [name for option, word in pairs if option in ("-e", "-s") for name in word.split(",")]
    if call.program == "node":
        return [word for option, word in pairs if option == "--run"]
    if call.program in ("run-s", "run-p", "npm-run-all"):
        return [word for word in call.arguments if not word.startswith("-")]
    if call.program not in RUNNERS:
        return []
    names = [word for option, word in pairs if option not in _OPTIONS_WITH_VALUES and re.fullmatch(r"\w[^=]*", word)]
    if call.program == "make":
        return [name for name in names if not name.isdigit()]
    if names[:1] in (["run"], ["run-script"]):
        return names[1:2]
    return names[:1]


class Targets:
    """The targets of one version of a project."""

    def __init__(self, tree: Files) -> None:
        self._tree = tree
        self._read: dict[tuple[Runner, str], dict[str, Target]] = {}

    def of(self, runner: Runner, folder: str = "") -> dict[str, Target]:
        if (runner, folder) not in self._read:
            paths = [posixpath.join(folder, name) for name in FILES[runner]]
            path = next((path for path in paths if path in self._tree), "")
            read = _package_scripts if runner == "npm" else _recipes
            self._read[runner, folder] = read(runner, path, self._with_includes(path))
        return self._read[runner, folder]

    def run_by(self, call: Call, folder: str = "") -> list[Target]:
        """Return the targets that a call in `folder` names."""
        runner = RUNNERS.get(call.program, "npm")
        if call.program in ("tox", "nox"):
            return []
        known = self.of(runner, _folder_of(call, folder))
        targets = []
        for name in targets_named_by(call):
            # npm-run-all takes globs.
            pattern = re.escape(name).replace(r"\*", ".*")
            targets += [target for target in known.values() if re.fullmatch(pattern, target.name)]
        return targets

    def named_in(self, command: str) -> list[Target]:
        """Return the targets that a command itself names."""
        return [target for call, folder in _calls_with_folders(command, "") for target in self.run_by(call, folder)]

    def missing_from(self, command: str) -> list[str]:
        """Return the targets that `command` asks for, and that the project does not have."""
        missing = []
        for call, folder in _calls_with_folders(command, ""):
            if call.program not in ("make", "just") and "run" not in call.arguments[:1]:
                continue
            if call.program not in RUNNERS or any(word.startswith("-") for word in call.arguments):
                continue
            known = self.of(RUNNERS[call.program], folder)
            file = next((target.file for target in known.values()), "")
            # Any name may come from another file, or from a pattern rule.
            is_open = call.program in ("make", "just") and re.search(
                r"(?m)^(-?include|import|mod|alias)\s|^[^\s#=:]*%.*:", text_of(self._tree, file)
            )
            if not is_open:
                missing += [name for name in targets_named_by(call) if name not in known]
        return missing

    def calls_behind(self, command: str) -> list[Call]:
        """Return a command's calls, each followed by those of the targets and shell scripts that it runs."""
        return [call for call, _ in self._follow(command, "", set())]

    def folders_of(self, command: str) -> list[str]:
        """Return the folders, other than the top one, in which a command runs anything."""
        return list(dict.fromkeys(folder for _, folder in self._follow(command, "", set()) if folder))

    def script_of(self, call: Call, folder: str = "") -> str:
        """Return the path of the project's file that a call runs, if it runs one."""
        names = [call.forms[-1][0]]
        if call.program in (*_SHELLS, "node", "ruby", "perl"):
            names = [word for word in call.arguments if not word.startswith("-")][:1]
        elif "/" not in names[0] and len(call.forms) == 1:
            return ""
        for name in names:
            path = posixpath.normpath(posixpath.join(folder, name))
            if path in self._tree:
                return path
        return ""

    def is_shell_script(self, call: Call, path: str) -> bool:
        return call.program in _SHELLS or path.endswith(".sh") or bool(re.match(r"#!.*sh\b", text_of(self._tree, path)))

    def _with_includes(self, path: str) -> str:
        def included(line: re.Match[str]) -> str:
            paths = [posixpath.join(posixpath.dirname(path), name.strip("\"'")) for name in line[1].split()]
            return "\n".join(text_of(self._tree, posixpath.normpath(path)) for path in paths)

        return re.sub(r"(?m)^(?:-?include|import)[ \t]+(.*)", included, text_of(self._tree, path))

    def _follow(self, text: str, start: str, seen: set[object]) -> Iterator[tuple[Call, str]]:
        for call, folder in _calls_with_folders(text, start):
            yield call, folder
            for target in self.run_by(call, folder):
                yield from self._follow_target(target, seen)
            path = self.script_of(call, folder)
            if path and path not in seen and self.is_shell_script(call, path):
                seen.add(path)
                yield from self._follow(text_of(self._tree, path), folder, seen)

    def _follow_target(self, target: Target, seen: set[object]) -> Iterator[tuple[Call, str]]:
        if target in seen:
            return
        seen.add(target)
        folder = posixpath.dirname(target.file)
        known = self.of(target.runner, folder)
        for name in target.needs:
            if name in known:
                yield from self._follow_target(known[name], seen)
        yield from self._follow(target.recipe, folder, seen)


def _calls_with_folders(text: str, folder: str) -> Iterator[tuple[Call, str]]:
    for call in calls_in(text):
        if call.program in ("cd", "pushd") and call.arguments:
            folder = _joined(folder, call.arguments[-1])
        yield call, folder


def _folder_of(call: Call, folder: str) -> str:
    for option, word in itertools.pairwise(call.arguments):
        if option in _FOLDER_OPTIONS:
            return _joined(folder, word)
    return folder


def _joined(folder: str, name: str) -> str:
    """A folder that only the shell can work out is taken for the top one."""
    path = posixpath.normpath(posixpath.join(folder, name))
    if path == "." or path.startswith(("..", "/")) or "$" in path:
        return ""
    return path


def _package_scripts(runner: Runner, path: str, text: str) -> dict[str, Target]:
    try:
        scripts = dig(json.loads(text), "scripts")
    except (ValueError, RecursionError):
        return {}
    if not isinstance(scripts, dict):
        return {}
    targets = {}
    for name, script in scripts.items():
        needs = tuple(hook for hook in (f"pre{name}", f"post{name}") if hook in scripts)
        targets[name] = Target(runner=runner, name=name, file=path, recipe=str(script), needs=needs)
    return targets


def _recipes(runner: Runner, path: str, text: str) -> dict[str, Target]:
    """Read a Makefile or a justfile. Plain variables are filled in, and functions are left as they are."""
    rule_pattern = _MAKE_RULE if runner == "make" else _JUST_RULE
    variables = {"MAKE": "make", "SHELL": "sh"}
    needs: dict[str, list[str]] = {}
    lines: dict[str, list[str]] = {}
    names: Sequence[str] = ()
    for line in re.sub(r"\s*\\\r?\n\s*", " ", text).splitlines():
        recipe_line = ""
        if names and line.startswith("\t" if runner == "make" else (" ", "\t")):
            recipe_line = line
        elif assignment := _ASSIGNMENT.fullmatch(line.strip()):
            name, sign, value = assignment.groups()
            value = value.partition(" #")[0].strip()
            if sign == "+=":
                value = f"{variables.get(name, '')} {value}"
            variables[name] = value if runner == "make" else value.strip("\"'")
        elif rule := rule_pattern.fullmatch(line):
            names = _filled(runner, rule[1], variables).split()
            for name in names:
                needs.setdefault(name, []).extend(_filled(runner, rule[2], variables).split())
            recipe_line = rule[3] or ""
        command = recipe_line.strip().lstrip("@+")
        if not command.startswith("-"):
            for name in names:
                lines.setdefault(name, []).append(command)
    targets = {}
    for name, needed in needs.items():
        recipe = _filled(runner, "\n".join(filter(None, lines.get(name, []))), variables)
        if runner == "make":
            recipe = recipe.replace("$$", "$")
        targets[name] = Target(runner=runner, name=name, file=path, recipe=recipe, needs=tuple(needed))
    return targets


def _filled(runner: Runner, text: str, variables: dict[str, str]) -> str:
    pattern = _MAKE_VARIABLE if runner == "make" else _JUST_VARIABLE
    for _ in range(_DEEPEST_VARIABLE):
        text = pattern.sub(lambda reference: variables.get(reference[1], ""), text)
    return text
