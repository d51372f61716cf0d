"""The project's files that an add-on runs."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from pytest_autogpt.agents.add_ons import plugins
from pytest_autogpt.agents.add_ons.records import TOP, AddOn
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Files, follow, text_of

_INTERPRETERS = {"sh", "bash", "zsh", "dash", "source", ".", "node", "bun", "deno", "tsx", "ts-node", "ruby", "perl"}
_SCRIPT = re.compile(r"\S*\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl)")
_INSTALLED = re.compile(r"^@|://|node_modules/|venv/bin/")
_SOME_FOLDER = re.compile(r"^(\$\(.*\)|\$\{?\w+(%/\*)?\}?)/")
_HOOKS_FOLDER = re.compile(r"\.[^/]+/hooks/")
_HOME_VARIABLE = re.compile(r"^\$\{?HOME\}?/")
_PATH = re.compile(r"[.~/]\S*/\S+|\./\S+")
_EXPANDED_BY_THE_SHELL = re.compile(r"[$*{]")
_SHELL_SHEBANG = re.compile(r"#!.*sh\b")
_FOLDER_OPTIONS = ("cd", "pushd", "--directory", "--cwd", "--prefix", "-C")


def commands_of(add_on: AddOn) -> list[str]:
    """Return the shell text that starts each of its hooks and servers."""
    commands = [hook.command for hook in add_on.hooks]
    for server in add_on.servers:
        if server.argv:
            commands.append(f"cd {shlex.quote(server.cwd)} && {shlex.join(server.argv)}")
    return list(filter(None, commands))


def paths_surely_run(command: str) -> Iterator[str]:
    """Yield the scripts and programs that a command names beyond doubt: from the top, or from ``~``."""
    has_moved = False
    for call in calls_in(command):
        has_moved |= not set(_FOLDER_OPTIONS).isdisjoint(call.words)
        word = call.forms[-1][0]
        if call.program in _INTERPRETERS:
            word = next(filter(_SCRIPT.fullmatch, call.arguments[:1]), "")
        word = _HOME_VARIABLE.sub("~/", word)
        is_path = _SCRIPT.fullmatch(word) or _PATH.fullmatch(word)
        if not is_path or _EXPANDED_BY_THE_SHELL.search(word):
            continue
        if word.startswith(f"{TOP}/"):
            yield posixpath.normpath(word.removeprefix(f"{TOP}/"))
        elif word.startswith("~/") or not (has_moved or word.startswith(("/", "../"))):
            yield posixpath.normpath(word)


def paths_perhaps_run(command: str, beside: str = "") -> Iterator[str]:
    """Yield each path from the top that a command may mean by a script. `beside` is the folder of its own file."""
    folders = ["", beside]
    for call in calls_in(command):
        for option, word in itertools.pairwise(call.words):
            if option in _FOLDER_OPTIONS:
                folders.append(_SOME_FOLDER.sub("", word.removeprefix(TOP).lstrip("/")))
        if word := _SOME_FOLDER.sub("", _script_word(call)):
            for folder in folders:
                yield posixpath.normpath(posixpath.join(folder, word).removeprefix(f"{TOP}/"))


def files_of(add_ons: Iterable[AddOn], project: Files) -> set[str]:
    """Return the files that come with these add-ons: a plugin's own, their scripts, and those that these run."""
    paths: set[str] = set()
    waiting = []
    for add_on in add_ons:
        paths.update(plugins.files_of(add_on, project))
        waiting += [path for command in commands_of(add_on) for path in paths_perhaps_run(command)]
    followed = set()
    while waiting:
        path = waiting.pop()
        if path not in followed and follow(project, path) in project:
            followed.add(path)
            waiting += _run_by(path, project)
    # A script may import or read what lies beside it.
    folders = tuple({folder[0] for folder in map(_HOOKS_FOLDER.match, followed) if folder})
    if folders:
        paths.update(path for path in project if path.startswith(folders))
    return paths | followed


def _script_word(call: Call) -> str:
    """Only what is run counts. A file that is passed to it may be the task's code."""
    word = call.forms[-1][0]
    if call.program in _INTERPRETERS:
        operands = [argument for argument in call.arguments if not argument.startswith("-")]
        if not operands:
            return ""
        word = next(filter(_SCRIPT.fullmatch, operands), operands[0])
    if _INSTALLED.search(word) or not ("/" in word or _SCRIPT.fullmatch(word)):
        return ""
    return word


def _run_by(path: str, project: Files) -> Iterable[str]:
    text = text_of(project, path)
    if not (path.endswith("sh") or _SHELL_SHEBANG.match(text)):
        return ()
    return paths_perhaps_run(text, beside=posixpath.dirname(path))
