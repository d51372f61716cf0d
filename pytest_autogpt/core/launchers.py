"""Programs that only start another, such as ``uv run`` and ``python -m``.

This file is also copied into snapshots, as a stand-in for the package managers among them. A snapshot has its
packages already, and the real ones would look for a network. So it uses only the standard library of any Python 3.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence

_UV_OPTIONS = (
    "--with --with-editable --with-requirements -w --group --only-group --no-group --extra --no-extra --package "
    "--python -p --project --from --index --default-index --env-file --resolution --exclude-newer --spec "
    "--directory --index-url -i --extra-index-url --find-links -f --with-executables-from --constraints -c"
)
PACKAGE_RUNNERS = {
    ("uv", "run"): _UV_OPTIONS,
    ("uv", "tool", "run"): _UV_OPTIONS,
    ("uvx",): _UV_OPTIONS,
    ("pipx", "run"): _UV_OPTIONS,
    ("poetry", "run"): "",
    ("pipenv", "run"): "",
    ("pdm", "run"): "",
    ("npx",): "-p --package --loglevel --registry --cache --userconfig --prefix",
    ("bun", "x"): "",
    ("bunx",): "",
    ("pnpm", "dlx"): "",
    ("pnpm", "exec"): "",
    ("yarn", "exec"): "",
}
"""The words that start each, and those of its options that take a value."""
_OTHER_LAUNCHERS = {
    ("npm", "exec"): "-p --package",
    ("bundle", "exec"): "",
    ("conda", "run"): "-n --name -p --prefix",
    ("hatch", "run"): "",
    ("coverage", "run"): "--source --rcfile --include --omit",
    ("env",): "-u -C",
    ("exec",): "",
    ("nice",): "-n",
    ("nohup",): "",
    ("sudo",): "-u -g",
    ("time",): "",
    ("timeout",): "-s -k",
    ("xargs",): "-n -I -P -L -d",
    ("xvfb-run",): "-s",
    ("python",): "-W -X",
}
STAND_INS = frozenset(start[0] for start in PACKAGE_RUNNERS)
_SCRIPT_RUNNERS = ("pnpm", "yarn", "bun")
_NO_PROGRAM = re.compile(r"\w+=(?!=\d).*|[\d.]+[smh]?", re.DOTALL)
"""A variable's value, or a time limit."""


def program_of(words: Sequence[str]) -> str:
    """Return the name of a command's program, less its folder and any version."""
    name = words[0].rpartition("/")[2]
    return re.sub(r"(?<=^python)[\d.]+$|(?<=\w)(@|==).*", "", name)


def launched(words: Sequence[str]) -> list[str]:
    """Return the command that a launcher starts. That is empty if `words` start none."""
    program = program_of(words)
    options = list(itertools.takewhile(lambda word: word.startswith("-"), words[1:]))
    if program == "python" and options:
        if "-c" in options and "-m" not in options[: options.index("-c")]:
            return []
        if re.match(r"-m.", options[0]):
            return [options[0][2:], *words[2:]]
    elif program in ("uv", "poetry"):
        # An option before the subcommand may have a value.
        words = [words[0], *itertools.dropwhile(lambda word: options and word not in ("run", "tool"), words[1:])]
    named = (program, *words[1:])
    for start, options_with_values in {**PACKAGE_RUNNERS, **_OTHER_LAUNCHERS}.items():
        if named[: len(start)] != start:
            continue
        rest = list(words[len(start) :])
        while rest and (rest[0].startswith("-") or _NO_PROGRAM.fullmatch(rest[0])):
            if rest.pop(0) in options_with_values.split():
                del rest[:1]
        return rest
    return []


def name_for_package(words: Sequence[str]) -> str:
    """Return the name of the script that takes the place of a package manager's command, if its packages are there."""
    command = launched(words)
    options = words[: len(words) - len(command)]
    extras = [options[place] for place in range(1, len(options)) if options[place - 1] == "--with"]
    program = os.path.basename(command[0]) if command[0].endswith(".py") else command[0]
    return re.sub(r"[^\w.-]", "_", "-".join(["package", *extras, program]))


def _in_place_of(words: list[str]) -> list[str]:
    """Return what the stand-in runs for `words`, or nothing if only the real program can do it."""
    if any(tuple(words[: len(start)]) == start for start in PACKAGE_RUNNERS):
        command = launched(words)
        options = words[: len(words) - len(command)]
        if not command or "--directory" in options:
            return []
        if shutil.which(name_for_package(words)):
            # For a script, that is the Python which has its packages.
            arguments = command if command[0].endswith(".py") else command[1:]
            return [name_for_package(words), *arguments]
        if "-m" in options or "--module" in options:
            return ["python", "-m", *command]
        if command[0].endswith(".py"):
            return ["python", *command]
        if "/" in command[0]:
            return command
        return [program_of(command), *command[1:]]
    arguments = words[1:]
    if arguments[:1] == ["run"]:
        del arguments[0]
    if words[0] not in _SCRIPT_RUNNERS or not arguments:
        return []
    if arguments[0] in _package_scripts():
        return ["npm", "run", "--silent", arguments[0], "--", *arguments[1:]]
    if os.path.exists(os.path.join("node_modules/.bin", arguments[0])):
        return arguments
    return []


def _package_scripts() -> list[str]:
    if not os.path.exists("package.json"):
        return []
    with open("package.json", encoding="utf-8-sig") as file:
        return list(json.load(file).get("scripts", {}))


def _stand_in(folder: str, words: list[str]) -> None:
    """Run `words` without their package manager, or else with the real one, which is further along PATH."""
    path = os.environ["PATH"].split(os.pathsep)
    with_packages = os.pathsep.join([os.path.abspath("node_modules/.bin"), *path])
    command = _in_place_of(words)
    wanted = (command or words)[0]
    program = None
    if command and command[0] != words[0]:
        program = shutil.which(command[0], path=with_packages)
    if program:
        os.environ["PATH"] = with_packages
    else:
        command = words
        program = shutil.which(words[0], path=os.pathsep.join(entry for entry in path if entry != folder))
    if not program:
        print(f"{wanted}: command not found", file=sys.stderr)
        sys.exit(127)
    os.execv(program, [program, *command[1:]])


if __name__ == "__main__":
    _stand_in(sys.argv[1], sys.argv[2:])
