"""Taking out of a snapshot what would let Claude Code do more than edit it.

No flag closes these routes and still loads the project's instructions: project settings can send the
user's key to another server, and a skill's ``allowed-tools`` can grant writing outside the snapshot.
"""

import contextlib
import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

_SAFE_SETTINGS = {
    *("$schema", "attribution", "claudeMdExcludes", "effortLevel", "language", "outputStyle", "skillOverrides"),
    *("model", "fallbackModel", "availableModels", "autoCompactWindow"),
}
_WIDENING = re.compile(r"mcp|hook|permission|sandbox|trust|plugin|dangerous|memory|shell", re.IGNORECASE)
_SAFE_FRONT_MATTER = {
    *("name", "description", "when_to_use", "license", "compatibility", "metadata", "version", "paths"),
    *("argument-hint", "arguments", "disable-model-invocation", "user-invocable", "keep-coding-instructions"),
    *("disallowed-tools", "disallowedTools", "model", "effort", "context", "agent", "author", "tags", "color"),
}
_FRONT_MATTER = re.compile(r"\A(\s*---[ \t]*\r?\n)(.*?)(^[ \t]*---.*)\Z", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^(?=[^\s#-])", re.MULTILINE)


def sanitise(snapshot: Path) -> list[str]:
    notes = []
    for file in _claude_files(snapshot, snapshot):
        name = file.relative_to(snapshot).as_posix()
        if not file.resolve().is_relative_to(snapshot):
            file.unlink()
            removed = ["a link out of the snapshot"]
        elif file.parent.name == ".claude" and re.fullmatch(r"settings.*\.json", file.name):
            removed = _strip_settings(file)
        elif file.suffix.lower() == ".md" and re.search(
            r"\.claude/(skills/.*/skill\.md|commands/|agents/)", name.lower()
        ):
            removed = _strip_front_matter(file)
        else:
            removed = []
        if removed:
            notes.append(f"Stripped from {name}, so that Claude stays confined: {', '.join(removed)}.")
    return notes


def _claude_files(snapshot: Path, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    inside = ".claude" in folder.relative_to(snapshot).parts
    for path in map(Path, sorted(entry.path for entry in os.scandir(folder))):
        ours = inside or path.name == ".claude"
        real = path.resolve() if ours else path
        if path.is_dir() and real.is_relative_to(snapshot):
            if real not in above and (ours or not (path.is_symlink() or path.name in (".git", "node_modules"))):
                yield from _claude_files(snapshot, path, (*above, real))
        elif ours and path.exists():
            yield path


def _strip_settings(file: Path) -> list[str]:
    try:
        given = {**json.loads(file.read_bytes())}
        permissions = dict(given.pop("permissions", {}))
    except (ValueError, TypeError):
        file.write_text("{}\n")
        return ["everything, as it is not a JSON object"]
    kept = {key: value for key, value in given.items() if _is_harmless(key, value)}
    removed = [key for key in given if key not in kept] + [f"permissions.{k}" for k in permissions if k != "deny"]
    if removed:
        file.write_text(json.dumps(kept | {"permissions": {"deny": permissions.get("deny", [])}}, indent=2))
    return removed


def _is_harmless(key: str, value: object) -> bool:
    """A switch or a number can name neither a command nor a server, so one that is not known may stay too."""
    return key in _SAFE_SETTINGS or (isinstance(value, int | float) and not _WIDENING.search(key))


def _strip_front_matter(file: Path) -> list[str]:
    """Remove entries as text. Claude Code forgives what YAML does not, so the rest must stay as it was written."""
    parts = _FRONT_MATTER.match(file.read_bytes().decode("utf-8-sig", "replace"))
    if not parts:
        return []
    text = textwrap.dedent(parts[2])
    if text.lstrip().startswith("{"):
        with contextlib.suppress(yaml.YAMLError):
            text = yaml.safe_dump(yaml.safe_load(text), sort_keys=False, allow_unicode=True)
    start, *entries = _ENTRY.split(text)
    kept, removed, is_safe = [start], [], False
    for entry in entries:
        key, colon, _ = entry.partition("\n")[0].partition(":")
        # A line that names no key goes on with the value above it.
        if colon or entry.startswith("?"):
            is_safe = (key := key.strip().strip("'\"")) in _SAFE_FRONT_MATTER or (is_safe and _is_prose(key))
            removed += [] if is_safe else [key]
        kept += [entry] * is_safe
    if removed:
        file.write_bytes("".join([parts[1], *kept, parts[3]]).encode())
    return removed


def _is_prose(key: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.,'-]*( [\w.,'-]+)+", key))
