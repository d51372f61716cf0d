"""Reading ``.pre-commit-config.yaml``, and writing a copy of it that needs no network.

pre-commit clones each hook's repository, which a sealed command cannot do. In the copy every hook is a local one, whose
program comes from a package index. pre-commit itself still chooses the files, and says whether a hook has passed.
"""

import itertools
import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from identify import identify

from pytest_autogpt.checks.known_hooks import KNOWN_HOOKS
from pytest_autogpt.checks.tools import HOOK_RUNNERS, Index, Package
from pytest_autogpt.checks.workflows import list_of, yaml_of
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Files, table_of, text_of

FILE = ".pre-commit-config.yaml"

_FROZEN_REV = re.compile(r"rev:\s*['\"]?(\w+)['\"]?\s*#\s*(?:frozen:\s*)?(v?\d\S*)")
_NEED_NO_INSTALL = ("system", "script", "unsupported", "unsupported_script", "pygrep", "fail")
_INDEXES: dict[str, Index] = {"python": "pypi", "python_venv": "pypi", "node": "npm"}
_SHARED_KEYS = ("files", "exclude", "default_stages")
_OPTIONS_WITH_VALUES = ("--hook-stage", "--color", "--config", "-c", "--from-ref", "--to-ref")


@dataclass(frozen=True, kw_only=True)
class Hook:
    settings: dict[str, Any]
    """As pre-commit takes them for a local hook."""
    stages: tuple[str, ...]
    """With none, it runs at each."""
    package: Package | None = None
    version: str = ""
    """The version of its package, which hooks' repositories use as their tag."""
    index: Index | None = None
    """Where its own environment is installed from. With None, it runs the project's programs."""
    unavailable: str = ""
    """Why it cannot be run."""

    @property
    def id(self) -> str:
        return str(self.settings["id"])

    @property
    def names(self) -> set[str]:
        return {self.id, str(self.settings.get("alias", self.id))}

    @property
    def command(self) -> str:
        """What it runs, as shell text."""
        if self.settings.get("language") in ("pygrep", "fail"):
            return ""
        return f"{self.settings.get('entry', '')} {shlex.join(map(str, list_of(self.settings.get('args'))))}"

    @property
    def requirements(self) -> list[str]:
        lines = list(map(str, list_of(self.settings.get("additional_dependencies"))))
        if self.package and self.package.name == "pyright":
            # They are Python's, and it finds them in the project's environment.
            lines = []
        # A hook that names its package among its dependencies has a tag of its own.
        if not self.package or any(line.startswith(f"{self.package.name}@") for line in lines):
            return lines
        sign = "==" if self.index == "pypi" else "@"
        return [f"{self.package.name}{sign}{self.version}", *lines]


def hooks_of(tree: Files) -> list[Hook]:
    config = yaml_of(tree, FILE)
    tags_by_commit = dict(_FROZEN_REV.findall(text_of(tree, FILE)))
    hooks = []
    for repo in map(table_of, list_of(config.get("repos"))):
        address = str(repo.get("repo", ""))
        rev = str(repo.get("rev", ""))
        for settings in map(table_of, list_of(repo.get("hooks"))):
            if "id" not in settings or address == "meta":
                continue
            stages = tuple(map(str, list_of(settings.get("stages", config.get("default_stages")))))
            if address == "local":
                hooks.append(_local_hook(settings, stages))
            else:
                hooks.append(_remote_hook(settings, stages, address, tags_by_commit.get(rev, rev)))
    return hooks


def hook_named_by(call: Call) -> str | None:
    """Return the hook that a call of ``pre-commit run`` names. That is "" for all, and None for another call."""
    if call.program.replace("_", "-") not in HOOK_RUNNERS or "run" not in call.arguments:
        return None
    words = itertools.takewhile(lambda word: word != "--files", call.arguments[call.arguments.index("run") :])
    for option, word in itertools.pairwise(words):
        if not word.startswith("-") and option not in _OPTIONS_WITH_VALUES:
            return word
    return ""


def hooks_run_by(calls: Iterable[Call], hooks: Iterable[Hook]) -> list[Hook]:
    names = set(map(hook_named_by, calls))
    return [hook for hook in hooks if "" in names or not names.isdisjoint(hook.names)]


def would_skip(command: str, tree: Files, changed: Collection[str]) -> bool:
    """Return whether `command` only runs a hook that is given files, and none of those that have `changed`."""
    calls = calls_in(command)
    if len(calls) != 1 or not hook_named_by(calls[0]):
        return False
    config = yaml_of(tree, FILE)
    hooks = hooks_run_by(calls, hooks_of(tree))
    for hook in hooks:
        if hook.settings.get("always_run") or hook.settings.get("pass_filenames") is False:
            return False
        if any(_may_take(config, path) and _may_take(hook.settings, path) for path in changed):
            return False
    return bool(hooks)


def _may_take(settings: Mapping[str, Any], path: str) -> bool:
    """What takes a file's content or mode to tell is left for pre-commit."""
    try:
        if not re.search(str(settings.get("files", "")), path) or re.search(str(settings.get("exclude", "^$")), path):
            return False
    except re.error:
        return True
    tags = identify.tags_from_filename(path)
    if not tags:
        return True
    tags |= identify.TYPE_TAGS | identify.MODE_TAGS | identify.ENCODING_TAGS
    choices = list(map(str, list_of(settings.get("types_or"))))
    return tags.issuperset(map(str, list_of(settings.get("types")))) and not (choices and tags.isdisjoint(choices))


def local_config(tree: Files, hooks: Iterable[Hook], programs: Mapping[int, Path]) -> str:
    """Return the copy. `programs` has the folder of each hook's programs, by its place in `hooks`."""
    config = yaml_of(tree, FILE)
    rows = []
    for position, hook in enumerate(hooks):
        row = {"name": hook.id, **hook.settings}
        row.pop("additional_dependencies", None)
        row.pop("language_version", None)
        if hook.index:
            row["language"] = "system"
        if position in programs:
            script = f'PATH={shlex.quote(str(programs[position]))}:"$PATH" exec "$@"'
            row["entry"] = f"/bin/sh -c {shlex.quote(script)} sh {row.get('entry', '')}"
        rows.append(row)
    shared = {key: config[key] for key in _SHARED_KEYS if key in config}
    return json.dumps({**shared, "repos": [{"repo": "local", "hooks": rows}]}, default=str, ensure_ascii=False)


def _local_hook(settings: dict[str, Any], stages: tuple[str, ...]) -> Hook:
    language = str(settings.get("language", "system"))
    if language in _NEED_NO_INSTALL:
        return Hook(settings=settings, stages=stages)
    if language in _INDEXES:
        return Hook(settings=settings, stages=stages, index=_INDEXES[language])
    return Hook(settings=settings, stages=stages, unavailable=f"its language, {language}, is neither Python nor Node")


def _remote_hook(settings: dict[str, Any], stages: tuple[str, ...], address: str, tag: str) -> Hook:
    known = KNOWN_HOOKS.get(str(settings["id"]))
    if not known or known.package.name.lstrip("@").partition("/")[0] not in address.lower().replace("_", "-"):
        why = "it needs its git repository, as no package is known for it"
        return Hook(settings=settings, stages=stages, unavailable=why)
    version = re.fullmatch(r"v?(\d+\.\d[\w.-]*)", tag)
    if not version:
        return Hook(settings=settings, stages=stages, unavailable=f"its rev, {tag[:12]}, names no version")
    return Hook(
        settings=known.settings | settings,
        stages=stages,
        package=known.package,
        version=version[1],
        index=known.package.index,
    )
