"""The project's files that an add-on runs."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from pytest_autogpt.agents.add_ons import plugins
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Files, follow, text_of

_INTERPRETERS = {"sh", "bash", "zsh", "dash", "source", ".", "node", "bun", "deno", "tsx", "ts-node", "ruby", "perl"}
_SCRIPT = re.compile(r".*\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl)")
_INSTALLED = re.compile(r"^@|://|node_modules/|venv/bin/")
_OWN_FOLDER = re.compile(r"^(\$\(.*\)|\$\{?\w+(%/\*)?\}?)/")
_HOOKS_FOLDER = re.compile(r"\.[^/]+/hooks/")


def commands_of(add_on: AddOn) -> list[str]:
    """Return the shell text that starts each of its hooks and servers."""
    commands = [hook.command for hook in add_on.hooks]
    for server in add_on.servers:
        if server.argv:
            commands.append(f"cd {shlex.quote(server.cwd)} && {shlex.join(server.argv)}")
    return list(filter(None, commands))


def scripts_named_by(command: str) -> list[str]:
    """Return the paths from the top folder that a command runs as scripts, whether or not they are there."""
    folder = ""
    paths = []
    for call in calls_in(command):
        if call.program == "cd" and call.arguments:
            folder = posixpath.join(folder, call.arguments[0])
        elif word := _script_word(call):
            paths.append(posixpath.normpath(posixpath.join(folder, word)))
    return [path for path in paths if not re.search(r"[$*{~]|^/|^\.\./", path)]


def files_of(add_ons: Iterable[AddOn], project: Files) -> set[str]:
    """Return the files that come with these add-ons: a plugin's own, their scripts, and those that these run."""
    paths: set[str] = set()
    waiting = []
    for add_on in add_ons:
        paths.update(plugins.files_of(add_on, project))
        waiting += [path for command in commands_of(add_on) for path in scripts_named_by(command)]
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
        words = [word for word in call.arguments if not word.startswith("-") and word != "run"]
        has_code = not {"-c", "-e", "-lc"}.isdisjoint(call.arguments)
        word = words[0] if words and not has_code else ""
    if _INSTALLED.search(word) or not ("/" in word or _SCRIPT.fullmatch(word)):
        return ""
    return word


def _run_by(path: str, project: Files) -> Iterator[str]:
    """Yield the paths that a shell script may mean by the scripts that it runs: beside itself, or from the top."""
    text = text_of(project, path)
    if not (path.endswith("sh") or re.match(r"#!.*sh\b", text)):
        return
    for call in calls_in(text):
        if word := _OWN_FOLDER.sub("", _script_word(call)):
            yield posixpath.normpath(word)
            yield posixpath.normpath(posixpath.join(posixpath.dirname(path), word))
