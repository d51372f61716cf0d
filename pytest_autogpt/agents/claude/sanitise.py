"""Taking out of a snapshot what would let Claude Code do more than its preset may.

No flag closes these routes and still loads the project's instructions: project settings can send the
user's key to another server, and a skill's ``allowed-tools`` can grant writing outside the snapshot.
"""

import contextlib
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from pytest_autogpt.agents.add_ons import settings
from pytest_autogpt.agents.add_ons.on_disk import describe_stripped, replace_file
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS, Settings
from pytest_autogpt.core.trees import File, table_of

_SAFE_SETTINGS = {
    *("$schema", "attribution", "claudeMdExcludes", "effortLevel", "language", "outputStyle", "skillOverrides"),
    *("model", "fallbackModel", "availableModels", "autoCompactWindow"),
}
_ADD_ON_SETTINGS = ("hooks", "disableAllHooks", "enabledPlugins", "pluginConfigs", "disabledMcpjsonServers", "agent")
_NOT_MISSED = re.compile(
    r"permissions\.(allow|defaultMode)|enable\w*Mcp\w+|extraKnownMarketplaces|statusLine|spinner\w+|companyAnn\w+"
)
_REDIRECTS = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|VERTEX|OTEL|CLAUDE_CODE_(USE|SKIP|CLIENT|OAUTH))_\w+"
    r"|CLAUDE\w*(URL|HOST|TOKEN|DIR|SIMPLE|SAFE_MODE|EFFORT_LEVEL|TELEMETRY)|ENABLE_CLAUDEAI\w+"
    r"|\w*PROXY|\w*(TLS|SSL|CERT)\w*|PATH|HOME",
    re.IGNORECASE,
)
_SETTINGS = re.compile(r"(^|/)\.claude/settings[^/]*\.json$")
_HAS_FRONT_MATTER = re.compile(r"\.claude/(skills/.*/skill|(commands|agents)/.*)\.md$", re.IGNORECASE)
_WIDENING = re.compile(r"mcp|hook|permission|sandbox|trust|plugin|dangerous|memory|shell", re.IGNORECASE)
_SAFE_FRONT_MATTER = {
    *("name", "description", "when_to_use", "license", "compatibility", "metadata", "version", "paths"),
    *("argument-hint", "arguments", "disable-model-invocation", "user-invocable", "keep-coding-instructions"),
    *("disallowed-tools", "disallowedTools", "model", "effort", "context", "agent", "author", "tags", "color"),
}
_FRONT_MATTER = re.compile(r"\A(\s*---[ \t]*\r?\n)(.*?)(^[ \t]*---.*)\Z", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^(?=[^\s#-])", re.MULTILINE)
_SEVERAL_WORDS = re.compile(r"\w[\w.,'-]*( [\w.,'-]+)+")


Confine = Callable[[str, File], tuple[File, list[str]]]


def sanitise(snapshot: Path, confine: Confine) -> list[str]:
    notes = []
    for place in _claude_files(snapshot, snapshot):
        path = place.relative_to(snapshot).as_posix()
        stripped = []
        if not place.resolve().is_relative_to(snapshot):
            place.unlink()
            stripped = ["a link out of the snapshot"]
        elif place.suffix.lower() in (".json", ".md"):
            file = File(place.read_bytes())
            confined, stripped = confine(path, file)
            replace_file(place, file, confined)
        notes += describe_stripped(path, stripped)
    return notes


def for_editing(path: str, file: File) -> tuple[File, list[str]]:
    """Return a file less all that could start a program, and the names of what went."""
    if _SETTINGS.search(path):
        return _strip_settings(file, _kept_for_editing)
    if _HAS_FRONT_MATTER.search(path):
        return _strip_front_matter(file)
    return file, []


def for_a_shell(path: str, file: File) -> tuple[File, list[str]]:
    """The seal holds whatever is started, so only what could choose a provider or ask a person has to go."""
    if not _SETTINGS.search(path):
        return file, []
    confined, stripped = _strip_settings(file, _kept_for_a_shell)
    return confined, [key for key in stripped if not _NOT_MISSED.fullmatch(key)]


def _claude_files(snapshot: Path, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    inside = ".claude" in folder.relative_to(snapshot).parts
    for path in map(Path, sorted(entry.path for entry in os.scandir(folder))):
        ours = inside or path.name == ".claude"
        real = path
        if ours:
            real = path.resolve()
        if path.is_dir() and real.is_relative_to(snapshot):
            if real not in above and (ours or not (path.is_symlink() or path.name in (".git", "node_modules"))):
                yield from _claude_files(snapshot, path, (*above, real))
        elif ours and path.exists():
            yield path


def _strip_settings(file: File, keep: Callable[[Settings], Settings]) -> tuple[File, list[str]]:
    try:
        given = settings.parse(CLAUDE_SETTINGS, file)
    except (ValueError, RecursionError):
        return replace(file, data=b"{}\n"), ["everything, as it is not a JSON object"]
    kept = keep(given)
    return settings.rewritten(CLAUDE_SETTINGS, file, kept), settings.missing_keys(given, kept)


def _kept_for_editing(given: Settings) -> Settings:
    kept = {key: value for key, value in given.items() if _is_harmless(key, value)}
    if "permissions" in given:
        kept["permissions"] = {"deny": table_of(given["permissions"]).get("deny", [])}
    return kept


def _kept_for_a_shell(given: Settings) -> Settings:
    kept = _kept_for_editing(given) | {key: given[key] for key in _ADD_ON_SETTINGS if key in given}
    if "env" in given:
        kept["env"] = {name: value for name, value in table_of(given["env"]).items() if not _REDIRECTS.fullmatch(name)}
    return kept


def _is_harmless(key: str, value: object) -> bool:
    """A switch or a number can name neither a command nor a server, so one that is not known may stay too."""
    return key in _SAFE_SETTINGS or (isinstance(value, int | float) and not _WIDENING.search(key))


def _strip_front_matter(file: File) -> tuple[File, list[str]]:
    """Remove entries as text. Claude Code forgives what YAML does not, so the rest must stay as it was written."""
    parts = _FRONT_MATTER.match(file.text)
    if not parts:
        return file, []
    text = textwrap.dedent(parts[2])
    if text.lstrip().startswith("{"):
        with contextlib.suppress(yaml.YAMLError):
            text = yaml.safe_dump(yaml.safe_load(text), sort_keys=False, allow_unicode=True)
    start, *entries = _ENTRY.split(text)
    kept = [start]
    removed = []
    is_safe = False
    for entry in entries:
        key, colon, _ = entry.partition("\n")[0].partition(":")
        # A line that names no key goes on with the value above it.
        if colon or entry.startswith("?"):
            key = key.strip().strip("'\"")
            continues_safe_value = is_safe and _is_prose(key)
            is_safe = key in _SAFE_FRONT_MATTER or continues_safe_value
            if not is_safe:
                removed.append(key)
        if is_safe:
            kept.append(entry)
    if removed:
        file = replace(file, data="".join([parts[1], *kept, parts[3]]).encode())
    return file, removed


def _is_prose(key: str) -> bool:
    return bool(_SEVERAL_WORDS.fullmatch(key))
