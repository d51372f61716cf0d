"""Taking out of a snapshot what would let Claude Code do more than edit it.

No flag closes these routes and still loads the project's instructions: project settings can send the
user's key to another server, and a skill's ``allowed-tools`` can grant writing outside the snapshot.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

_SAFE_SETTINGS = {
    *("$schema", "alwaysThinkingEnabled", "claudeMdExcludes", "effortLevel", "includeCoAuthoredBy"),
    *("language", "model", "outputStyle", "respectGitignore"),
}
_SAFE_FRONT_MATTER = {
    *("name", "description", "when_to_use", "license", "compatibility", "metadata", "version", "paths"),
    *("argument-hint", "arguments", "disable-model-invocation", "user-invocable", "keep-coding-instructions"),
}
_FRONT_MATTER = re.compile(r"\A(\s*---\s*\n)(.*?)(---.*)\Z", re.DOTALL)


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
            notes.append(f"Stripped from {name}, so that Claude can only edit the snapshot: {', '.join(removed)}.")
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
    kept = {key: value for key, value in given.items() if key in _SAFE_SETTINGS}
    removed = [key for key in given if key not in kept] + [f"permissions.{k}" for k in permissions if k != "deny"]
    if removed:
        file.write_text(json.dumps(kept | {"permissions": {"deny": permissions.get("deny", [])}}, indent=2))
    return removed


def _strip_front_matter(file: Path) -> list[str]:
    parts = _FRONT_MATTER.match(file.read_bytes().decode("utf-8-sig", "replace"))
    if not parts:
        return []
    try:
        given = dict(yaml.safe_load(parts[2]) or {})
    except (yaml.YAMLError, ValueError, TypeError):
        # Claude Code forgives what YAML does not, such as a colon in a description.
        given = dict(re.findall(r"^(\S[^:\n]*?)\s*:[ \t]*(.*?)\s*$", parts[2], re.MULTILINE))
    removed = [str(key) for key in given if key not in _SAFE_FRONT_MATTER]
    if removed:
        kept = {key: value for key, value in given.items() if key in _SAFE_FRONT_MATTER}
        file.write_text(f"---\n{yaml.safe_dump(kept, sort_keys=False, allow_unicode=True) if kept else ''}{parts[3]}")
    return removed
