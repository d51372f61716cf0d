"""The paths and commands that the agent files name, and the project does not have."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from pytest_autogpt.agents.files import markdown
from pytest_autogpt.checks.targets import FILES, Targets, targets_named_by
from pytest_autogpt.checks.tox import tox_environments
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.shell import calls_in, statements_in
from pytest_autogpt.core.trees import Files, Tree, with_folders

_PATH = re.compile(r"(?:\./)?(\.?\w[\w.-]*(?:/\.?\w[\w.-]*)*)(/?)(?:(?:::|:\d|#).*)?")
_PLACEHOLDER = re.compile(
    r"(^|[/_.-])(foo|bar|baz|xyz|x+|\w*Xx|example|your|my|name|path/to|some)([/_.-]|$)", re.IGNORECASE
)
_FILE_ENDING = re.compile(r".*\.(py|pyi|[cm]?[jt]sx?|go|rs|java|kt|rb|sh|md|rst|txt|toml|ya?ml|json|cfg|ini|sql)")
_MAKES_A_PATH = ("mkdir", "touch", "cp", "mv", "tee", "git")


def stale_mentions(git: Git, project: Files, agent_files: Tree) -> dict[str, list[str]]:
    """Return what each agent file names in code or in a link, and the checkout lacks."""
    present = with_folders(list(project))
    targets = Targets(project)
    tox_names = {environment.name for environment in tox_environments(project)}
    # A sentence may say in which folder to run a command.
    anywhere: set[str] = set()
    for runner, names in FILES.items():
        for path in project:
            if posixpath.basename(path) in names:
                anywhere.update(targets.of(runner, posixpath.dirname(path)))
    stale = {}
    for path, file in agent_files.items():
        codes = list(markdown.code_in(file.data))
        words = [*_words_of(codes), *map(unquote, markdown.links_in(file.data))]
        missing = _missing_paths(git, present, posixpath.dirname(path), words)
        for code in codes:
            missing += _missing_commands(code, targets, anywhere, tox_names)
        if missing:
            stale[path] = list(dict.fromkeys(missing))
    return stale


def _words_of(codes: Iterable[str]) -> Iterator[str]:
    for code in codes:
        for call in calls_in(code):
            if call.program == "cd":
                break
            if call.program not in _MAKES_A_PATH:
                yield from call.words


def _missing_paths(git: Git, present: set[str], folder: str, words: Iterable[str]) -> list[str]:
    missing = []
    for word in dict.fromkeys(words):
        named = _PATH.fullmatch(word)
        if not named or not re.search(r"[/.]", word):
            continue
        path = named[1]
        # A path may be given from any folder, such as the package's.
        if any(known == path or known.endswith(f"/{path}") for known in present):
            continue
        places = list(dict.fromkeys([path, posixpath.join(folder, path)]))
        if any((git.path / place).exists() for place in places) or any(_is_ignored(git, place) for place in places):
            continue
        is_surely_a_path = "/" in path and (_FILE_ENDING.fullmatch(path) or path.partition("/")[0] in present)
        if (is_surely_a_path and not _PLACEHOLDER.search(path)) or _was_once_there(git, places):
            missing.append(path + named[2])
    return missing


def _missing_commands(code: str, targets: Targets, anywhere: set[str], tox_names: set[str]) -> Iterator[str]:
    for statement in statements_in(code):
        missing = set(targets.missing_from(statement)) - anywhere
        for call in calls_in(statement):
            names = set(targets_named_by(call))
            if call.program == "tox" and not any(re.match(r"py|\d|.*\W", name) for name in names):
                missing |= names - tox_names
            if any(not _PLACEHOLDER.search(name) for name in names & missing):
                yield " ".join(call.words)


def _is_ignored(git: Git, path: str) -> bool:
    """What git ignores is made by a build or by the developer."""
    try:
        return bool(git.text("check-ignore", "--no-index", "--", path, f"{path}/any"))
    except AutogptError:
        return False


def _was_once_there(git: Git, places: list[str]) -> bool:
    return bool(git.text("log", "-1", "--format=%h", "--", *places))
